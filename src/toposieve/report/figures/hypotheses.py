"""Support for each hypothesis, and submodels as rows of dots."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import pandas as pd

from toposieve.report.figures.canvas import (
    BLUE,
    FAINT,
    INK,
    RULE,
    WASH,
    Axis,
    Canvas,
    support_colour,
    text_width,
)

WIDTH = 1000
_ROW = 22
_ONE_COLUMN = 12  # rows, at most


def support_bars(support: pd.DataFrame, title: str) -> Canvas:
    """`error`, `narrower`, `wider` and `flips` are drawn if they are there."""
    rows = support.sort_values("probability", ascending=False, kind="stable").to_dict("records")
    columns = 1 if len(rows) <= _ONE_COLUMN else 2
    depth, width = -(-len(rows) // columns), WIDTH / columns if columns > 1 else 680
    room = min(text_width(support["hypothesisId"]) + 4, 210)
    canvas = Canvas(width * columns, depth * _ROW + 28, title)
    for column in range(columns):
        axis = Axis(0, 1, column * width + room + 10, (column + 1) * width - 70)
        for x, label in axis.ticks(2):
            canvas.line(x, 0, x, depth * _ROW + 4, RULE)
            canvas.text(x, depth * _ROW + 16, label, "middle", fill=FAINT, font_size=11)
        for place, row in enumerate(rows[column * depth : (column + 1) * depth]):
            y = (place + 0.5) * _ROW
            canvas.label(axis.start - 8, y, row["hypothesisId"], room, "end")
            _support_bar(canvas, axis, y, row)
    return canvas


def _support_bar(canvas: Canvas, axis: Axis, y: float, row: dict) -> None:
    probability = row["probability"]
    canvas.bar(axis.start, axis(probability), y, 12, support_colour(probability), rx=2)
    if (error := row.get("error", 0)) > 0:
        canvas.line(
            axis(probability - error), y, axis(probability + error), y, INK, stroke_width=1.5
        )
    for name, side in (("narrower", -1), ("wider", 1)):
        if pd.notna(other := row.get(name, math.nan)):
            outline = f"M{axis(other):.1f},{y + 4 * side:.1f}l3.5,{6 * side}h-7z"
            canvas.add("path", f"{name} bounds: {other:.2f}", d=outline, fill=FAINT)
    flips = row.get("flips") is True
    canvas.text(
        axis.end + 10, y, f"{probability:.2f}" + " *" * flips, font_weight=400 + 300 * flips
    )


class SubmodelRow(NamedTuple):
    kept: Sequence[str]
    irrelevant: Sequence[str]
    score: str
    probability: float | None = None


def submodel_dots(
    rows: Sequence[SubmodelRow], order: Sequence[str], score: str, title: str
) -> Canvas:
    """A column for each hypothesis that some row keeps, in the given order."""
    place = {name: index for index, name in enumerate(order)}
    kept = dict.fromkeys(name for row in rows for name in row.kept)
    names = sorted(kept, key=lambda name: place.get(name, place.get(name.split("=")[0], 0)))
    step = min(26.0, max(15.0, 740 / max(len(names), 1)))
    room = min(text_width(names), 190)
    top, right = max(0.82 * room, 10) + 16, 40 + step * len(names)
    ranked = rows[0].probability is not None
    canvas = Canvas(right + 110 + 150 * ranked, top + _ROW * len(rows) + 2, title)
    xs = {name: 30 + step * (index + 0.5) for index, name in enumerate(names)}
    for name, x in xs.items():
        turn = f"rotate(-55 {x:.1f} {top - 6:.1f})"
        canvas.label(x, top - 6, name, room, "start", transform=turn, font_size=11)
    canvas.text(right + 100, top - 10, score, "end", fill=FAINT)
    if ranked:
        canvas.text(right + 120, top - 10, "probability", fill=FAINT)
    for index, row in enumerate(rows):
        y = top + (index + 0.5) * _ROW
        if index % 2 == 0:
            canvas.bar(0, right + 110 + 150 * ranked, y, _ROW, WASH, rx=3)
        canvas.text(20, y, str(index + 1), "end", fill=FAINT)
        for name, x in xs.items():
            if name in row.kept:
                canvas.dot(x, y, 5.5, BLUE, tip=name)
            elif name in row.irrelevant:
                canvas.dot(x, y, 4, "white", stroke=FAINT, tip=f"{name}: irrelevant")
            else:
                canvas.dot(x, y, 1.3, "#b4bdc6")
        canvas.text(right + 100, y, row.score, "end")
        if row.probability is not None:
            length = 80 * row.probability / (rows[0].probability or 1)
            canvas.bar(right + 120, right + 120 + length, y, 10, BLUE, rx=2)
            canvas.text(right + 126 + length, y, f"{row.probability:.2g}")
    return canvas
