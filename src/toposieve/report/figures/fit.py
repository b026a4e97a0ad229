"""How the searches of a fit ended, and how far the data lie from the best fit."""

import numpy as np
import pandas as pd

from toposieve.problem.evaluator import Floats
from toposieve.report.figures.canvas import (
    BLUE,
    FAINT,
    ORANGE,
    RULE,
    WASH,
    Axis,
    Canvas,
    text_width,
)
from toposieve.report.figures.hypotheses import WIDTH

_HEIGHT, _ROW, _MOST_DOTS = 230, 18, 150
_OUTLYING = 3  # in units of the noise


def waterfall(ends: Floats, optima: Floats, same: float) -> Canvas:
    """A dot for each search and a line for each optimum. Those within `same` reached the best."""
    canvas = Canvas(WIDTH, _HEIGHT, "Waterfall plot")
    ends, best = ends[np.isfinite(ends)], optima.min()
    # Linear near the best and logarithmic beyond, since poor optima lie thousands above it.
    heights, levels = (np.log1p(np.maximum(each - best, 0)) for each in (ends, optima))
    up = Axis(0, 1.05 * max(heights.max(initial=1), levels[:5].max()), _HEIGHT - 44, 24)
    across = Axis(0.5, max(len(ends), 1) + 0.5, 60, WIDTH - 10)
    canvas.text(0, 8, "above the best fit", fill=FAINT, font_size=10)
    powers = 10.0 ** np.arange(0, up.high / np.log(10) + 1, up.high // 16 + 1)
    for gap in [0, *powers[np.log1p(powers) <= up.high]]:
        canvas.line(48, up(np.log1p(gap)), 54, up(np.log1p(gap)), FAINT)
        canvas.text(44, up(np.log1p(gap)), f"{gap:g}", "end", fill=FAINT, font_size=10)
    for level in levels[levels <= up.high]:
        canvas.line(54, up(level), across.end, up(level), RULE)
    for place, (end, height) in enumerate(zip(ends, heights, strict=True), 1):
        colour = BLUE if end <= best + same else ORANGE
        canvas.dot(across(place), up(height), 4, colour, tip=f"{end:.3f}")
        if place % (len(ends) // 20 + 1) == 0:
            canvas.text(across(place), up.start + 16, str(place), "middle", font_size=10)
    canvas.text(across.end, up.start + 32, "searches, best first", "end", fill=FAINT, font_size=10)
    return canvas


def residual_rows(residuals: pd.Series) -> Canvas:
    """A row for each observable in the index. Of many points it keeps the extremes."""
    rows = dict(list(residuals.groupby(level=0, sort=False)))
    room, bottom = min(text_width(rows) + 4, 240), _ROW * len(rows)
    canvas = Canvas(WIDTH, bottom + 24, "Residuals")
    reach = 1.05 * max(abs(residuals).max(), _OUTLYING)
    across = Axis(-reach, reach, room + 14, WIDTH - 14)
    canvas.bar(across(-2), across(2), bottom / 2, bottom, WASH)
    for x, label in across.ticks(12):
        canvas.line(x, 0, x, bottom, FAINT if label == "0" else RULE, stroke_width=0.7)
        canvas.text(x, bottom + 10, label, "middle", fill=FAINT, font_size=10)
    for index, (name, own) in enumerate(rows.items()):
        y = (index + 0.5) * _ROW
        canvas.label(room, y, name, room, "end")
        shown = np.quantile(own, np.linspace(0, 1, min(len(own), _MOST_DOTS)), method="nearest")
        for each in shown:
            canvas.dot(across(each), y, 3, ORANGE if abs(each) > _OUTLYING else BLUE, opacity=0.5)
    return canvas
