"""Bridge sampling (Meng and Wong 1996) between a viable region and a mixture of known mass.

Its error depends on how alike the two are, and not on how small the region is.
"""

import numpy as np

from toposieve.problem.evaluator import Floats
from toposieve.sampling.mixture import Mixture
from toposieve.sampling.region import Estimate, Region

_FEWEST_HITS = 10


def bridge(
    region: Region, mixture: Mixture, unit: Floats, draws: int, rng: np.random.Generator
) -> Estimate:
    """The volume, from snapshots of uniform walkers and about `draws` evaluations."""
    walkers = unit.shape[1]
    inside = np.array([mixture.log_density(snapshot) for snapshot in unit])
    hits, drawn = draw_hits(region, mixture, max(draws, walkers), rng)
    log = -float(np.median(inside))
    if not len(hits):
        return Estimate(log, np.inf)
    # A walker's snapshots are correlated, so together they weigh as two draws.
    log_odds = np.log(drawn / (2 * walkers))
    for _ in range(200):
        of_hits = np.exp(-np.logaddexp(0, log_odds + log + hits))
        of_walkers = np.exp(-np.logaddexp(0, -(log_odds + log + inside))).mean(axis=0)
        tiny = np.finfo(float).tiny
        step = np.log((of_hits.sum() + tiny) / (2 * of_walkers.sum() + tiny))
        log += step / 2
        if abs(step) < 1e-6:
            break
    if len(hits) < _FEWEST_HITS or of_hits.sum() < 1:
        return Estimate(log, np.inf)
    variance = (of_hits**2).sum() / of_hits.sum() ** 2 - 1 / drawn
    variance += of_walkers.var(ddof=1) / of_walkers.mean() ** 2 / walkers
    return Estimate(log, float(np.sqrt(variance)))


def draw_hits(
    region: Region, mixture: Mixture, evaluations: int, rng: np.random.Generator
) -> tuple[Floats, int]:
    """The log densities of the viable ones among draws from `mixture`, and the number drawn."""
    until = region.spent + evaluations
    hits, drawn = [], 0
    # Draws outside the cube cost no evaluation, but their number is bounded too.
    while region.spent < until and drawn < 20 * evaluations:
        unit, log_density = mixture.draw(min(until - region.spent, 4096), rng)
        hits.append(log_density[region.cost(unit) <= region.limit])
        drawn += len(unit)
    return np.concatenate(hits), drawn
