"""Interval arithmetic (Moore 1966) on formulas: bounds that hold throughout a step."""

import math
from collections.abc import Mapping
from functools import reduce
from typing import NamedTuple

from toposieve.engine.elementary import absolute, floor, log2_size, maximum, minimum
from toposieve.problem.expression import INFINITY, ONE, ZERO, Expr, add, apply, walk, where

_MONOTONE = frozenset({"exp", "tanh", "atan", "asin", "floor"})


class Interval(NamedTuple):
    low: Expr
    high: Expr

    @property
    def distance(self) -> Expr:
        """From 0."""
        return maximum(maximum(self.low, -self.high), 0)

    @property
    def size(self) -> "Interval":
        return Interval(self.distance, maximum(-self.low, self.high))


def hull(*values: Expr) -> Interval:
    distinct = list(dict.fromkeys(values))
    return Interval(reduce(minimum, distinct), reduce(maximum, distinct))


class Enclosure:
    """Bounds any formula, given the `ranges` of the symbols that move."""

    def __init__(self, ranges: Mapping[Expr, Interval]) -> None:
        self._known = dict(ranges)

    def __call__(self, formula: Expr) -> Interval:
        known = self._known
        for each in walk([formula], known):
            args = [known[arg] for arg in each.args]
            is_fixed = all(x.low is x.high is arg for x, arg in zip(args, each.args, strict=True))
            known[each] = Interval(each, each) if is_fixed else _bounds(each, args)
        return known[formula]


def _bounds(f: Expr, args: list[Interval]) -> Interval:
    x, y = args[0], args[-1]
    match f.op:
        case "add":
            return Interval(add(*(each.low for each in args)), add(*(each.high for each in args)))
        case "mul":
            return reduce(_product, args)
        case "div":
            return _product(x, _reciprocal(y))
        case "pow":
            return _power(x, y)
        case "where":  # its condition is held during a step
            return Interval(where(x.low, args[1].low, y.low), where(x.low, args[1].high, y.high))
        case "min" | "max":
            return Interval(apply(f.op, x.low, y.low), apply(f.op, x.high, y.high))
        case "abs":
            return x.size
        case "log2_size":
            return Interval(*map(log2_size, x.size))
        case "log":
            return Interval(apply("log", maximum(x.low, 0)), apply("log", x.high))
        case "sin" | "cos":
            return _wave(f.op, x)
        case op if op in _MONOTONE:
            return Interval(apply(op, x.low), apply(op, x.high))
    return hull(*(apply(f.op, *corner) for corner in zip(*args, strict=True)))


def _product(x: Interval, y: Interval) -> Interval:
    if x.low is x.high and x.low.op == "number":
        return Interval(*(x.low * end for end in (y if x.low.value > 0 else y[::-1])))
    return hull(*(a * b for a in x for b in y))


def _reciprocal(x: Interval) -> Interval:
    if x.low is x.high:
        return hull(1 / x.low)
    has_pole = (x.low < 0) & (x.high > 0)
    return Interval(where(has_pole, -INFINITY, 1 / x.high), where(has_pole, INFINITY, 1 / x.low))


def _power(base: Interval, exponent: Interval) -> Interval:
    n = exponent.low
    if n.op == "number" and n.value < 0:
        return _reciprocal(_power(base, hull(-n)))
    if n.op == "number":
        return Interval(*(end**n for end in (base if n.value % 2 == 1 else base.size)))
    return hull(*(end**power for end in base.size for power in exponent))


def _wave(op: str, phase: Interval) -> Interval:
    def passes(turns: float) -> Expr:
        low, high = (floor(end * (0.5 / math.pi) - turns) for end in phase)
        return absolute(high - low) > ZERO

    ends, crest = hull(*(apply(op, end) for end in phase)), 0.25 if op == "sin" else 0
    return Interval(where(passes(crest + 0.5), -ONE, ends.low), where(passes(crest), 1, ends.high))
