"""Discontinuities. Each comparison or floor is held during a step, and flips between steps."""

import math

from toposieve.engine.elementary import absolute, equal, floor, minimum
from toposieve.engine.slots import Slot
from toposieve.problem.calculus import gradients
from toposieve.problem.equations import Dependence
from toposieve.problem.expression import (
    INFINITY,
    TIME,
    ZERO,
    Expr,
    Rewriter,
    apply,
    substitution,
    symbol,
    walk,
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
        self.pacers: list[Expr] = []  # integrated only so that steps follow a wave in time
        self._held: dict[tuple[Expr, ...], Expr] = {}
        self.hold = Rewriter(self._hold)
        self._without_kinks = Rewriter(lambda f: self._split(f) if f.op in _KINKS else f)

    def actual(self) -> dict[Expr, Expr]:
        """What each held symbol should be, in terms of no other."""
        found: dict[Expr, Expr] = {}
        resolve = Rewriter(lambda each: found.get(each, each))
        for held, value in self.values.items():
            found[held] = resolve(value)
        return found

    def next_time(self, after: Expr) -> Expr:
        earliest = INFINITY
        for moment in self.times:
            earliest = minimum(earliest, where(moment >= after, moment, INFINITY))
        return earliest

    def _hold(self, f: Expr) -> Expr:
        if not (self._on_state(f) or self._on_time(f)):
            return f
        if f.op in _KINKS and not self._on_state(f):  # a ramp or a tent could be stepped over
            return self._split(f)
        if f.op in ("exp", "tanh") and not self._on_state(f):
            self._stop_at_centre(f.args[0])
        sharpens = f.op in ("exp", "tanh") or (f.op == "pow" and not 0 < f.args[1].value <= 2)
        if sharpens and not self._on_state(f):
            self._stop_at_crests(f)
        if f.op not in ("lt", "le", "eq", "floor"):
            return f
        args = tuple(map(self._without_kinks, f.args))
        if args not in self._held:
            self._held[args] = self._new_switch(*args)
        held = self._held[args]
        if f.op == "eq":
            self.equalities.append(held)
        return held if f.op == "floor" else apply(f.op, held, 0)

    def _split(self, kink: Expr) -> Expr:
        a, b = (kink.args[0], -kink.args[0]) if kink.op == "abs" else kink.args
        return where(self._hold(a < b), *((a, b) if kink.op == "min" else (b, a)))

    def _stop_at_centre(self, argument: Expr) -> None:
        """A step that ends amid a sigmoid or a bell curve cannot overlook it."""
        if self._on_time(_speed(argument)):
            argument = _speed(argument)
        if not self._on_time(_speed(argument)) and (moment := _root(argument)) is not ZERO:
            self.times.append(moment)

    def _stop_at_crests(self, pulses: Expr) -> None:
        """The same for a wave that a power or an exponential has sharpened into pulses."""
        for phase in [each.args[0] for each in walk([pulses]) if each.op in ("sin", "cos")]:
            if (speed := _speed(phase)) is not ZERO and not self._on_time(speed):
                quarter = (math.pi / 2) / absolute(speed)
                ahead = floor((TIME - _root(phase)) / quarter + 1e-6) + 1
                # A steady state is sought without end, and the pulses may be switched off.
                has_end = Slot.END.symbol < INFINITY
                self.times.append(where(has_end, _root(phase) + ahead * quarter, INFINITY))

    def _new_switch(self, a: Expr, b: Expr | None = None) -> Expr:
        held = symbol(f"@switch.{len(self.values)}")
        gap = a if b is None else a - b
        speed = _speed(gap)
        if b is None or self._on_state(gap) or self._on_time(speed):
            self.values[held] = floor(a) if b is None else _sign(a, b)
            self.located.append(held)
            self.awaits_time |= speed is not ZERO
            if self._on_time(speed):
                self.pacers.append(speed)
            if self._on_time(speed) and not self._on_state(gap):
                # A brief pulse at a wave's crest lies between probes, but the turn does not.
                self.located.append(symbol(f"@switch.{len(self.values)}"))
                self.values[self.located[-1]] = _sign(speed, ZERO)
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
