"""Further Python processes on this machine, each with an interpreter lock of its own.

Loky's processes, unlike the standard library's, never run the user's script again.
"""

import os
import pickle
import signal
from contextlib import suppress
from multiprocessing.connection import Connection, Pipe
from threading import Event, Thread
from typing import Any

from threadpoolctl import threadpool_limits

from toposieve.runs.release import release_id

_GLANCE = 0.05  # seconds between looks at whether a task is still wanted


class WorkerProcess:
    """Carries out one sealed task at a time. At any fault it ends, and raises EOFError here."""

    def __init__(self, recipe: bytes, example: bytes) -> None:
        """The `recipe` makes its evaluator, and an `example` of a task shows what to import."""
        from loky.backend import get_context

        (self._line, far_end), self._lifeline = Pipe(), Pipe(duplex=False)
        self._process = get_context().Process(
            target=_serve,
            args=(far_end, self._lifeline[0], release_id(), recipe, example),
            env={"OPENBLAS_NUM_THREADS": "1"},
            daemon=True,
        )
        self._process.start()
        far_end.close()
        self._is_ready = False

    def is_ready(self, timeout: float = 0) -> bool:
        self._is_ready = self._is_ready or (self._line.poll(timeout) and self._line.recv())
        return self._is_ready

    def result_of(self, task: bytes, stop: Event) -> Any:
        self._line.send_bytes(task)
        while not self._line.poll(_GLANCE):
            if stop.is_set():
                raise TimeoutError
        return self._line.recv()

    def close(self) -> None:
        self._process.terminate()
        self._process.join()
        for end in (self._line, *self._lifeline):
            end.close()


def follow_parent(lifeline: Connection) -> None:
    """Leave Ctrl-C to the parent, and never outlive it."""

    def wait_and_exit() -> None:
        try:
            lifeline.recv_bytes()
        finally:
            os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    Thread(target=wait_and_exit, daemon=True).start()


def _serve(
    line: Connection, lifeline: Connection, release: str, recipe: bytes, example: bytes
) -> None:
    follow_parent(lifeline)
    with suppress(Exception):
        if release == release_id():  # toposieve may have been upgraded since the parent started
            evaluator, _ = pickle.loads(recipe)(), pickle.loads(example)
            threadpool_limits(1)
            line.send(True)
            while True:
                line.send(line.recv()(evaluator))
    os._exit(1)
