"""The viable region of one submodel, seen as a part of the unit cube of its free parameters."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from toposieve.problem.box import Box
from toposieve.problem.evaluator import Evaluator, Floats, Mask
from toposieve.sampling.counting import Counting

Indices = NDArray[np.intp]

_LARGEST_BATCH = 4096  # keeps memory flat whatever the budget
_MOST_SAMPLES = 20_000


@dataclass(frozen=True)
class Samples:
    """Viable parameter vectors on linear scale, off values included."""

    values: Floats
    cost: Floats


class LogVolume(NamedTuple):
    log: float
    error: float


@dataclass(frozen=True)
class Volume:
    """The viable share of a submodel's box, on the scales on which it is searched."""

    log: float  # natural log; -inf if no viable point was found
    error: float  # standard error of `log`; inf if the budget was too small to tell
    samples: Samples  # uniform in the viable region; neighbours may be correlated
    evaluations: int
    failed_solves: int  # these count as not viable


class Region:
    """{cost <= limit}, where the entries of `vector` that are not `free` stay as they are."""

    def __init__(
        self, evaluator: Evaluator, box: Box, vector: Floats, free: Mask, limit: float
    ) -> None:
        self.evaluator = Counting(evaluator)
        self.limit = limit
        self.dimension = int(free.sum())
        self._box = Box(box.lower[free], box.upper[free], box.logarithmic[free])
        self._vector, self._free = vector, free

    @property
    def spent(self) -> int:
        return self.evaluator.evaluations

    def to_unit(self, values: Floats) -> Floats:
        return self._box.to_unit(values[:, self._free])

    def to_values(self, unit: Floats) -> Floats:
        values = np.tile(self._vector, (len(unit), 1))
        values[:, self._free] = self._box.from_unit(unit)
        return values

    def cost(self, unit: Floats, limit: Floats | float | None = None) -> Floats:
        """Inf past `limit`, the region's own by default, and (at no expense) outside the cube."""
        limits = np.broadcast_to(self.limit if limit is None else limit, len(unit))
        cost = np.full(len(unit), np.inf)
        inside = np.flatnonzero(in_cube(unit))
        for first in range(0, len(inside), _LARGEST_BATCH):
            rows = inside[first : first + _LARGEST_BATCH]
            cost[rows] = self.evaluator(self.to_values(unit[rows]), limit=limits[rows]).cost
        return cost

    def hit_or_miss(
        self, unit: Floats, cost: Floats, evaluations: int, rng: np.random.Generator
    ) -> Volume:
        """Go on from uniform draws `unit` with more of them, and count the viable ones."""
        hits = [(unit[cost <= self.limit], cost[cost <= self.limit])]
        count, drawn = len(hits[0][1]), len(unit)
        while self.dimension and self.spent < evaluations:
            unit = rng.random((min(evaluations - self.spent, _MOST_SAMPLES), self.dimension))
            cost = self.cost(unit)
            viable = cost <= self.limit
            if count < _MOST_SAMPLES:
                hits.append((unit[viable], cost[viable]))
            count, drawn = count + int(viable.sum()), drawn + len(unit)
        unit, cost = map(np.concatenate, zip(*hits, strict=True))
        if not count:
            return self.volume(LogVolume(-np.inf, 0), unit, cost)
        # One miss is added, as hitting every time does not prove that nothing misses.
        misses = drawn - count + bool(self.dimension)
        error = np.sqrt(misses / drawn / count)
        return self.volume(LogVolume(np.log(count / drawn), error), unit, cost)

    def samples(self, unit: Floats, cost: Floats) -> Samples:
        return Samples(self.to_values(unit), cost)

    def volume(self, estimate: LogVolume, unit: Floats, cost: Floats) -> Volume:
        log, error = map(float, estimate)
        failed = self.evaluator.failed_solves
        return Volume(log, error, self.samples(unit, cost), self.spent, failed)


def in_cube(unit: Floats) -> Mask:
    return np.asarray(((unit >= 0) & (unit <= 1)).all(axis=-1))


def folded(unit: Floats) -> Floats:
    """Mirrored in the cube's faces until inside. This keeps a step along the axes reversible."""
    return np.abs(unit - 2 * np.rint(unit / 2))
