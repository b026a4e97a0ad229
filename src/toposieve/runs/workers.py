"""Carries out a round's tasks on this machine."""

import os
import signal
from collections.abc import Callable, Sequence
from concurrent.futures import FIRST_COMPLETED, FIRST_EXCEPTION, Future, ThreadPoolExecutor, wait
from multiprocessing.connection import Connection, Pipe
from threading import Event, Thread
from typing import Any, Protocol

from toposieve.problem.forwarding import Forwarding
from toposieve.runs.clock import seconds_until
from toposieve.runs.search import Task


class OutOfTime(Exception):
    """The round was given up. `finished` has the results that were ready, by their task's place."""

    def __init__(self, finished: dict[int, Any] | None = None) -> None:
        self.finished = finished or {}


class Workers(Protocol):
    def run(self, tasks: Sequence[Task], deadline: float, must_advance: bool) -> list[Any]:
        """The tasks' results in order, or `OutOfTime` at `deadline` on the monotonic clock.

        With `must_advance`, the deadline waits until one task has finished.
        """

    def close(self) -> None: ...


class Threads:
    def __init__(self, evaluator: Any, count: int) -> None:
        self._evaluator, self._pool = evaluator, ThreadPoolExecutor(count)

    def run(self, tasks: Sequence[Task], deadline: float, must_advance: bool) -> list[Any]:
        stop = Event()
        evaluator: Any = _Stoppable(self._evaluator, stop)

        def carry_out(task: Task) -> Any:
            if stop.is_set():
                raise OutOfTime
            return task(evaluator)

        try:
            futures = [self._pool.submit(carry_out, task) for task in tasks]
            return _gathered(futures, deadline, must_advance)
        finally:
            stop.set()

    def close(self) -> None:
        self._pool.shutdown(cancel_futures=True)


class Processes:
    """For tasks that hold the GIL and need no evaluator.

    Loky's processes, unlike the standard library's, never run the user's script again.
    """

    def __init__(self, count: int) -> None:
        from loky import ProcessPoolExecutor

        self._lifeline = Pipe(duplex=False)
        self._pool = ProcessPoolExecutor(
            count, initializer=_follow_parent, initargs=self._lifeline[:1]
        )

    def run(self, tasks: Sequence[Task], deadline: float, must_advance: bool) -> list[Any]:
        return _gathered([self._pool.submit(task, None) for task in tasks], deadline, must_advance)

    def close(self) -> None:
        self._pool.shutdown(kill_workers=True)
        for end in self._lifeline:
            end.close()


def _gathered(futures: Sequence[Future], deadline: float, must_advance: bool) -> list[Any]:
    if must_advance:
        wait(futures, return_when=FIRST_COMPLETED)
    done, pending = wait(futures, seconds_until(deadline), FIRST_EXCEPTION)
    finished = {place: each.result() for place, each in enumerate(futures) if each in done}
    if pending:
        raise OutOfTime(finished)
    return list(finished.values())


def _follow_parent(lifeline: Connection) -> None:
    """Leave Ctrl-C to the parent, and never outlive it."""

    def wait_and_exit() -> None:
        try:
            lifeline.recv_bytes()
        finally:
            os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    Thread(target=wait_and_exit, daemon=True).start()


class _Stoppable(Forwarding):
    """Ends a task at its next evaluation, once the round is given up."""

    def __init__(self, inner: Any, stop: Event) -> None:
        self.inner, self._stop = inner, stop

    def _through(self, method: Callable[..., Any], *arguments: Any, **options: Any) -> Any:
        if self._stop.is_set():
            raise OutOfTime
        result = method(*arguments, **options)
        # Local models go on to make solves of their own.
        return _Stoppable(result, self._stop) if hasattr(result, "offer") else result
