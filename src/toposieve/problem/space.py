"""The model space: which submodels of the root model there are.

A submodel is a row of choices, one per hypothesis: `OFF`, `ON`, or from 2 upwards one of the
hypothesis's other fixed values. Methods take a batch of such rows.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

OFF, ON = 0, 1
Choices = NDArray[np.int8]


@dataclass(frozen=True)
class Hypothesis:
    id: str
    off_values: Mapping[str, float]  # by parameter; they switch together
    requires: tuple[str, ...] = ()  # it is off whenever any of these is off
    prior: float = 0.5  # probability of being on, given what it requires
    other_values: tuple[float, ...] = ()  # further fixed values of its single parameter


@dataclass(frozen=True)
class Subspace:
    """A product of choices: for each hypothesis, those that are allowed."""

    id: str
    allowed: tuple[tuple[int, ...], ...]


@dataclass(frozen=True)
class ModelSpace:
    hypotheses: tuple[Hypothesis, ...]
    subspaces: tuple[Subspace, ...] = ()  # if any, the space is their union

    @property
    def ids(self) -> list[str]:
        return [hypothesis.id for hypothesis in self.hypotheses]

    @property
    def root(self) -> Choices:
        return np.full(len(self.hypotheses), ON, np.int8)

    def coupled(self, choices: Choices) -> Choices:
        """The same submodels, with everything off that requires something that is off."""
        position = {name: index for index, name in enumerate(self.ids)}
        links = [(position[h.id], position[other]) for h in self.hypotheses for other in h.requires]
        while True:
            before, choices = choices, choices.copy()
            for dependent, required in links:
                choices[..., dependent] *= choices[..., required] != OFF
            if np.array_equal(before, choices):
                return choices

    def contains(self, choices: Choices) -> NDArray[np.bool_]:
        inside = np.full(choices.shape[:-1], not self.subspaces)
        for subspace in self.subspaces:
            fits = [np.isin(choices[..., i], each) for i, each in enumerate(subspace.allowed)]
            inside |= np.all(fits, axis=0)
        return inside & np.all(self.coupled(choices) == choices, axis=-1)

    def labels(self, choices: Sequence[int] | Choices) -> list[str]:
        """How one submodel is written in a `kept` cell."""
        return [
            each.id if choice == ON else f"{each.id}={each.other_values[choice - 2]:.15g}"
            for each, choice in zip(self.hypotheses, choices, strict=True)
            if choice != OFF
        ]
