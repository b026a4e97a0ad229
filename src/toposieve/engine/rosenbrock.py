"""The arithmetic of one Rosenbrock step, for all lanes, each with its own time and step size."""

from collections.abc import Collection, Mapping, Sequence
from functools import reduce

from toposieve.engine import tableau
from toposieve.engine.elementary import absolute, maximum
from toposieve.engine.rewrites import (
    Hoister,
    with_cheap_powers,
    with_constants_gathered,
    with_exact_balances,
    with_roots_guarded,
)
from toposieve.engine.slots import Array, Layout, Slot
from toposieve.engine.sparse_lu import SparseLU
from toposieve.engine.statements import Assign, ForEach, IfAny, Routine, Statement, only_where
from toposieve.engine.system import System
from toposieve.problem.calculus import gradients
from toposieve.problem.equations import Dependence
from toposieve.problem.expression import INFINITY, TIME, ZERO, Expr, Operand, add, mul, walk, where

# Fluxes are summed exactly in a step that lasts this many of the fastest time scales. Loose solves
# need that only in a linear network, whose steps to a steady state have no error control.
_EXACT_BELOW_RTOL, _LONG, _LONG_IF_LINEAR = 1e-5, 1e3, 1e5
_QUICK = ("number", "symbol", "add", "mul")
_LOOP_SHARE = 0.7  # of the states; fewer are interpolated one by one


