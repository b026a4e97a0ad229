"""Submodels as parameter vectors: a submodel is the root with some entries at fixed values."""

import numpy as np

from toposieve.problem.box import Box
from toposieve.problem.evaluator import Floats, Mask
from toposieve.problem.space import ON, Choices, ModelSpace
from toposieve.problem.study import Study


class Projection:
    """Joins a model space to a box. `choices` and `values` broadcast against each other."""

    def __init__(self, study: Study, space: ModelSpace) -> None:
        self.space = space
        self.box = Box.of(study.parameters)
        column = {name: index for index, name in enumerate(study.parameter_ids)}
        most_choices = 2 + max((len(each.other_values) for each in space.hypotheses), default=0)
        # For each parameter, its hypothesis (-1: none) and its value under each choice.
        self.owner = np.full(len(column), -1)
        self._fixed = np.zeros((len(column), most_choices))
        for index, hypothesis in enumerate(space.hypotheses):
            for name, off_value in hypothesis.off_values.items():
                self.owner[column[name]] = index
                values = (off_value, np.nan, *hypothesis.other_values)
                self._fixed[column[name], : len(values)] = values

    def free(self, choices: Choices) -> Mask:
        """Which parameters each submodel estimates."""
        return (self._by_parameter(choices) == ON) & self.box.estimated

    def project(self, values: Floats, choices: Choices) -> Floats:
        """Move `values` into the submodels; what is switched on comes in at its nearest bound."""
        chosen = self._by_parameter(choices)
        fixed = self._fixed[np.arange(len(self.owner)), chosen]
        return np.where(chosen == ON, np.clip(values, self.box.lower, self.box.upper), fixed)

    def _by_parameter(self, choices: Choices) -> Choices:
        always_on = np.full((*choices.shape[:-1], 1), ON, np.int8)
        return np.concatenate([choices, always_on], axis=-1)[..., self.owner]
