"""A density of known mass that resembles a viable region: normal bells fitted to its samples."""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import solve_triangular
from scipy.special import ndtr, ndtri

from toposieve.problem.evaluator import Floats
from toposieve.sampling.region import Indices

_MOST_BELLS = 16
_SHRINKAGES = (1e-9, 0.2, 0.9)  # of correlations, towards none
_EDGE = 1e-12
_REFITS = 4


@dataclass(frozen=True)
class Mixture:
    """With `probit` the bells lie in coordinates that stretch the cube over all space.

    That suits a region that reaches the faces, but bends a thin straight one.
    """

    probit: bool
    weights: Floats  # (bells,)
    means: Floats  # (bells, dimension)
    factors: Floats  # (bells, dimension, dimension): Cholesky factors of the covariances
    inverses: Floats  # of the factors

    def log_density(self, unit: Floats) -> Floats:
        return self._log_density(_stretched(unit, self.probit))

    def draw(self, count: int, rng: np.random.Generator) -> tuple[Floats, Floats]:
        """Independent points, some perhaps outside the cube, and their log densities."""
        bells = rng.choice(len(self.weights), count, p=self.weights)
        points = self.means[bells] + self._noise(bells, rng)
        return self._to_unit(points), self._log_density(points)

    def nudge(self, unit: Floats, angle: Floats, rng: np.random.Generator) -> tuple[Floats, Floats]:
        """Crank-Nicolson steps, and their log Hastings ratios for a uniform target.

        A small angle stays close. At a right angle or more, the point is drawn afresh.
        """
        points = _stretched(unit, self.probit)
        shares = self._log_shares(points)
        afresh = angle >= np.pi / 2
        odds = np.where(afresh, np.log(self.weights)[:, None], shares)
        bells = (odds + rng.gumbel(size=odds.shape)).argmax(axis=0)
        angle = np.minimum(angle, np.pi / 2)[:, None]
        moved = self.means[bells] + np.cos(angle) * (points - self.means[bells])
        moved += np.sin(angle) * self._noise(bells, rng)
        return self._to_unit(moved), self._log_density(points, shares) - self._log_density(moved)

    def _noise(self, bells: Indices, rng: np.random.Generator) -> Floats:
        noise = rng.standard_normal((len(bells), self.means.shape[1]))
        for bell, factor in enumerate(self.factors):
            noise[bells == bell] = noise[bells == bell] @ factor.T
        return noise

    def _to_unit(self, points: Floats) -> Floats:
        return ndtr(points) if self.probit else points

    def _log_shares(self, points: Floats) -> Floats:
        """(bells, points): each bell's part of the density, without the powers of 2π."""
        white = (points - self.means[:, None]) @ self.inverses.transpose(0, 2, 1)
        heights = np.log(self.weights) + np.log(self.inverses.diagonal(0, 1, 2)).sum(axis=1)
        return heights[:, None] - np.einsum("bpd,bpd->bp", white, white) / 2

    def _log_density(self, points: Floats, shares: Floats | None = None) -> Floats:
        total = np.logaddexp.reduce(self._log_shares(points) if shares is None else shares)
        if self.probit:
            return total + np.einsum("pd,pd->p", points, points) / 2
        return total - points.shape[1] * np.log(2 * np.pi) / 2


def fit_mixture(unit: Floats, held_out: Floats) -> Mixture:
    """Of several mixtures fitted to `unit`, the one that best predicts `held_out`."""
    points = {probit: _stretched(unit, probit) for probit in (False, True)}
    others = {probit: _stretched(held_out, probit) for probit in (False, True)}

    def merit(mixture: Mixture) -> float:
        # A few strays, such as a part of the region that only `held_out` knows, must not decide.
        log_density = mixture._log_density(others[mixture.probit])
        return float(np.maximum(log_density, np.median(log_density) - 20).mean())

    together = np.zeros(len(unit), np.intp)
    singles = [(_bells(points[p], together, p, s), s) for p in points for s in _SHRINKAGES]
    best, shrinkage = max(singles, key=lambda single: merit(single[0]))
    while 2 * len(best.weights) <= min(_MOST_BELLS, len(unit) / (4 * unit.shape[1] + 8)):
        finer = _split(best, points[best.probit], shrinkage)
        if len(finer.weights) <= len(best.weights) or merit(finer) <= merit(best):
            break
        best = finer
    return best


def _split(mixture: Mixture, points: Floats, shrinkage: float) -> Mixture:
    """Cut each bell across its longest axis, and let the points choose among the halves."""
    labels = mixture._log_shares(points).argmax(axis=0)
    longest = np.linalg.eigh(mixture.factors @ mixture.factors.transpose(0, 2, 1))[1][..., -1]
    labels = 2 * labels + (((points - mixture.means[labels]) * longest[labels]).sum(axis=1) > 0)
    for _ in range(_REFITS):
        mixture = _bells(points, labels, mixture.probit, shrinkage)
        labels = mixture._log_shares(points).argmax(axis=0)
    return mixture


def _bells(points: Floats, labels: Indices, probit: bool, shrinkage: float) -> Mixture:
    """A bell for each label. They borrow from each other's shapes, which helps the small ones."""
    dimension = points.shape[1]
    clusters = [points[labels == label] for label in np.unique(labels)]
    sizes = np.array([len(cluster) for cluster in clusters])
    means = np.array([cluster.mean(axis=0) for cluster in clusters])
    scatter = np.array([(c - mean).T @ (c - mean) for c, mean in zip(clusters, means, strict=True)])
    borrowed = dimension * scatter.sum(axis=0) / len(points)
    covariances = (scatter + borrowed) / (sizes + dimension)[:, None, None]
    identity = np.eye(dimension)
    covariances *= 1 - shrinkage * (1 - identity)
    factors = np.linalg.cholesky(covariances + _EDGE**2 * identity)
    inverses = np.array([solve_triangular(factor, identity, lower=True) for factor in factors])
    return Mixture(probit, sizes / len(points), means, factors, inverses)


def _stretched(unit: Floats, probit: bool) -> Floats:
    return ndtri(np.clip(unit, _EDGE, 1 - _EDGE)) if probit else unit
