"""Drives searches round by round, saving their state so that the same command carries on."""

import hashlib
import logging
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
from toposieve.formats.tables import format_table
from toposieve.runs.checkpoints import Checkpoint
from toposieve.runs.clock import search_deadline
from toposieve.runs.encoding import encode
from toposieve.runs.progress import progress_display
from toposieve.runs.search import Search
from toposieve.runs.store import Store
from toposieve.runs.workers import OutOfTime, Workers

_LIBRARIES = ("toposieve", "numpy", "numba", "llvmlite", "python-libsbml")
_REPORT, _OUTDATED_REPORT = "report.html", "report.outdated.html"
_REPORTED_STAGES = ("screen", "filter", "rank")
_log = logging.getLogger("toposieve")


@contextmanager
def open_run(folder: Path | str | None, time_limit: float | None = None) -> Iterator["Run"]:
    """The run in `folder`, made if need be and held against other processes; in memory if None."""
    deadline = search_deadline(time_limit)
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
        run = Run(stack.enter_context(Store(folder, create=True)), deadline)
        try:
            yield run
        except (KeyboardInterrupt, OSError):
            if folder is not None:
                _log.warning("%s: the same command carries on from what was saved.", folder)
            raise


class Run:
    def __init__(self, store: Store, deadline: float) -> None:
        self.store, self.deadline, self._started = store, deadline, time.monotonic()
        self.coordinating_seconds = 0.0  # of processor time here, which no worker can take over

    def drive(self, name: str, search: Search, settings: Any, workers: Workers) -> bool:
        """Carry `search` to its end, or to the deadline; returns whether it ended.

        `settings` is all that the search depends on beside the run's inputs. Each setting has a
        saved state of its own, so results are never mixed and never lost.
        """
        checkpoint = Checkpoint(self.store, search, name, digest(settings))
        began = time.thread_time()
        with progress_display() as show, threadpool_limits(1):
            try:
                while tasks := search.propose():
                    if time.monotonic() >= self.deadline:
                        return False
                    show(search.progress())
                    checkpoint.absorb(workers.run(tasks, self.deadline))
            except OutOfTime:
                return False
            finally:
                checkpoint.save()
                self.coordinating_seconds += time.thread_time() - began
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
        if not (folder := self.store.folder):
            return
        about = {
            "settings": settings,
            "versions": {name: version(name) for name in _LIBRARIES},
            "seconds": time.monotonic() - self._started,
            "coordinating_seconds": self.coordinating_seconds,
        }
        files = {folder / f"{name}.tsv": format_table(t).encode() for name, t in tables.items()}
        is_news = any(not p.is_file() or p.read_bytes() != text for p, text in files.items())
        with _replacing(files if is_news else {}):
            self.store.save({stage: {**about, **results, **tables}})
            if is_news and stage in _REPORTED_STAGES and (folder / _REPORT).is_file():
                (folder / _REPORT).replace(folder / _OUTDATED_REPORT)
                _log.info("The results changed, so the report is now %s.", _OUTDATED_REPORT)


@contextmanager
def _replacing(files: Mapping[Path, bytes]) -> Iterator[None]:
    """Put the files in place if the block succeeds. Old and new ones never stand side by side."""
    drafts = {path: path.with_name(f".{path.name}.new") for path in files}
    try:
        for path, content in files.items():
            try:
                drafts[path].write_bytes(content)
            except OSError as error:
                raise OSError(f"{path}: {error.strerror}") from None
        yield
        for path in files:
            path.unlink(missing_ok=True)
        for path, draft in drafts.items():
            draft.replace(path)
    finally:
        for draft in drafts.values():
            draft.unlink(missing_ok=True)


def digest(value: Any) -> str:
    structure, arrays = encode(value)
    return hashlib.sha256(structure.encode() + arrays).hexdigest()[:20]
