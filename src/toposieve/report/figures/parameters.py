"""Where each parameter lies between its bounds."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from toposieve.fitting.projection import Projection
from toposieve.predicting.ensemble import Ensemble, quantiles
from toposieve.problem.evaluator import Floats
from toposieve.problem.space import ModelSpace
from toposieve.problem.study import Parameter, Study
from toposieve.report.figures.canvas import (
    BLUE,
    FAINT,
    ORANGE,
    WASH,
    Axis,
    Canvas,
    short_number,
    text_width,
)
from toposieve.report.figures.hypotheses import WIDTH

_LEVELS = (0.05, 0.25, 0.5, 0.75, 0.95)
# A parameter presses on a bound if this much of its weight lies this close to it.
_CROWD, _EDGE = 0.3, 0.1
_ROW = 20


class Spread(NamedTuple):
    name: str
    bounds: tuple[float, float]
    values: Floats  # at _LEVELS
    places: Floats  # the same, from 0 at the lower bound to 1 at the upper
    presses: str  # "lower", "upper" or ""


def spreads(study: Study, space: ModelSpace, ensemble: Ensemble) -> list[Spread]:
    """For each estimated parameter, over the members that have it on."""
    drawn = tuple(map(_bounded, study.parameters, ensemble.values.T))
    projection = Projection(replace(study, parameters=drawn), space)
    box, free = projection.box, projection.free(ensemble.choices)
    unit, found = box.to_unit(ensemble.values), []
    for index in np.flatnonzero(free.any(axis=0)):
        on = free[:, index]
        weights, places = ensemble.weights[on] / ensemble.weights[on].sum(), unit[on, index]
        shares = {"lower": weights @ (places < _EDGE), "upper": weights @ (places > 1 - _EDGE)}
        parameter, side = study.parameters[index], max(shares, key=shares.__getitem__)
        # Among a few samples of a rare hypothesis, one near a bound is chance.
        chance = 0.6 * np.sqrt(weights @ weights) * (ensemble.kind == "posterior samples")
        found.append(
            Spread(
                parameter.id,
                (parameter.lower, parameter.upper),
                quantiles(ensemble.values[on, index], weights, _LEVELS),
                quantiles(places, weights, _LEVELS),
                side
                if shares[side] > _CROWD + chance and np.isfinite(getattr(parameter, side))
                else "",
            )
        )
    return found


def _bounded(parameter: Parameter, values: Floats) -> Parameter:
    """A proper prior needs no bounds; its track then ends where the values do."""
    finite = np.nan_to_num(values, posinf=0)
    lower = parameter.lower if np.isfinite(parameter.lower) else finite.min()
    upper = parameter.upper if np.isfinite(parameter.upper) else finite.max()
    return replace(parameter, lower=lower, upper=upper)


def parameter_ranges(rows: list[Spread]) -> Canvas:
    depth, width = -(-len(rows) // 2), WIDTH / 2
    room = min(text_width(row.name for row in rows) + 4, 170)
    canvas = Canvas(WIDTH, depth * _ROW + 4, "Parameter ranges")
    for index, row in enumerate(rows):
        left, y = index // depth * width, (index % depth + 0.5) * _ROW
        axis = Axis(0, 1, left + room + 50, left + width - 112)
        colour = ORANGE if row.presses else BLUE
        canvas.label(left + room, y, row.name, room, "end")
        canvas.bar(axis.start, axis.end, y, 12, WASH, rx=2)
        low, lower, middle, upper, high = axis(row.places)
        tip = (
            f"{row.name}: 90% from {short_number(row.values[0])} to {short_number(row.values[-1])}"
        )
        canvas.bar(low, high, y, 12, colour, opacity=0.25, tip=tip)
        canvas.bar(lower, upper, y, 12, colour, opacity=0.5, tip=tip)
        canvas.bar(middle - 1, middle + 1, y, 12, colour)
        ends = (("lower", axis.start - 4, "end"), ("upper", axis.end + 4, "start"))
        for bound, (side, x, anchor) in zip(row.bounds, ends, strict=True):
            look = {"fill": ORANGE, "font_weight": 700} if side == row.presses else {"fill": FAINT}
            canvas.text(x, y, short_number(bound, 2), anchor, font_size=10, **look)
        canvas.text(left + width - 16, y, short_number(row.values[2]), "end")
    return canvas
