"""An SVG drawing, its axes and its colours. Text is escaped as it is written out."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any
from xml.etree import ElementTree

import numpy as np
from numpy.typing import ArrayLike

from toposieve.problem.evaluator import Floats

INK, FAINT, RULE, WASH = "#1f2933", "#66727f", "#d9dee4", "#f1f4f6"
BLUE, ORANGE = "#0b6a94", "#c8551b"
SERIES = (BLUE, ORANGE, "#1b8a68", "#9a4f9e", "#b58b00", "#55606b")
_SUPPORT = np.array([(200, 85, 27), (190, 178, 150), (11, 106, 148)])  # at 0, ½ and 1
_LETTER, _WIDE_LETTER = 6.6, 9.0  # pixels, at the usual size


class Canvas:
    def __init__(self, width: float, height: float, title: str) -> None:
        self.title = title
        self._root = ElementTree.Element("svg", xmlns="http://www.w3.org/2000/svg", role="img")
        self._root.attrib |= _attributes(
            viewBox=f"0 0 {width:.0f} {height:.0f}",
            width=f"{width:.0f}",
            height=f"{height:.0f}",
            aria_label=title,
            font_family="Helvetica, Arial, sans-serif",
            font_size=12,
            fill=INK,
        )

    def __html__(self) -> str:
        return ElementTree.tostring(self._root, "unicode")

    def add(self, tag: str, tip: str = "", **attributes: Any) -> ElementTree.Element:
        element = ElementTree.SubElement(self._root, tag, _attributes(**attributes))
        if tip:
            ElementTree.SubElement(element, "title").text = tip
        return element

    def text(self, x: float, y: float, text: str, anchor: str = "start", **rest: Any) -> None:
        """Centred on `y`."""
        self.add("text", x=x, y=y + 4, text_anchor=anchor, **rest).text = text

    def label(self, x: float, y: float, name: str, room: float, anchor: str, **rest: Any) -> None:
        """A user's name, shortened in the middle to fit `room`."""
        half = int(len(name) * room / (text_width([name]) or 1) - 2) // 2
        short = name if text_width([name]) <= room else f"{name[:half]}…{name[-half:]}"
        self.text(x, y, short, anchor, tip=name * (short != name), **rest)

    def line(self, x1: float, y1: float, x2: float, y2: float, stroke: str, **rest: Any) -> None:
        self.add("line", x1=x1, y1=y1, x2=x2, y2=y2, stroke=stroke, **rest)

    def bar(
        self, left: float, right: float, y: float, height: float, fill: str, **rest: Any
    ) -> None:
        width = max(right - left, 1.5)
        self.add("rect", x=left, y=y - height / 2, width=width, height=height, fill=fill, **rest)

    def dot(self, x: float, y: float, radius: float, fill: str, **rest: Any) -> None:
        self.add("circle", cx=x, cy=y, r=radius, fill=fill, **rest)


def _attributes(**values: Any) -> dict[str, str]:
    return {
        name.replace("_", "-"): f"{round(value, 2):g}" if isinstance(value, float) else str(value)
        for name, value in values.items()
    }


def points(xs: Iterable[float], ys: Iterable[float]) -> str:
    return " ".join(f"{x:.1f},{y:.1f}" for x, y in zip(xs, ys, strict=True))


def text_width(texts: Iterable[str]) -> float:
    def width(text: str) -> float:
        return sum(_WIDE_LETTER if each.isupper() or each in "mw" else _LETTER for each in text)

    return max(map(width, texts), default=0)


def support_colour(probability: float) -> str:
    return "#" + "".join(f"{round(np.interp(probability, [0, 0.5, 1], c)):02x}" for c in _SUPPORT.T)


@dataclass(frozen=True)
class Axis:
    """Maps values from `low` to `high` onto pixels. Those outside land on the ends."""

    low: float
    high: float
    start: float
    end: float
    logarithmic: bool = False

    @classmethod
    def around(cls, values: Floats, start: float, end: float, logarithmic: bool) -> "Axis":
        values = values[np.isfinite(values) & ((values > 0) | (not logarithmic))]
        low, high = (values.min(), values.max()) if len(values) else (1.0, 1.0)
        if logarithmic:
            margin = max((high / low) ** 0.05, 1.1)
            return cls(low / margin, high * margin, start, end, True)
        low = 0.0 if 0 <= low < high / 2 else low
        margin = 0.06 * ((high - low) or abs(high) or 1)
        return cls(low - margin * bool(low), high + margin, start, end)

    def __call__(self, values: ArrayLike) -> Any:
        scale = np.log if self.logarithmic else np.asarray
        inside = scale(np.clip(values, self.low, self.high))
        return np.interp(inside, scale([self.low, self.high]), [self.start, self.end])

    def ticks(self, most: int) -> list[tuple[float, str]]:
        """Round values, each with its place and label."""
        if self.logarithmic and self.high > 8 * self.low:
            powers = range(math.floor(math.log10(self.low)), math.ceil(math.log10(self.high)) + 1)
            leads = (1, 3) if 2 * (len(powers) - 2) <= most else (1,)
            values = [lead * 10.0**power for power in powers for lead in leads]
            values = [each for each in values if self.low <= each <= self.high]
            values = values[:: -(-len(values) // most)]
        else:
            least = (self.high - self.low) / most
            unit = 10.0 ** math.floor(math.log10(least))
            step = next(unit * lead for lead in (1, 2, 5, 10) if unit * lead >= least)
            counts = range(math.ceil(self.low / step), math.floor(self.high / step + 1e-9) + 1)
            values = [step * count for count in counts]
        return [(self(value), short_number(value, 5)) for value in values]


def short_number(value: float, digits: int = 3) -> str:
    """Plain from 0.001 to 99,999, and with an exponent beyond."""
    if value and math.isfinite(value) and not 1e-3 <= abs(value) < 1e5:
        text = np.format_float_scientific(value, digits - 1, trim="-", exp_digits=1)
        return text.replace("+", "").replace(".e", "e")
    return f"{float(f'{value:.{digits}g}'):g}"
