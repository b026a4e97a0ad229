"""Catches a step that carries a state below 0 against its own dynamics.

A saturated enzyme drains its substrate at a constant rate until it is nearly gone, and x/(K + x)
is just as flat beyond -K. So a step can leap the bend with no sign of error, and drain for ever.
"""

from collections.abc import Sequence
from functools import reduce
from operator import or_

from toposieve.engine.rosenbrock import Rosenbrock
from toposieve.engine.slots import Layout, Slot
from toposieve.engine.statements import Assign, IfAny, Routine, Statement
from toposieve.problem.expression import ZERO, Expr, substitution, symbols_in, walk


class Positivity:
    def __init__(self, method: Rosenbrock, layout: Layout) -> None:
        self._method = method
        self._watched = [
            index
            for index, (state, rate) in enumerate(
                zip(method.trial.items, method.rates, strict=True)
            )
            if _saturates(rate, state)
        ]
        self.happened = layout.scalar("overshot") if self._watched else ZERO

    def check(self, peaks: Sequence[Expr], negligible: Expr) -> list[Statement]:
        """Sets `happened` if a state is negative and falls on, though at 0 it would not."""
        if not self._watched:
            return []
        m, crossings, overshoots = self._method, [], []
        at_end = substitution(
            {x.name: new for x, new in zip(m.trial.items, m.new.items, strict=True)}
        )
        for index in self._watched:
            new, rate = m.new.items[index], at_end(m.rates[index])
            at_zero = substitution({new.name: 0})(rate)
            crossings.append((new < 0) & (m.old.items[index] >= -Slot.RTOL.symbol * peaks[index]))
            falls = rate * (Slot.NOW.symbol - Slot.BEGIN.symbol) < -negligible
            overshoots.append(crossings[-1] & falls & (at_zero >= 0))
        return [
            Assign({self.happened: reduce(or_, crossings)}),
            IfAny(self.happened, [Routine([Assign({self.happened: reduce(or_, overshoots)})])]),
        ]


def _saturates(rate: Expr, state: Expr) -> bool:
    bends = [f.args[-1] for f in walk([rate]) if f.op in ("div", "tanh", "atan", "exp")]
    bends += [f.args[0] for f in walk([rate]) if f.op == "pow" and f.args[1].value < 0]
    return state.name in symbols_in(*bends)
