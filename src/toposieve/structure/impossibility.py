"""Lower bounds on a submodel's negative log-likelihood, proved without simulating.

A measured signal that nothing can produce is predicted to be 0. Every other measurement is
granted a perfect fit, and every noise level its most favourable value.
"""

import math
from collections import defaultdict

import numpy as np

from toposieve.problem.evaluator import Floats, Mask
from toposieve.problem.expression import Expr, symbols_in
from toposieve.problem.space import Choices, ModelSpace
from toposieve.problem.study import Study
from toposieve.structure.counting import distinct_rows
from toposieve.structure.influence import Influence
from toposieve.structure.noise import log_stretch
from toposieve.structure.ranges import Range


class Impossibility:
    """Pass an `Equivalence`'s `influence` to save working it out again."""

    def __init__(self, study: Study, space: ModelSpace, influence: Influence | None = None) -> None:
        self._influence = influence or Influence(study, space)
        self._measurements = study.measurements
        self._logarithmic = np.array(
            [x.scale != "lin" and x.side <= 0 for x in study.measurements], bool
        )
        self._values = np.array([0 if x.side else x.value for x in study.measurements], float)
        self._floor = sum(map(log_stretch, study.measurements))
        # Measurements that must share one noise level are bounded together, which is tighter.
        groups: dict[tuple[Expr, str, int], list[int]] = defaultdict(list)
        for index, each in enumerate(study.measurements):
            if each.side:  # it costs at least nothing
                continue
            shared = self._influence.unchanging.issuperset(symbols_in(each.noise))
            groups[each.noise, each.distribution, -1 if shared else index].append(index)
        self._groups = [
            (members, distribution, self._influence.ranges[noise])
            for (noise, distribution, _), members in groups.items()
        ]

    def bounds(self, choices: Choices) -> Floats:
        """For each submodel, a cost that no parameter values get below; -inf if none is known."""
        silent = self._influence.silent(choices)
        first, which = distinct_rows(silent)
        return self._bounds(silent[first])[which]

    def proofs(self, choices: Choices) -> list[str]:
        """For each submodel, the reason for its bound in words."""
        silent = self._influence.silent(choices)
        first, which = distinct_rows(silent)
        proofs = list(map(self._proof, silent[first], self._bounds(silent[first])))
        return [proofs[each] for each in which]

    def _bounds(self, silent: Mask) -> Floats:
        total = np.full(len(silent), float(self._floor))
        for members, distribution, noise in self._groups:
            total += _least_cost(silent[:, members] * self._values[members], distribution, noise)
        return np.where((silent & self._logarithmic).any(axis=1), np.inf, total)

    def _proof(self, silent: Mask, bound: float) -> str:
        if bound == math.inf:
            names = self._observables(silent & self._logarithmic)
            return f"nothing can produce {names}, and 0 cannot be fitted on a log scale"
        missed = silent & (self._values != 0)
        if not missed.any():
            return f"even a perfect fit has nllh ≥ {bound:.6g}"
        return f"nothing can produce {self._observables(missed)}, so nllh ≥ {bound:.6g}"

    def _observables(self, marked: Mask) -> str:
        """Their names; with the experiments, for those that are marked only in some."""
        seen: dict[str, dict[str, bool]] = defaultdict(dict)
        for each, mark in zip(self._measurements, marked, strict=True):
            experiments = seen[each.observable]
            experiments[each.experiment] = experiments.get(each.experiment, False) or bool(mark)
        return ", ".join(
            name if all(marks.values()) else f"{name} (in {', '.join(filter(marks.get, marks))})"
            for name, marks in seen.items()
            if any(marks.values())
        )


def _least_cost(misses: Floats, distribution: str, noise: Range) -> Floats:
    """The lowest cost of these errors, a row for each submodel, under one noise level."""
    order, width = (2, math.sqrt(2 * math.pi)) if distribution == "normal" else (1, 2.0)
    count, total = misses.shape[1], (np.abs(misses) ** order).sum(axis=1)
    level = np.clip((total / count) ** (1 / order), max(noise.low, 0), max(noise.high, 0))
    with np.errstate(all="ignore"):
        cost = count * np.log(width * level) + total / (order * level**order)
    return np.where(level > 0, cost, -np.inf)
