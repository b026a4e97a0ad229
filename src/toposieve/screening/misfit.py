"""How far data lie from an invariant, at the best coefficients that its model allows.

With yᵢ the monomials of row i, the invariant is fᵢ = b·yᵢ. Let gᵢ and Hᵢ be its gradient and
Hessian by the row's standardised noise. The misfit is the least, over a cone of coefficients, of

    S(b) = Σᵢ fᵢ² / √(|gᵢ|⁴ + fᵢ²|Hᵢ/2|²).

At low noise a term is fᵢ²/|gᵢ|², so S is χ² at the true b, and any search that does as well as the
truth gives a valid test. H keeps the terms in bounds where high noise flattens the gradient.

Arrays have the data's rows along their last axis, where NumPy is several times as fast.
"""

import math
from collections.abc import Iterator
from functools import cache
from itertools import cycle
from typing import NamedTuple

import numpy as np
from scipy.linalg import block_diag
from scipy.linalg.lapack import dgeqrf
from scipy.optimize import nnls

from toposieve.problem.evaluator import Floats
from toposieve.problem.steady_states import SteadyStates
from toposieve.structure.invariants.invariant import Invariant

_REWEIGHTINGS = 10
_DAMPINGS = (1.0, 0.3, 0.0)  # the starts take these in turn
_MOST_STEPS = 40
_SETTLED = 1e-4  # relative gain of a step
_FINEST = 1e-6  # an exact column's noise, relative to the level; it keeps variances above zero


class Point(NamedTuple):
    misfit: float
    b: Floats
    residuals: Floats
    deviation: Floats  # of each row's b·y
    derivatives: Floats  # each row's g, then the upper triangle of its H
    squares: Floats  # each row's |g|² and |H/2|²


def monomials(invariant: Invariant, logs: Floats) -> Floats:
    """Each row's monomials, up to a factor that prevents overflow."""
    powers = invariant.exponents @ logs
    return np.exp(powers - powers.max(axis=0))


def _with_products(lines: np.ndarray) -> Floats:
    first, second = _pairs(len(lines))
    return np.vstack([lines, lines[first] * lines[second]], dtype=float)


@cache
def _pairs(count: int) -> tuple[np.ndarray, ...]:
    return np.triu_indices(count)


@cache
def _upper(rows: int, columns: int) -> Floats:
    return np.triu(np.ones((rows, columns)))


@cache
def _orders(count: int) -> Floats:
    """Sums squared derivatives into |g|² and |H/2|²."""
    first, second = _pairs(count)
    return block_diag(np.ones(count), np.where(first == second, 1, 2) / 4)


class Misfit:
    """The coefficients are a nonnegative combination of `rays`, for the centred `logs`."""

    def __init__(self, invariant: Invariant, data: SteadyStates, same_units: bool) -> None:
        logs = np.log(data.values.T, order="C")
        centre = logs.mean(axis=1, keepdims=True)  # from here on, no column's units matter
        self.invariant, self.logs = invariant, logs - centre
        self.errors = np.maximum(data.errors.T / data.level, _FINEST, order="C")
        self._y = monomials(invariant, self.logs)
        self._exponents, self._errors = map(_with_products, (invariant.exponents.T, self.errors))
        self._orders = _orders(len(logs))
        self.rays = invariant.sign_rays
        if same_units:
            self.rays = invariant.rays * monomials(invariant, centre).T

    def descents(self) -> Iterator[list[Point]]:
        """The path of each. They insist on other terms: on all of known sign, then on each."""
        if len(self._y) == 1:  # a product of positive values is never zero
            return
        y, axes = self._y / np.linalg.norm(self._y, axis=0), self.invariant.sign_rays
        normals = [axes.sum(axis=0) * np.linalg.norm(y, axis=1), *axes]
        for normal, damping in zip(normals, cycle(_DAMPINGS)):
            if (b := self._least(y, normal)) is not None:
                yield list(self._descent(self._at(b), damping))

    def _descent(self, point: Point, damping: float) -> Iterator[Point]:
        yield point
        for _ in range(_REWEIGHTINGS):  # these may go uphill, and so out of shallow minima
            before, point = point, self._reweighted(point, damping)
            yield point
            if math.isclose(point.misfit, before.misfit, rel_tol=0.01):
                break
        for _ in range(_MOST_STEPS):
            before, point = point, self._gauss_newton(point)
            yield point
            if point.misfit >= (1 - _SETTLED) * before.misfit:
                return

    def _reweighted(self, point: Point, damping: float) -> Point:
        """Damping keeps the few rows whose gradient is nearly flat from trapping the search."""
        sizes = np.abs(point.b) @ self._y + 1e-150
        deviation = np.hypot(point.deviation, damping * np.median(point.deviation / sizes) * sizes)
        normal = self._slopes(point) @ (point.deviation / deviation) ** 2 / len(sizes)
        b = self._least(self._y / deviation, normal)
        return point if b is None else self._at(b)

    def _gauss_newton(self, point: Point) -> Point:
        slopes = self._slopes(point)
        normal = slopes.mean(axis=1)  # S ignores the length of b, so fix it: normal·b = 1
        linear = self._y / point.deviation - point.residuals * (slopes - normal[:, None])
        b = self._least(linear, normal)
        if b is not None:
            for length in (1, 0.3, 0.1, 0.01):
                trial = self._at(point.b + length * (b - point.b))
                if trial.misfit < point.misfit:
                    return trial
        return point

    def _at(self, b: Floats) -> Point:
        values = b @ self._y
        derivatives = (self._exponents * b) @ self._y * self._errors
        squares = self._orders @ derivatives**2
        deviation = np.sqrt(np.sqrt(squares[0] ** 2 + values**2 * squares[1] + 1e-300))
        residuals = values / deviation
        return Point(float(residuals @ residuals), b, residuals, deviation, derivatives, squares)

    def _slopes(self, point: Point) -> Floats:
        """The derivative of each row's log deviation by b."""
        values, spread = point.residuals * point.deviation, (point.deviation**2) ** 2
        pulls = self._orders.T @ np.array([point.squares[0], values**2 / 2])
        indirect = self._exponents.T @ (point.derivatives * self._errors * pulls)
        return self._y * (indirect + values * point.squares[1] / 2) / spread

    def _least(self, matrix: Floats, normal: Floats) -> Floats | None:
        weights = self.weights(matrix, normal)
        return None if weights is None else weights @ self.rays

    def weights(self, matrix: Floats, normal: Floats) -> Floats | None:
        """Of the rays in the b with normal·b = 1 and the least |b·matrix|, if there is one."""
        triangle = dgeqrf(matrix.T)[0][: len(normal)]
        columns = np.concatenate([normal[None], triangle * _upper(*triangle.shape)]) @ self.rays.T
        lengths = np.sqrt((columns**2).sum(axis=0)) + 1e-150
        # The problem is homogeneous, so merely preferring normal·b = 1 gives the same direction.
        target = _upper(len(columns), 1)[:, 0]
        weights = nnls(columns / lengths, target, maxiter=100 * len(lengths))[0] / lengths
        return weights / size if (size := columns[0] @ weights) > 0 else None
