"""Carries out a round's tasks on a Dask cluster. Workers need no shared disk."""

import logging
import pickle
import warnings
from collections.abc import Callable, Sequence
from concurrent.futures import CancelledError
from contextlib import suppress
from threading import Lock
from typing import Any
from uuid import uuid4

import distributed
from threadpoolctl import threadpool_limits

from toposieve.errors import InputError
from toposieve.runs.clock import seconds_until
from toposieve.runs.release import release_id
from toposieve.runs.sealing import Sealer
from toposieve.runs.search import Task
from toposieve.runs.workers import OutOfTime

_SECONDS_TO_CONNECT = 10


class Cluster:
    """`scheduler` is an address, or a client that stays the caller's to close."""

    def __init__(self, recipe: Callable[[], Any], scheduler: Any) -> None:
        self._seal = Sealer(sends_code=True)
        plugin = _ProblemPlugin(recipe, self._seal)
        self._name, self._owns_client = plugin.name, isinstance(scheduler, str)
        self._client = _connect(scheduler) if self._owns_client else scheduler
        if not isinstance(self._client, distributed.Client):
            raise InputError("the scheduler must be an address or a dask.distributed.Client")
        self._client.register_plugin(plugin)
        if not self._client.nthreads():
            logging.getLogger("toposieve").warning("The scheduler has no workers yet; waiting.")

    def run(self, tasks: Sequence[Task], deadline: float, must_advance: bool) -> list[Any]:
        # As bytes, so that the scheduler neither opens the tasks nor searches them for futures.
        sealed = [self._seal(task) for task in tasks]
        futures: list[distributed.Future] = []
        try:
            with warnings.catch_warnings():
                warnings.filterwarnings("ignore", "Sending large graph")
                futures = self._client.map(_carry_out, sealed, problem=self._name, pure=False)
            with self._client.as_current():
                if must_advance:
                    distributed.wait(futures, timeout=None, return_when="FIRST_COMPLETED")
                try:
                    distributed.wait(futures, timeout=seconds_until(deadline))
                except TimeoutError:
                    done = {place: each for place, each in enumerate(futures) if each.done()}
                    raise OutOfTime(self._client.gather(done)) from None
            return self._client.gather(futures)
        except distributed.KilledWorker:
            raise OSError("workers keep dying on the same task; do they lack memory?") from None
        except Exception as error:  # Dask's releases differ in what a closed client raises
            if self._client.status == "running" and not isinstance(error, CancelledError):
                raise
            raise OSError("the connection to the Dask scheduler was lost") from None
        finally:
            for future in futures:
                future.release()

    def close(self) -> None:
        if self._client.status == "running":
            with suppress(OSError):
                self._client.unregister_worker_plugin(self._name)
        if self._owns_client:
            self._client.close()


def _connect(address: str) -> distributed.Client:
    try:
        return distributed.Client(address, timeout=_SECONDS_TO_CONNECT, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(f"no Dask scheduler answers at '{address}': {error}") from None


class _ProblemPlugin(distributed.WorkerPlugin):
    """Reaches every worker, late ones too, without tying tasks to one as a dependency would."""

    def __init__(self, recipe: Callable[[], Any], seal: Sealer) -> None:
        self.name, self._release = f"toposieve-{uuid4().hex}", release_id()
        try:
            self._recipe = seal(recipe)
        except (TypeError, pickle.PicklingError) as error:
            raise InputError(f"the score cannot be sent to a cluster: {error}") from None

    def setup(self, worker: Any) -> None:
        self._lock, self._made = Lock(), list[Any]()

    def evaluator(self) -> Any:
        if release_id() != self._release:
            raise InputError("a worker has another release of toposieve; install the same on all")
        with self._lock:
            if not self._made:
                threadpool_limits(1)
                self._made.append(pickle.loads(self._recipe)())
        return self._made[0]


def _carry_out(task: bytes, problem: str) -> Any:
    plugin: Any = distributed.get_worker().plugins[problem]
    evaluator = plugin.evaluator()
    return pickle.loads(task)(evaluator)
