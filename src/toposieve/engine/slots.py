"""The workspace that kernels and driver share: a row of doubles per slot, a column per lane."""

from dataclasses import dataclass
from enum import IntEnum, auto

from toposieve.problem.expression import TIME, Expr, symbol


class Slot(IntEnum):
    """The slots that every model has, first in the workspace."""

    AT = 0  # the time at which formulas are being evaluated
    ZERO = auto()
    SCRAP = auto()  # takes results that nobody needs
    RTOL = auto()
    ATOL = auto()  # or AUTOMATIC or THOROUGH
    PATIENCE = auto()  # how long a steady state may take to arrive
    ACTIVE = auto()  # the lane has a job
    CHOSEN = auto()  # the next kernel is for this lane
    REQUEST = auto()  # a kernel that this lane waits for, or 0
    NOW = auto()  # the end of the last step
    BEGIN = auto()  # of the period
    END = auto()  # of the period; inf when looking for a steady state
    STOP = auto()  # no step goes past this
    WAKE = auto()  # the next output time
    STEPS_LEFT = auto()
    ACCEPTED = auto()
    ATTEND = auto()  # the driver has something to do for this lane
    CROSSED = auto()  # a switch flips within the last step ...
    UNTIL = auto()  # ... at this time; otherwise this is NOW
    SETTLED = auto()  # switches and events are up to date at NOW
    STEADY = auto()
    STATUS = auto()
    FINGERPRINT = auto()  # equal for solves that took the same steps
    STEPS = auto()
    DEEP = auto()  # in this experiment, what multiplies keeps its relative accuracy
    UNIT = auto()  # if not 0, the size of a pool that was too small for the usual tolerance
    PINNED = auto()  # unseen states stand still in this experiment
    EARLIER_COST = auto()  # before this experiment
    EARLIER_CHI2 = auto()
    COST = auto()
    CHI2 = auto()
    ROW = auto()
    SEGMENT = auto()
    POINT = auto()

    @property
    def symbol(self) -> Expr:
        return TIME if self is Slot.AT else symbol(f"@{self.name}")


class Kernel(IntEnum):
    """The entry points of a compiled model. Readouts follow the last."""

    STEP = 0
    PREPARE = auto()  # what depends on the parameter vector alone
    CHANGE_VALUES = auto()  # what periods may assign
    START = auto()  # an experiment's first period
    CONTINUE = auto()  # a later period
    CROSS = auto()  # move to UNTIL, flip switches and fire events
    INTERPOLATE = auto()
    PIN = auto()  # find the states that this vector hides
    READOUT = auto()


@dataclass(frozen=True)
class Array:
    """Consecutive slots. In a loop, `each` stands for the current one."""

    items: tuple[Expr, ...]
    each: Expr


class Layout:
    """Gives each symbol a slot."""

    def __init__(self) -> None:
        self.slots = {slot.symbol: int(slot) for slot in Slot}
        self.looped: dict[Expr, int] = {}

    def __len__(self) -> int:
        return len(self.slots)

    def place(self, name: Expr) -> Expr:
        self.slots.setdefault(name, len(self))
        return name

    def scalar(self, label: str) -> Expr:
        return self.place(symbol(f"@{label}.{len(self)}"))

    def array(self, label: str, items: int | list[Expr]) -> Array:
        each = symbol(f"@{label}[].{len(self)}")
        self.looped[each] = len(self)
        if isinstance(items, int):
            return Array(tuple(self.scalar(label) for _ in range(items)), each)
        return Array(tuple(self.place(item) for item in items), each)
