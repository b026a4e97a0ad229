"""What local optimisers share: when a fit stops, and what it gives."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from toposieve.problem.evaluator import Counts, Floats, Mask, Rows


@dataclass(frozen=True)
class LocalFits:
    """A row for each start."""

    values: Floats
    cost: Floats
    pace: Floats  # the gain in its last `window` iterations; 0 once it has converged
    damping: Floats  # with which to carry on; 0 for none
    evaluations: Counts
    failed_solves: Counts


class Stopping:
    """A fit stops after `iterations`, or when the last `window` gain less than `tolerance`.

    It also stops once it, or one with its label in `groups`, is at `target`; and when, at its
    pace, `goal` is over `patience` iterations away. Without a goal, that is the best of its group.
    """

    def __init__(
        self,
        rows: int,
        iterations: int,
        tolerance: Floats | float,
        target: Floats | float,
        groups: NDArray[np.integer] | None,
        goal: Floats | float | None,
        patience: float,
        window: int,
    ) -> None:
        self.tolerance, self.pace = np.full(rows, tolerance, float), np.zeros(rows)
        self._left, self._earlier = np.full(rows, iterations), np.full((window, rows), np.inf)
        self._target, self._has_target = target, np.any(np.isfinite(target))
        self._labels = (
            np.arange(rows) if groups is None else np.unique(groups, return_inverse=True)[1]
        )
        self._goal, self._patience = None if goal is None else np.broadcast_to(goal, rows), patience

    def has_arrived(self, rows: Rows, cost: Floats) -> Mask:
        arrived = np.zeros(len(cost), bool)
        if self._has_target:
            arrived[self._labels[cost <= self._target]] = True
        return arrived[self._labels[rows]]

    def allows_iteration(self, rows: Rows, cost: Floats, is_unsettled: Mask | bool = False) -> Mask:
        """To be asked before each one."""
        goal, cost = self._goals(cost)[rows], cost[rows]
        gain = self._earlier[0, rows] - cost
        self._earlier[:, rows] = *self._earlier[1:, rows], cost
        self._left[rows] -= 1
        hopeful = (gain > self.tolerance[rows]) | is_unsettled
        self.pace[rows] = np.where(hopeful, gain, 0)
        if self._patience < np.inf:
            hopeful &= gain * (self._patience / len(self._earlier)) > cost - goal
        return hopeful & (self._left[rows] >= 0)

    def _goals(self, cost: Floats) -> Floats:
        if self._goal is not None:
            return self._goal
        best = np.full(len(cost), np.inf)
        np.minimum.at(best, self._labels, cost)
        return best[self._labels]
