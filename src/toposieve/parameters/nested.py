"""Closing in on a viable region from the whole box, under a falling ceiling on the cost.

As in nested sampling, the shares that survive each ceiling multiply to the region's volume.
"""

import numpy as np

from toposieve.parameters.region import Estimate, Region
from toposieve.parameters.teams import Team, cull
from toposieve.problem.evaluator import Floats

_SURVIVORS = 0.3
_MOST_KINSHIP = 0.25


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
    _found_families(teams)
    variance = 0.0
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
        if _kinship(teams) > _MOST_KINSHIP and ceiling > region.limit:
            variance -= np.log1p(-_kinship(teams))
            _found_families(teams)
        for team, other in (teams, teams[::-1]):
            team.scatter(other, ceiling)
    return teams, Estimate(float(log), float(np.sqrt(variance - np.log1p(-_kinship(teams)))))


def _found_families(teams: list[Team]) -> None:
    for index, team in enumerate(teams):
        team.ancestors = 2 * np.arange(len(team.unit)) + index


def _kinship(teams: list[Team]) -> float:
    """The chance that two walkers share an ancestor.

    It gives the estimate's variance, poor mixing included (Lee and Whiteley 2018), as long as
    several families are left. When they are not, the count starts afresh.
    """
    ancestors = np.concatenate([team.ancestors for team in teams])
    return min(float(((np.bincount(ancestors) / len(ancestors)) ** 2).sum()), 0.99)