class Rosenbrock:
    """A step of size `h` goes from `old` at time `t` to `new`. Formulas read `trial`."""

    def __init__(
        self,
        system: System,
        layout: Layout,
        new: Array,
        equilibrates: bool,
        pins: Mapping[Expr, Expr],
    ) -> None:
        self.size = n = len(system.states)
        self.new, self.old = new, layout.array("old", n)
        self.trial = layout.array("trial", system.states)
        self.k = [layout.array(f"k{stage}", n) for stage in range(len(tableau.A))]
        self.t, self.h, self.fastest_rate = map(layout.scalar, ("t", "h", "fastest_rate"))
        self._inverse_h, self._equilibrates = layout.scalar("inverse_h"), equilibrates
        self._exact, self._plain = layout.scalar("exact"), layout.scalar("plain")
        self._history, self._drift = layout.array("history", n), layout.array("drift", n)

        varies, on_state = Dependence(TIME, *system.states), Dependence(*system.states)
        rates, self.guards = with_roots_guarded(system.derivatives, on_state)
        rates = with_constants_gathered(rates, varies)
        slopes = gradients(rates, [TIME, *system.states])
        self.varies, self.hoist = varies, Hoister(layout, varies)
        self._pins = [pins.get(state, ZERO) for state in system.states]
        position = {state: index for index, state in enumerate(system.states)}
        jacobian = {
            (row, position[state]): slope
            for row, gradient in enumerate(slopes)
            for state, slope in gradient.items()
            if state is not TIME
        }
        self.jacobian = {place: self.hoist(slope) for place, slope in jacobian.items()}
        self.by_time = [gradient.get(TIME, ZERO) for gradient in slopes]
        self.is_forced = any(slope is not ZERO for slope in self.by_time)
        self.is_linear = not self.is_forced and not any(map(varies, self.jacobian.values()))
        self.lu = SparseLU(n, self.jacobian, layout)
        self.rates = [self.hoist(rate) for rate in rates]
        cheap = with_cheap_powers(on_state)
        self.linearise, self.factor = self._linear_algebra(
            {place: self.hoist(cheap(slope)) for place, slope in jacobian.items()},
            [self.hoist(cheap(slope)) for slope in self.by_time],
        )
        self._stage = self._stage_routine([self.hoist(cheap(rate)) for rate in rates])

    def _linear_algebra(
        self, jacobian: Mapping[tuple[int, int], Expr], by_time: Sequence[Expr]
    ) -> tuple[Routine, Routine]:
        """The first puts the diagonal of J at `trial` into the LU entries. The second factors.

        It takes the rest of J from the first, or works it out where that is quicker than storing.
        """
        stored, at_hand = dict[Expr, Expr](), dict[Expr, Expr]()
        for (i, j), slot in self.lu.entries.items():
            slope = jacobian.get((i, j), ZERO)
            is_quick = i != j and all(part.op in _QUICK for part in walk([slope]))
            (at_hand if is_quick else stored)[slot] = slope
        diagonal = [absolute(stored[self.lu.entries[i, i]]) for i in range(self.size)]
        stored[self.fastest_rate] = reduce(maximum, diagonal, ZERO)
        if self.is_forced:
            stored.update(zip(self._drift.items, by_time, strict=True))
        return Routine([Assign(stored)]), Routine(self.lu.factor(at_hand))

    def stages(self) -> list[Statement]:
        """Fills `k`; the new state is then `trial` plus the last of them."""
        diagonal = [self.lu.entries[i, i] for i in range(self.size)]
        values = {
            entry: (entry - pin) - (1 / self.h) * (1 / tableau.GAMMA)
            for entry, pin in zip(diagonal, self._pins, strict=True)
        }
        if self._equilibrates:
            loose = _LONG_IF_LINEAR if self.is_linear else INFINITY
            long = where(Slot.RTOL.symbol < _EXACT_BELOW_RTOL, _LONG, loose)
            is_exact = Slot.ACTIVE.symbol & (self.h * self.fastest_rate > long)
            values |= {self._exact: is_exact, self._plain: Slot.ACTIVE.symbol & ~is_exact}
        body: list[Statement] = [Assign({self._inverse_h: 1 / self.h} | values), self.factor]
        for stage, alpha in enumerate(tableau.ALPHA):
            time = Assign({TIME: self.t + alpha * self.h})
            body += [ForEach(self.size, self._arguments(stage)), time, self._stage]
        return body

    def interpolate(self, needed: Collection[Expr]) -> list[Statement]:
        """Sets `trial` to the solution at TIME within the last step, at least where `needed`."""
        theta = (TIME - self.t) * self._inverse_h
        bulge, is_inside = theta * (1 - theta), Slot.NOW.symbol > TIME
        cubics = zip(*tableau.DENSE, strict=True)
        weights = [bulge * (a + theta * (b + theta * c)) for a, b, c in cubics]

        def value(old: Expr, new: Expr, *k: Expr) -> Expr:
            return where(is_inside, old + add(theta * (new - old), *map(mul, weights, k)), new)

        arrays = [self.old, self.new, *self.k]
        places = [i for i, x in enumerate(self.trial.items) if x in needed]
        if len(places) > self.size * _LOOP_SHARE:
            return [ForEach(self.size, {self.trial.each: value(*(a.each for a in arrays))})]
        return [Assign({self.trial.items[i]: value(*(a.items[i] for a in arrays)) for i in places})]

    def combination(self, weights: Sequence[Operand]) -> Expr:
        return add(*(weight * k.each for weight, k in zip(weights, self.k, strict=False)))

    def _arguments(self, stage: int) -> dict[Expr, Operand]:
        # Each stage leaves its result in the last k, so that all can share their code.
        done = [*(k.each for k in self.k[: stage - 1]), self.k[-1].each] if stage else []
        history = add(*(c * k for c, k in zip(tableau.C[stage], done, strict=True)))
        if self.is_forced:
            history += (tableau.GAMMAS[stage] * self.h * self.h) * self._drift.each
        if not stage:
            return {self._history.each: history}
        trial = self.old.each + add(*(a * k for a, k in zip(tableau.A[stage], done, strict=True)))
        if tableau.A[stage][:-1] == tableau.A[stage - 1]:
            trial = self.trial.each + tableau.A[stage][-1] * done[-1]
        return {
            self.k[stage - 1].each: done[-1],
            self.trial.each: trial,
            self._history.each: history,
        }

    def _stage_routine(self, rates: list[Expr]) -> Routine:
        def right_side(rates: list[Expr]) -> dict[Expr, Expr]:
            terms = zip(k, rates, self._history.items, strict=True)
            return {x: rate + self._inverse_h * past for x, rate, past in terms}

        k = self.k[-1].items
        if not self._equilibrates:
            return Routine(self.lu.solve(k, list(right_side(rates).values())))
        exact = only_where(self._exact, right_side(with_exact_balances(rates)))
        return Routine(
            [
                IfAny(self._plain, [Assign(right_side(rates))]),
                IfAny(self._exact, [Routine([Assign(exact)])]),
                *self.lu.solve(k, k),
            ]
        )
