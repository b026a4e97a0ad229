"""What nearby submodels would cost if the residuals were linear in the parameters.

One Jacobian prices hundreds of neighbours. The forecast only decides which of them are fitted.
"""

from collections.abc import Sequence

import numpy as np

from toposieve.fitting.projection import Projection
from toposieve.problem.evaluator import Accuracy, Evaluator, Floats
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

    columns = np.argsort(~free, axis=1, kind="stable")[:, : free.sum(axis=1).max(initial=0)]
    scales = np.take_along_axis(free, columns, axis=1)
    systems = (
        curvature[columns[:, :, None], columns[:, None]] * scales[:, :, None] * scales[:, None]
    )
    diagonal = np.arange(columns.shape[1])
    systems[:, diagonal, diagonal] = systems[:, diagonal, diagonal] * (1 + 1e-10) + _RIDGE
    pulls = np.take_along_axis(gradients, columns, axis=1) * scales
    return rise - (pulls * np.linalg.solve(systems, pulls[..., None])[..., 0]).sum(axis=1) / 2
