"""Which readings repeat each other, and how large they are."""

from collections.abc import Hashable, Iterable

import numpy as np
from numpy.typing import NDArray

from toposieve.problem.protocol import Reading

_FLOOR = 0.1  # of the peak: relative noise stops shrinking there, as background takes over
Vector = NDArray[np.float64]


def numbered(keys: Iterable[Hashable]) -> NDArray[np.intp]:
    numbers: dict[Hashable, int] = {}
    return np.array([numbers.setdefault(key, len(numbers)) for key in keys], np.intp)


def replicate_groups(readings: list[Reading]) -> NDArray[np.intp]:
    return numbered((each.label, each.rested_in, each.time) for each in readings)


def means_in(groups: NDArray[np.intp], values: Vector, levels: Vector | None = None) -> Vector:
    """For each value, the mean of its group, given that noise is in proportion to `levels`."""
    weights = np.ones(len(values)) if levels is None else levels**-2
    return (np.bincount(groups, weights * values) / np.bincount(groups, weights))[groups]


def peak(values: Iterable[float]) -> float:
    return float(max(map(abs, values))) or 1.0


def levels_of(values: Vector) -> Vector:
    """What relative noise is relative to."""
    return np.maximum(np.abs(values), _FLOOR * peak(values))
