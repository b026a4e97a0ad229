"""Series of values in arbitrary units, each with a scale of its own."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from toposieve.drafting.replicates import Vector, levels_of, numbered, peak, replicate_groups
from toposieve.problem.protocol import Reading

REPEAT = "rep"  # begins the name of a gel that a replicate turned out to be
_ROUNDS = 30  # of alternating least squares, which settles in a few
_RARE = 1e-3  # the chance that replicates on one scale are given a scale each


def gel_sizes(readings: list[Reading]) -> Vector:
    """For each reading, the strength of its gel: dividing by it brings replicates together."""
    return _sizes(readings, [each.gel for each in readings])


def _sizes(readings: list[Reading], series: Sequence[str]) -> Vector:
    gels, groups = numbered(series), replicate_groups(readings)
    values = np.array([each.value for each in readings])
    sizes = np.array([peak(values[gels == each]) for each in range(gels.max() + 1)])
    is_shared = np.bincount(np.unique(np.c_[groups, gels], axis=0)[:, 0])[groups] > 1
    for _ in range(_ROUNDS if is_shared.any() else 0):
        means = (np.bincount(groups, values / sizes[gels]) / np.bincount(groups))[groups]
        weights = is_shared * means / levels_of(means) ** 2
        along, own = np.bincount(gels, weights * values), np.bincount(gels, weights * means)
        sizes = np.divide(along, own, out=sizes, where=(own > 0) & (along > 0))
    return sizes[gels] / sizes[0]


def with_replicates_as_gels(readings: list[Reading]) -> list[Reading]:
    """Replicates in arbitrary units often are separate blots. An F test tells whether."""
    from scipy.special import fdtrc

    plain = [each for each in readings if not each.censoring]
    series = [each.replicate for each in plain]
    if len(set(series)) < 2 or any(
        x.gel or not x.replicate or not x.is_arbitrary for x in readings
    ):
        return readings
    groups, values = replicate_groups(plain), np.array([each.value for each in plain])
    scales = len(set(series)) - 1
    freedom = len(plain) - (groups.max() + 1) - scales

    def scatter(each: Vector) -> float:
        means = (np.bincount(groups, each) / np.bincount(groups))[groups]
        return float(np.sum(((each - means) / levels_of(means)) ** 2)) + 1e-20

    together, apart = scatter(values), scatter(values / _sizes(plain, series))
    if (
        freedom < 1
        or fdtrc(scales, freedom, max(together / apart - 1, 0) * freedom / scales) > _RARE
    ):
        return readings
    return [replace(each, gel=REPEAT + each.replicate) for each in readings]
