"""Projects many samples into many submodels, and scores them in one batch."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from toposieve.fitting.findings import Findings
from toposieve.fitting.projection import Projection
from toposieve.problem.evaluator import Evaluator, Floats, Mask
from toposieve.problem.space import Choices
from toposieve.sampling.region import Indices


@dataclass(frozen=True)
class Trial:
    """Submodels, to be tried with each of a larger one's samples."""

    candidates: Choices
    samples: Floats
    known: Mask  # candidates that have a witness already
    first: Indices  # for each candidate, the most promising sample


class Pairs:
    """Every pair of a candidate and a sample in some trials, candidate by candidate."""

    def __init__(self, projection: Projection, trials: Sequence[Trial]) -> None:
        self._projection = projection
        self.candidates = np.concatenate([each.candidates for each in trials])
        self._samples = np.concatenate([each.samples for each in trials])
        self._known = np.concatenate([each.known for each in trials])
        heights, widths = np.transpose([(len(t.candidates), len(t.samples)) for t in trials])
        self.ends = np.cumsum(heights * widths)  # of each trial
        self._width = width = np.repeat(widths, heights)
        self._starts = np.cumsum(width) - width
        self._candidate = np.repeat(np.arange(len(width)), width)
        self._position = np.arange(width.sum()) - self._starts[self._candidate]
        self._sample = self._position + np.repeat(np.cumsum(widths) - widths, heights * widths)
        self.cost = np.full(len(self._position), np.inf)
        self._scored, self._failed = np.zeros((2, len(self._position)), bool)

    def values(self, rows: Indices) -> Floats:
        samples, candidates = self._sample[rows], self._candidate[rows]
        return self._projection.project(self._samples[samples], self.candidates[candidates])

    def score(self, evaluator: Evaluator, rows: Indices, limit: float) -> None:
        scores = evaluator(self.values(rows), limit=limit)
        self.cost[rows], self._failed[rows], self._scored[rows] = scores.cost, scores.failed, True

    def score_until_viable(self, evaluator: Evaluator, first: Indices, limit: float) -> None:
        """Each candidate with its `first` sample, then with ever more until one is viable."""
        width = self._width[self._candidate]
        turn, done = (self._position - first[self._candidate]) % width, 0
        while done < width.max():
            lacking = np.minimum.reduceat(self.cost, self._starts) > limit
            due = (done <= turn) & (turn <= 4 * done) & lacking[self._candidate]
            self.score(evaluator, np.flatnonzero(due), limit)
            done = 4 * done + 1

    def findings(self, evaluator: Evaluator, limit: float) -> Findings:
        best = np.lexsort((self.cost, self._candidate))[self._starts]
        cost = np.where(self._known, np.inf, self.cost[best])
        effort = (np.add.reduceat(x, self._starts, dtype=int) for x in (self._scored, self._failed))
        values = self.values(best)
        return Findings.confirmed(evaluator, self.candidates, values, cost, limit, *effort)
