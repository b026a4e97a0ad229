"""Closing in on a viable region from the whole box, under a falling ceiling on the cost.

As in nested sampling, the shares that survive each ceiling multiply to the region's volume.
"""

import numpy as np

from toposieve.problem.evaluator import Floats
from toposieve.sampling.region import LogVolume, Region
from toposieve.sampling.teams import Team, cull

_SURVIVORS = 0.3
_MOST_KINSHIP = 0.25


def descend(
    region: Region, unit: Floats, cost: Floats, size: int, until: float, rng: np.random.Generator
) -> tuple[list[Team], LogVolume]:
    """Start two teams of `size` at the best of some uniform draws from the box.

    No teams come back if the slope ends, or `until` evaluations are spent, above the limit.
    """
    ceiling = max(np.sort(cost)[2 * size - 1], region.limit)
    below = rng.permutation(np.flatnonzero(cost <= ceiling))
    logs = np.full(2, np.log(len(below) / len(cost)))  # each team's own estimate
    teams = [Team(region, unit[rows], cost[rows], rng) for rows in below[: 2 * size].reshape(2, -1)]
    _found_families(teams)
    variance = 0.0
    while ceiling > region.limit:
        cost = np.stack([team.cost for team in teams])
        ceiling = _next_ceiling(cost, region.limit) if region.spent < until else region.limit
        if not cull(teams, ceiling):
            return [], LogVolume(-np.inf, np.inf)
        survivors = np.mean(cost <= ceiling, axis=1)
        if not survivors.all():  # that team starts again from the other's walkers
            logs[:], survivors[:] = logs[survivors.argmax()], survivors.mean()
            variance += 1
        logs += np.log(survivors)
        if _kinship(teams) > _MOST_KINSHIP and ceiling > region.limit:
            variance -= np.log1p(-_kinship(teams))
            _found_families(teams)
        for team, other in (teams, teams[::-1]):
            team.scatter(other, ceiling, until)
    # Teams that ended in different valleys disagree. Small ones may both miss the widest.
    variance = max(variance - np.log1p(-_kinship(teams)), np.var(logs))
    error = np.sqrt(variance) if size >= region.dimension else np.inf
    return teams, LogVolume(float(np.logaddexp(*logs) - np.log(2)), float(error))


def _next_ceiling(cost: Floats, limit: float) -> float:
    """Below the highest cost, even if most walkers share it. The limit, if they all do."""
    below_highest = cost[cost < cost.max()].max(initial=-np.inf)
    return float(max(min(np.quantile(cost, _SURVIVORS, method="lower"), below_highest), limit))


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
