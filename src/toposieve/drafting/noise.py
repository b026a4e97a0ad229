"""A standard deviation for every reading of one quantity."""

import math
from dataclasses import dataclass, replace

import numpy as np

from toposieve.drafting.gels import aligned
from toposieve.drafting.replicates import Vector, levels_of, means_in, replicate_groups
from toposieve.errors import InputError
from toposieve.problem.protocol import Reading

_FEWEST_REPEATS = 5  # degrees of freedom; with fewer, a pooled deviation is itself too uncertain


@dataclass(frozen=True)
class ErrorBars:
    sds: Vector  # on the readings' scale
    source: str  # completes "Noise of x: normal, ..."
    is_estimated: bool = False  # then `sds` are factors on one unknown deviation


def on_log_scale(reading: Reading) -> Reading:
    if reading.is_log:
        return reading
    if reading.value <= 0:
        cause = "is on log scale, so it must be positive; write, say, <0.05 for nothing detected"
        raise InputError(f"{reading.place}: {reading.quantity} {cause}")
    return replace(reading, is_log=True, sd=_log_deviation(reading.sd / reading.value))


def _log_deviation(share: float) -> float:
    """That of log10 of a log-normal value, whose own deviation is this share of its mean."""
    return float(f"{math.sqrt(math.log1p(share**2)) / math.log(10):.4g}")


def find_noise(
    readings: list[Reading], relative: float | None, has_offset: bool = False
) -> ErrorBars:
    """From the data's own deviations, else from `relative`, else from replicates."""
    given = np.array([each.sd for each in readings])
    is_given, is_log = given > 0, readings[0].is_log
    if is_given.all():
        return ErrorBars(given, "with the standard deviations given")
    has_offset &= not is_log
    gels, backgrounds = aligned(readings, has_offset)
    values = (np.array([each.value for each in readings]) - backgrounds) / gels
    sizes = np.ones(len(gels)) if is_log else gels
    means = means_in(replicate_groups(readings), values)
    levels = levels_of(means + backgrounds / gels)
    if relative is not None:
        source = f"{100 * relative:g}% of the value"
        source += "" if is_log else " (at least of a tenth of the peak)"
        source += ", where no deviation is given" if is_given.any() else ""
        sds = _log_deviation(relative) if is_log else _rounded(relative * levels * sizes)
        return ErrorBars(np.where(is_given, given, sds), source)
    if is_given.any():
        source = "with the standard deviations given; a blank or 0 takes their median"
        usual = np.median((given / sizes)[is_given])
        return ErrorBars(np.where(is_given, given, usual * sizes), source)
    scales = (len({each.gel for each in readings}) - 1) * (1 + has_offset)
    if is_log:
        values, levels = np.log10([each.value for each in readings] / gels), sizes
    if pooled := _pooled(readings, values, levels, scales):
        return ErrorBars(
            _rounded(pooled.sds * sizes), f"{pooled.source}, from the scatter of replicates"
        )
    return ErrorBars(
        _rounded(sizes), "with one unknown standard deviation, which is estimated", True
    )


def _pooled(
    readings: list[Reading], values: Vector, levels: Vector, scales: int
) -> ErrorBars | None:
    """A constant deviation or a constant share of the level, whichever suits the scatter."""
    is_log, groups = readings[0].is_log, replicate_groups(readings)
    # Beside a value beyond a limit, those that were detected scatter too little.
    is_whole = np.bincount(groups, [bool(each.censoring) for each in readings])[groups] == 0
    counts = np.bincount(groups)[groups]
    squares = is_whole * (values - means_in(groups, values)) ** 2
    # Identical replicates, such as those that others were normalised to, show no noise.
    shares = (1 - 1 / counts) * (np.bincount(groups, squares)[groups] > (1e-9 * levels) ** 2)
    if (freedom := round(shares.sum()) - scales) < _FEWEST_REPEATS:
        return None
    widening = _widening(len(groups), freedom)
    constant = widening * math.sqrt(squares.sum() / freedom)
    relative = is_whole * (values - means_in(groups, values, levels)) / levels
    share = widening * math.sqrt((relative**2).sum() / freedom)
    if not is_log and shares @ np.log(share * levels) < shares.sum() * math.log(constant):
        return ErrorBars(share * levels, f"{100 * share:.2g}% of the value")
    return ErrorBars(np.full(len(groups), constant), f"standard deviation {constant:.3g}")


def _widening(count: int, freedom: int) -> float:
    """The factor on a pooled deviation at which the true curve is viable 95% of the time.

    Under a pooled deviation, the true curve's χ² is freedom + rest·F(rest, freedom).
    """
    from scipy.special import chdtri, fdtri

    rest = count - freedom
    return math.sqrt(max(1, (freedom + rest * fdtri(rest, freedom, 0.95)) / chdtri(count, 0.05)))


def _rounded(values: Vector) -> Vector:
    return np.array([float(f"{each:.4g}") for each in values])
