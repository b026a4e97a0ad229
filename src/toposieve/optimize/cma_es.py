"""The (1+1)-CMA-ES of Igel, Suttorp and Hansen (2006), for scores without derivatives.

Its trials are random, with a size and shape that follow what has succeeded.
"""

import numpy as np

from toposieve.optimize.stopping import LocalFits, Stopping
from toposieve.problem.box import Box
from toposieve.problem.evaluator import Evaluator, Floats, Mask, Rows

_TRIALS_PER_PARAMETER = 4  # in what counts as an iteration
_SUCCESS_RATE = 0.2
_FIRST_STEP, _SETTLED_STEP = 0.1, 1e-3  # of the box's width
_FULL_BATCH, _LARGEST_BROOD = 64, 8


def cma_es(
    evaluator: Evaluator, box: Box, starts: Floats, free: Mask, rtol: float, stopping: Stopping
) -> LocalFits:
    parents = _Parents(evaluator, box, starts, free, rtol)

    def unfinished(rows: Rows) -> Rows:
        return rows[~stopping.has_arrived(rows, parents.cost)]

    rows = unfinished(np.flatnonzero(np.isfinite(parents.cost) & free.any(axis=1)))
    while len(rows := rows[stopping.allows_iteration(rows, parents.cost, parents.roam(rows))]):
        left = _TRIALS_PER_PARAMETER * (2 + free[rows].sum(axis=1).max())
        while left > 0 and len(rows):
            # The last few rows try several steps at once to fill the batch; n are worth n^0.4.
            brood = int(np.clip(_FULL_BATCH // len(rows), 1, _LARGEST_BROOD))
            parents.breed(rows, brood)
            rows, left = unfinished(rows), left - brood**0.4
    effort = parents.evaluations, parents.failed_solves
    return LocalFits(parents.values, parents.cost, stopping.pace, np.zeros(len(starts)), *effort)


class _Parents:
    """The best point so far of each row, and the shape of its trials."""

    def __init__(
        self, evaluator: Evaluator, box: Box, starts: Floats, free: Mask, rtol: float
    ) -> None:
        self._evaluator, self._box, self._free, self._rtol = evaluator, box, free, rtol
        self.values, self._unit = starts.copy(), box.to_unit(starts)
        scores = evaluator(starts, rtol=rtol)
        self.cost, self.failed_solves = scores.cost.copy(), scores.failed.astype(np.int64)
        self.evaluations = np.ones(len(starts), np.int64)
        self._shape = _FIRST_STEP * free[:, :, None] * np.eye(free.shape[1])
        self._rng = np.random.default_rng(np.frombuffer(starts.tobytes()[:256], np.uint32))

    def roam(self, rows: Rows) -> Mask:
        """Whether a lack of gain may be bad luck rather than an optimum."""
        return abs(self._shape[rows]).max(axis=(1, 2)) > _SETTLED_STEP

    def breed(self, rows: Rows, brood: int) -> None:
        free, shape = self._free[rows], self._shape[rows]
        z = self._rng.standard_normal((len(rows), brood, free.shape[1])) * free[:, None]
        steps = z @ shape.transpose(0, 2, 1)
        trials = np.clip(self._unit[rows, None] + steps, 0, 1).reshape(-1, free.shape[1])
        cost, better = self._try(rows.repeat(brood), trials)
        best = np.arange(len(rows)), cost.reshape(-1, brood).argmin(axis=1)
        z, step = z[best][:, None, :], steps[best][:, :, None]
        wins = better.reshape(-1, brood).sum(axis=1)[:, None, None]
        size = free.sum(axis=1)[:, None, None]

        rate, length = 2 / (size**2 + 6), (z**2).sum(axis=2, keepdims=True)
        stretch = (np.sqrt(1 + rate * length / (1 - rate)) - 1) / length
        learnt = np.sqrt(1 - rate) * (shape + stretch * step * z)
        growth = np.exp((wins - brood * _SUCCESS_RATE) / np.sqrt(brood * (1 + size)))
        self._shape[rows] = np.where(wins > 0, learnt, shape) * growth

    def _try(self, rows: Rows, unit: Floats) -> tuple[Floats, Mask]:
        """Score a new point for each entry of `rows`, and move each row to its best."""
        values = np.where(self._free[rows], self._box.from_unit(unit), self.values[rows])
        scores = self._evaluator(values, limit=self.cost[rows], rtol=self._rtol)
        np.add.at(self.evaluations, rows, 1)
        np.add.at(self.failed_solves, rows, scores.failed)
        better = scores.cost < self.cost[rows]
        np.minimum.at(self.cost, rows, scores.cost)
        best = better & (scores.cost == self.cost[rows])
        self.values[rows[best]], self._unit[rows[best]] = values[best], unit[best]
        return scores.cost, better
