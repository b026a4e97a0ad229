"""Viable regions whose volumes are known in closed form."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from toposieve.problem.box import Box
from toposieve.problem.evaluator import Scores, Status

HALF_WIDTH = 10.0


@dataclass
class Shape:
    """An evaluator on [-10, 10]^d whose viable region is {cost <= 1}."""

    cost: Callable
    point: np.ndarray  # a viable one
    log_volume: float  # of the viable share of the box
    quantiles: Callable | None = None  # of uniform samples: columns that are uniform on [0, 1]
    has_residuals = False

    def __call__(self, values, *, limit=np.inf, rtol=0.0, details=False):
        cost = self.cost(values)
        over = cost > limit
        cost = np.where(over, np.inf, cost)
        return Scores(cost, cost, np.where(over, Status.OVER_LIMIT, Status.OK).astype(np.int8))

    @property
    def box(self):
        edge = np.full(len(self.point), HALF_WIDTH)
        return Box(-edge, edge, np.zeros(len(edge), bool))

    def measure(self, volume, evaluations, seed):
        free = np.ones(len(self.point), bool)
        rng = np.random.default_rng(seed)
        return volume(self, self.box, self.point[None], free, 1.0, evaluations=evaluations, rng=rng)


def _log_unit_ball(dimension):
    log = dimension / 2 * math.log(math.pi) - math.lgamma(dimension / 2 + 1)
    return log - dimension * math.log(2 * HALF_WIDTH)


def shells(dimension, count=1):
    """Between radii 0.3 and 0.5; two of them touch (Zamora-Sillero et al. 2011)."""
    axis = np.eye(dimension)[0]
    inner, outer = 0.3**dimension, 0.5**dimension

    def offsets(values):
        return values - axis * (count == 2) * (values[:, :1] > 0.5)

    def radius(values):
        return np.linalg.norm(offsets(values), axis=1)

    def quantiles(values):
        shell = (count == 2) * (values[:, 0] > 0.5)
        depth = (radius(values) ** dimension - inner) / (outer - inner)
        angle = np.arctan2(*offsets(values)[:, :2].T) / (2 * np.pi) + 0.5
        return np.stack([depth, (shell + angle) / count], axis=1)

    log_volume = _log_unit_ball(dimension) + math.log(count * (outer - inner))
    return Shape(lambda values: abs(radius(values) - 0.4) / 0.1, -0.4 * axis, log_volume, quantiles)


def ellipsoid(dimension, thinnest=0.005):
    """Rotated at random, with half axes from 5 down to `thinnest`."""
    rng = np.random.default_rng(dimension)
    rotation = np.linalg.qr(rng.normal(size=(dimension, dimension)))[0]
    axes, centre = np.geomspace(5, thinnest, dimension), rng.uniform(-3, 3, dimension)

    def ball(values):
        return (values - centre) @ rotation / axes

    def cost(values):
        return (ball(values) ** 2).sum(axis=1)

    def quantiles(values):
        angle = np.arctan2(*ball(values)[:, [0, -1]].T) / (2 * np.pi) + 0.5
        return np.stack([cost(values) ** (dimension / 2), angle], axis=1)

    return Shape(cost, centre, _log_unit_ball(dimension) + np.log(axes).sum(), quantiles)


def bananas(dimension, pairs, width=0.5):
    """Sloppy: `pairs` of parameters lie on bent bands, and the rest do not matter."""

    def across(values):
        return (values[:, 1 : 2 * pairs : 2] - values[:, 0 : 2 * pairs : 2] ** 2 / 20) / width

    def quantiles(values):
        return np.stack([across(values)[:, 0] / 2, values[:, 0] / 20, values[:, -1] / 20], 1) + 0.5

    def cost(values):
        return abs(across(values)).max(axis=1)

    return Shape(cost, np.zeros(dimension), pairs * math.log(width / HALF_WIDTH), quantiles)
