"""Screens the submodels of one root model, one to a task."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial

from toposieve.problem.space import Choices, ModelSpace
from toposieve.runs.search import Progress, Task
from toposieve.screening import candidates
from toposieve.screening.examination import Examination
from toposieve.screening.summary import verdict_rows

_SUBMODELS_PER_ROUND = 32


@dataclass
class ScreenState:
    rows: list[list[dict]] = field(default_factory=list)  # of the table, for the first submodels


class SubmodelScreen:
    def __init__(
        self, name: str, examination: Examination, space: ModelSpace, submodels: Sequence[Choices]
    ) -> None:
        self._examine, self._submodels = partial(_rows, name, examination, space), submodels
        self.state = ScreenState()

    def propose(self) -> Sequence[Task]:
        waiting = self._submodels[len(self.state.rows) :]
        return [partial(self._examine, each) for each in waiting[:_SUBMODELS_PER_ROUND]]

    def absorb(self, results: Sequence[list[dict]]) -> None:
        self.state.rows += results

    def progress(self) -> Progress:
        return Progress("Screening submodels", len(self.state.rows), len(self._submodels))


def _rows(
    name: str, examination: Examination, space: ModelSpace, choices: Choices, _: object
) -> list[dict]:
    examined = examination(candidates.fixed_values(space, choices))
    return verdict_rows(candidates.title(name, space, choices), examined, space.labels(choices))
