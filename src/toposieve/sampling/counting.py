"""Counts of evaluations, so that budgets are reproducible and no failed solve goes unreported."""

from dataclasses import dataclass

import numpy as np

from toposieve.problem.evaluator import SEARCH_RTOL, Evaluator, Floats, Mask, Scores, Slopes


@dataclass
class Counting:
    """An evaluator that keeps a tally."""

    inner: Evaluator
    evaluations: int = 0
    failed_solves: int = 0

    def __post_init__(self) -> None:
        self.has_slopes = self.inner.has_slopes

    def __call__(
        self,
        values: Floats,
        *,
        limit: Floats | float = np.inf,
        rtol: float = SEARCH_RTOL,
        details: bool = False,
    ) -> Scores:
        scores = self.inner(values, limit=limit, rtol=rtol, details=details)
        self.evaluations += len(values)
        self.failed_solves += int(scores.failed.sum())
        return scores

    def slopes(self, values: Floats, free: Mask, *, rtol: float = SEARCH_RTOL) -> Slopes:
        self.evaluations += len(values) + int(free.sum())
        return self.inner.slopes(values, free, rtol=rtol)
