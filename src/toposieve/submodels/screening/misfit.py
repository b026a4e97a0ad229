"""How far data lie from an invariant, at the best coefficients that its model allows.

Row i's monomials yᵢ have covariance Cᵢ. The misfit is the least S(b) = Σᵢ (b·yᵢ)² / (bᵀCᵢb) over
a cone of coefficients b. At the true b, S is χ² with a degree of freedom per row, so any search
that does at least as well as the truth gives a valid test.
"""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy.linalg.lapack import dgeqrf
from scipy.optimize import nnls

from toposieve.problem.evaluator import Floats
from toposieve.problem.steady_states import SteadyStates
from toposieve.structure.invariants.invariant import Invariant

_REWEIGHTINGS = 3
_MOST_STEPS = 40
_SETTLED = 1e-4  # relative gain of a step
_FINEST = 1e-6  # an exact column's noise, relative to the level; it keeps variances above zero


class _Point(NamedTuple):
    misfit: float
    b: Floats
    residuals: Floats
    deviation: Floats  # of each row's b·y
    gradient: Floats  # of b·y by each cell's noise


def monomials(invariant: Invariant, logs: Floats) -> Floats:
    """Each row's monomials, up to a factor that prevents overflow."""
    powers = logs @ invariant.exponents.T
    return np.exp(powers - powers.max(axis=1, keepdims=True))


class Misfit:
    """`best` is the least S so far, for a noise level of 1. `lower` carries the search on."""

    def __init__(self, invariant: Invariant, data: SteadyStates, same_units: bool) -> None:
        logs = np.log(data.values)
        centre = logs.mean(axis=0)  # from here on, nothing depends on the units of a column
        self._y = monomials(invariant, logs - centre)
        self._exponents = invariant.exponents - invariant.exponents.mean(axis=0)
        self._errors = np.maximum(data.errors / data.level, _FINEST)
        self._rays = invariant.sign_rays
        if same_units:
            self._rays = invariant.rays * monomials(invariant, centre[None])
        self._search = self._descents(invariant.sign_rays)
        self.best = math.inf

    def lower(self, enough: float, starts: float = math.inf) -> None:
        """Go on until `best` is down to `enough`, or `starts` more descents have ended."""
        while self.best > enough and starts > 0:
            misfit = next(self._search, -1.0)
            if misfit is None:
                starts -= 1
            elif misfit < 0:
                return
            else:
                self.best = min(self.best, misfit)

    def _descents(self, axes: Floats) -> Iterator[float | None]:
        """Each start insists on other terms being present: first all of known sign, then each."""
        if self._y.shape[1] == 1:  # a product of positive values is never zero
            return
        y = self._y / np.linalg.norm(self._y, axis=1, keepdims=True)
        for normal in [axes.sum(axis=0) * np.linalg.norm(y, axis=0), *axes]:
            b = self._least(y, normal)
            if b is not None:
                yield from self._descent(self._at(b))
            yield None

    def _descent(self, point: _Point) -> Iterator[float]:
        yield point.misfit
        for _ in range(_REWEIGHTINGS):
            b = self._least(self._y / point.deviation[:, None], self._slopes(point).mean(axis=0))
            if b is None or (trial := self._at(b)).misfit >= point.misfit:
                break
            point = trial
            yield point.misfit
        for _ in range(_MOST_STEPS):
            before, point = point, self._gauss_newton(point)
            yield point.misfit
            if point.misfit >= (1 - _SETTLED) * before.misfit:
                return

    def _gauss_newton(self, point: _Point) -> _Point:
        slopes = self._slopes(point)
        normal = slopes.mean(axis=0)  # S ignores the length of b, so fix it: normal·b = 1
        linear = self._y / point.deviation[:, None] - point.residuals[:, None] * (slopes - normal)
        b = self._least(linear, normal)
        if b is not None:
            for length in (1, 0.3, 0.1, 0.01):
                trial = self._at(point.b + length * (b - point.b))
                if trial.misfit < point.misfit:
                    return trial
        return point

    def _at(self, b: Floats) -> _Point:
        gradient = self._y @ (b[:, None] * self._exponents) * self._errors
        deviation = np.sqrt(np.einsum("ij,ij->i", gradient, gradient)) + 1e-150
        residuals = self._y @ b / deviation
        return _Point(float(residuals @ residuals), b, residuals, deviation, gradient)

    def _slopes(self, point: _Point) -> Floats:
        """The derivative of each row's log deviation by b."""
        weighted = point.gradient * self._errors / point.deviation[:, None] ** 2
        return self._y * (weighted @ self._exponents.T)

    def _least(self, matrix: Floats, normal: Floats) -> Floats | None:
        """The b in the cone with normal·b = 1 and the least |matrix·b|, if there is one."""
        triangle = np.triu(dgeqrf(matrix)[0][: len(normal)])
        columns = np.vstack([normal, triangle]) @ self._rays.T
        lengths = np.linalg.norm(columns, axis=0) + 1e-150
        # The problem is homogeneous, so merely preferring normal·b = 1 gives the same direction.
        target = np.eye(len(columns))[0]
        weights = nnls(columns / lengths, target, maxiter=100 * len(lengths))[0]
        b = weights / lengths @ self._rays
        return b / (normal @ b) if normal @ b > 0 else None
