"""What no readout can see does not have to be solved, and cannot fail a solve."""

from collections.abc import Sequence
from functools import reduce
from operator import or_

from toposieve.engine.relevance import relevance
from toposieve.engine.slots import Layout, Slot
from toposieve.engine.statements import Assign, Statement, WhileAny, only_where
from toposieve.engine.system import System
from toposieve.problem.equations import Dependence
from toposieve.problem.expression import (
    INFINITY,
    ONE,
    TIME,
    ZERO,
    Expr,
    where,
)


class Pins:
    """Holds still the states that one vector hides from the `watched` formulas, by factors of 0.

    A pin is an infinite term on the diagonal of the step's matrix. Pins are only worked out once
    an experiment has failed, which is then solved again.
    """

    def __init__(self, system: System, watched: Sequence[Expr], layout: Layout) -> None:
        # A value that an event or a period sets may be 0 now and not later.
        self._varies = Dependence(TIME, *system.initial, *system.switches.values)
        effects = [f for e in system.events for f in system.after_event(e.assignments).values()]
        priorities = [event.priority or ONE for event in system.events]
        always = [*watched, *effects, *priorities, *system.switches.values.values()]
        self._roots = dict.fromkeys(always, ONE)
        surely = relevance(self._roots, self._varies)
        self._rates = dict(zip(system.states, system.derivatives, strict=True))
        self.of_state = {x: layout.scalar("pin") for x in system.states if surely.get(x) is not ONE}
        self._is_growing = layout.scalar("growing")

    def find(self) -> list[Statement]:
        """Sets PINNED if there are any."""
        pins, roots = self.of_state, dict(self._roots)
        for x, rate in self._rates.items():
            roots[rate] = roots.get(rate, ZERO) | (~pins[x] if x in pins else ONE)
        counts = relevance(roots, self._varies)
        freed = {pin: pin & counts.get(x, ZERO) for x, pin in pins.items()}
        chosen = Slot.CHOSEN.symbol
        spread = {pin: where(is_freed, 0, pin) for pin, is_freed in freed.items()}
        grows = {self._is_growing: chosen & reduce(or_, freed.values(), ZERO)}
        return [
            Assign(only_where(chosen, dict.fromkeys(pins.values(), INFINITY))),
            Assign({self._is_growing: chosen}),
            WhileAny(self._is_growing, [Assign(only_where(chosen, spread) | grows)]),
            Assign(only_where(chosen, {Slot.PINNED.symbol: reduce(or_, pins.values(), ZERO)})),
        ]

    def begin_period(self) -> Statement:
        is_new = Slot.CHOSEN.symbol & ~Slot.PINNED.symbol
        return Assign(only_where(is_new, dict.fromkeys(self.of_state.values(), 0)))
