"""The steps of sequential Monte Carlo (SMC; Del Moral et al. 2006): tempering and resampling."""

import numpy as np
from numpy.typing import NDArray

from toposieve.problem.evaluator import Floats

_RISES = np.geomspace(1e-3, 1e3, 48)


def log_mean_exp(logs: Floats) -> float:
    return float(np.logaddexp.reduce(logs) - np.log(len(logs)))


def pooled(logs: Floats) -> tuple[float, float]:
    """The log of the mean of independent estimates, given as logs, and its standard error."""
    # The jackknife, as the highest estimate may carry the mean alone.
    left_out = np.array([log_mean_exp(np.delete(logs, each)) for each in range(len(logs))])
    error = left_out.std() * np.sqrt(len(logs) - 1) if np.isfinite(left_out).all() else np.inf
    return log_mean_exp(logs), float(error)


def shares(log_weights: Floats) -> Floats:
    weights = np.exp(log_weights - log_weights.max())
    return weights / weights.sum()


def next_power(power: float, cost: Floats, log_weights: Floats, pace: float) -> float:
    """The power of the likelihood, up to 1, at which the weights vary by a further `pace`."""
    excess = cost - cost.min()
    if not excess.any():
        return 1.0
    rises = _RISES * pace / np.median(excess[excess > 0])
    factors, weights = np.exp(-rises[:, None] * excess), shares(log_weights)
    with np.errstate(divide="ignore", invalid="ignore"):
        variances = factors**2 @ weights / (factors @ weights) ** 2 - 1
    too_far = np.flatnonzero(~(variances <= pace**2))
    return min(power + float(rises[too_far[0] if len(too_far) else -1]), 1.0)


def resample(weights: Floats, count: int, rng: np.random.Generator) -> NDArray[np.intp]:
    """Systematic resampling: each row comes about as often as its share of `weights` says."""
    totals = np.cumsum(weights)
    return np.searchsorted(totals, (np.arange(count) + rng.random()) / count * totals[-1])
