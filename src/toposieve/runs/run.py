"""Drives searches round by round, saving their state so that the same command carries on."""

import hashlib
import math
import time
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from importlib.metadata import version
from pathlib import Path
from typing import Any

import pandas as pd
from filelock import FileLock, Timeout
from threadpoolctl import threadpool_limits

from toposieve.errors import InputError
from toposieve.formats.tables import write_table
from toposieve.runs.encoding import encode
from toposieve.runs.progress import progress_display
from toposieve.runs.store import Store
from toposieve.runs.workers import OutOfTime, Workers
from toposieve.submodels.search import Search

_SECONDS_BETWEEN_SAVES = 2
_WORK_PER_SAVE = 30  # large states are saved less often, so that saving stays a small share
_LIBRARIES = ("toposieve", "numpy", "numba", "llvmlite", "python-libsbml")


@contextmanager
def open_run(folder: Path | str | None, time_limit: float | None = None) -> Iterator["Run"]:
    """The run in `folder`, made if need be and held against other processes; in memory if None."""
    if time_limit is not None and not time_limit >= 0:
        raise InputError("the time limit must not be negative")
    with ExitStack() as stack:
        if folder is not None:
            folder = Path(folder)
            if folder.exists() and not folder.is_dir():
                raise InputError(f"{folder}: this is a file, and results need a folder")
            folder.mkdir(parents=True, exist_ok=True)
            try:
                stack.enter_context(FileLock(folder / ".lock", timeout=0))
            except Timeout:
                raise InputError(
                    f"{folder}: another toposieve process is working on this run"
                ) from None
        yield Run(stack.enter_context(Store(folder, create=True)), time_limit)


class Run:
    def __init__(self, store: Store, time_limit: float | None) -> None:
        self.store, self._started = store, time.monotonic()
        self.deadline = self._started + (math.inf if time_limit is None else time_limit)
        self.coordinating_seconds = 0.0  # spent here between rounds, while workers wait

    def drive(self, name: str, search: Search, settings: Any, workers: Workers) -> bool:
        """Carry `search` to its end, or to the deadline; returns whether it ended.

        `settings` is all that the search depends on beside the run's inputs. Each setting has a
        saved state of its own, so results are never mixed and never lost.
        """
        key = f"state/{name}/{digest(settings)}"
        search.state = self.store.load(key, search.state)
        next_save, unsaved = time.monotonic() + _SECONDS_BETWEEN_SAVES, False
        with progress_display() as show, threadpool_limits(1):
            try:
                paused = time.monotonic()
                while tasks := search.propose():
                    show(search.progress())
                    self.coordinating_seconds += time.monotonic() - paused
                    results = workers.run(tasks, self.deadline)
                    paused, unsaved = time.monotonic(), False  # half absorbed, it must not be saved
                    search.absorb(results)
                    unsaved = True
                    if (before := time.monotonic()) >= next_save:
                        unsaved = False
                        self.store.save({key: search.state})
                        spent = time.monotonic() - before
                        next_save = before + max(_SECONDS_BETWEEN_SAVES, _WORK_PER_SAVE * spent)
            except OutOfTime:
                return False
            finally:
                if unsaved:
                    self.store.save({key: search.state})
        return True

    def publish(
        self,
        stage: str,
        settings: Mapping[str, Any],
        results: Mapping[str, Any],
        tables: Mapping[str, pd.DataFrame],
    ) -> None:
        """Store a stage's results as the record `stage`, and write `tables` as NAME.tsv.

        Results must be plain values, arrays and DataFrames, which every later release can open.
        """
        about = {
            "settings": settings,
            "versions": {name: version(name) for name in _LIBRARIES},
            "seconds": time.monotonic() - self._started,
            "coordinating_seconds": self.coordinating_seconds,
        }
        self.store.save({stage: {**about, **results, **tables}})
        if self.store.folder:
            for name, table in tables.items():
                write_table(table, self.store.folder / f"{name}.tsv")


def digest(value: Any) -> str:
    structure, arrays = encode(value)
    return hashlib.sha256(structure.encode() + arrays).hexdigest()[:20]
