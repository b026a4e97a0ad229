"""Assembles all the kernels of one model."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce

from toposieve.engine.elementary import absolute, minimum
from toposieve.engine.events import forget, settle, trigger_memory
from toposieve.engine.instructions import Lanes
from toposieve.engine.listing import Listing
from toposieve.engine.rosenbrock import Rosenbrock
from toposieve.engine.slots import Kernel, Layout, Slot
from toposieve.engine.small_quantities import FLOOR_SHARE
from toposieve.engine.statements import Assign, ForEach, Routine, Statement, only_where
from toposieve.engine.stepping import Stepper
from toposieve.engine.system import System
from toposieve.engine.unseen import Pins
from toposieve.problem.expression import INFINITY, TIME, ZERO, Expr, Operand, walk, where

_CHOSEN, _NOW = Slot.CHOSEN.symbol, Slot.NOW.symbol
_SCALE_WITHOUT_CLUE = 1e-6  # when every state starts at 0


@dataclass(frozen=True)
class Program:
    """A model's kernels, with the slots that the driver needs to know."""

    listing: Listing
    inputs: int  # first slot of the parameter vector
    state: range  # all that a pre-equilibration leaves behind; room for a copy follows
    flags: range  # which names the coming period changes; the values follow in the same order
    sources: dict[Expr, int]  # of change values, and of formulas after their readout ran
    system: System
    at_start: dict[str, int]  # by name, the slots of what held at the start of the last step

    @property
    def text(self) -> str:
        return self.listing.emitted[0]

    @property
    def slots(self) -> int:
        return self.listing.emitted[1]


def build_program(
    system: System,
    lanes: Lanes,
    *,
    change_values: Sequence[Expr],
    readouts: Sequence[Sequence[Expr]],
    base_cost: Expr = ZERO,
    equilibrates: bool,
    faintest: float = 1.0,
    smallest_peak: float | None = None,
) -> Program:
    """`faintest` is the least share of a signal's peak that the data can tell from 0.

    `smallest_peak` is that of the data in the model's own units, or None if there are no data.
    """
    layout = Layout()
    inputs = len(layout)
    layout.array("input", list(system.inputs.values()))
    flags = range(len(layout), len(layout) + len(system.given))
    for column in zip(*system.given.values(), strict=True):
        layout.array("given", list(column))
    first_of_state = len(layout)
    new, scale = layout.array("new", len(system.states)), layout.scalar("scale")
    layout.array("jumping", [*system.jumping, *trigger_memory(system)])
    state = range(first_of_state, len(layout))
    layout.array("saved", len(state))
    layout.array("switch", list(system.switches.values))

    pins = Pins(system, [*change_values, *(f for own in readouts for f in own)], layout)
    method = Rosenbrock(system, layout, new, equilibrates, pins.of_state)
    stepper = Stepper(method, system, layout, scale, equilibrates, smallest_peak is not None)
    n, trial = method.size, method.trial.each
    load: list[Statement] = [ForEach(n, {trial: new.each}), Assign({TIME: _NOW})]
    step = stepper.step()
    carry_on = Routine(
        [
            *settle(system, layout),
            ForEach(n, only_where(_CHOSEN, {new.each: trial})),
            Assign({**method.hoist.hoisted, **only_where(_CHOSEN, stepper.restart())}),
        ]
    )
    begin = Routine(
        [*stepper.begin_period(faintest), pins.begin_period(), forget(system, layout), carry_on]
    )
    sizes = [absolute(system.initial[x]) for x in system.states]
    least = reduce(minimum, [where(size > 0, size, INFINITY) for size in sizes], INFINITY)
    start: dict[Expr, Operand] = {**system.initial, **trigger_memory(system)}
    start[scale] = where(least < INFINITY, least, _SCALE_WITHOUT_CLUE)
    if smallest_peak is not None:
        start[scale] = minimum(start[scale], smallest_peak / FLOOR_SHARE)

    homes: dict[Expr, Expr] = {}

    def computing(formulas: Sequence[Expr]) -> Assign:
        for formula in formulas:
            if formula not in homes:
                homes[formula] = formula if formula in layout.slots else layout.scalar("value")
        return Assign({homes[formula]: formula for formula in formulas})

    kernels: dict[Kernel, list[Statement]] = {
        Kernel.STEP: step,
        Kernel.PREPARE: [Assign(only_where(_CHOSEN, {Slot.COST.symbol: base_cost}))],
        Kernel.CHANGE_VALUES: [*load, computing(change_values)],
        Kernel.START: [Assign({TIME: _NOW}), Assign(only_where(_CHOSEN, start)), begin],
        Kernel.CONTINUE: [*load, Assign(only_where(_CHOSEN, system.after_change())), begin],
        Kernel.CROSS: [
            Assign({TIME: Slot.UNTIL.symbol}),
            stepper.interpolate,
            Assign(only_where(_CHOSEN, {_NOW: TIME} | stepper.count_stalls())),
            carry_on,
        ],
        Kernel.INTERPOLATE: method.interpolate(set(walk(f for own in readouts for f in own))),
        Kernel.PIN: pins.find(),
    }
    bodies = list(kernels.values())
    bodies += [[computing(formulas)] for formulas in readouts]
    sources = {formula: layout.slots[home] for formula, home in homes.items()}
    named = {each.name: each for each in layout.slots} | {TIME.name: method.t}
    for x, old, peak in zip(system.states, method.old.items, stepper.peak.items, strict=True):
        named |= {x.name: old, f"@peak.{x.name}": peak}
    at_start = {name: layout.slots[each] for name, each in named.items()}
    return Program(Listing(bodies, layout, lanes), inputs, state, flags, sources, system, at_start)
