"""The arithmetic of one Rosenbrock step, for all lanes, each with its own time and step size."""

from collections.abc import Mapping, Sequence
from functools import reduce

from toposieve.engine import tableau
from toposieve.engine.elementary import absolute, maximum
from toposieve.engine.rewrites import (
    Hoister,
    with_constants_gathered,
    with_exact_balances,
    with_roots_guarded,
)
from toposieve.engine.slots import Array, Layout, Slot
from toposieve.engine.sparse_lu import SparseLU
from toposieve.engine.statements import Assign, ForEach, IfAny, Routine, Statement
from toposieve.engine.system import System
from toposieve.problem.calculus import gradients
from toposieve.problem.equations import Dependence
from toposieve.problem.expression import TIME, ZERO, Expr, Operand, add, where

_EXACT_BELOW_RTOL = 1e-5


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
        self._inverse_h, self._exact = layout.scalar("inverse_h"), layout.scalar("exact")
        self._history, self._drift = layout.array("history", n), layout.array("drift", n)

        varies, on_state = Dependence(TIME, *system.states), Dependence(*system.states)
        rates, self.guards = with_roots_guarded(system.derivatives, on_state)
        rates = with_constants_gathered(rates, varies)
        slopes = gradients(rates, [TIME, *system.states])
        self.varies, self.hoist = varies, Hoister(layout, varies)
        self._pins = [pins.get(state, ZERO) for state in system.states]
        position = {state: index for index, state in enumerate(system.states)}
        self.jacobian = {
            (row, position[state]): self.hoist(slope)
            for row, gradient in enumerate(slopes)
            for state, slope in gradient.items()
            if state is not TIME
        }
        self._by_time = [self.hoist(gradient.get(TIME, ZERO)) for gradient in slopes]
        self.is_forced = any(slope is not ZERO for slope in self._by_time)
        self.is_linear = not self.is_forced and not any(map(varies, self.jacobian.values()))
        self.lu = SparseLU(n, self.jacobian, layout)
        self.rates = [self.hoist(rate) for rate in rates]
        self.linearise, self.factor = Routine([self._linearise()]), Routine([self.lu.factor()])
        self._stage = self._stage_routine(self.rates, equilibrates)

    def _linearise(self) -> Statement:
        """Puts -J at `trial` where its factors will be."""
        values = {slot: -self.jacobian.get(place, ZERO) for place, slot in self.lu.entries.items()}
        diagonal = [absolute(values[self.lu.entries[i, i]]) for i in range(self.size)]
        values[self.fastest_rate] = reduce(maximum, diagonal, ZERO)
        if self.is_forced:
            values.update(zip(self._drift.items, self._by_time, strict=True))
        return Assign(values)

    def stages(self) -> list[Statement]:
        """Fills `k`; the new state is then `trial` plus the last of them."""
        diagonal = [self.lu.entries[i, i] for i in range(self.size)]
        body: list[Statement] = [
            Assign(
                {self._inverse_h: 1 / self.h, self._exact: Slot.RTOL.symbol < _EXACT_BELOW_RTOL}
                | {
                    entry: entry + pin + (1 / self.h) * (1 / tableau.GAMMA)
                    for entry, pin in zip(diagonal, self._pins, strict=True)
                }
            ),
            self.factor,
        ]
        for stage, alpha in enumerate(tableau.ALPHA):
            time = Assign({TIME: self.t + alpha * self.h})
            body += [ForEach(self.size, self._arguments(stage)), time, self._stage]
        return body

    def interpolate(self, weights: Sequence[Expr], theta: Expr) -> list[Statement]:
        """Sets `trial` to the solution at TIME within the last step; the arguments are scratch."""
        fraction = (TIME - self.t) / self.h
        bulge = fraction * (1 - fraction)
        cubics = zip(*tableau.DENSE, strict=True)
        of_stage = [bulge * (a + fraction * (b + fraction * c)) for a, b, c in cubics]
        old, new = self.old.each, self.new.each
        between = old + (theta * (new - old) + self.combination(weights))
        return [
            Assign({theta: fraction, **dict(zip(weights, of_stage, strict=True))}),
            ForEach(self.size, {self.trial.each: where(Slot.NOW.symbol > TIME, between, new)}),
        ]

    def combination(self, weights: Sequence[Operand]) -> Expr:
        return add(*(weight * k.each for weight, k in zip(weights, self.k, strict=False)))

    def _arguments(self, stage: int) -> dict[Expr, Operand]:
        # Each stage leaves its result in the last k, so that all can share their code.
        done = [*(k.each for k in self.k[: stage - 1]), self.k[-1].each] if stage else []
        history = self._inverse_h * add(
            *(c * k for c, k in zip(tableau.C[stage], done, strict=True))
        )
        if self.is_forced:
            history += tableau.GAMMAS[stage] * self.h * self._drift.each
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

    def _stage_routine(self, rates: list[Expr], equilibrates: bool) -> Routine:
        def right_side(rates: list[Expr]) -> list[Expr]:
            return [rate + past for rate, past in zip(rates, self._history.items, strict=True)]

        k = self.k[-1].items
        if not equilibrates:
            return Routine(self.lu.solve(k, right_side(rates)))
        if self.is_linear:  # its very first steps are long
            return Routine(self.lu.solve(k, right_side(with_exact_balances(rates))))
        exact, plain = (
            Routine([Assign(dict(zip(k, right_side(form), strict=True)))])
            for form in (with_exact_balances(rates), rates)
        )
        return Routine([IfAny(self._exact, [exact], [plain]), *self.lu.solve(k, k)])
