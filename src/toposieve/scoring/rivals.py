"""Rival models, and their run: a folder of results over all, with a run for each rival inside."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

from toposieve.errors import InputError
from toposieve.runs.store import Store
from toposieve.scoring.problem import CompiledProblem

if TYPE_CHECKING:
    from toposieve.runs.run import Run

_RECORD, _FOLDER = "rivals", "models"


class RivalProblems(CompiledProblem):
    """Stands where a problem does in the jobs that compare. All others refuse it."""

    def __init__(self, models: Mapping[str, CompiledProblem], is_selection: bool) -> None:
        self.models, self.is_selection = dict(models), is_selection

    def __repr__(self) -> str:
        return f"<Rivals: {', '.join(self.models)}>"

    def __getattr__(self, name: str) -> Any:
        if name not in ("files", "study", "space", "_evaluators"):
            raise AttributeError(name)
        files = ", ".join(str(each.files.index.path) for each in self.models.values())
        raise InputError(f"only run, filter and rank take rival models; name one of {files}")


@contextmanager
def run_of_rivals(rivals: RivalProblems, out: Path | str | None) -> Iterator["Run"]:
    """The run in `out`, which must be new or of the same rivals. It drives no search itself."""
    from toposieve.runs.execution import Execution  # scoring starts sooner without it

    with Execution(workers=1).open(out) as run:
        names = run.store.load(_RECORD)
        if run.store.inputs() or sorted(names or rivals.models) != sorted(rivals.models):
            raise other_models(run.store)
        run.store.save({_RECORD: list(rivals.models)})
        yield run


def other_models(store: Store) -> InputError:
    cause = "this run was made from other models; choose another folder for the results"
    return InputError(f"{store.folder}: {cause}")


def rival_folders(store: Store) -> dict[str, Path]:
    """By name, the run of each rival; empty for the run of a single problem."""
    names = store.load(_RECORD, [])
    if any(Path(name).name != name or name == ".." for name in names):
        raise InputError(f"{store.folder}: the folder of a rival lies outside the run")
    return {name: store.folder / _FOLDER / name for name in names} if store.folder else {}
