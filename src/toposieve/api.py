"""A problem with every job as a method."""

from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any

from toposieve.formats.problems import read_problem
from toposieve.scoring.problem import CompiledProblem

if TYPE_CHECKING:
    from toposieve import whole_job
    from toposieve.filtering.filter import filter_problem
    from toposieve.fitting import fit as fitting
    from toposieve.ranking import rank as ranking


class _Job:
    """A job's function as a method. It is imported on first use, so that scoring starts sooner."""

    def __init__(self, module: str, function: str) -> None:
        self._module, self._function = f"toposieve.{module}", function

    def __get__(self, problem: object, kind: type) -> Any:
        return getattr(import_module(self._module), self._function).__get__(problem, kind)


class Problem(CompiledProblem):
    """A root model, its data and its hypotheses. `toposieve.load` reads one."""

    if TYPE_CHECKING:
        fit = fitting.fit
        filter = filter_problem
        rank = ranking.rank
        run = whole_job.run
    else:
        fit = _Job("fitting.fit", "fit")
        filter = _Job("filtering.filter", "filter_problem")
        rank = _Job("ranking.rank", "rank")
        run = _Job("whole_job", "run")


def load(path: Path | str, hypotheses: Path | str | None = None) -> Problem:
    """Read a PEtab or PEtab Select problem, with the `hypotheses.tsv` beside it unless given."""
    return Problem(read_problem(path, hypotheses))
