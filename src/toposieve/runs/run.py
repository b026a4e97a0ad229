"""Drives searches round by round, saving their state so that the same command carries on."""

import logging
import math
import time
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import replace
from importlib.metadata import version
from typing import Any

from threadpoolctl import threadpool_limits

from toposieve.runs.checkpoints import Checkpoint, Checkpoints
from toposieve.runs.progress import progress_display
from toposieve.runs.results import AnyResult, publish
from toposieve.runs.search import Search, Task
from toposieve.runs.store import Store
from toposieve.runs.workers import OutOfTime, Workers

_LIBRARIES = ("toposieve", "numpy", "numba", "llvmlite", "python-libsbml")


class Run:
    """A store, and the workers and deadline of the command that has it open. See `Execution`."""

    def __init__(self, store: Store, workers: Workers, deadline: float, must_advance: bool) -> None:
        """With `must_advance`, the deadline waits until one task has finished."""
        self.store, self._workers, self._deadline = store, workers, deadline
        self._must_advance, self._checkpoints = must_advance, Checkpoints(store)
        self._started, self._stack = time.monotonic(), ExitStack()
        self._coordinating_seconds = 0.0  # of processor time here, which no worker can take over

    def __enter__(self) -> "Run":
        self._stack.enter_context(threadpool_limits(1))
        self._show = self._stack.enter_context(progress_display())
        return self

    def __exit__(self, _: object, error: BaseException | None, __: object) -> None:
        self._stack.close()
        if self.store.folder and isinstance(error, KeyboardInterrupt | OSError):
            logging.getLogger("toposieve").warning(
                "%s: the same command carries on from what was saved.", self.store.folder
            )
        self._checkpoints.write()

    def limit_by_default(self, seconds: float) -> bool:
        """Stop after `seconds` unless the user has set a limit; returns whether this one holds."""
        if holds := self._deadline == math.inf:
            self._deadline = time.monotonic() + seconds
        return holds

    def drive(self, name: str, search: Search, settings: Any = None, share: float = 1.0) -> bool:
        """Carry `search` to its end, or to the deadline; returns whether it ended.

        `settings` is all that the search depends on beside the run's inputs. Each setting has a
        saved state of its own, so results are never mixed and never lost. It gets `share` of the
        time that is left; above 1, it runs to its end.
        """
        checkpoint = Checkpoint(self._checkpoints, search, name, settings)
        began, now = time.thread_time(), time.monotonic()
        deadline = (
            math.inf if share > 1 else min(now + share * (self._deadline - now), self._deadline)
        )
        try:
            while tasks := search.propose():
                if time.monotonic() >= deadline and not self._must_advance:
                    return False
                self._show(search.progress())
                checkpoint.absorb(self._round(tasks, checkpoint, deadline))
        except OutOfTime:
            return False
        finally:
            checkpoint.keep()
            self._coordinating_seconds += time.thread_time() - began
        return True

    def publish(self, result: AnyResult) -> AnyResult:
        """Store a stage's result and write its tables. Returns it with versions and times."""
        result = replace(
            result,
            versions={name: version(name) for name in _LIBRARIES},
            seconds=time.monotonic() - self._started,
            coordinating_seconds=self._coordinating_seconds,
        )
        self._checkpoints.write()
        publish(self.store, result)
        return result

    def _round(self, tasks: Sequence[Task], checkpoint: Checkpoint, deadline: float) -> list[Any]:
        results = dict(checkpoint.finished)
        waiting = [place for place in range(len(tasks)) if place not in results]
        must_advance, self._must_advance = self._must_advance, False
        try:
            new = self._workers.run([tasks[place] for place in waiting], deadline, must_advance)
        except OutOfTime as cut:
            checkpoint.hold({waiting[index]: each for index, each in cut.finished.items()})
            raise
        results.update(zip(waiting, new, strict=True))
        return [results[place] for place in range(len(tasks))]
