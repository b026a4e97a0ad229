"""Closing in on a viable region from the whole box, under a falling ceiling on the cost.

As in nested sampling, the shares that survive each ceiling multiply to the region's volume.
"""

import numpy as np

from toposieve.parameters.region import Estimate, Region
from toposieve.parameters.teams import Team, cull
from toposieve.problem.evaluator import Floats

_SURVIVORS = 0.3
_EVALUATIONS_PER_LEVEL = 4  # for each walker
_FEWEST_FAMILIES = 4


def descend(
    region: Region, unit: Floats, cost: Floats, size: int, until: float, rng: np.random.Generator
) -> tuple[list[Team], Estimate]:
    """Start two teams of `size` at the best of some uniform draws from the box.

    No teams come back if the slope ends, or `until` evaluations are spent, above the limit.
    """
    ceiling = max(np.sort(cost)[2 * size - 1], region.limit)
    below = rng.permutation(np.flatnonzero(cost <= ceiling))
    log = np.log(len(below) / len(cost))
    teams = [Team(region, unit[rows], cost[rows], rng) for rows in below[: 2 * size].reshape(2, -1)]
    teams[1].ancestors += size
    while ceiling > region.limit:
        cost = np.concatenate([team.cost for team in teams])
        lower = cost[cost < cost.max()]
        if region.spent < until and len(lower):
            quantile = np.quantile(cost, _SURVIVORS, method="lower")
            ceiling = max(min(quantile, lower.max()), region.limit)
        else:
            ceiling = region.limit
        if not cull(teams, ceiling):
            return [], Estimate(-np.inf, np.inf)
        log += np.log(np.mean(cost <= ceiling))
        for team, other in (teams, teams[::-1]):
            team.walk(other, ceiling, _EVALUATIONS_PER_LEVEL * size)
    return teams, Estimate(float(log), _error(teams))


def affordable_size(log_volume: float, evaluations: float) -> int:
    """The team size with which a descent to that volume takes about that many evaluations."""
    levels = max(log_volume / np.log(_SURVIVORS), 1)
    return int(evaluations / (2.2 * _EVALUATIONS_PER_LEVEL * levels))


def _error(teams: list[Team]) -> float:
    """From the walkers' family tree (Lee and Whiteley 2018), so that poor mixing shows in it."""
    ancestors = np.concatenate([team.ancestors for team in teams])
    kinship = ((np.bincount(ancestors) / len(ancestors)) ** 2).sum()
    return float(np.sqrt(-np.log1p(-kinship))) if kinship < 1 / _FEWEST_FAMILIES else np.inf
