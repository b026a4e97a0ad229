"""OEAMC, then MEBS, then Monte Carlo integration over ellipsoids around what they found."""

from collections.abc import Sequence

import numpy as np

from toposieve.problem.box import Box
from toposieve.problem.evaluator import Evaluator, Floats, Mask
from toposieve.sampling.hyperspace.ellipsoid import Ellipsoid
from toposieve.sampling.hyperspace.mebs import mebs
from toposieve.sampling.hyperspace.oeamc import oeamc
from toposieve.sampling.region import Indices, LogVolume, Region, Samples, Volume

_MOST_CLUSTERED = 4000
_BATCH = 4096


def explore(
    evaluator: Evaluator,
    box: Box,
    points: Sequence[Floats],
    free: Mask,
    limit: float,
    *,
    evaluations: int,
    rng: np.random.Generator,
) -> list[Samples]:
    """New viable points of several submodels. They cover the regions, but not uniformly."""
    found = []
    for starts, estimated in zip(points, free, strict=True):
        region = Region(evaluator, box, starts[0], estimated, limit)
        found.append(region.samples(*_explore(region, region.to_unit(starts), evaluations, rng)))
    return found


def volume(
    evaluator: Evaluator,
    box: Box,
    points: Floats,
    free: Mask,
    limit: float,
    *,
    evaluations: int,
    rng: np.random.Generator,
) -> Volume:
    """From viable `points`. The error covers chance, but not what the ellipsoids miss."""
    region = Region(evaluator, box, points[0], free, limit)
    starts = region.to_unit(points)
    if not region.dimension:
        return region.hit_or_miss(starts[:1], region.cost(starts[:1]), 1, rng)
    seen = np.concatenate([starts, _explore(region, starts, evaluations // 2, rng)[0]])
    cover = [each.doubled() for each in _cover(rng.permutation(seen)[:_MOST_CLUSTERED])]
    log_volumes = np.array([each.log_volume for each in cover])
    log_total = np.logaddexp.reduce(log_volumes)
    hits, drawn = [(starts[:0], np.empty(0))], 0
    while region.spent < evaluations and drawn < 10 * evaluations:
        count = min(evaluations - region.spent, _BATCH)
        unit = _draw(cover, rng.multinomial(count, np.exp(log_volumes - log_total)), rng)
        cost = region.cost(unit)
        hits.append((unit[cost <= limit], cost[cost <= limit]))
        drawn += count
    unit, cost = map(np.concatenate, zip(*hits, strict=True))
    if not len(cost):
        return region.volume(LogVolume(-np.inf, np.inf), unit, cost)
    error = np.sqrt(1 / len(cost) - 1 / (drawn + 1))
    return region.volume(LogVolume(log_total + np.log(len(cost) / drawn), error), unit, cost)


def _explore(
    region: Region, starts: Floats, evaluations: int, rng: np.random.Generator
) -> tuple[Floats, Floats]:
    if not region.dimension:
        return starts[:0], np.empty(0)
    coarse, coarse_cost = oeamc(region, starts, evaluations // 2, rng)
    fine, fine_cost = mebs(region, np.concatenate([starts, coarse]), evaluations // 2, rng)
    return np.concatenate([coarse, fine]), np.concatenate([coarse_cost, fine_cost])


def _cover(points: Floats) -> list[Ellipsoid]:
    """Ellipsoids around clusters of the points. A cluster is halved if that saves much volume."""
    whole = Ellipsoid.around(points)
    beyond = (points - whole.centre) @ np.linalg.svd(whole.factor)[0][:, 0] > 0
    if min(beyond.sum(), (~beyond).sum()) < 20 * points.shape[1]:
        return [whole]
    parts = _cover(points[beyond]) + _cover(points[~beyond])
    total = np.logaddexp.reduce([part.log_volume for part in parts])
    return parts if total < whole.log_volume - np.log(4) else [whole]


def _draw(cover: Sequence[Ellipsoid], counts: Indices, rng: np.random.Generator) -> Floats:
    """Points from each ellipsoid, less those that an earlier one holds: uniform on the union."""
    kept = []
    for index, (ellipsoid, count) in enumerate(zip(cover, counts, strict=True)):
        unit = ellipsoid.draw(count, rng)
        for earlier in cover[:index]:
            unit = unit[earlier.squared_radii(unit) > 1]
        kept.append(unit)
    return np.concatenate(kept)
