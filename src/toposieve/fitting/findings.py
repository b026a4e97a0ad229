"""What a filter has found: the best point of each submodel tried, and the effort it took."""

from dataclasses import dataclass, fields, replace

import numpy as np
from numpy.typing import NDArray

from toposieve.fitting.projection import Projection
from toposieve.problem.batches import RowWise
from toposieve.problem.evaluator import WITNESS_RTOL, Counts, Evaluator, Floats
from toposieve.problem.space import Choices
from toposieve.structure.equivalence import Equivalence


@dataclass
class Findings(RowWise):
    """A row for each submodel. Every cost within the limit was computed at tight tolerance.

    So a row is viable exactly if its cost is within the limit, even after the limit has fallen.
    """

    choices: Choices
    values: Floats
    cost: Floats
    chi2: Floats  # NaN unless confirmed
    evaluations: Counts
    failed_solves: Counts

    def __post_init__(self) -> None:
        self._index: dict[bytes, int] = {}

    @classmethod
    def untried(cls, choices: Choices, parameters: int) -> "Findings":
        rows = len(choices)
        points = np.full((rows, parameters), np.nan), np.full(rows, np.inf), np.full(rows, np.nan)
        return cls(choices, *points, np.zeros(rows, np.int64), np.zeros(rows, np.int64))

    @classmethod
    def confirmed(
        cls,
        evaluator: Evaluator,
        choices: Choices,
        values: Floats,
        cost: Floats,
        limit: float,
        evaluations: Counts | int = 0,
        failed_solves: Counts | int = 0,
    ) -> "Findings":
        """A task's results, once those that seem viable are scored again at tight tolerance."""
        found = cls.untried(choices, values.shape[1])
        found.values[:], found.cost[:] = values, cost
        found.evaluations += evaluations
        found.failed_solves += failed_solves
        rows = np.flatnonzero((cost <= limit) & np.isfinite(cost))
        scores = evaluator(values[rows], rtol=WITNESS_RTOL)
        found.cost[rows], found.chi2[rows] = scores.cost, scores.chi2
        found.evaluations[rows] += 1
        found.failed_solves[rows] += scores.failed
        return found

    @property
    def best(self) -> float:
        return float(self.cost.min(initial=np.inf))

    def rows_of(self, choices: Choices) -> NDArray[np.intp]:
        """Where each submodel stands; -1 if it is not here."""
        known = len(self._index)
        self._index.update(zip(_keys(self.choices[known:]), range(known, len(self)), strict=True))
        return np.array([self._index.get(key, -1) for key in _keys(choices)], np.intp)

    def include(self, choices: Choices) -> NDArray[np.intp]:
        """Like `rows_of`, after adding the missing submodels as untried."""
        missing = choices[self.rows_of(choices) < 0]
        if len(missing):
            first = list(dict(zip(_keys(missing), range(len(missing)), strict=True)).values())
            whole = Findings.joined([self, Findings.untried(missing[first], self.values.shape[1])])
            vars(self).update({field.name: getattr(whole, field.name) for field in fields(self)})
        return self.rows_of(choices)

    def record(self, new: "Findings") -> NDArray[np.intp]:
        """Add up the effort and keep each submodel's best point. Returns the rows that improved."""
        rows = self.include(new.choices)
        np.add.at(self.evaluations, rows, new.evaluations)
        np.add.at(self.failed_solves, rows, new.failed_solves)
        by_cost = np.argsort(new.cost, kind="stable")
        best = by_cost[np.unique(rows[by_cost], return_index=True)[1]]
        best = best[new.cost[best] < self.cost[rows[best]]]
        for name in ("values", "cost", "chi2"):
            getattr(self, name)[rows[best]] = getattr(new, name)[best]
        return rows[best]


def by_class(found: Findings, equivalence: Equivalence, projection: Projection) -> Findings:
    """The same findings with whatever is irrelevant switched off, which changes no cost."""
    choices = equivalence.classify(found.choices)[0]
    return replace(found, choices=choices, values=projection.project(found.values, choices))


def _keys(choices: Choices) -> list[bytes]:
    if not choices.shape[1]:
        return [b""] * len(choices)
    return np.ascontiguousarray(choices, np.int8).view(f"V{choices.shape[1]}").ravel().tolist()
