"""Measurements with the bands that an ensemble predicts for them."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import cycle

import numpy as np

from toposieve.problem.evaluator import Floats
from toposieve.problem.study import Measurement, Study
from toposieve.report.figures.canvas import (
    BLUE,
    FAINT,
    INK,
    RULE,
    SERIES,
    Axis,
    Canvas,
    points,
    text_width,
)

LEVELS = (0.05, 0.5, 0.95)
_WIDTH, _HEIGHT, _ROW = 324, 200, 20
_MOST_ROWS, _MOST_DOTS, _STEPS = 24, 400, 48
_SIDE = 48  # for the labels of an axis


@dataclass
class Series:
    """One observable in one experiment. The last two are filled in once it is simulated."""

    label: str
    colour: str
    data: list[Measurement]
    times: Floats
    band: Floats = field(default_factory=lambda: np.empty(0))  # (LEVELS, times)
    sigmas: Floats = field(default_factory=lambda: np.empty(0))  # for each of `data`

    @property
    def to_predict(self) -> list[Measurement]:
        return [replace(self.data[0], time=time) for time in self.times.tolist()]

    @property
    def values(self) -> Floats:
        return np.array([each.value for each in self.data])

    @property
    def error_bars(self) -> Floats:
        """That of a censored value points to where the reading lay."""
        signs = np.array([[-1], [1]]) - np.array([each.side for each in self.data])
        if self.data[0].scale == "lin":
            return self.values + signs * self.sigmas
        base = 10 if self.data[0].scale == "log10" else math.e
        return self.values * base ** (signs * np.minimum(self.sigmas, 100))


@dataclass
class Panel:
    title: str
    series: list[Series]

    def drawn(self) -> Canvas:
        return _time_course(self) if len(self.series[0].times) > 1 else _rows(self)

    def axis(self, start: float, end: float) -> Axis:
        """It holds all data. Bands and error bars may stretch it, but not until the data vanish."""
        data = np.concatenate([each.values for each in self.series])
        rest = np.concatenate([np.r_[s.band.ravel(), s.error_bars.ravel()] for s in self.series])
        if logarithmic := all(each.data[0].scale != "lin" for each in self.series):
            reach = data.min() / 10, data.max() * 10
        else:
            slack = 2 * max(np.ptp(data), abs(data).max()) or math.inf
            reach = data.min() - slack, data.max() + slack
        return Axis.around(np.r_[data, np.clip(rest, *reach)], start, end, logarithmic)


def panels(study: Study) -> list[Panel]:
    """Time courses by observable. Steady states and dose series get a row for each condition."""
    groups: dict[tuple, list[Measurement]] = defaultdict(list)
    last: dict[str, float] = defaultdict(lambda: -math.inf)
    for each in study.measurements:
        groups[each.observable, each.experiment, each.formula, each.time == math.inf].append(each)
        if each.time < math.inf:
            last[each.experiment] = max(last[each.experiment], each.time)
    starts = {
        e.id: next(p.start for p in e.periods if p.start > -math.inf) for e in study.experiments
    }
    colours = dict(zip(starts, cycle(SERIES)))
    by_observable: dict[str, list[Series]] = defaultdict(list)
    for (observable, experiment, _, at_rest), data in groups.items():
        times = (
            np.array([math.inf]) if at_rest else _grid(starts[experiment], last[experiment], data)
        )
        data = data[:: -(-len(data) // _MOST_DOTS)]
        by_observable[observable].append(
            Series(experiment.replace(":", " → "), colours[experiment], data, times)
        )
    return list(_arranged(by_observable))


def _grid(start: float, end: float, data: Sequence[Measurement]) -> Floats:
    shares = np.r_[np.linspace(0, 1, _STEPS + 1), 0.002, 0.005, 0.01, 0.03]
    measured = np.unique([each.time for each in data])
    return np.unique(np.r_[np.minimum(start + shares * (end - start), end), measured[:_STEPS]])


def _arranged(by_observable: dict[str, list[Series]]) -> Iterator[Panel]:
    by_occasion: dict[str, list[Series]] = defaultdict(list)
    for name, every in by_observable.items():
        once = [each for each in every if len({point.time for point in each.data}) == 1]
        for each in once if len(once) > len(SERIES) else []:
            each.times = np.array([each.data[0].time])
        courses = [each for each in every if len(each.times) > 1]
        rows = [each for each in every if len(each.times) == 1]
        for each in rows:
            each.label += (
                f", t = {each.times[0]:g}" if each.times[0] < math.inf else ", steady state"
            )
        yield from _split(name, courses, len(SERIES))
        if len(rows) > 2:
            yield from _split(name, rows, _MOST_ROWS)
        else:
            for each in rows:
                by_occasion[each.label].append(replace(each, label=name))
    for occasion, rows in by_occasion.items():
        yield from _split(occasion, rows, _MOST_ROWS)


def _split(title: str, series: list[Series], most: int) -> Iterator[Panel]:
    count = -(-len(series) // most)
    for part in range(count):
        yield Panel(title, series[part * len(series) // count : (part + 1) * len(series) // count])


def _time_course(panel: Panel) -> Canvas:
    canvas = Canvas(_WIDTH, _HEIGHT + 14 * -(-len(panel.series) // 2), panel.title)
    canvas.label(_SIDE, 9, panel.title, _WIDTH - _SIDE - 20, "start", font_weight=600)
    times = np.concatenate([each.times for each in panel.series])
    across = Axis(times.min(), times.max(), _SIDE + 6, _WIDTH - 14)
    up = panel.axis(_HEIGHT - 26, 24)
    for y, label in up.ticks(5):
        canvas.line(_SIDE, y, _WIDTH - 8, y, RULE, stroke_width=0.7)
        canvas.text(_SIDE - 5, y, label, "end", fill=FAINT, font_size=10)
    canvas.line(_SIDE, up.start, _WIDTH - 8, up.start, FAINT)
    for x, label in across.ticks(6):
        canvas.line(x, up.start, x, up.start + 4, FAINT)
        canvas.text(x, up.start + 12, label, "middle", fill=FAINT, font_size=10)
    canvas.text(_WIDTH - 8, up.start + 24, "time", "end", fill=FAINT, font_size=10)
    # An experiment keeps its colour from panel to panel, unless two would then share one.
    own = [each.colour for each in panel.series]
    colours = own if len(set(own)) == len(own) else list(SERIES)
    for series, colour in zip(panel.series, colours, strict=False):
        defined = np.isfinite(series.band).all(axis=0)
        xs, (low, middle, high) = across(series.times[defined]), up(series.band[:, defined])
        outline = points(np.r_[xs, xs[::-1]], np.r_[low, high[::-1]])
        canvas.add("polygon", points=outline, fill=colour, opacity=0.17)
        canvas.add(
            "polyline", points=points(xs, middle), fill="none", stroke=colour, stroke_width=1.5
        )
    for index, (series, colour) in enumerate(zip(panel.series, colours, strict=False)):
        xs = across([each.time for each in series.data])
        marks = zip(series.data, xs, up(series.values), *up(series.error_bars), strict=True)
        for point, x, y, low, high in marks:
            canvas.line(x, low, x, high, colour, opacity=0.7)
            fill, edge = ("white", colour) if point.side else (colour, "white")
            canvas.dot(x, y, 3, fill, stroke=edge, stroke_width=0.8)
        x, y = _SIDE + 4 + index % 2 * 124, _HEIGHT + 2 + index // 2 * 14
        room = 112 if len(panel.series) > 1 else 230
        canvas.dot(x, y, 3, colour)
        canvas.label(x + 7, y, series.label, room * 1.15, "start", fill=FAINT, font_size=10)
    return canvas


def _rows(panel: Panel) -> Canvas:
    room = min(text_width(each.label for each in panel.series) + 4, 240)
    bottom = 24 + _ROW * len(panel.series)
    canvas = Canvas(2 * _WIDTH, bottom + 24, panel.title)
    canvas.label(room + 10, 9, panel.title, 380, "start", font_weight=600)
    across = panel.axis(room + 10, 2 * _WIDTH - 20)
    for x, label in across.ticks(7):
        canvas.line(x, 24, x, bottom, RULE, stroke_width=0.7)
        canvas.text(x, bottom + 10, label, "middle", fill=FAINT, font_size=10)
    for index, series in enumerate(panel.series):
        y = 24 + (index + 0.5) * _ROW
        canvas.label(room + 2, y, series.label, room, "end")
        low, middle, high = across(series.band[:, 0])
        canvas.bar(low, high, y, 16, BLUE, opacity=0.3)
        for x, left, right in zip(across(series.values), *across(series.error_bars), strict=True):
            if len(series.data) <= 3:  # among many replicates, the scatter speaks for itself
                canvas.line(left, y, right, y, INK, opacity=0.6)
            canvas.dot(x, y, 2.6, INK, opacity=0.9 if len(series.data) <= 3 else 0.4)
        canvas.bar(middle - 1, middle + 1, y, 16, BLUE)
    return canvas
