"""Weighted parameter vectors across submodels: what is known after a run."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from toposieve.filtering.result import Filtering
from toposieve.problem.evaluator import Floats, Mask
from toposieve.problem.space import Choices
from toposieve.ranking.result import Ranking
from toposieve.runs.encoding import digest

# Stored suggestions carry a fingerprint that hashed this heading, so it never changes.
_HEADING = {"@": "record", "module": "toposieve.submodels.ensemble", "name": "Ensemble"}


@dataclass(frozen=True)
class Ensemble:
    """Posterior samples, or else one vector for each class of submodels."""

    values: Floats
    choices: Choices  # irrelevant hypotheses are off
    weights: Floats  # they sum to 1
    kind: Literal["posterior samples", "best fits", "witnesses"]

    def __len__(self) -> int:
        return len(self.weights)

    @property
    def fingerprint(self) -> str:
        parts = {"values": self.values, "choices": self.choices, "weights": self.weights}
        return digest({**_HEADING, "fields": {**parts, "kind": self.kind}})

    def only(self, rows: Mask | NDArray[np.intp]) -> "Ensemble":
        weights = self.weights[rows] / self.weights[rows].sum()
        return replace(self, values=self.values[rows], choices=self.choices[rows], weights=weights)

    def thinned(self, most: int, rng: np.random.Generator) -> "Ensemble":
        """At most `most` members, none without weight, standing for the same distribution."""
        if len(self) <= most:
            return self.only(self.weights > 0)
        order = rng.permutation(len(self))
        rows, counts = np.unique(order[evenly(self.weights[order], most)], return_counts=True)
        return replace(self.only(rows), weights=counts / most)


def best_ensemble(filtering: Filtering | None, ranking: Ranking | None) -> Ensemble | None:
    """The best that a run's results offer: the ranking's samples, or else the witnesses."""
    if ranking and (draws := ranking.draws) and len(draws.weights):
        arrays = draws.values, draws.choices, draws.weights
        if "log_evidence" in ranking.ranking:
            return Ensemble(*arrays, "posterior samples")
        # A ranking by a criterion that was cut short may hold a single fit.
        if ranking.converged or not (filtering and len(filtering.witnesses)):
            return Ensemble(*arrays, "best fits")
    if filtering and (count := len(witnesses := filtering.witnesses)):
        return Ensemble(witnesses.values, witnesses.choices, np.full(count, 1 / count), "witnesses")
    return None


def evenly(weights: Floats, count: int) -> NDArray[np.intp]:
    """`count` rows, each about as often as its weight says."""
    return np.searchsorted(np.cumsum(weights) / weights.sum(), (np.arange(count) + 0.5) / count)


def quantiles(values: Floats, weights: Floats, levels: float | Sequence[float]) -> Floats:
    """Down the first axis."""
    return np.quantile(values, levels, axis=0, weights=weights, method="inverted_cdf")
