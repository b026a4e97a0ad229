"""Bounded local fits, many in step. Rows may free different parameters."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from toposieve.optimize.box import Box
from toposieve.optimize.levenberg_marquardt import Descent, EvolutionStrategy, LevenbergMarquardt
from toposieve.problem.evaluator import SEARCH_RTOL, Evaluator, Floats, Mask


@dataclass(frozen=True)
class Fits:
    """A row for each start."""

    values: Floats
    cost: Floats
    evaluations: NDArray[np.int64]
    failed_solves: NDArray[np.int64]


def random_starts(box: Box, values: Floats, free: Mask, rng: np.random.Generator) -> Floats:
    """`values`, with the free entries drawn uniformly from the box."""
    return np.where(free, box.from_unit(rng.random(np.broadcast(values, free).shape)), values)


def fit(
    evaluator: Evaluator,
    box: Box,
    starts: Floats,
    free: Mask,
    *,
    target: Floats | float = -np.inf,
    iterations: int = 100,
    groups: NDArray[np.integer] | None = None,
    patience: float = np.inf,
    tolerance: float = 1e-4,
    rtol: float = SEARCH_RTOL,
) -> Fits:
    """Lower the cost of each start by moving its `free` entries.

    A row stops once it, or one with its label in `groups`, is at `target`; or when two iterations
    gain less than `tolerance`; or when at its pace, `target` is over `patience` iterations away.
    """
    free = np.broadcast_to(free, starts.shape)
    labels = np.arange(len(starts)) if groups is None else np.unique(groups, return_inverse=True)[1]
    method = LevenbergMarquardt if evaluator.has_slopes else EvolutionStrategy
    descent: Descent = method(evaluator, box, starts, free, rtol)

    def unfinished(rows: NDArray[np.intp]) -> NDArray[np.intp]:
        arrived = np.zeros(len(starts), bool)
        arrived[labels[descent.cost <= target]] = True
        return rows[~arrived[labels[rows]]]

    rows = unfinished(np.flatnonzero(np.isfinite(descent.cost) & free.any(axis=1)))
    earlier = np.full(len(starts), np.inf)
    for _ in range(iterations):
        if not len(rows):
            break
        before = descent.cost.copy()
        descent.iterate(rows, unfinished)
        gain = earlier[rows] - descent.cost[rows]
        hopeful = (gain > tolerance) | descent.is_unsettled(rows)
        if patience < np.inf:
            hopeful &= gain * patience / 2 > (descent.cost - target)[rows]
        rows, earlier = unfinished(rows[hopeful]), before
    return Fits(descent.values, descent.cost, descent.evaluations, descent.failed_solves)
