"""New starts for local fits: fresh ones, and variations on the best optima known."""

import numpy as np

from toposieve.optimize.grafting import Modules
from toposieve.problem.evaluator import Floats, Mask

_FEWEST_PARENTS = 4
# Bounds are mostly drawn around a plausible value, so fresh starts fill from this share of the
# box's width, about its centre, up to all of it.
_NARROWEST = 0.3
_SHAKES = (0.02, 0.25)  # in widths of the box


class Breeder:
    """Works in the unit cube. `parents` come best first, and `solved` marks what takes a solve."""

    def __init__(
        self,
        parents: Floats,
        solved: Mask,
        modules: Modules,
        champions: Floats,
        rng: np.random.Generator,
    ) -> None:
        self._parents, self._solved, self._rng = parents, np.flatnonzero(solved), rng
        self._modules, self._champions, self._size = modules, champions, len(solved)
        self._variations = [self._redraw, self._shake, self._cross, self._differ, self._unstick]
        if len(modules) and len(champions):
            self._variations += [self._graft] * 2 + [self._scatter] * 2

    def start(self) -> Floats:
        choice = self._rng.integers(len(self._variations) + 1)
        if choice == len(self._variations) or len(self._parents) < _FEWEST_PARENTS:
            return self._fresh()
        unit = self._parents[int(len(self._parents) * self._rng.random() ** 2)].copy()
        self._variations[choice](unit)
        return unit.clip(0, 1)

    def _fresh(self) -> Floats:
        return 0.5 + self._rng.uniform(_NARROWEST, 1) * (self._rng.random(self._size) - 0.5)

    def _redraw(self, unit: Floats) -> None:
        count = int((1 + len(self._solved) / 2) ** self._rng.random())
        chosen = self._rng.permutation(self._solved)[:count]
        unit[chosen] = self._fresh()[chosen]

    def _shake(self, unit: Floats) -> None:
        unit += np.exp(self._rng.uniform(*np.log(_SHAKES))) * self._rng.standard_normal(self._size)

    def _cross(self, unit: Floats) -> None:
        other = self._parents[self._rng.integers(len(self._parents))]
        np.copyto(unit, other, where=self._rng.random(self._size) < self._rng.uniform(0.1, 0.5))

    def _differ(self, unit: Floats) -> None:
        one, other = self._parents[self._rng.permutation(len(self._parents))[:2]]
        unit += self._rng.uniform(0.2, 1) * (one - other)

    def _unstick(self, unit: Floats) -> None:
        """A rate that has run to a bound is no longer felt, so no gradient brings it back."""
        chosen = self._rng.random(self._size) < abs(2 * unit - 1) ** 3 * self._rng.uniform(0.3, 1)
        unit += chosen * (0.5 - unit) * self._rng.uniform(0.2, 1.2, self._size)

    def _graft(self, unit: Floats) -> None:
        self._modules.graft(unit, self._champions, self._rng)

    def _scatter(self, unit: Floats) -> None:
        self._modules.scatter(unit, self._fresh(), self._rng)
