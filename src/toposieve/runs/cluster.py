"""Carries out a round's tasks on a Dask cluster. Workers need no shared disk."""

import time
from collections.abc import Sequence
from threading import Lock
from typing import Any
from uuid import uuid4

from threadpoolctl import threadpool_limits

from toposieve.errors import InputError
from toposieve.problem.evaluator import Evaluator
from toposieve.runs.workers import OutOfTime, Recipe, seconds_until
from toposieve.submodels.search import Task

_MOST_KEPT = 4
_evaluators: dict[str, Evaluator] = {}  # on a worker, by the key of their recipe
_compiling = Lock()


class Cluster:
    """`scheduler` is an address, or a client that stays the caller's to close."""

    def __init__(self, recipe: Recipe, scheduler: Any) -> None:
        try:
            import distributed
        except ImportError:
            raise InputError(
                "a scheduler needs Dask: install toposieve's `cluster` extra"
            ) from None
        self._wait, self._owns_client = distributed.wait, isinstance(scheduler, str)
        try:
            self._client = (
                distributed.Client(scheduler, timeout=15) if self._owns_client else scheduler
            )
        except (OSError, ValueError) as error:
            raise InputError(f"no Dask scheduler answers at '{scheduler}': {error}") from None
        # A task rather than scattered data, so that the scheduler can remake it if a worker dies.
        self._key = f"recipe-{uuid4().hex}"
        self._recipe = self._client.submit(_Sealed(recipe).open, key=self._key)

    def run(self, tasks: Sequence[Task], deadline: float) -> list[Any]:
        name = uuid4().hex
        futures = self._client.map(
            _carry_out,
            [_Sealed(task) for task in tasks],
            key=[f"toposieve-{name}{index}" for index in range(len(tasks))],
            recipe=self._recipe,
            recipe_key=self._key,
        )
        try:
            if time.monotonic() >= deadline:
                raise OutOfTime
            self._wait(futures, timeout=seconds_until(deadline))
            return self._client.gather(futures)
        except TimeoutError:
            raise OutOfTime from None
        finally:
            for future in futures:
                future.release()

    def close(self) -> None:
        self._recipe.release()
        if self._owns_client:
            self._client.close()


class _Sealed:
    """Keeps Dask from searching a task's arguments for futures."""

    def __init__(self, content: Any) -> None:
        self._content = content

    def open(self) -> Any:
        return self._content


def _carry_out(task: _Sealed, recipe: Recipe, recipe_key: str) -> Any:
    with _compiling:
        if recipe_key not in _evaluators:
            threadpool_limits(1)
            if len(_evaluators) == _MOST_KEPT:
                del _evaluators[next(iter(_evaluators))]
            _evaluators[recipe_key] = recipe()
        evaluator = _evaluators[recipe_key]
    return task.open()(evaluator)
