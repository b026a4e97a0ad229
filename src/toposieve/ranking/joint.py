"""The joint posterior of structure and parameters, and chains that explore it."""

from dataclasses import dataclass, fields, replace

import numpy as np
from numpy.typing import NDArray

from toposieve.fitting.projection import Projection
from toposieve.problem.box import Box
from toposieve.problem.evaluator import Floats, Mask
from toposieve.problem.space import Choices
from toposieve.problem.study import Parameter, Study
from toposieve.ranking.space_prior import SpacePrior, choices_of
from toposieve.sampling.priors import Priors, bounded


@dataclass
class Chains:
    """A parameter that is off or irrelevant keeps a coordinate, which follows its prior.

    So the dimension never changes, and every move is a plain Metropolis move.
    """

    unit: Floats  # (chains, estimated parameters)
    switches: Choices
    patterns: Choices
    active: Mask  # the coordinates that the likelihood sees
    cost: Floats

    def __getitem__(self, rows: NDArray[np.intp] | Mask) -> "Chains":
        return Chains(*(getattr(self, each.name)[rows] for each in fields(self)))

    def __len__(self) -> int:
        return len(self.cost)

    def take_over(self, other: "Chains", rows: Mask) -> None:
        for each in fields(self):
            getattr(self, each.name)[rows] = getattr(other, each.name)[rows]


class Joint:
    def __init__(
        self, study: Study, space_prior: SpacePrior, parameters: tuple[Parameter, ...] = ()
    ) -> None:
        """`parameters` replace the study's, to try other bounds."""
        self.parameters = bounded(parameters or study.parameters)
        self.space_prior = space_prior
        self.projection = Projection(replace(study, parameters=self.parameters), space_prior.space)
        self.columns = np.flatnonzero(self.projection.box.estimated)
        self.priors = Priors([self.parameters[column] for column in self.columns])
        self.owner = self.projection.owner[self.columns]
        # The evaluator's derivatives follow the scales that it was compiled with.
        self._compiled_log = np.array(
            [p.scale != "lin" and p.lower > 0 for p in study.parameters], bool
        )

    @property
    def box(self) -> Box:
        return self.priors.box

    def chains(self, unit: Floats, switches: Choices) -> Chains:
        """Not yet scored."""
        patterns = self.space_prior.patterns(switches)
        active = self.projection.free(choices_of(patterns))[:, self.columns]
        return Chains(unit, switches, patterns, active, np.full(len(unit), np.inf))

    def draw(self, count: int, rng: np.random.Generator) -> Chains:
        return self.chains(self.priors.draw(count, rng), self.space_prior.draw(count, rng))

    def values(self, unit: Floats, patterns: Choices) -> Floats:
        values = np.tile(self.projection.box.lower, (len(unit), 1))
        values[:, self.columns] = self.box.from_unit(unit)
        return self.projection.project(values, choices_of(patterns))

    def unit(self, values: Floats) -> Floats:
        return self.box.to_unit(values[:, self.columns])

    def per_unit(self, unit: Floats) -> Floats:
        """The factors that turn the evaluator's derivatives into those by unit coordinates."""
        values, is_log = self.box.from_unit(unit), self.box.logarithmic
        compiled_log = self._compiled_log[self.columns]
        return self.box.widths * np.where(is_log, values, 1) / np.where(compiled_log, values, 1)
