"""Repair: project known points into a submodel, and refit from those that land best."""

from dataclasses import dataclass

import numpy as np

from toposieve.parameters.fit import fit, random_starts
from toposieve.parameters.walkers import spread
from toposieve.problem.evaluator import WITNESS_RTOL, Evaluator, Floats
from toposieve.problem.space import Choices
from toposieve.submodels.findings import Findings
from toposieve.submodels.projection import Projection
import os


def _E(n, d):
    return float(os.environ.get(n, d))


_RTOLS = (1e-3, 1e-4, 1e-5, 1e-6, 1e-7)
_SAMPLES, _MOVES_PER_PARAMETER = 32, 5
_SHAKE = 0.15  # of the box's width


@dataclass(frozen=True)
class Effort:
    """How many fits start from the best projections, from near the best, and from anywhere."""

    projected: int
    shaken: int = 0
    random: int = 0
    patience: float = 10
    iterations: int = 40


@dataclass(frozen=True)
class Workshop:
    """What every repair needs to know."""

    projection: Projection
    limit: float
    margin: float  # fits aim this far inside the limit, so that witnesses hold in any solver
    rtol: float

    def scores(self, evaluator: Evaluator, points: Floats) -> Floats:
        """The cost of points in any shape; inf for those that are NaN."""
        cost, given = np.full(points.shape[:-1], np.inf), ~np.isnan(points).any(axis=-1)
        cost[given] = evaluator(points[given], rtol=self.rtol).cost
        return cost

    def repair(
        self,
        choices: Choices,
        donors: Floats,
        effort: Effort,
        rng: np.random.Generator,
        evaluator: Evaluator,
    ) -> Findings:
        """`donors` has some points for each submodel, padded with NaN."""
        box, free = self.projection.box, self.projection.free(choices)[:, None]
        given = ~np.isnan(donors).any(axis=2)
        points = self.projection.project(donors, choices[:, None])
        scores = evaluator(points[given], rtol=self.rtol)
        cost, failed = np.full(given.shape, np.inf), np.zeros(given.shape, np.int64)
        cost[given], failed[given] = scores.cost, scores.failed
        order = np.lexsort((~given, cost))[:, : effort.projected]
        each = np.arange(len(choices))[:, None]
        best = points[each, order]
        best = np.where(np.isnan(best).any(axis=2, keepdims=True), np.nan, best)

        blank = self.projection.project(box.lower, choices)[:, None]
        anchor = np.where(np.isnan(best[:, :1]), blank, best[:, :1])
        shaken = self._shaken(anchor.repeat(effort.shaken, axis=1), free, rng)
        anywhere = random_starts(box, anchor.repeat(effort.random, axis=1), free, rng)
        starts = np.concatenate([best, shaken, anywhere], axis=1)
        usable = ~np.isnan(starts).any(axis=2)
        usable[cost.min(axis=1) <= self.limit - self.margin, 1:] = False
        owner = np.nonzero(usable)[0]
        fits = fit(
            evaluator,
            box,
            starts[usable],
            free[owner, 0],
            target=self.limit - self.margin,
            groups=owner,
            iterations=effort.iterations,
            patience=effort.patience,
            rtol=self.rtol,
        )
        found = Findings.untried(choices, len(box.lower))
        found.evaluations += given.sum(axis=1)
        found.failed_solves += failed.sum(axis=1)
        unknown = np.full(len(owner), np.nan)
        effort_spent = fits.evaluations, fits.failed_solves
        found.record(Findings(choices[owner], fits.values, fits.cost, unknown, *effort_spent))
        return self.confirm(evaluator, found)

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

    def confirm(self, evaluator: Evaluator, found: Findings) -> Findings:
        effort = found.evaluations, found.failed_solves
        return Findings.confirmed(
            evaluator, found.choices, found.values, found.cost, self.limit, *effort
        )

    def _shaken(self, points: Floats, free: np.ndarray, rng: np.random.Generator) -> Floats:
        """Small moves everywhere, and a fresh draw for a few of the uncertain parameters."""
        box = self.projection.box
        unit = box.to_unit(points) + _E("SHAKE", _SHAKE) * rng.standard_normal(points.shape)
        redrawn = (self.projection.owner >= 0) & (rng.random(points.shape) < _E("REDRAW", 0.5))
        unit = np.where(redrawn, rng.random(points.shape), np.clip(unit, 0, 1))
        return np.where(free, box.from_unit(unit), points)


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


def loosest_rtol(samples: Floats, margin: float, evaluator: Evaluator) -> float:
    """The loosest tolerance at which the cost of nearly all samples is right to within `margin`."""
    exact = evaluator(samples, rtol=WITNESS_RTOL).cost
    samples, exact = samples[np.isfinite(exact)], exact[np.isfinite(exact)]
    for rtol in _RTOLS if len(exact) else _RTOLS[1:2]:
        if (abs(evaluator(samples, rtol=rtol).cost - exact) > margin).sum() <= len(exact) // 10:
            break
    return rtol
