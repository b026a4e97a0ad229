"""Spreads work over this machine's cores. The engine releases the GIL."""

import os
import signal
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from multiprocessing import parent_process
from threading import Thread
from typing import TypeVar

from toposieve.errors import InputError

Result = TypeVar("Result")
_LEAST_ROWS, _MOST_ROWS = 16, 8192  # a chunk fills the lanes, and stays short enough for Ctrl-C
_ROWS_ON_GPU = 2**18


def worker_count(workers: int | None) -> int:
    if workers is None:
        return (
            len(os.sched_getaffinity(0))
            if hasattr(os, "sched_getaffinity")
            else os.cpu_count() or 1
        )
    if workers < 1:
        raise InputError("workers must be at least 1")
    return workers


def process_pool(workers: int | None) -> ProcessPoolExecutor:
    """For work that holds the GIL."""
    return ProcessPoolExecutor(worker_count(workers), initializer=_follow_parent)


def _follow_parent() -> None:
    """Leave Ctrl-C to the parent, and never outlive it: an orphan would hold its run's lock."""

    def wait_and_exit() -> None:
        if parent := parent_process():
            parent.join()
            os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    Thread(target=wait_and_exit, daemon=True).start()


def in_chunks(
    work: Callable[[slice], Result], rows: int, workers: int | None, device: str = "cpu"
) -> list[Result]:
    """The results of `work` on consecutive slices of the rows, at least one."""
    threads = worker_count(workers)
    size = _MOST_ROWS if device == "cpu" else _ROWS_ON_GPU
    if threads > 1 and device == "cpu":
        size = min(max(-(-rows // (4 * threads)), _LEAST_ROWS), size)
    chunks = [slice(first, first + size) for first in range(0, max(rows, 1), size)]
    if threads == 1 or len(chunks) == 1:
        return [work(chunk) for chunk in chunks]
    with ThreadPoolExecutor(threads) as pool:
        return list(pool.map(work, chunks))
