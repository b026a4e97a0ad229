"""The searched region, and its map to the unit cube in which optimisers and samplers move."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from toposieve.errors import Faults
from toposieve.problem.study import Parameter

Floats = NDArray[np.float64]
Mask = NDArray[np.bool_]


@dataclass(frozen=True)
class Box:
    """Bounds on linear scale. A parameter that is not estimated has both at its nominal value."""

    lower: Floats
    upper: Floats
    logarithmic: Mask

    @classmethod
    def of(cls, parameters: Sequence[Parameter]) -> "Box":
        bounds = [(p.lower, p.upper) if p.estimated else (p.nominal, p.nominal) for p in parameters]
        faults = Faults()
        for parameter, pair in zip(parameters, bounds, strict=True):
            if parameter.estimated and not np.isfinite(pair).all():
                faults.add(f"parameter '{parameter.id}'", "a search needs finite bounds")
        faults.raise_any()
        lower, upper = np.array(bounds, float).reshape(-1, 2).T.copy()
        return cls(
            lower, upper, np.array([p.scale != "lin" for p in parameters], bool) & (lower > 0)
        )

    @cached_property
    def estimated(self) -> Mask:
        return self.upper > self.lower

    @cached_property
    def widths(self) -> Floats:
        """Edge lengths, in the natural log of logarithmic parameters; 0 for fixed ones."""
        with np.errstate(invalid="ignore"):
            return np.where(self.estimated, self._scaled(self.upper) - self._scaled(self.lower), 0)

    def to_unit(self, values: Floats) -> Floats:
        """Unit coordinates. Values outside the box, such as off values, land on its faces."""
        return np.where(self.estimated, self.position(np.clip(values, self.lower, self.upper)), 0.5)

    def position(self, values: Floats) -> Floats:
        """Unit coordinates that go on beyond the box; -inf for 0 on log scale."""
        with np.errstate(invalid="ignore", divide="ignore"):
            return (self._scaled(values) - self._scaled(self.lower)) / self.widths

    def from_unit(self, unit: Floats) -> Floats:
        scaled = self._scaled(self.lower) + unit * self.widths
        np.exp(scaled, out=scaled, where=self.logarithmic)
        return np.clip(scaled, self.lower, self.upper, out=scaled)

    def per_unit(self, values: Floats) -> Floats:
        """How fast `values` change with their unit coordinates."""
        return np.where(self.logarithmic, values, 1) * self.widths

    def _scaled(self, values: Floats) -> Floats:
        return np.log(values, out=np.array(values, float), where=self.logarithmic)
