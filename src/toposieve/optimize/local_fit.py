"""Bounded local fits, many in step. Rows may free different parameters."""

import numpy as np
from numpy.typing import NDArray

from toposieve.optimize.cma_es import cma_es
from toposieve.optimize.levenberg_marquardt import levenberg_marquardt
from toposieve.optimize.stopping import LocalFits, Stopping
from toposieve.problem.box import Box
from toposieve.problem.evaluator import SEARCH_RTOL, Accuracy, Evaluator, Floats, Mask


def random_starts(box: Box, values: Floats, free: Mask, rng: np.random.Generator) -> Floats:
    """`values`, with the free entries drawn uniformly from the box."""
    return np.where(free, box.from_unit(rng.random(np.broadcast(values, free).shape)), values)


def fit(
    evaluator: Evaluator,
    box: Box,
    starts: Floats,
    free: Mask,
    *,
    iterations: int = 100,
    tolerance: Floats | float = 1e-4,
    target: Floats | float = -np.inf,
    groups: NDArray[np.integer] | None = None,
    goal: Floats | float | None = None,
    patience: float = np.inf,
    window: int = 2,
    rtol: float = SEARCH_RTOL,
    step_share: float = 1.0,
    priors: bool = False,
    damping: Floats | float = 0.0,
) -> LocalFits:
    """Lower the cost of each start by moving its `free` entries, until `Stopping` says so.

    The `goal` is the `target`, if only that is given.
    """
    free = np.broadcast_to(free, starts.shape)
    starts = np.where(free, np.clip(starts, box.lower, box.upper), starts)
    goal = target if goal is None and np.isfinite(target).any() else goal
    stopping = Stopping(len(starts), iterations, tolerance, target, groups, goal, patience, window)
    if not evaluator.has_residuals:
        return cma_es(evaluator, box, starts, free, rtol, stopping)
    models = evaluator.local_models(box, starts, free, Accuracy(rtol, step_share), priors=priors)
    return levenberg_marquardt(models, box, free, stopping, np.full(len(starts), damping))
