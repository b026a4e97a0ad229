"""Tempering with a penalty on poor fits: the Gaussian ensemble (Challa and Hetherington 1988).

Where the noise is estimated, or a flat line fits tolerably, poor fits cost little and fill nearly
all of the prior. A chain that feels only a share of the cost then leaves the good fits all at once,
as ice melts, and cooling does not bring it back. A penalty that grows with the square of the cost
above a ceiling makes the change gradual. It is 0 at either end of the way, so no result has it.
"""

import numpy as np

from toposieve.problem.evaluator import Floats

_DOUBLING = 10.0  # so far above the ceiling, the penalty is as steep as the cost
_HIGHEST = 1e100


def ceiling_over(cost: Floats, size: int) -> float:
    """Just above most of these costs from a posterior of `size` coordinates."""
    return float(np.quantile(cost, 0.5, method="lower") + np.sqrt(size))


def penalty(cost: Floats, ceiling: float) -> Floats:
    return _above(cost, ceiling) ** 2 / (2 * _DOUBLING)


def share_of_penalty(temperature: float) -> float:
    return temperature * (1 - temperature)


def steepness(cost: Floats, ceiling: float, temperature: float) -> Floats:
    """The share of a small change in cost that is felt."""
    return temperature + share_of_penalty(temperature) * _above(cost, ceiling) / _DOUBLING


def highest_cost(limit: Floats, ceiling: float, temperature: float) -> Floats:
    """That with which cost + (1 - temperature) × penalty stays within `limit`."""
    above = _above(limit, ceiling)
    root = np.sqrt(1 + 2 * (1 - temperature) * above / _DOUBLING)
    return np.minimum(limit, ceiling) + 2 * above / (1 + root)


def _above(cost: Floats, ceiling: float) -> Floats:
    return np.minimum(np.maximum(cost, ceiling) - ceiling, _HIGHEST)
