"""Counts of evaluations, so that budgets are reproducible and no failed solve goes unreported."""

from collections.abc import Callable
from typing import Any

from toposieve.problem.evaluator import Evaluator, Scores
from toposieve.problem.forwarding import Forwarding


class Counting(Forwarding):
    """An evaluator that keeps a tally."""

    def __init__(self, inner: Evaluator) -> None:
        self.inner, self.evaluations, self.failed_solves = inner, 0, 0

    def _through(self, method: Callable[..., Any], *arguments: Any, **options: Any) -> Any:
        result = method(*arguments, **options)
        if isinstance(result, Scores):
            self.evaluations += len(result.cost)
            self.failed_solves += int(result.failed.sum())
        return result
