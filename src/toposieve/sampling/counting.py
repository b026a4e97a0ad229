"""Counts of evaluations, so that budgets are reproducible and no failed solve goes unreported."""

from collections.abc import Callable
from typing import Any

import numpy as np

from toposieve.problem.evaluator import Evaluator, Scores
from toposieve.problem.forwarding import Forwarding


class Counting(Forwarding):
    """An evaluator that keeps a tally."""

    def __init__(self, inner: Evaluator) -> None:
        self.inner, self.evaluations, self.failed_solves = inner, 0, 0

    def _through(self, method: Callable[..., Any], *arguments: Any, **options: Any) -> Any:
        """Each row counts once, and so does each entry of a mask of derivatives to take."""
        result = method(*arguments, **options)
        arrays = [x for x in (*arguments, *options.values()) if isinstance(x, np.ndarray)]
        self.evaluations += sum(len(each) for each in arrays[:1])
        self.evaluations += sum(int(each.sum()) for each in arrays[1:] if each.dtype == bool)
        if isinstance(result, Scores):
            self.failed_solves += int(result.failed.sum())
        return result
