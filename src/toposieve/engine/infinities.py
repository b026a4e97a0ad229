"""Compiles on first use, and again only if a parameter is infinite for the first time."""

from collections.abc import Callable, Collection, Sequence
from threading import Lock
from typing import Generic, TypeVar

import numpy as np

from toposieve.engine.schedule import Leg
from toposieve.problem.evaluator import Floats
from toposieve.problem.expression import INFINITY, symbols_in

Compiled = TypeVar("Compiled")


class ByInfinities(Generic[Compiled]):
    """`build` gets the names that may be infinite, whose formulas then need a branch."""

    def __init__(
        self,
        inputs: Sequence[str],
        legs: Sequence[Leg],
        build: Callable[[Collection[str]], Compiled],
        expected: Collection[str] = (),
    ) -> None:
        self._inputs, self._legs, self._build = inputs, legs, build
        self._unbounded = np.array([name in expected for name in inputs], bool)
        self._compiled: Compiled | None = None
        self._lock = Lock()

    def for_values(self, values: Floats) -> Compiled:
        is_infinite = values == np.inf
        if self._compiled is not None and not np.count_nonzero(is_infinite > self._unbounded):
            return self._compiled
        infinite = is_infinite.any(axis=0)
        with self._lock:
            if self._compiled is None or (infinite > self._unbounded).any():
                self._compiled = self._build(self._names(self._unbounded | infinite))
                self._unbounded |= infinite
            return self._compiled

    def _names(self, unbounded: np.ndarray) -> list[str]:
        inputs = [self._inputs[index] for index in np.flatnonzero(unbounded).tolist()]
        changed = [
            name
            for leg in self._legs
            for name, value in leg.changes.items()
            if value is INFINITY or (inputs and not set(inputs).isdisjoint(symbols_in(value)))
        ]
        return list(dict.fromkeys(inputs + changed))
