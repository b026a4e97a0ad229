"""The root model's network, with hypotheses coloured by their support."""

from collections import Counter
from collections.abc import Mapping

import numpy as np
from numpy.typing import ArrayLike

from toposieve.problem.evaluator import Floats
from toposieve.report.figures.canvas import FAINT, Canvas, points, support_colour, text_width
from toposieve.report.figures.hypotheses import WIDTH
from toposieve.report.figures.layout import arrange
from toposieve.report.figures.wiring import DrawnStep

_CERTAIN = "#aab3bc"
_HALO = {"stroke": "white", "stroke_width": 3, "paint_order": "stroke"}
_MOST_STEPS, _MOST_MODIFIERS, _MOST_NAMED = 100, 3, 12
_BEAD, _MARGIN, _WIDEST = 11, 24, 150


def drawable(steps: list[DrawnStep]) -> list[DrawnStep]:
    """Of a network too large to read, only the steps with hypotheses."""
    if len(steps) > _MOST_STEPS:
        steps = [each for each in steps if each.hypotheses]
    return steps[:_MOST_STEPS]


def network(steps: list[DrawnStep], support: Mapping[str, float]) -> Canvas:
    names = list(dict.fromkeys(name for each in steps for name in _linked(each)))
    index = {name: place for place, name in enumerate(names)}
    sizes: list[ArrayLike] = [(min(text_width([name]), _WIDEST) + 14, 22.0) for name in names]
    named = sum(len(each.hypotheses) for each in steps) <= _MOST_NAMED
    captions = [each.hypotheses if named else [] for each in steps]
    # A plain conversion is one arrow. Any other step is a junction with a place of its own.
    edges: dict[tuple[int, int], float] = {}
    junctions: dict[int, int] = {}
    for place, step in enumerate(steps):
        nodes = [index[name] for name in _linked(step)]
        if len(step.inputs) == len(step.outputs) == 1 and len(nodes) == 2:
            edges[min(nodes), max(nodes)] = 1.0
        else:
            junctions[place] = len(sizes)
            edges |= {(node, len(sizes)): 0.6 for node in nodes}
            caption = (text_width(captions[place]), 2.4 * _BEAD * len(captions[place]))
            sizes.append(np.maximum(caption, (_BEAD * max(len(step.hypotheses), 1), _BEAD)))
    boxes = np.array(sizes)
    places = arrange(boxes, edges, WIDTH - 2 * _MARGIN) + _MARGIN
    width, height = (places + boxes / 2).max(axis=0) + _MARGIN
    canvas = Canvas(max(width, 320), height + 30, "Network")

    bends = _bends(steps, junctions)
    middles = [
        places[junctions[place]] if place in junctions else _bent(step, bends[place], places, index)
        for place, step in enumerate(steps)
    ]
    for place in sorted(range(len(steps)), key=lambda place: bool(steps[place].hypotheses)):
        ends = {name: (places[index[name]], boxes[index[name]]) for name in _linked(steps[place])}
        _arrows(canvas, steps[place], middles[place], ends, support, place in junctions)
    for name, (x, y), (wide, high) in zip(names, places, boxes, strict=False):
        canvas.bar(x - wide / 2, x + wide / 2, y, high, "white", rx=11, stroke=FAINT)
        canvas.label(x, y, name, _WIDEST, "middle", font_size=11.5)
    for place, (step, (x, y)) in enumerate(zip(steps, middles, strict=True)):
        _beads(canvas, step, x, y, support, place in junctions)
        for line, name in enumerate(captions[place], 1):
            canvas.text(x, y + 13 * line + 1, name, "middle", font_size=11, **_HALO)
    _legend(canvas, height + 14)
    return canvas


