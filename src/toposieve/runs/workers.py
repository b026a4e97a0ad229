"""Carries out a round's tasks on this machine."""

import time
from collections.abc import Callable, Sequence
from concurrent.futures import FIRST_COMPLETED, FIRST_EXCEPTION, Future, ThreadPoolExecutor, wait
from multiprocessing.connection import Pipe
from queue import PriorityQueue
from threading import Event
from typing import Any, Protocol

from toposieve.problem.forwarding import Forwarding
from toposieve.runs.clock import seconds_until
from toposieve.runs.processes import WorkerProcess, follow_parent
from toposieve.runs.sealing import Sealer
from toposieve.runs.search import Task

_MOST_QUEUEING = 0.15  # seconds; a process takes a few times as long to start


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
    """With a `recipe` for the evaluator, all but one may hand their tasks to a process."""

    def __init__(self, evaluator: Any, count: int, recipe: Callable[[], Any] | None = None) -> None:
        self._evaluator, self._pool, seal = evaluator, ThreadPoolExecutor(count), Sealer(False)
        self._workers = [_Worker(recipe if place else None, seal) for place in range(count)]
        # The first are always taken first, so that no more processes start than are needed.
        self._idle = PriorityQueue[int]()
        for place in range(count):
            self._idle.put(place)

    def run(self, tasks: Sequence[Task], deadline: float, must_advance: bool) -> list[Any]:
        stop = Event()
        evaluator: Any = _Stoppable(self._evaluator, stop)

        def carry_out(task: Task) -> Any:
            if stop.is_set():
                raise OutOfTime
            place = self._idle.get()
            try:
                return self._workers[place].result_of(task, evaluator, stop)
            finally:
                self._idle.put(place)

        try:
            futures = [self._pool.submit(carry_out, task) for task in tasks]
            return _gathered(futures, deadline, must_advance)
        finally:
            stop.set()

    def close(self) -> None:
        self._pool.shutdown(cancel_futures=True)
        for each in self._workers:
            each.close()


class _Worker:
    """Solves need no interpreter lock, but on a small model the Python between them takes as long.

    So once it has queued for the lock a while, it starts a process, and uses that when it is ready.
    """

    def __init__(self, recipe: Callable[[], Any] | None, seal: Sealer) -> None:
        self._recipe, self._seal, self._queued = recipe, seal, 0.0
        self._process: WorkerProcess | None = None

    def result_of(self, task: Task, evaluator: Any, stop: Event) -> Any:
        try:
            if self._recipe and not self._process and self._queued > _MOST_QUEUEING:
                self._process = WorkerProcess(self._seal(self._recipe), self._seal(task))
            if self._process and self._process.is_ready():
                return self._process.result_of(self._seal(task), stop)
        except Exception:  # a fault of the task's own shows again below, with its whole trace
            self.close()
            if stop.is_set():
                raise OutOfTime from None
            self._recipe = None
        began = time.monotonic() - time.thread_time()
        result = task(evaluator)
        self._queued += time.monotonic() - time.thread_time() - began
        return result

    def close(self) -> None:
        if self._process:
            self._process.close()
        self._process = None


class Processes:
    """For tasks that hold the interpreter lock throughout, and need no evaluator."""

    def __init__(self, count: int) -> None:
        from loky import ProcessPoolExecutor

        self._lifeline = Pipe(duplex=False)
        self._pool = ProcessPoolExecutor(
            count, initializer=follow_parent, initargs=self._lifeline[:1]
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
