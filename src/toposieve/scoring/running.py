"""Joins a problem to a run and to the workers that will search it."""

import logging
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from toposieve.engine.building import Builder, on_device
from toposieve.errors import InputError
from toposieve.formats.problems import read_problem
from toposieve.problem.space import ModelSpace
from toposieve.runs.execution import Execution
from toposieve.runs.inputs import keep_inputs, restore_inputs
from toposieve.runs.run import Run
from toposieve.runs.store import Store
from toposieve.scoring.problem import CompiledProblem
from toposieve.scoring.requirements import keep_requirements, stored_table, with_stored_function
from toposieve.scoring.rivals import other_models, rival_folders

_MOST_EFFORT = 1000


def space_of(problem: CompiledProblem) -> ModelSpace:
    """Without hypotheses, the model is its own one submodel."""
    return problem.space or ModelSpace(())


def check_effort(effort: float) -> None:
    if not 0 < effort <= _MOST_EFFORT:
        raise InputError(f"the effort must be above 0 and at most {_MOST_EFFORT}, not {effort:g}")


@contextmanager
def run_of(
    problem: CompiledProblem, out: Path | str | None, execution: Execution, build: Builder
) -> Iterator[Run]:
    """The run in `out`, which must be new or made from the same inputs."""
    with execution.open(out, on_device(build)) as run:
        if rival_folders(run.store):
            raise other_models(run.store)
        if out is not None:
            contents = problem.files.contents
            files = list(contents)
            has_table = problem.space is not None and problem.files.selection is None
            is_new = not run.store.inputs()
            keep_inputs(run.store, files[0], files[-1] if has_table else None, contents)
            keep_requirements(run.store, problem.files, is_new)
            if (selection := problem.files.selection) and selection.has_rivals:
                run.store.save({"subspace": selection.definitions[0].id})
        yield run


@contextmanager
def stored_problem(store: Store) -> Iterator[CompiledProblem]:
    """The problem of a run, read from the run's own copy; its files last as long as the block."""
    if folders := rival_folders(store):
        runs = ", ".join(map(str, folders.values()))
        raise InputError(f"{store.folder}: this run compares rival models; name one of {runs}")
    with tempfile.TemporaryDirectory() as folder:
        notices = logging.getLogger("toposieve")  # those about these files were given at the time
        was_disabled, notices.disabled = notices.disabled, True
        try:
            paths = restore_inputs(store, Path(folder))
            files = read_problem(
                *paths, store.load("subspace", ""), stored_table(store, Path(folder))
            )
            problem = CompiledProblem(with_stored_function(files, store))
        finally:
            notices.disabled = was_disabled
        yield problem
