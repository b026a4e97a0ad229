"""Two teams of walkers in one region, each steering by a mixture fitted to the other.

They take turns and keep their members, so that a mixture guides only points that it has not seen.
A population that followed its own mixture would shrink, and understate the volume.
"""

from collections.abc import Sequence

import numpy as np

from toposieve.parameters.mixture import Mixture, fit_mixture
from toposieve.parameters.region import Region, in_cube
from toposieve.parameters.walkers import Walkers
from toposieve.problem.evaluator import Floats

_ACCEPTANCE = 0.25
_SNAPSHOTS = 12


class Team:
    def __init__(
        self, region: Region, unit: Floats, cost: Floats, rng: np.random.Generator
    ) -> None:
        free, together = np.ones(unit.shape, bool), np.zeros(len(unit), np.intp)
        self._walkers = Walkers(
            lambda unit, _, limit: region.cost(unit, limit), unit, cost, free, together, rng
        )
        self.unit, self.cost = self._walkers.unit, self._walkers.cost
        # From the last turn: (snapshots, walkers, dimension) and (snapshots, walkers).
        self.snapshots, self.snapshot_costs = unit[None], cost[None]
        self.ancestors = np.arange(len(unit))
        self._region, self._rng = region, rng
        self._log_angle = 0.0

    def guide(self, other: "Team") -> Mixture:
        return fit_mixture(other.snapshots.reshape(-1, self.unit.shape[1]), self.unit)

    def walk(self, other: "Team", limit: float, evaluations: float) -> Mixture:
        """Take a turn, and return the mixture that guided it."""
        mixture = self.guide(other)
        start = self._region.spent
        units: list[Floats] = []
        costs: list[Floats] = []
        while not units or self._region.spent < start + evaluations:
            self._walkers.step(limit)
            self._follow(mixture, limit)
            if (self._region.spent - start) * _SNAPSHOTS >= (len(units) + 1) * evaluations:
                units.append(self.unit.copy())
                costs.append(self.cost.copy())
        self.snapshots, self.snapshot_costs = np.array(units), np.array(costs)
        return mixture

    def _follow(self, mixture: Mixture, limit: float) -> None:
        count = len(self.unit)
        angle = self._rng.lognormal(self._log_angle, 0.7, count)
        proposal, log_ratio = mixture.nudge(self.unit, angle, self._rng)
        worth_trying = in_cube(proposal) & (log_ratio > -self._rng.exponential(size=count))
        moved = self._walkers.offer(proposal, worth_trying, limit)
        self._log_angle = float(np.clip(self._log_angle + moved.mean() - _ACCEPTANCE, -4, 0.7))


def cull(teams: Sequence[Team], limit: float) -> bool:
    """Replace the walkers over `limit` by copies of team mates. False if nobody is left."""
    alive = [team for team in teams if (team.cost <= limit).any()]
    for team in teams if alive else ():
        source = team if team in alive else alive[0]
        lost = np.flatnonzero(team.cost > limit)
        parents = np.resize(np.flatnonzero(source.cost <= limit), len(lost))
        team.unit[lost], team.cost[lost] = source.unit[parents], source.cost[parents]
        team.ancestors[lost] = source.ancestors[parents]
    return bool(alive)
