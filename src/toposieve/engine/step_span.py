"""What the states do between the two ends of a step, for the checks that look inside it."""

from math import comb

from toposieve.engine import tableau
from toposieve.engine.elementary import absolute, maximum, minimum
from toposieve.engine.intervals import Enclosure, Interval, hull
from toposieve.engine.rosenbrock import Rosenbrock
from toposieve.engine.slots import Array, Slot
from toposieve.problem.calculus import gradients
from toposieve.problem.expression import TIME, Expr, Rewriter, add, substitution, where

QUARTERS = 4  # the interpolant's degree
_ROUNDING = 1e-14
_SHARE_OF_RTOL = 0.01


class StepSpan:
    """`slack` holds each state's absolute tolerance. Formulas must have their constants hoisted."""

    def __init__(self, method: Rosenbrock, slack: Array) -> None:
        self._method, self._states = method, method.trial.items
        self._slack = dict(zip(self._states, slack.items, strict=True))
        # Only a state that acts on its own rate can be stiff, or decay into noise around 0.
        self.damped = {x for i, x in enumerate(self._states) if (i, i) in method.jacobian}
        self._controls = {x: self._control_points(i) for i, x in enumerate(self._states)}
        self._controls[TIME] = [method.t + method.h * (i / QUARTERS) for i in range(QUARTERS + 1)]
        self.at = [self._at_quarter(quarter) for quarter in range(QUARTERS + 1)]
        starts = {x.name: self._start(x) for x in self._controls}
        self.ends = (substitution(starts), self.at[-1])  # a state that is mere noise does not move
        self.enclose = Enclosure({x: self._range(x) for x in self._controls})

    def noise(self, formula: Expr) -> Expr:
        """How far errors that the tolerance allows can move `formula`, in terms of `trial`."""
        terms = []
        for x, slope in gradients([formula], self._states)[0].items():
            error = _ROUNDING * absolute(x)
            if x in self.damped:
                error = self._slack[x] + _SHARE_OF_RTOL * Slot.RTOL.symbol * absolute(x)
            terms.append(absolute(slope) * error)
        return add(*terms)

    def _control_points(self, index: int) -> list[Expr]:
        """The interpolant in Bernstein's basis. It stays between the least and the greatest."""
        m = self._method
        old, new = m.old.items[index], m.new.items[index]

        def inner(theta: float, scale: float, powers: tuple[float, ...]) -> Expr:
            columns = zip(*tableau.DENSE, strict=True)
            weights = [scale * sum(p * d for p, d in zip(powers, c, strict=True)) for c in columns]
            bulge = [weight * k.items[index] for weight, k in zip(weights, m.k, strict=True)]
            return add(old, theta * (new - old), *bulge)

        thirds = [(0.25, 1 / 4, (1, 0, 0)), (0.5, 1 / 3, (1, 0.5, 0)), (0.75, 1 / 4, (1, 1, 1))]
        return [old, *(inner(*each) for each in thirds), new]

    def _at_quarter(self, quarter: int) -> Rewriter:
        theta, n = quarter / QUARTERS, QUARTERS
        basis = [comb(n, i) * theta**i * (1 - theta) ** (n - i) for i in range(n + 1)]

        def value(points: list[Expr]) -> Expr:
            if quarter in (0, n):
                return points[quarter]
            # Counted from the start, so that a state that rests is not moved by rounding.
            return points[0] + add(
                *(b * (p - points[0]) for b, p in zip(basis, points, strict=True))
            )

        controls = self._controls
        return Rewriter(lambda each: value(controls[each]) if each in controls else each)

    def _start(self, x: Expr) -> Expr:
        old, *_, new = self._controls[x]
        if x not in self.damped:
            return old
        return where(maximum(absolute(old), absolute(new)) < self._slack[x], new, old)

    def _range(self, x: Expr) -> Interval:
        old, *inner, new = self._controls[x]
        if x is TIME:
            return Interval(old, new)
        ends, between = hull(self._start(x), new), hull(*inner)
        if x not in self.damped:
            return hull(*ends, *between)
        # A stiff state's interpolant swings about; below 0, or within the slack, that is no news.
        low = where(between.low > 0, between.low, where(ends.low < 0, between.low, ends.low))
        slack = self._slack[x]
        return Interval(minimum(ends.low, low + slack), maximum(ends.high, between.high - slack))
