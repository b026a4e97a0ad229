"""One iteration of each local optimiser."""

from abc import ABC, abstractmethod
from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from toposieve.optimize.box import Box
from toposieve.optimize.damped_step import damped_steps
from toposieve.problem.evaluator import Evaluator, Floats, Mask, Scores

Rows = NDArray[np.intp]

_TRIALS = 6
_ROUGHER_SLOPES, _ROUGHEST_RTOL = 30, 1e-2  # a direction needs less accuracy than a cost
_FIRST_DAMPING = 3  # times the sum of squares, which keeps a first step to a fraction of the box


class Descent(ABC):
    """The best point so far of each row."""

    def __init__(
        self, evaluator: Evaluator, box: Box, starts: Floats, free: Mask, rtol: float
    ) -> None:
        self._evaluator, self._box, self._free, self._rtol = evaluator, box, free, rtol
        self.values = np.where(free, np.clip(starts, box.lower, box.upper), starts)
        self._unit = box.to_unit(self.values)
        scores = evaluator(self.values, rtol=rtol)
        self.cost = scores.cost.copy()
        self.evaluations = np.ones(len(starts), np.int64)
        self.failed_solves = scores.failed.astype(np.int64)

    @abstractmethod
    def iterate(self, rows: Rows, unfinished: Callable[[Rows], Rows]) -> None: ...

    def is_unsettled(self, rows: Rows) -> Mask:
        """Whether a lack of gain may be bad luck rather than an optimum."""
        return np.zeros(len(rows), bool)

    def _try(self, rows: Rows, unit: Floats, details: bool = False) -> tuple[Scores, Mask]:
        """Score a new point for each entry of `rows`, and move each row to its best."""
        values = np.where(self._free[rows], self._box.from_unit(unit), self.values[rows])
        limit = np.inf if details else self.cost[rows]
        scores = self._evaluator(values, limit=limit, rtol=self._rtol, details=details)
        np.add.at(self.evaluations, rows, 1)
        np.add.at(self.failed_solves, rows, scores.failed)
        better = scores.cost < self.cost[rows]
        np.minimum.at(self.cost, rows, scores.cost)
        best = better & (scores.cost == self.cost[rows])
        self.values[rows[best]], self._unit[rows[best]] = values[best], unit[best]
        return scores, better


class LevenbergMarquardt(Descent):
    """A Jacobian costs a solve for each free parameter, so each one serves for several trials.

    For a plain sum of squares every trial, good or bad, corrects the Jacobian (Broyden's update),
    which lets steps follow a curved valley.
    """

    def __init__(
        self, evaluator: Evaluator, box: Box, starts: Floats, free: Mask, rtol: float
    ) -> None:
        super().__init__(evaluator, box, starts, free, rtol)
        self._damping = np.full(len(starts), np.nan)
        # Each row's free parameters come first, so that the linear algebra can leave the rest out.
        most_free = free.sum(axis=1).max(initial=0)
        self._columns = np.argsort(~free, axis=1, kind="stable")[:, :most_free]

    def iterate(self, rows: Rows, unfinished: Callable[[Rows], Rows]) -> None:
        slopes, residuals, is_plain = self._linearise(rows)
        for _ in range(_TRIALS):
            goes_on = self._trial(rows, slopes, residuals, is_plain)
            goes_on &= np.isin(rows, unfinished(rows), assume_unique=True)
            if not goes_on.any():
                return
            if not goes_on.all():
                rows, slopes, residuals = rows[goes_on], slopes[goes_on], residuals[goes_on]

    def _linearise(self, rows: Rows) -> tuple[Floats, Floats, bool]:
        """Slopes by unit coordinates, as (rows, columns, terms), and the residuals."""
        values, free, columns = self.values[rows], self._free[rows], self._columns[rows]
        rough = min(self._rtol * _ROUGHER_SLOPES, _ROUGHEST_RTOL)
        model = self._evaluator.slopes(values, free, rtol=rough)
        self.evaluations[rows] += 1 + free.sum(axis=1)
        slopes = model.jacobian.transpose(0, 2, 1)[np.arange(len(rows))[:, None], columns]
        slopes *= self._box.widths[columns][:, :, None]
        residuals = model.residuals
        if model.is_plain:  # trials are compared with these, so they need the same tolerance
            residuals = np.asarray(self._evaluator(values, rtol=self._rtol, details=True).residuals)
        untried = np.isnan(self._damping[rows])
        self._damping[rows[untried]] = _FIRST_DAMPING * _squared(residuals[untried]) + 1e-6
        return slopes, residuals, model.is_plain

    def _trial(self, rows: Rows, slopes: Floats, residuals: Floats, is_plain: bool) -> Mask:
        """Try one step, and learn from it in place. Returns where another is worth trying."""
        unit, own = self._unit[rows], (np.arange(len(rows))[:, None], self._columns[rows])
        steps = damped_steps(slopes, residuals, unit[own], self._damping[rows])
        unit[own] = np.clip(unit[own] + steps, 0, 1)
        expected = residuals + (steps[:, None] @ slopes)[:, 0]
        promised, before = (_squared(residuals) - _squared(expected)) / 2, self.cost[rows]
        scores, better = self._try(rows, unit, details=is_plain)
        gain = before - scores.cost
        # After a mild miss the corrected Jacobian may do better; a wild one teaches nothing.
        learns = is_plain & (gain > -10 * promised)
        change = np.where(better, np.where(gain > promised / 2, 1 / 3, 1), np.where(learns, 2, 4))
        self._damping[rows] = np.clip(self._damping[rows] * change, 1e-9, 1e30)
        if scores.residuals is not None:
            surprise = np.where(learns[:, None], scores.residuals - expected, 0)
            slopes += (steps / (_squared(steps)[:, None] + 1e-300))[:, :, None] * surprise[:, None]
            residuals[better] = scores.residuals[better]
        return (promised > 1e-7) & (is_plain | ~better)