def _beads(
    canvas: Canvas,
    step: DrawnStep,
    x: float,
    y: float,
    support: Mapping[str, float],
    is_junction: bool,
) -> None:
    if is_junction and not step.hypotheses:
        is_end = not (step.inputs and step.outputs)
        canvas.dot(x, y, 3, "white" if is_end else _CERTAIN, stroke=_CERTAIN, tip=step.name)
    for offset, name in enumerate(step.hypotheses):
        left = x + _BEAD * (offset - (len(step.hypotheses) - 1) / 2)
        tip = f"{name}: {support[name]:.2f} (in {step.name})"
        canvas.dot(left, y, 5.5, support_colour(support[name]), stroke="white", tip=tip)


def _linked(step: DrawnStep) -> list[str]:
    return [*step.inputs, *step.outputs, *step.modifiers[:_MOST_MODIFIERS]]


def _bends(steps: list[DrawnStep], junctions: Mapping[int, int]) -> dict[int, float]:
    """How far each arrow bows, so that those between the same two species stay apart."""
    pairs = {i: frozenset(each.species) for i, each in enumerate(steps) if i not in junctions}
    total, so_far = Counter(pairs.values()), Counter[frozenset[str]]()
    bends = {}
    for place, pair in pairs.items():
        bends[place] = 18 * (so_far[pair] - (total[pair] - 1) / 2)
        so_far[pair] += 1
    return bends


def _bent(step: DrawnStep, bend: float, places: Floats, index: Mapping[str, int]) -> Floats:
    start, end = places[sorted(index[name] for name in step.species)]
    along = _unit(end - start)
    # A little off centre, or arrows that cross in their middles would hide each other's beads.
    return 0.54 * start + 0.46 * end + bend * np.array([-along[1], along[0]])


def _arrows(
    canvas: Canvas,
    step: DrawnStep,
    middle: Floats,
    ends: Mapping[str, tuple[Floats, Floats]],
    support: Mapping[str, float],
    is_junction: bool,
) -> None:
    colour, weight = _CERTAIN, 1.1
    if step.hypotheses:
        best = max(support[name] for name in step.hypotheses)
        colour, weight = support_colour(best), 1.1 + 1.5 * best
    for name, (centre, size) in ends.items():
        others = [place for other, (place, _) in ends.items() if other != name]
        # Both halves of a bowed arrow pass its middle in the same direction.
        control = middle if is_junction else middle + (centre - others[0]) / 5
        away = _unit(control - centre)
        tip = centre + away / np.max(abs(away) / (size / 2 + 2))
        headed = name in step.outputs or (step.reversible and name in step.inputs)
        end = tip + away * 6 * headed
        curve = "M{:.1f},{:.1f}Q{:.1f},{:.1f} {:.1f},{:.1f}".format(*middle, *control, *end)
        dashes = {"stroke_dasharray": "3 3"} if name in step.modifiers else {}
        canvas.add(
            "path", step.name, d=curve, fill="none", stroke=colour, stroke_width=weight, **dashes
        )
        if headed:
            _head(canvas, tip, away, colour, weight)
        if name in step.inputs and not step.outputs:
            _head(canvas, middle - 6 * away, -away, colour, weight)


def _head(canvas: Canvas, tip: Floats, back: Floats, colour: str, weight: float) -> None:
    side = np.array([-back[1], back[0]]) * (2.2 + weight * 0.7)
    corners = np.array([tip, tip + back * 8 + side, tip + back * 8 - side])
    canvas.add("polygon", points=points(*corners.T), fill=colour)


def _unit(vector: Floats) -> Floats:
    return vector / length if (length := np.hypot(*vector)) else np.array([1.0, 0.0])


def _legend(canvas: Canvas, y: float) -> None:
    canvas.text(0, y, "support 0", fill=FAINT, font_size=11)
    for place, probability in enumerate(np.linspace(0, 1, 7)):
        canvas.dot(66 + 13 * place, y, 5.5, support_colour(probability))
    canvas.text(155, y, "1", fill=FAINT, font_size=11)
    canvas.line(186, y, 212, y, _CERTAIN, stroke_width=1.5)
    canvas.text(218, y, "in every submodel", fill=FAINT, font_size=11)
