"""Weighted parameter vectors across submodels: what is known after a run."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from toposieve.problem.evaluator import Floats, Mask
from toposieve.problem.space import Choices


@dataclass(frozen=True)
class Ensemble:
    """Posterior samples, or else one vector for each class of submodels."""

    values: Floats
    choices: Choices  # irrelevant hypotheses are off
    weights: Floats  # they sum to 1
    kind: Literal["posterior samples", "best fits", "witnesses"]

    def __len__(self) -> int:
        return len(self.weights)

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


def evenly(weights: Floats, count: int) -> NDArray[np.intp]:
    """`count` rows, each about as often as its weight says."""
    return np.searchsorted(np.cumsum(weights) / weights.sum(), (np.arange(count) + 0.5) / count)


def quantiles(values: Floats, weights: Floats, levels: float | Sequence[float]) -> Floats:
    """Down the first axis."""
    return np.quantile(values, levels, axis=0, weights=weights, method="inverted_cdf")
