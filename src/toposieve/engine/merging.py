"""Joins the batches that threads bring while a device is busy, so that one launch solves them all.

A row's result never depends on its neighbours, so timing decides only how wide a launch is.
"""

from collections.abc import Callable, Hashable, Sequence
from concurrent.futures import Future
from dataclasses import dataclass, field
from threading import Lock

import numpy as np

from toposieve.engine.tables import Batch, Plan

Launch = Callable[[Plan, Batch], None]


@dataclass
class _Queue:
    busy: Lock = field(default_factory=Lock)
    waiting: list[tuple[Batch, Future]] = field(default_factory=list)


class Merging:
    """Batches of different kinds are launched side by side."""

    def __init__(self, launch: Launch) -> None:
        self._launch, self._lock = launch, Lock()
        self._queues: dict[Hashable, _Queue] = {}

    def __call__(self, plan: Plan, batch: Batch) -> None:
        tables = tuple(each.tobytes() if isinstance(each, np.ndarray) else each for each in plan)
        shapes = batch.results.shape[1], batch.details.shape[::2]
        kind = (tables, shapes, batch.rtol, batch.atol, batch.most_steps)
        outcome: Future[None] = Future()
        with self._lock:
            queue = self._queues.setdefault(kind, _Queue())
            queue.waiting.append((batch, outcome))
            is_first = len(queue.waiting) == 1
        if is_first:  # it launches for all who join it before the launch ahead of it has ended
            with queue.busy:
                with self._lock:
                    taken, queue.waiting = queue.waiting, []
                self._serve(plan, taken)
                with self._lock:
                    if not queue.waiting:
                        del self._queues[kind]
        outcome.result()

    def _serve(self, plan: Plan, taken: Sequence[tuple[Batch, Future]]) -> None:
        try:
            self._launch_together(plan, [batch for batch, _ in taken])
        except BaseException as error:
            for _, outcome in taken:
                outcome.set_exception(error)
        else:
            for _, outcome in taken:
                outcome.set_result(None)

    def _launch_together(self, plan: Plan, batches: Sequence[Batch]) -> None:
        if len(batches) == 1:
            return self._launch(plan, batches[0])
        whole = batches[0]._replace(
            values=np.concatenate([each.values for each in batches]),
            limits=np.concatenate([each.limits for each in batches]),
            results=np.concatenate([each.results for each in batches]),
            details=np.concatenate([each.details for each in batches], axis=1),
        )
        self._launch(plan, whole)
        first = 0
        for each in batches:
            rows = slice(first, first := first + len(each.values))
            each.results[:], each.details[:] = whole.results[rows], whole.details[:, rows]
