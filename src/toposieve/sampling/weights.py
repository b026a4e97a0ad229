"""Arithmetic on weights and on estimates that are given as logs."""

import numpy as np

from toposieve.problem.evaluator import Floats, Mask, Rows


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


def mean_and_error(rows: Floats, weights: Floats) -> tuple[Floats, Floats]:
    """Of independent estimates, one to a row."""
    mean, overlap = weights @ rows, weights @ weights
    return mean, np.sqrt(weights**2 @ (rows - mean) ** 2 / max(1 - float(overlap), 1e-9))


def resample(weights: Floats, count: int, rng: np.random.Generator) -> Rows:
    """Systematic resampling: each row comes about as often as its share of `weights` says."""
    totals = np.cumsum(weights)
    return np.searchsorted(totals, (np.arange(count) + rng.random()) / count * totals[-1])


def pick(odds: Floats | Mask, rng: np.random.Generator) -> Rows:
    """An index along the last axis of `odds`, drawn in proportion."""
    totals = odds.cumsum(axis=-1)
    levels = rng.random(totals[..., -1:].shape) * totals[..., -1:]
    return (totals[..., :-1] <= levels).sum(axis=-1)
