"""Spreads work over this machine's cores. The engine releases the GIL."""

import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

from toposieve.errors import InputError

Part = TypeVar("Part")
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


def in_chunks(
    work: Callable[[slice], Part], rows: int, workers: int | None, device: str = "cpu"
) -> list[Part]:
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
