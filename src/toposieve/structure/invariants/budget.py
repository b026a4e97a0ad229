"""A limit on algebra, whose cost can grow doubly exponentially."""

import time

# One unit is about a product of two terms. Counting work gives the same invariants on every
# machine; the clock is a backstop for operations that cost more than they were charged.
_UNITS_PER_SECOND = 10_000_000
_OVERHEAD = 30
_LARGEST_STEP = 2_000_000  # FLINT cannot be interrupted, so no single step may be huge


class TooLarge(Exception):
    """The step does not fit in the budget."""


class Budget:
    def __init__(self, seconds: float) -> None:
        self._left = seconds * _UNITS_PER_SECOND
        self._deadline = time.thread_time() + 2 * seconds
        self.has_refused = False

    @property
    def is_spent(self) -> bool:
        return self._left < 0 or time.thread_time() > self._deadline

    def charge(self, work: float) -> None:
        """Pay for a step before taking it."""
        self._left -= _OVERHEAD + (work if work <= _LARGEST_STEP else 0)
        if work > _LARGEST_STEP or self.is_spent:
            self.has_refused = True
            raise TooLarge
