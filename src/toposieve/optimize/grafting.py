"""Crossover of whole modules: parameters that reach only a small part of the data.

With a parameter or two for each of twenty experiments, no fit gets them all right at once, but
each experiment is got right by some fit. This is gene-pool optimal mixing (Thierens and Bosman
2011), with the linkage read from the equations.
"""

import numpy as np

from toposieve.problem.evaluator import Evaluator, Floats, Mask

_LARGEST_SHARE = 0.5  # of the measurements


class Modules:
    """Largest first. A module `holds` its `own` parameters and those of the modules within it."""

    def __init__(self, evaluator: Evaluator, free: Mask) -> None:
        self._evaluator = evaluator
        self.own = self.holds = np.zeros((0, len(free)), bool)
        if not evaluator.has_residuals:
            return
        cells, reach = evaluator.reach()
        reach, self._sizes = reach & free[:, None], np.bincount(cells)
        is_local = reach.any(axis=1) & (reach @ self._sizes <= _LARGEST_SHARE * len(cells))
        if is_local.sum() > 1:
            covered = np.unique(reach[is_local], axis=0)
            self._covered = covered = covered[np.argsort(-(covered @ self._sizes), kind="stable")]
            self.holds = is_local & ~(~covered @ reach.T)
            self.own = self.holds & (reach.sum(axis=1) == covered.sum(axis=1)[:, None])
            self._by_cell = np.argsort(cells, kind="stable")

    def __len__(self) -> int:
        return len(self.own)

    def misfits(self, values: Floats, rtol: float) -> Floats:
        """(rows, modules), in a form that does not depend on each row's noise levels."""
        if not len(self):
            return np.empty((len(values), 0))
        scores = self._evaluator(values, rtol=rtol, details=True)
        starts = np.cumsum(self._sizes) - self._sizes
        with np.errstate(all="ignore"):
            squares, log_sigmas = (
                np.add.reduceat(each[:, self._by_cell], starts, axis=1)
                for each in (
                    np.square(np.asarray(scores.residuals)),
                    np.log(np.asarray(scores.sigmas)),
                )
            )
            by_cell = self._sizes / 2 * np.log(squares + 1e-300) + log_sigmas
            return np.nan_to_num(by_cell @ self._covered.T, nan=np.inf)

    def graft(self, unit: Floats, champions: Floats, rng: np.random.Generator) -> None:
        """Give `unit` some modules of the points that fit each best."""
        for module in np.flatnonzero(rng.random(len(self)) < rng.uniform(0.3, 1.2)):
            np.copyto(unit, champions[module], where=self.holds[module])

    def scatter(self, unit: Floats, fresh: Floats, rng: np.random.Generator) -> None:
        """Start many modules afresh at once, since each is judged on its own."""
        is_innermost = (self.own == self.holds).all(axis=1)
        chosen = (rng.random(len(self)) < rng.uniform(0.2, 1)) & (
            is_innermost | (rng.random() < 0.3)
        )
        np.copyto(unit, fresh, where=self.own[chosen].any(axis=0) & (rng.random(len(unit)) < 0.7))
