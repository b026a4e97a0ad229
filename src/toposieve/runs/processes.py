"""Further Python processes on this machine, each with an interpreter lock of its own."""

import os
import pickle
import signal
from collections.abc import Callable
from concurrent.futures import Future
from multiprocessing.connection import Connection, Pipe
from threading import Thread
from typing import Any

from threadpoolctl import threadpool_limits

from toposieve.runs.release import release_id

_evaluator: Any = None  # in such a process


class ProcessPool:
    """Loky's processes, unlike the standard library's, never run the user's script again."""

    def __init__(self, count: int) -> None:
        from loky import ProcessPoolExecutor

        self._lifeline = Pipe(duplex=False)
        self._pool = ProcessPoolExecutor(
            count,
            initializer=_follow_parent,
            initargs=self._lifeline[:1],
            env={"OPENBLAS_NUM_THREADS": "1"},
        )

    def submit(self, function: Callable[..., Any], *arguments: Any) -> Future:
        return self._pool.submit(function, *arguments)

    def close(self) -> None:
        self._pool.shutdown(kill_workers=True)
        for end in self._lifeline:
            end.close()


def set_up(release: str, recipe: bytes, example: bytes) -> None:
    """Makes this process's evaluator, and imports what tasks like the `example` need."""
    global _evaluator
    if release != release_id():
        raise ImportError("toposieve was upgraded after the job's own process had started")
    _evaluator = pickle.loads(recipe)()
    pickle.loads(example)
    threadpool_limits(1)


def carry_out(task: bytes) -> Any:
    return pickle.loads(task)(_evaluator)


def _follow_parent(lifeline: Connection) -> None:
    """Leave Ctrl-C to the parent, and never outlive it."""

    def wait_and_exit() -> None:
        try:
            lifeline.recv_bytes()
        finally:
            os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    Thread(target=wait_and_exit, daemon=True).start()
