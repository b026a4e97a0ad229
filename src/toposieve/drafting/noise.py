"""A standard deviation for every reading of one quantity."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from toposieve.problem.protocol import Reading

_FLOOR = 0.1  # of the peak: relative noise stops shrinking there, as background takes over
_FEWEST_REPEATS = 5  # degrees of freedom; with fewer, a pooled deviation is itself too uncertain
Vector = NDArray[np.float64]


@dataclass(frozen=True)
class Noise:
    sds: Vector | None  # None: one for all readings, to be estimated
    source: str  # completes "Noise of x: ..."


def peak(readings: list[Reading]) -> float:
    return max(abs(each.value) for each in readings) or 1.0


def find_noise(readings: list[Reading], relative: float | None) -> Noise:
    """From the data's own deviations, else from `relative`, else from replicates."""
    given = np.array([each.sd for each in readings])
    is_given = given > 0
    if is_given.all():
        return Noise(given, "normal, with the standard deviations given")
    groups, means = _replicates(readings)
    levels = np.maximum(np.abs(means), _FLOOR * peak(readings))
    if relative is not None:
        source = f"normal, {100 * relative:g}% of the value (at least of a tenth of the peak)"
        source += ", where no deviation is given" if is_given.any() else ""
        return Noise(np.where(is_given, given, _rounded(relative * levels[groups])), source)
    if is_given.any():
        source = "normal, with the standard deviations given; a blank or 0 takes their median"
        return Noise(np.where(is_given, given, np.median(given[is_given])), source)
    return _pooled(np.array([each.value for each in readings]) - means[groups], groups, levels)


def _replicates(readings: list[Reading]) -> tuple[NDArray[np.intp], Vector]:
    """Each reading's group of replicates, and each group's mean."""
    numbers: dict[object, int] = {}
    keys = ((each.label, each.rested_in, each.time) for each in readings)
    groups = np.array([numbers.setdefault(key, len(numbers)) for key in keys])
    return groups, np.bincount(groups, [each.value for each in readings]) / np.bincount(groups)


def _pooled(residuals: Vector, groups: NDArray[np.intp], levels: Vector) -> Noise:
    """A constant deviation or a constant share of the level, whichever suits the scatter."""
    squares = np.bincount(groups, residuals**2)
    # Identical replicates, such as those that others were normalised to, show no noise.
    freedom = (np.bincount(groups) - 1) * (squares > (1e-12 * levels) ** 2)
    if freedom.sum() < _FEWEST_REPEATS:
        return Noise(None, "normal, with one unknown standard deviation, which is estimated")
    widening = _widening(len(groups), int(freedom.sum()))
    constant = widening * math.sqrt(squares.sum() / freedom.sum())
    share = widening * math.sqrt((squares / levels**2).sum() / freedom.sum())
    if freedom @ np.log(share * levels) < freedom.sum() * math.log(constant):
        sds, size = share * levels[groups], f"{100 * share:.2g}% of the value"
    else:
        sds, size = np.full(len(groups), constant), f"standard deviation {constant:.3g}"
    return Noise(_rounded(sds), f"normal, {size}, from the scatter of replicates")


def _widening(count: int, freedom: int) -> float:
    """The factor on a pooled deviation at which the true curve is viable 95% of the time.

    Under a pooled deviation, the true curve's χ² is freedom + rest·F(rest, freedom).
    """
    from scipy.special import chdtri, fdtri

    rest = count - freedom
    return math.sqrt(max(1, (freedom + rest * fdtri(rest, freedom, 0.95)) / chdtri(count, 0.05)))


def _rounded(values: Vector) -> Vector:
    return np.array([float(f"{each:.4g}") for each in values])
