"""Carries out a round's tasks on this machine's threads."""

from collections.abc import Sequence
from concurrent.futures import FIRST_EXCEPTION, ThreadPoolExecutor, wait
from dataclasses import dataclass
from threading import Event
from typing import Any, Protocol

from toposieve.problem.evaluator import Evaluator, Floats, Mask, Scores, Slopes
from toposieve.runs.clock import seconds_until
from toposieve.runs.search import Task


class OutOfTime(Exception):
    """The round was given up; nothing of it is kept."""


class Workers(Protocol):
    def run(self, tasks: Sequence[Task], deadline: float) -> list[Any]:
        """The tasks' results in order, or `OutOfTime` at `deadline` on the monotonic clock."""

    def close(self) -> None: ...


class Threads:
    def __init__(self, evaluator: Evaluator, count: int) -> None:
        self._evaluator, self._pool = evaluator, ThreadPoolExecutor(count)

    def run(self, tasks: Sequence[Task], deadline: float) -> list[Any]:
        evaluator = _Stoppable(self._evaluator, self._evaluator.has_slopes, Event())
        try:
            futures = [self._pool.submit(evaluator.carry_out, task) for task in tasks]
            done, pending = wait(futures, seconds_until(deadline), FIRST_EXCEPTION)
            for future in done:
                future.result()
            if pending:
                raise OutOfTime
            return [future.result() for future in futures]
        finally:
            evaluator.stop.set()

    def close(self) -> None:
        self._pool.shutdown(cancel_futures=True)


@dataclass
class _Stoppable:
    """Ends a task at its next evaluation, once the round is given up."""

    inner: Evaluator
    has_slopes: bool
    stop: Event

    def carry_out(self, task: Task) -> Any:
        self._check()
        return task(self)

    def __call__(self, values: Floats, **options: Any) -> Scores:
        self._check()
        return self.inner(values, **options)

    def slopes(self, values: Floats, free: Mask, **options: Any) -> Slopes:
        self._check()
        return self.inner.slopes(values, free, **options)

    def _check(self) -> None:
        if self.stop.is_set():
            raise OutOfTime
