"""Out-of-equilibrium adaptive Monte Carlo: a coarse search for the viable parts of the box."""

import numpy as np

from toposieve.problem.evaluator import Floats
from toposieve.sampling.region import Region, folded

_VIABLE = (0.0075, 0.015)  # the share of viable proposals that the temperature aims at
_ACCEPTED = (0.2, 0.3)  # the share of accepted ones that the step aims at
_STEPS_PER_BLOCK = 4


def oeamc(
    region: Region, starts: Floats, evaluations: int, rng: np.random.Generator
) -> tuple[Floats, Floats]:
    """Metropolis chains on exp(-beta * cost), in step. Returns every viable point they saw."""
    until = region.spent + evaluations
    chains = int(np.clip(evaluations // 40, 8, 256))
    starts = rng.permutation(starts)[:chains]
    chosen = np.arange(chains) % len(starts)
    unit, cost = starts[chosen], region.cost(starts, np.inf)[chosen]
    beta, step = 1.0, 0.1 / np.sqrt(region.dimension)
    units, costs = [unit[:0]], [cost[:0]]
    tallies = []
    while region.spent + chains <= until:
        proposal = folded(unit + step * rng.standard_normal(unit.shape))
        # Drawing Metropolis's bar first lets the solver give up on a point that misses it.
        bar = cost + rng.exponential(size=chains) / beta
        new_cost = region.cost(proposal, np.maximum(bar, region.limit))
        viable, accepted = new_cost <= region.limit, new_cost < bar
        units.append(proposal[viable])
        costs.append(new_cost[viable])
        unit[accepted], cost[accepted] = proposal[accepted], new_cost[accepted]
        tallies.append((viable.mean(), accepted.mean()))
        if len(tallies) == _STEPS_PER_BLOCK:
            viable_share, accepted_share = np.mean(tallies, axis=0)
            beta = np.clip(beta / 2.0 ** _side(viable_share, _VIABLE), 1e-100, 1e100)
            step = min(step * 1.5 ** _side(accepted_share, _ACCEPTED), 1)
            tallies = []
    return np.concatenate(units), np.concatenate(costs)


def _side(value: float, band: tuple[float, float]) -> int:
    return int(value > band[1]) - int(value < band[0])
