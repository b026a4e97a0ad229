"""Repair: project known points into a submodel, and refit from those that land best."""

from dataclasses import dataclass
from enum import IntEnum

import numpy as np
from numpy.typing import NDArray

from toposieve.fitting.findings import Findings
from toposieve.fitting.projection import Projection
from toposieve.optimize.local_fit import fit
from toposieve.problem.evaluator import Evaluator, Floats
from toposieve.problem.space import Choices
from toposieve.sampling.walkers import spread

_SAMPLES, _MOVES_PER_PARAMETER = 32, 5
_SHAKE = 0.15  # of the box's width


class Start(IntEnum):
    PROJECTED = 0  # the best donor not yet used
    SHAKEN = 1  # near the best donor
    RANDOM = 2


@dataclass(frozen=True)
class Effort:
    """Each submodel gets `fits` fits, whose starts go round `starts`."""

    starts: tuple[Start, ...]
    fits: int | NDArray[np.int64]
    patience: float = 10
    iterations: int = 40
    window: int = 2  # see `Stopping`


@dataclass(frozen=True)
class Workshop:
    """What every repair needs to know."""

    projection: Projection
    limit: float
    margin: float  # fits aim this far inside the limit, so that witnesses hold in any solver
    rtol: float

    def scores(self, evaluator: Evaluator, points: Floats) -> Floats:
        """The cost of points that come in any shape."""
        flat = points.reshape(-1, points.shape[-1])
        return evaluator(flat, rtol=self.rtol).cost.reshape(points.shape[:-1])

    def repair(
        self,
        choices: Choices,
        donors: Floats,
        effort: Effort,
        rng: np.random.Generator,
        evaluator: Evaluator,
    ) -> Findings:
        """`donors` has some points for each submodel, padded with NaN."""
        found = Findings.untried(choices, donors.shape[2])
        points = self.projection.project(donors, choices[:, None])
        given = ~np.isnan(donors).any(axis=2)
        scores = evaluator(points[given], rtol=self.rtol)
        cost = np.full(given.shape, np.inf)
        cost[given] = scores.cost
        found.evaluations += given.sum(axis=1)
        np.add.at(found.failed_solves, np.nonzero(given)[0], scores.failed)

        target = self.limit - self.margin
        counts = np.where(cost.min(axis=1) <= target, 0, effort.fits)
        owner, starts = self._starts(choices, points, cost, effort.starts, counts, rng)
        fits = fit(
            evaluator,
            self.projection.box,
            starts,
            self.projection.free(choices)[owner],
            target=target,
            groups=owner,
            iterations=effort.iterations,
            patience=effort.patience,
            window=effort.window,
            rtol=self.rtol,
        )
        found.cost, found.values = (
            cost.min(axis=1),
            points[np.arange(len(cost)), cost.argmin(axis=1)],
        )
        spent = fits.evaluations, fits.failed_solves
        found.record(Findings(choices[owner], fits.values, fits.cost, np.nan * fits.cost, *spent))
        spent = found.evaluations, found.failed_solves
        return Findings.confirmed(evaluator, choices, found.values, found.cost, self.limit, *spent)

    def polish(self, found: Findings, evaluator: Evaluator) -> Findings:
        """Fit to the end, since a limit that follows the best fit needs that fit."""
        free = self.projection.free(found.choices)
        fits = fit(
            evaluator, self.projection.box, found.values, free, tolerance=1e-3, rtol=self.rtol
        )
        effort = fits.evaluations, fits.failed_solves
        return Findings.confirmed(
            evaluator, found.choices, fits.values, fits.cost, self.limit, *effort
        )

    def _starts(
        self,
        choices: Choices,
        points: Floats,
        cost: Floats,
        cycle: tuple[Start, ...],
        counts: NDArray[np.int64],
        rng: np.random.Generator,
    ) -> tuple[NDArray[np.intp], Floats]:
        """The starts, and the submodel that each belongs to."""
        projection, box = self.projection, self.projection.box
        owner, turn = np.nonzero(np.arange(counts.max(initial=0)) < counts[:, None])
        kinds = np.resize(cycle, counts.max(initial=0))
        place = np.where(kinds == Start.PROJECTED, np.cumsum(kinds == Start.PROJECTED) - 1, 0)[turn]
        usable = np.isfinite(cost).sum(axis=1)[owner]
        kinds = np.where(place < usable, kinds[turn], np.where(usable, Start.SHAKEN, Start.RANDOM))
        donor = np.argsort(cost, axis=1, kind="stable")[owner, np.where(place < usable, place, 0)]

        unit = box.to_unit(points[owner, donor])
        is_shaken = (kinds == Start.SHAKEN)[:, None]
        unit = np.clip(unit + _SHAKE * is_shaken * rng.standard_normal(unit.shape), 0, 1)
        # A shake also redraws half of the uncertain parameters, whose role differs the most.
        redrawn = is_shaken & (projection.owner >= 0) & (rng.random(unit.shape) < 0.5)
        unit = np.where(redrawn | (kinds == Start.RANDOM)[:, None], rng.random(unit.shape), unit)
        return owner, projection.project(box.from_unit(unit), choices[owner])


def sample_root(
    projection: Projection,
    fits: Findings,
    limit: float,
    rng: np.random.Generator,
    evaluator: Evaluator,
) -> Floats:
    """Points spread over the viable region, or failing that, the best fits."""
    rows = np.flatnonzero(fits.cost <= limit)
    if not len(rows):
        best = np.argsort(fits.cost, kind="stable")[:_SAMPLES]
        return fits.values[best[np.isfinite(fits.cost[best])]]
    rows = rng.permutation(rows)[np.arange(_SAMPLES) % len(rows)]
    free = projection.free(fits.choices[rows])
    budget = _MOVES_PER_PARAMETER * int(free.sum()) + _SAMPLES
    return spread(
        evaluator, projection.box, fits.values[rows], free, limit, evaluations=budget, rng=rng
    ).values
