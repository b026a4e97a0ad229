"""What nearby submodels would cost if the residuals were linear in the parameters.

One Jacobian prices hundreds of neighbours. The forecast only decides which of them are fitted.
"""

from collections.abc import Sequence

import numpy as np

from toposieve.compiling import compiled
from toposieve.fitting.projection import Projection
from toposieve.optimize.bounded_step import BoundedProblem, bounded_step
from toposieve.problem.evaluator import Accuracy, Evaluator, Floats, Mask
from toposieve.problem.space import Choices

_RIDGE = 1.0  # in the unit cube: a step across the whole box is not to be trusted


def forecast(
    evaluator: Evaluator,
    projection: Projection,
    values: Floats,
    cost: Floats,
    neighbours: Sequence[Choices],
) -> list[Floats]:
    """For each fit, the costs of its `neighbours`."""
    box, rows = projection.box, np.arange(len(values))
    has_slope = box.estimated & np.isfinite(values) & ((values > 0) | ~box.logarithmic)
    models = evaluator.local_models(box, values, has_slope, Accuracy(), hierarchical=False)
    models.differentiate(rows)
    fits = zip(values, cost, neighbours, *models.quadratic(rows), strict=True)
    return [own + _changes(projection, at, each, g, h) for at, own, each, g, h in fits]


def _changes(
    projection: Projection, values: Floats, choices: Choices, gradient: Floats, curvature: Floats
) -> Floats:
    box, free = projection.box, projection.free(choices)
    fixed = projection.project(values, choices)
    with np.errstate(all="ignore"):
        # On log scale, a rate that goes to 0 takes its whole effect with it: a step of -1.
        ratios = np.nan_to_num(np.log(fixed / values), posinf=1, neginf=-1)
        steps = np.where(box.logarithmic, ratios, np.nan_to_num(fixed - values, posinf=0, neginf=0))
    steps = np.divide(steps, box.widths, out=np.zeros(steps.shape), where=box.estimated & ~free)
    gradients = gradient + steps @ curvature
    rise = (steps * (gradient + gradients)).sum(axis=1) / 2
    problem = BoundedProblem.sized(len(values))
    problem.low[:], problem.high[:], problem.damping[:] = -np.inf, np.inf, _RIDGE
    _refit(gradients, curvature, np.ascontiguousarray(free), problem, rise)
    return rise


@compiled(bounded_step)
def _refit(
    gradients: Floats, curvature: Floats, free: Mask, problem: BoundedProblem, rise: Floats
) -> None:
    """Lowers each `rise` by what the `free` parameters can make up for."""
    for row in range(len(rise)):
        size = 0
        for i in range(free.shape[1]):
            problem.movable[size] = i
            size += free[row, i]
        rise[row] -= bounded_step(gradients[row], curvature, problem, size)
