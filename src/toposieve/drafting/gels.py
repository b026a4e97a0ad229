"""Series of values in arbitrary units, each with a scale of its own."""

from dataclasses import replace

import numpy as np

from toposieve.drafting.replicates import (
    Vector,
    levels_of,
    means_in,
    numbered,
    peak,
    replicate_groups,
)
from toposieve.problem.protocol import Reading

_WIDEST = 1e3  # how far a strength may lie from the peak, which a gel of zeros would exceed
_ROUNDS = 30  # of alternating least squares, which settles in a few
RARE = 1e-3  # the chance that noise alone is taken for a scale or a background


def aligned(readings: list[Reading], has_offset: bool) -> tuple[Vector, Vector]:
    """For each reading, its gel's strength and background, against those of the first gel.

    Taking away the background and dividing by the strength brings replicates together.
    """
    gels, groups = numbered(each.gel for each in readings), replicate_groups(readings)
    values, count = np.array([each.value for each in readings]), gels.max() + 1
    peaks = np.array([peak(values[gels == gel]) for gel in range(count)])
    sizes, backgrounds = peaks.copy(), np.zeros(count)
    is_shared = np.bincount(np.unique(np.c_[groups, gels], axis=0)[:, 0])[groups] > 1
    levels = np.ones(len(values))
    for _ in range(_ROUNDS if is_shared.any() else 0):
        means = means_in(groups, (values - backgrounds[gels]) / sizes[gels], levels)
        levels = levels_of(means + (backgrounds / sizes)[gels])
        weights = is_shared / levels
        terms = np.c_[means, np.full(len(means), has_offset)] * weights[:, None]
        for gel in range(count):
            size, background = np.linalg.lstsq(terms[gels == gel], (values * weights)[gels == gel])[
                0
            ]
            if 1 / _WIDEST < size / peaks[gel] < _WIDEST:
                sizes[gel], backgrounds[gel] = size, background
    sizes /= sizes[0]
    return sizes[gels], (backgrounds - sizes * backgrounds[0])[gels]


def with_replicates_as_gels(readings: list[Reading]) -> list[Reading]:
    """Replicates in arbitrary units often are separate blots. An F test tells whether."""
    from scipy.special import fdtrc

    if any(x.gel or not x.replicate or not x.is_arbitrary for x in readings):
        return readings
    split = [replace(each, gel=f"rep{each.replicate}") for each in readings]
    plain = [each for each in split if not each.censoring]
    groups, values = replicate_groups(plain), np.array([each.value for each in plain])
    scales = len({each.gel for each in plain}) - 1
    if scales < 1 or (freedom := len(plain) - len(set(groups)) - scales) < 1:
        return readings

    def scatter(each: Vector) -> float:
        means = means_in(groups, each)
        return float(np.sum(((each - means) / levels_of(means)) ** 2)) + 1e-20

    gain = max(scatter(values) / scatter(values / aligned(plain, False)[0]) - 1, 0)
    return split if fdtrc(scales, freedom, gain * freedom / scales) < RARE else readings