def _squared(vectors: Floats) -> Floats:
    return np.einsum("ij,ij->i", vectors, vectors)


class EvolutionStrategy(Descent):
    """For scores without derivatives: random trials whose size and shape follow what succeeded.

    This is the (1+1)-CMA-ES of Igel, Suttorp and Hansen (2006).
    """

    _TRIALS_PER_PARAMETER = 4
    _SUCCESS_RATE = 0.2
    _SETTLED_STEP = 1e-3  # of the box's width
    _FULL_BATCH, _LARGEST_BROOD = 64, 8

    def __init__(
        self, evaluator: Evaluator, box: Box, starts: Floats, free: Mask, rtol: float
    ) -> None:
        super().__init__(evaluator, box, starts, free, rtol)
        self._shape = 0.1 * free[:, :, None] * np.eye(free.shape[1])
        self._rng = np.random.default_rng(np.frombuffer(self.values.tobytes()[:256], np.uint32))

    def iterate(self, rows: Rows, unfinished: Callable[[Rows], Rows]) -> None:
        left = self._TRIALS_PER_PARAMETER * (2 + self._free[rows].sum(axis=1).max())
        while left > 0 and len(rows):
            # The last few rows try several steps at once to fill the batch; n are worth n^0.4.
            brood = int(np.clip(self._FULL_BATCH // len(rows), 1, self._LARGEST_BROOD))
            self._breed(rows, brood)
            rows, left = unfinished(rows), left - brood**0.4

    def is_unsettled(self, rows: Rows) -> Mask:
        return abs(self._shape[rows]).max(axis=(1, 2)) > self._SETTLED_STEP

    def _breed(self, rows: Rows, brood: int) -> None:
        free, shape = self._free[rows], self._shape[rows]
        z = self._rng.standard_normal((len(rows), brood, free.shape[1])) * free[:, None]
        steps = z @ shape.transpose(0, 2, 1)
        trials = np.clip(self._unit[rows, None] + steps, 0, 1).reshape(-1, free.shape[1])
        scores, better = self._try(rows.repeat(brood), trials)
        best = np.arange(len(rows)), scores.cost.reshape(-1, brood).argmin(axis=1)
        z, step = z[best][:, None, :], steps[best][:, :, None]
        wins, size = (
            better.reshape(-1, brood).sum(axis=1)[:, None, None],
            free.sum(axis=1)[:, None, None],
        )
        rate, length = 2 / (size**2 + 6), (z**2).sum(axis=2, keepdims=True)
        stretch = (np.sqrt(1 + rate * length / (1 - rate)) - 1) / length
        learnt = np.sqrt(1 - rate) * (shape + stretch * step * z)
        growth = np.exp((wins - brood * self._SUCCESS_RATE) / np.sqrt(brood * (1 + size)))
        self._shape[rows] = np.where(wins > 0, learnt, shape) * growth
