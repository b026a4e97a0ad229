"""Interval arithmetic: the values that a formula can take, given those of its symbols."""

import math
from collections.abc import Iterable, Mapping
from functools import reduce
from typing import NamedTuple

import numpy as np

from toposieve.problem.expression import ZERO, Expr, add, number, walk


class Range(NamedTuple):
    low: float
    high: float

    @property
    def holds_zero(self) -> bool:
        return self.low <= 0 <= self.high


ANY = Range(-math.inf, math.inf)
NOT_NEGATIVE = Range(0.0, math.inf)
_TRUTH = frozenset({"lt", "le", "eq", "and", "or", "not"})


def hull(values: Iterable[float]) -> Range:
    values = list(values)
    return ANY if any(map(math.isnan, values)) else Range(min(values), max(values))


class Ranges:
    """Symbols that are not in `known` can take any value."""

    def __init__(self, known: Mapping[str, Range]) -> None:
        self._known = known
        self._done: dict[Expr, Range] = {}

    def __getitem__(self, formula: Expr) -> Range:
        for each in walk([formula], self._done):
            if each.op == "symbol":
                self._done[each] = self._known.get(each.name, ANY)
            elif each.op == "number":
                self._done[each] = hull([each.value])
            else:
                self._done[each] = _of(each.op, [self._done[arg] for arg in each.args])
        return self._done[formula]

    def settle(self, part: Expr) -> Expr:
        """A `Rewriter` rule: comparisons whose answer is known become that answer."""
        if part.op in _TRUTH and self[part].low == self[part].high:
            return number(self[part].low)
        if part.op == "add" and len(part.args) == 2 and part is add(part.args[0], -part.args[0]):
            return ZERO if math.isfinite(sum(self[part.args[0]])) else part
        return part


def _of(op: str, ranges: list[Range]) -> Range:
    a, b = ranges[0], ranges[-1]
    match op:
        case "add":
            return hull(map(sum, zip(*ranges, strict=True)))
        case "mul":
            return reduce(_product, ranges)
        case "div" if not b.holds_zero:
            return _product(a, Range(1 / b.high, 1 / b.low))
        case "div" | "pow" if a.low >= 0 and (op == "pow" or b.low >= 0):
            with np.errstate(all="ignore"):
                return hull(np.power.outer(a, b).flat) if op == "pow" else NOT_NEGATIVE
        case "exp":
            with np.errstate(all="ignore"):
                return hull(np.exp(a))
        case "abs":
            return Range(0 if a.holds_zero else min(map(abs, a)), max(map(abs, a)))
        case "min" | "max":
            return hull(map(min if op == "min" else max, a, b))
        case "where":
            return hull([*ranges[1], *b])
    return _truth(op, a, b) if op in _TRUTH else ANY


def _product(a: Range, b: Range) -> Range:
    return hull(x * y if x and y else 0.0 for x in a for y in b)


def _truth(op: str, a: Range, b: Range) -> Range:
    surely = not a.holds_zero, not b.holds_zero
    maybe = any(a), any(b)
    low, high = {
        "lt": (a.high < b.low, a.low < b.high),
        "le": (a.high <= b.low, a.low <= b.high),
        "eq": (a.low == a.high == b.low == b.high, a.low <= b.high and b.low <= a.high),
        "and": (all(surely), all(maybe)),
        "or": (any(surely), any(maybe)),
        "not": (not maybe[0], not surely[0]),
    }[op]
    return Range(float(low), float(high))
