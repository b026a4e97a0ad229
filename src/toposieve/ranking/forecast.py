"""What nearby submodels would cost if the residuals were linear in the parameters.

One Jacobian prices hundreds of neighbours. The forecast only decides which of them are fitted.
"""

from collections.abc import Sequence

import numpy as np

from toposieve.fitting.projection import Projection
from toposieve.problem.evaluator import Evaluator, Floats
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
    if not evaluator.has_slopes:
        return [np.full(len(each), own) for each, own in zip(neighbours, cost, strict=True)]
    box = projection.box
    has_slope = box.estimated & np.isfinite(values) & ((values > 0) | ~box.logarithmic)
    slopes = evaluator.slopes(values, has_slope)
    rows = zip(values, cost, neighbours, slopes.residuals, slopes.jacobian, strict=True)
    return [own + _changes(projection, at, each, r, j) for at, own, each, r, j in rows]


def _changes(
    projection: Projection, values: Floats, choices: Choices, residuals: Floats, jacobian: Floats
) -> Floats:
    box, free = projection.box, projection.free(choices)
    fixed = projection.project(values, choices)
    with np.errstate(all="ignore"):
        # On log scale, a rate that goes to 0 takes its whole effect with it: a step of -1.
        ratios = np.nan_to_num(np.log(fixed / values), posinf=1, neginf=-1)
        steps = np.where(box.logarithmic, ratios, np.nan_to_num(fixed - values, posinf=0, neginf=0))
    steps[free] = 0
    curvature, gradient = jacobian.T @ jacobian, residuals @ jacobian
    gradients = gradient + steps @ curvature
    rise = (steps * (gradient + gradients)).sum(axis=1) / 2

    columns = np.argsort(~free, axis=1, kind="stable")[:, : free.sum(axis=1).max(initial=0)]
    scales = np.take_along_axis(free * box.widths, columns, axis=1)
    systems = (
        curvature[columns[:, :, None], columns[:, None]] * scales[:, :, None] * scales[:, None]
    )
    diagonal = np.arange(columns.shape[1])
    systems[:, diagonal, diagonal] = systems[:, diagonal, diagonal] * (1 + 1e-10) + _RIDGE
    pulls = np.take_along_axis(gradients, columns, axis=1) * scales
    return rise - (pulls * np.linalg.solve(systems, pulls[..., None])[..., 0]).sum(axis=1) / 2
