"""Joins a problem to a run and to the workers that will search it."""

import logging
import tempfile
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from toposieve.engine.solver import Device, device_named
from toposieve.errors import InputError
from toposieve.problem.evaluator import Evaluator
from toposieve.problem.space import ModelSpace
from toposieve.runs.inputs import keep_inputs, restore_inputs
from toposieve.runs.run import Run, open_run
from toposieve.runs.store import Store
from toposieve.runs.threads import worker_count
from toposieve.runs.workers import Threads, Workers
from toposieve.scoring.problem import Problem, load

# Makes an evaluator for a device. It must pickle, to reach a cluster.
Builder = Callable[[Device], Evaluator]
_THREADS_FOR_GPU = 64  # a whole round's tasks, whose batches are then launched together


def space_of(problem: Problem) -> ModelSpace:
    if problem.space is None or not problem.space.hypotheses:
        raise InputError(
            f"{problem.files.files[0]}: no hypotheses: list the parameters that can be switched "
            "off in a hypotheses.tsv beside this file, or name a table with --hypotheses"
        )
    return problem.space


@contextmanager
def run_of(problem: Problem, out: Path | str | None, time_limit: float | None) -> Iterator[Run]:
    """The run in `out`, which must be new or made from the same inputs."""
    with open_run(out, time_limit) as run:
        if out is not None:
            contents = problem.files.contents
            files = list(contents)
            has_table = problem.space is not None and problem.files.selection is None
            keep_inputs(run.store, files[0], files[-1] if has_table else None, contents)
        yield run


@contextmanager
def workers_for(
    build: Builder, workers: int | None = None, scheduler: Any = None, device: str = "cpu"
) -> Iterator[Workers]:
    """Threads, or with `scheduler` (an address or a client) a Dask cluster."""
    recipe = partial(_evaluator_on, device, build)
    crew: Workers
    if scheduler is not None:
        crew = _cluster(recipe, scheduler)
    else:
        count = _THREADS_FOR_GPU if device == "cuda" and workers is None else worker_count(workers)
        crew = Threads(recipe(), count)
    with closing(crew):
        yield crew


@contextmanager
def stored_problem(store: Store) -> Iterator[Problem]:
    """The problem of a run, read from the run's own copy; its files last as long as the block."""
    with tempfile.TemporaryDirectory() as folder:
        notices = logging.getLogger("toposieve")  # those about these files were given at the time
        was_disabled, notices.disabled = notices.disabled, True
        try:
            problem = load(*restore_inputs(store, Path(folder)))
        finally:
            notices.disabled = was_disabled
        yield problem


def _cluster(recipe: Callable[[], Evaluator], scheduler: Any) -> Workers:
    if not find_spec("distributed"):
        raise InputError("a scheduler needs Dask: pip install 'toposieve[cluster]'")
    from toposieve.runs.cluster import Cluster

    return Cluster(recipe, scheduler)


def _evaluator_on(device: str, build: Builder) -> Evaluator:
    return build(device_named(device))
