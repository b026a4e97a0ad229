"""Where a job's tasks are carried out, and for how long. No result depends on any of it."""

import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from toposieve.errors import InputError
from toposieve.runs.clock import Countdown, search_deadline
from toposieve.runs.run import Run
from toposieve.runs.store import Store
from toposieve.runs.threads import worker_count
from toposieve.runs.workers import Processes, Threads, Workers

# From a device's name, makes what every task is called with: as a rule an evaluator. It runs once
# in each process, and must pickle.
Recipe = Callable[[str], Any]

_THREADS_FOR_GPU = 64  # a whole round's tasks, whose batches are then launched together
_INSTANT = 1e-9  # as a time limit, it still lets one task finish


@dataclass
class Execution:
    """The time limit runs from when this is made. `scheduler` is Dask's: an address or a client."""

    workers: int | None = None
    time_limit: float | None = None
    scheduler: Any = None
    device: str = "cpu"

    def __post_init__(self) -> None:
        worker_count(self.workers)
        if self.time_limit is not None and not self.time_limit >= 0:
            raise InputError("the time limit must not be negative")
        if self.time_limit is not None and not isinstance(self.time_limit, Countdown):
            self.time_limit = Countdown(self.time_limit)

    @property
    def where(self) -> dict[str, Any]:
        """The keywords with which another job works in the same place."""
        return {"workers": self.workers, "scheduler": self.scheduler, "device": self.device}

    def seconds_left(self, share: float) -> float | None:
        """The time limit for a stage that should end once this share of the whole has passed."""
        if not (isinstance(self.time_limit, Countdown) and self.time_limit):
            return self.time_limit
        return max(self.time_limit.started + share * self.time_limit - time.monotonic(), _INSTANT)

    @contextmanager
    def open(self, folder: Path | str | None, recipe: Recipe | None = None) -> Iterator[Run]:
        """The run in `folder`, made if need be and held against other processes; or in memory.

        Tasks without a `recipe` are called with None. They are taken to hold the GIL, and so get
        processes in place of threads.
        """
        with ExitStack() as stack:
            workers = stack.enter_context(closing(self._workers(recipe)))
            if folder is not None:
                stack.enter_context(_held(folder := Path(folder)))
            store = stack.enter_context(Store(folder, create=True))
            deadline = search_deadline(self.time_limit)
            yield stack.enter_context(Run(store, workers, deadline, self.time_limit != 0))

    def _workers(self, recipe: Recipe | None) -> Workers:
        make = partial(recipe, self.device) if recipe else type(None)
        if self.scheduler is not None:
            if not find_spec("distributed"):
                raise InputError("a scheduler needs Dask: pip install 'toposieve[cluster]'")
            from toposieve.runs.cluster import Cluster

            return Cluster(make, self.scheduler)
        count = worker_count(self.workers)
        if recipe is None and count > 1:
            return Processes(count)
        if self.device == "cuda":
            return Threads(make(), self.workers or _THREADS_FOR_GPU)
        return Threads(make(), count, make)


@contextmanager
def _held(folder: Path) -> Iterator[None]:
    if folder.exists() and not folder.is_dir():
        raise InputError(f"{folder}: this is a file, and results need a folder")
    folder.mkdir(parents=True, exist_ok=True)
    try:
        lock = FileLock(folder / ".lock", timeout=0).acquire()
    except Timeout:
        raise InputError(f"{folder}: another toposieve process is working on this run") from None
    with lock:
        yield
