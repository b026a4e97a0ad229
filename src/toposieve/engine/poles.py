"""Refuses a step across a zero of a denominator. No solution passes there, but a step can."""

from functools import reduce
from operator import or_

from toposieve.engine.bends import Bends
from toposieve.engine.elementary import absolute, maximum
from toposieve.engine.relevance import both
from toposieve.engine.rosenbrock import Rosenbrock
from toposieve.engine.slots import Layout, Slot
from toposieve.engine.statements import Assign, IfAny, Routine, Statement, only_where
from toposieve.engine.step_span import StepSpan
from toposieve.problem.evaluator import Status
from toposieve.problem.expression import ONE, ZERO, Expr, walk

_SAME_ZERO = 1e-12  # as a share of the step


class Poles:
    def __init__(self, method: Rosenbrock, span: StepSpan, bends: Bends, layout: Layout) -> None:
        self._hoist, self._varies, self._span, self._bends = (
            method.hoist,
            method.varies,
            span,
            bends,
        )
        self._divisors = [each for each in bends.divisors if self._may_vanish(each)]
        self.is_crossed = layout.scalar("at_pole") if self._divisors else ZERO

    def check(self) -> list[Statement]:
        if not self._divisors:
            return []
        flips = reduce(or_, map(self._changes_sign, self._divisors))
        confirm = Assign({self.is_crossed: reduce(or_, map(self._is_pole, self._divisors))})
        return [Assign({self.is_crossed: flips}), IfAny(self.is_crossed, [Routine([confirm])])]

    def fail(self) -> Statement:
        """A step too short to be refused may only cross a pole where a switch ends it first."""
        is_stuck = self.is_crossed & Slot.ACCEPTED.symbol & ~Slot.CROSSED.symbol
        failure = {Slot.STATUS.symbol: Status.STEP_TOO_SMALL, Slot.ATTEND.symbol: 1}
        return Assign(only_where(is_stuck, failure))

    def _may_vanish(self, divisor: Expr) -> bool:
        """A sum such as K^n + x^n is taken to be positive, which spares computing its powers."""
        if self._bends.in_sums.issuperset(self._bends.divisors[divisor]):
            return False  # as in 1 / (1 + K / x), which is smooth at 0
        if divisor not in self._bends.sums:
            return divisor.op != "exp"
        terms = self._bends.sums[divisor][1]
        if any(f.op == "div" and self._varies(f.args[1]) for f in walk(terms)):
            return False  # it can change sign by way of infinity
        return not all(
            term.op == "exp" or (term.op == "pow" and term.args[1].value % 2 != 1) for term in terms
        )

    def _ends(self, formula: Expr) -> tuple[Expr, Expr]:
        hoisted = self._hoist(formula)
        return self._span.at[0](hoisted), self._span.at[-1](hoisted)

    def _changes_sign(self, formula: Expr) -> Expr:
        before, after = self._ends(formula)
        return before * after < 0

    def _is_pole(self, divisor: Expr) -> Expr:
        is_clear = ONE
        if self._bends.sums.get(divisor, [ZERO])[0] is ZERO:  # it may be mere noise around 0
            noise = self._span.at[0](self._span.noise(self._hoist(divisor)))
            is_clear = maximum(*map(absolute, self._ends(divisor))) > noise
        users = [
            both(self._hoist(self._bends.counts[user]), ~self._cancels(user, divisor))
            for user in self._bends.divisors[divisor]
        ]
        return self._changes_sign(divisor) & is_clear & reduce(or_, users)

    def _cancels(self, quotient: Expr, divisor: Expr) -> Expr:
        """As in Hodgkin and Huxley's v / (1 - exp(-v)), where both vanish together."""
        if quotient.op != "div":
            return ZERO
        above = quotient.args[0]
        if any(each.op in ("exp", "log", "sin", "cos", "tanh") for each in walk([above, divisor])):
            return self._changes_sign(above)
        (a0, a1), (b0, b1) = self._ends(above), self._ends(divisor)
        return absolute(a0 / (a0 - a1) - b0 / (b0 - b1)) < _SAME_ZERO
