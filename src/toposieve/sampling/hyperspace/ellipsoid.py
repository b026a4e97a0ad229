"""Ellipsoids around sets of points."""

import math
from dataclasses import dataclass

import numpy as np

from toposieve.problem.evaluator import Floats

_ITERATIONS = 25
_THINNEST = 1e-7


@dataclass(frozen=True)
class Ellipsoid:
    """The unit ball, multiplied by `factor` and moved to `centre`."""

    centre: Floats
    factor: Floats

    @classmethod
    def around(cls, points: Floats) -> "Ellipsoid":
        """Holds all the points, with nearly the least volume (Titterington's iteration)."""
        weights = np.full(len(points), 1 / len(points))
        for _ in range(_ITERATIONS):
            centre = weights @ points
            scatter = (points - centre).T * weights @ (points - centre)
            shape = cls(centre, np.linalg.cholesky(scatter + _THINNEST**2 * np.eye(len(centre))))
            squares = shape.squared_radii(points)
            weights *= 1 + squares
            weights /= weights.sum()
        return cls(centre, shape.factor * math.sqrt(max(squares.max(), 1)))

    @property
    def log_volume(self) -> float:
        half = len(self.centre) / 2
        ball = half * math.log(math.pi) - math.lgamma(half + 1)
        return ball + float(np.log(self.factor.diagonal()).sum())

    def squared_radii(self, points: Floats) -> Floats:
        """At most 1 inside."""
        return (((points - self.centre) @ np.linalg.inv(self.factor).T) ** 2).sum(axis=1)

    def doubled(self) -> "Ellipsoid":
        return Ellipsoid(self.centre, self.factor * 2 ** (1 / len(self.centre)))

    def draw(self, count: int, rng: np.random.Generator, hollow: float = 0) -> Floats:
        """Uniform points, leaving out the innermost share `hollow` of the volume."""
        directions = rng.standard_normal((count, len(self.centre)))
        directions /= np.linalg.norm(directions, axis=1, keepdims=True)
        radii = rng.uniform(hollow, 1, (count, 1)) ** (1 / len(self.centre))
        return self.centre + radii * directions @ self.factor.T
