"""Discontinuities. Each comparison or floor is held during a step, and flips between steps."""

from collections.abc import Callable, Sequence
from functools import reduce
from operator import or_

from toposieve.engine.elementary import absolute, equal, floor, minimum
from toposieve.problem.calculus import gradients
from toposieve.problem.equations import Dependence
from toposieve.problem.expression import (
    INFINITY,
    ONE,
    TIME,
    ZERO,
    Expr,
    Rewriter,
    apply,
    substitution,
    symbol,
    where,
)

_KINKS = ("abs", "min", "max")


class Switches:
    """Collects the switches of the formulas passed to `hold`."""

    def __init__(self, states: list[Expr]) -> None:
        self._on_state, self._on_time = Dependence(*states), Dependence(TIME)
        self.values: dict[Expr, Expr] = {}  # what each held symbol should be, given earlier ones
        self.times: list[Expr] = []  # of the switches whose moment is known ahead
        self.located: list[Expr] = []  # the others, to be found within each step
        self.awaits_time = False  # whether one of those may flip while the state rests
        self.equalities: list[Expr] = []
        self.gaps: dict[Expr, Expr] = {}  # 0 where a located switch flips, and when that counts
        self.gap_of: dict[Expr, Expr] = {}  # for each of those that is written in the model
        self.comparisons: dict[Expr, Expr] = {}  # the gap of each that depends on a state
        self.sliding: dict[Expr, Expr] = {}  # for some of those, whether the state stays on it
        self._kinks: dict[Expr, Expr] = {}  # the gaps of switches across which nothing jumps
        self._held: dict[tuple[Expr, ...], Expr] = {}
        self.hold = Rewriter(self._hold)

    def actual(self) -> dict[Expr, Expr]:
        """What each held symbol should be, in terms of no other."""
        found: dict[Expr, Expr] = {}
        for held, value in self.values.items():
            found[held] = Rewriter(lambda each: found.get(each, each))(value)
        return found

    def any_flips(self, noise: Callable[[Expr], Expr]) -> Expr:
        """Whether a located switch is out of date. A kink within its `noise` does not matter."""
        flips = []
        for held in self.located:
            differs = (self.values[held] < held) | (self.values[held] > held)
            if held in self._kinks:
                differs &= absolute(self._kinks[held]) > noise(self._kinks[held])
            flips.append(differs & ~self.sliding.get(held, ZERO))
        return reduce(or_, flips)

    def sliding_symbol(self, held: Expr) -> Expr:
        return symbol(f"{held.name}.slides")

    def add_sliding(self, held: Expr, condition: Expr, pushes: Sequence[Expr]) -> None:
        slides = self.sliding[held] = self.sliding_symbol(held)
        self.values[slides] = condition
        self.located.append(slides)
        self.gaps[self.comparisons[held]] = ~slides
        self.gaps |= dict.fromkeys(pushes, slides)

    def next_time(self, after: Expr) -> Expr:
        earliest = INFINITY
        for moment in self.times:
            earliest = minimum(earliest, where(moment >= after, moment, INFINITY))
        return earliest

    def _hold(self, f: Expr) -> Expr:
        if not (self._on_state(f) or self._on_time(f)):
            return f
        if f.op in _KINKS:
            return self._split(f)
        if f.op not in ("lt", "le", "eq", "floor"):
            return f
        # x > 0 and x < 0 are one switch, as in sign(x).
        is_mirrored = f.op != "floor" and f.args[::-1] in self._held
        args = f.args[::-1] if is_mirrored else f.args
        if args not in self._held:
            self._held[args] = self._new_switch(*args)
        held = self._held[args]
        self._kinks.pop(held, None)
        if f.op == "floor":
            return held
        if self._on_state(f):
            self.comparisons[held] = args[0] - args[1]
        if f.op == "eq":
            self.equalities.append(held)
        return apply(f.op, 0, held) if is_mirrored else apply(f.op, held, 0)

    def _split(self, kink: Expr) -> Expr:
        a, b = sides = (kink.args[0], -kink.args[0] if kink.op == "abs" else kink.args[1])
        if sides not in self._held:
            self._held[sides] = self._new_switch(a, b)
            self._kinks[self._held[sides]] = a - b
        return where(self._held[sides] < 0, *((a, b) if kink.op == "min" else (b, a)))

    def _new_switch(self, a: Expr, b: Expr | None = None) -> Expr:
        held = symbol(f"@switch.{len(self.values)}")
        gap = a if b is None else a - b
        speed = _speed(gap)
        if b is None or self._on_state(gap) or self._on_time(speed):
            self.values[held] = floor(a) if b is None else _sign(a, b)
            self.located.append(held)
            self.gap_of[held] = gap - floor(gap + 0.5) if b is None else gap
            self.awaits_time |= speed is not ZERO
            self.gaps |= dict.fromkeys([gap - held, gap - held - 1] if b is None else [gap], ONE)
            return held
        moment = _root(gap)
        arrives = absolute(moment) < INFINITY
        passed = where(speed > 0, 1, -1) * _sign(TIME, moment)
        self.values[held] = where(arrives, passed, _sign(a, b))
        self.times.append(moment)
        return held


def _speed(f: Expr) -> Expr:
    return gradients([f], [TIME])[0].get(TIME, ZERO)


def _root(line: Expr) -> Expr:
    return -substitution({TIME.name: 0})(line) / _speed(line)


def _sign(a: Expr, b: Expr) -> Expr:
    return where(a < b, -1, where(equal(a, b), 0, 1))
