"""Hierarchical optimisation (Loos et al. 2018; Schmiester et al. 2020).

Once the signals are solved, the best scales, offsets and noise levels take no further solve. They
are found here by Newton steps within their bounds, whatever the formulas that they stand in.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from toposieve.compiling import compiled, compiled_part
from toposieve.engine.observation_blocks import BlockRoom, add_block, block_cost, counts
from toposieve.engine.observation_model import ObservationTables
from toposieve.optimize.bounded_step import BoundedProblem, bounded_step
from toposieve.problem.evaluator import Floats, Mask

_MOST_STEPS = 60
_LONGEST_LOG_STEP = (
    100.0  # as a factor; where a parameter is hardly felt, Newton has no sense of it
)
_TOLERANCE = 1e-3  # of the cost; the outer fit's own steps do the rest
_LEAST_DAMPING, _DAMPING_AFTER_MISS = 1e-10, 1e-2  # relative to the curvature


class InnerRoom(NamedTuple):
    lower: Floats
    upper: Floats
    kept: Floats
    gradients: Floats  # (2, parameters): at the point kept, and at the one tried
    hessians: Floats

    @classmethod
    def of(cls, lower: Floats, upper: Floats) -> "InnerRoom":
        size = len(lower)
        return cls(lower, upper, np.zeros(size), np.zeros((2, size)), np.zeros((2, size, size)))


@compiled(block_cost, bounded_step, ObservationTables)
def optimise_observation(
    model: ObservationTables,
    signals: Floats,
    values: Floats,
    free: Mask,
    has_prior: Mask,
    room: BlockRoom,
    inner: InnerRoom,
    problem: BoundedProblem,
    cost: Floats,
) -> None:
    """Moves the free observational entries of each row of `values`, and fills in its cost."""
    for row in range(len(values)):
        total = model.base_cost
        for index in range(values.shape[1]):
            room.scales[index] = 0
        for group in model.groups:
            size = 0
            for index in model.indices[group.first_parameter :][: group.parameters]:
                if free[row, index]:
                    problem.movable[size], room.scales[index] = index, 1
                    size += 1
            point = signals[row], values[row], has_prior[row]
            total += _optimise_group(model, group, point, room, inner, problem, size)
        cost[row] = total


@compiled_part
def _optimise_group(
    model: ObservationTables,
    group: Any,
    point: tuple[Floats, Floats, Mask],
    room: BlockRoom,
    inner: InnerRoom,
    problem: BoundedProblem,
    size: int,
) -> float:
    (signals, values, has_prior), movable = point, problem.movable[:size]
    best, damping, side = math.inf, _LEAST_DAMPING, 0
    for _ in range(_MOST_STEPS):
        gradient, hessian, cost = inner.gradients[1 - side], inner.hessians[1 - side], 0.0
        for i in movable:
            gradient[i] = 0
            for j in movable:
                hessian[i, j] = 0
        for block in model.blocks[group.first_block : group.end_block]:
            if counts(model, block, has_prior):
                cost += block_cost(model, block, signals, values, room, size > 0)
                if size:
                    add_block(model, block, hessian[:0], room, gradient, hessian)
        if cost < best:
            best, damping, side = cost, max(damping / 10, _LEAST_DAMPING), 1 - side
            for i in movable:
                inner.kept[i] = values[i]
        elif best == math.inf:
            return cost
        else:
            damping = max(damping * 10, _DAMPING_AFTER_MISS)

        gradient, hessian = inner.gradients[side], inner.hessians[side]
        for i in movable:
            value, low, high = inner.kept[i], inner.lower[i], inner.upper[i]
            if value > 0 and model.powers[i, 0] == 0:
                low = max(low, value / _LONGEST_LOG_STEP)
            if value > 0 and model.powers[i, 1] == 0:
                high = min(high, value * _LONGEST_LOG_STEP)
            problem.low[i] = _step_to(low, value, model.powers[i, 0])
            problem.high[i] = _step_to(high, value, model.powers[i, 1])
            problem.damping[i] = damping * hessian[i, i]
        promised = bounded_step(gradient, hessian, problem, size)
        if not promised >= 0:  # pinning has spoilt a long step
            promised = math.inf if damping < 1e3 else 0
        if not promised > _TOLERANCE + 1e-9 * abs(best):
            break
        for i in movable:
            step = problem.step[i]
            moved = _moved(inner.kept[i], step, model.powers[i, 1 if step > 0 else 0])
            moved = inner.lower[i] if moved < inner.lower[i] + 1e-12 * abs(inner.kept[i]) else moved
            values[i] = min(max(moved, inner.lower[i]), inner.upper[i])
    for i in movable:
        values[i] = inner.kept[i]
    return best


@compiled_part
def _moved(value: float, step: float, power: float) -> float:
    """Where `step` leads if it is taken in value ** power."""
    if power == 1 or value <= 0:
        return value + step
    if power == 0:
        return value * math.exp(step / value)
    return value * math.pow(1 + power * step / value, 1 / power)


@compiled_part
def _step_to(target: float, value: float, power: float) -> float:
    if power == 1 or value <= 0 or target < 0:
        return target - value
    if power == 0:
        return value * math.log(target / value)
    return value * (math.pow(target / value, power) - 1) / power
