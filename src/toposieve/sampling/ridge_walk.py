"""Spreads walkers from the best fits over the thin, bent ridges that hold a posterior's mass.

A Metropolis step must be short to stay on such a ridge. These are long, and a few iterations of a
fit bring each back. A place is weighed by Laplace's approximation across the ridge. That is not
exact, so the walk only shows where to look: it is the first guess at a `Reference`.
"""

from copy import deepcopy
from dataclasses import dataclass

import numpy as np

from toposieve.optimize.local_fit import fit
from toposieve.problem.batches import RowWise
from toposieve.problem.evaluator import Accuracy, Evaluator, Floats, Mask
from toposieve.sampling.posterior import Posterior, Sample
from toposieve.sampling.reference import Settings
from toposieve.sampling.region import folded

_STIFF = 100.0  # the curvature, in the unit cube, from which a direction counts as across the ridge
_STEPS = (0.03, 0.4)  # in widths of the box
_ITERATIONS, _TOLERANCE = 4, 1.0  # of the fit; more would slide along the ridge to its optimum
_ACCURACY = Accuracy(3e-4, step_share=0.3)
_SWITCHING = 0.4  # share of the steps
_WARMTH = 1.3  # a reference had better be too wide than too narrow
_BEHIND, _LOST = 6.0, 12.0  # in log mass: such walkers join the leading ones, and show nothing


@dataclass
class Footholds(RowWise):
    """Points on the ridge."""

    unit: Floats
    switches: Settings
    cost: Floats
    log_mass: Floats  # for each length of ridge
    curvatures: Floats
    axes: Floats


def settled(
    posterior: Posterior,
    unit: Floats,
    switches: Settings,
    evaluator: Evaluator,
    iterations: int = _ITERATIONS,
) -> Footholds:
    """The nearest points on the ridge."""
    active, fixed, log_odds = posterior.structure(switches)
    columns, box = posterior.columns, posterior.whole_box
    values = fit(
        evaluator,
        box,
        posterior.values(unit, active, fixed),
        posterior.free(active),
        iterations=iterations,
        tolerance=_TOLERANCE,
        rtol=_ACCURACY.rtol,
        step_share=_ACCURACY.step_share,
        priors=True,
    ).values
    curvatures, axes = np.linalg.eigh(hessians_at(posterior, values, active, evaluator))
    unit, cost = (
        box.to_unit(values)[:, columns].clip(1e-3, 1 - 1e-3),
        evaluator(values, rtol=_ACCURACY.rtol).cost,
    )
    log_mass = log_odds + posterior.log_prior(unit, active) - cost
    log_mass -= np.log1p(curvatures.clip(0) / _STIFF).sum(axis=1) / 2
    return Footholds(unit, switches.copy(), cost, log_mass, curvatures.clip(0), axes)


def hessians_at(posterior: Posterior, values: Floats, active: Mask, evaluator: Evaluator) -> Floats:
    """Gauss-Newton's, by the coordinates; 0 where a solve fails."""
    columns, free = posterior.columns, posterior.free(active)
    models = evaluator.local_models(
        posterior.whole_box, values, free, _ACCURACY, priors=True, hierarchical=False
    )
    rows, hessians = (
        np.flatnonzero(np.isfinite(models.cost)),
        np.zeros((*active.shape, len(columns))),
    )
    models.differentiate(rows)
    hessians[rows] = models.quadratic(rows)[1][:, columns][..., columns]
    return hessians


def walk(
    posterior: Posterior,
    walkers: Footholds,
    steps: int,
    lead: float,
    rng: np.random.Generator,
    evaluator: Evaluator,
) -> tuple[Footholds, Sample]:
    """The walkers after so many steps, and points about the way of those near the `lead`."""
    walkers, (count, size), way = deepcopy(walkers), walkers.unit.shape, []
    for _ in range(steps):
        turns = np.where(rng.random(count) < _SWITCHING, rng.geometric(0.75, count), 0)
        switches = posterior.flipped(walkers.switches, turns, rng)
        is_switch = (switches != walkers.switches).any(axis=1)
        length = (
            _STEPS[0] * (_STEPS[1] / _STEPS[0]) ** rng.random(count) * np.where(is_switch, 0.3, 1)
        )
        noise = rng.standard_normal((count, size)) * (
            rng.random((count, size)) < rng.uniform(0.1, 1, (count, 1))
        )
        along = (noise[:, None] @ walkers.axes)[:, 0] / np.sqrt(1 + walkers.curvatures / _STIFF)
        unit = folded(walkers.unit + length[:, None] * (walkers.axes @ along[..., None])[..., 0])
        is_new = ~posterior.structure(walkers.switches)[0]
        there = settled(
            posterior, np.where(is_new, rng.random(unit.shape), unit), switches, evaluator
        )
        moves = there.log_mass > walkers.log_mass - _WARMTH * rng.exponential(size=count)
        walkers.take_over(moves, there)
        alive = walkers[walkers.log_mass > lead - _LOST]
        way += [
            Sample(_scattered(posterior, alive, rng, evaluator), alive.switches) for _ in range(2)
        ]
    return walkers, Sample.joined(way)


def lead_of(walkers: Footholds) -> float:
    return float(np.quantile(walkers.log_mass, 0.9, method="higher"))


def regroup(walkers: Footholds, rng: np.random.Generator) -> None:
    """Half of those that have fallen behind join the others."""
    is_behind = ~(walkers.log_mass > lead_of(walkers) - _BEHIND)
    rows = np.flatnonzero(is_behind & (rng.random(len(walkers)) < 0.5))
    if not is_behind.all():
        walkers.take_over(rows, walkers[rng.choice(np.flatnonzero(~is_behind), len(walkers))])


def _scattered(
    posterior: Posterior, walkers: Footholds, rng: np.random.Generator, evaluator: Evaluator
) -> Floats:
    """A draw from the normal about each walker, as close as it takes to stay on the ridge."""
    active, fixed, _ = posterior.structure(walkers.switches)
    points, noise = walkers.unit.copy(), rng.standard_normal(walkers.unit.shape)
    rows, limit = np.arange(len(points)), walkers.cost + points.shape[1] / 2 + 3
    for stiffness in _STIFF * 6.0 ** np.arange(10):
        along = noise[rows] / np.sqrt(walkers.curvatures[rows] + stiffness)
        unit = folded(walkers.unit[rows] + (walkers.axes[rows] @ along[..., None])[..., 0])
        values = posterior.values(unit, active[rows], fixed[rows])
        holds = evaluator(values, limit=limit[rows], rtol=_ACCURACY.rtol).cost < limit[rows]
        points[rows[holds]] = unit[holds]
        if not len(rows := rows[~holds]):
            break
    return points
