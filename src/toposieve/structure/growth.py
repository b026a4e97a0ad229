"""How a formula grows as one parameter goes to infinity.

The answer is itself made of formulas, so that what depends on a sign or a zero (Kⁿ at n < 0, K·x
at x = 0) is settled when the values are known. What cannot be told is NaN.
"""

import zlib
from functools import reduce
from typing import NamedTuple

from toposieve.problem.expression import (
    INFINITY,
    NAN,
    ONE,
    ZERO,
    Expr,
    add,
    apply,
    evaluate,
    symbols_in,
    walk,
    where,
)


class Growth(NamedTuple):
    """f(K) = factor · K^power + o(K^power); where `null` holds, f is 0 for all large K."""

    factor: Expr
    power: Expr
    null: Expr

    @property
    def limit(self) -> Expr:
        unbounded = where(self.power > 0, self.factor * INFINITY, NAN)
        lasting = where(_is_zero(self.power), self.factor, unbounded)
        return where(self.null | (self.power < 0), 0, lasting)


class Growths:
    """The growth in `parameter` of any part of `formula`."""

    def __init__(self, formula: Expr, parameter: Expr) -> None:
        self._known = {parameter: Growth(ONE, ONE, ZERO)}
        self.dependent = {parameter: None}  # in order, arguments first
        self._parameter = parameter
        for each in walk([formula]):
            asks_if_infinite = each.op in ("eq", "lt", "le") and INFINITY in each.args
            if not asks_if_infinite and any(arg in self.dependent for arg in each.args):
                self.dependent[each] = None

    def __getitem__(self, part: Expr) -> Growth:
        if part not in self.dependent:
            return _steady(part)
        if part not in self._known:
            self._known[part] = self._of(part)
        return self._known[part]

    def _of(self, part: Expr) -> Growth:
        first, last = part.args[0], part.args[-1]
        inner = [self[arg] for arg in part.args if arg in self.dependent]
        match part.op:
            case "add":
                rest = add(*(arg for arg in part.args if arg not in self.dependent))
                total = reduce(_sum, inner, _steady(rest))
                return self._past_cancellation(part, total) if _cancels(total) else total
            case "mul":
                return reduce(_product, (self[arg] for arg in part.args))
            case "div":
                return _product(self[first], _power(self[last], -ONE))
            case "pow" if last not in self.dependent:
                return _power(self[first], last)
            case "pow":
                return _exponential(_product(self[last], _smooth("log", self[first])))
            case "exp":
                return _exponential(self[first])
            case "where":
                return _either(self[first].limit, self[part.args[1]], self[last])
            case "lt" | "le" | "eq":
                return _steady(_compared(part.op, _difference(self[last], self[first])))
            case "and" | "or" | "not":
                return _steady(apply(part.op, *(self[arg].limit for arg in part.args)))
            case "min" | "max":
                ordered = _compared("le", _difference(self[last], self[first]))
                a, b = (first, last) if part.op == "min" else (last, first)
                return _either(ordered, self[a], self[b])
            case "abs":
                return inner[0]._replace(factor=apply("abs", inner[0].factor))
            case "floor":
                return _floor(inner[0])
        return _smooth(part.op, inner[0])

    def _past_cancellation(self, part: Expr, known: Growth) -> Growth:
        """Leading terms that cancel, as in tight binding, need a series."""
        import sympy

        from toposieve.problem.symbolic import from_sympy, to_sympy

        small = sympy.Dummy(positive=True)
        try:
            series = to_sympy(part).subs(to_sympy(self._parameter), 1 / small)
            factor, power = series.leadterm(small)
            if factor.has(small) or not power.is_number:
                return known
            factor, power = from_sympy(factor), from_sympy(-power)
        except (ValueError, TypeError, NotImplementedError, sympy.PoleError):
            return known
        return Growth(factor, where(_is_finite(factor), power, NAN), known.null)


def typical_values(*formulas: Expr) -> dict[str, float]:
    """Positive values in no special relation. They guide choices that cannot make a limit wrong."""
    return {name: 1 + zlib.crc32(name.encode()) / 2**32 for name in symbols_in(*formulas)}


def typical(formula: Expr) -> float:
    return float(evaluate(formula, typical_values(formula)))


def _cancels(total: Growth) -> bool:
    return abs(typical(total.factor)) < 1e-12 and not typical(total.null)


def _is_zero(value: Expr) -> Expr:
    return apply("eq", value, 0)


def _is_finite(value: Expr) -> Expr:
    return apply("abs", value) < INFINITY


def _steady(value: Expr) -> Growth:
    return Growth(value, ZERO, _is_zero(value))


def _either(condition: Expr, a: Growth, b: Growth) -> Growth:
    chosen = _branch(condition, a, b)
    if NAN not in walk([condition]):
        return chosen
    return _branch(apply("eq", condition, condition), chosen, Growth(NAN, NAN, ZERO))


def _branch(condition: Expr, a: Growth, b: Growth) -> Growth:
    return Growth(*(where(condition, x, y) for x, y in zip(a, b, strict=True)))


def _sum(a: Growth, b: Growth) -> Growth:
    # The power is written so that two infinite ones, which cannot be compared, give NaN.
    level = Growth(a.factor + b.factor, a.power + (b.power - a.power), ZERO)
    a_leads = b.null | (~a.null & (b.power < a.power))
    b_leads = a.null | (~b.null & (a.power < b.power))
    return _branch(a_leads, a, _branch(b_leads, b, level))._replace(null=a.null & b.null)


def _difference(a: Growth, b: Growth) -> Growth:
    return _sum(a, b._replace(factor=-b.factor))


def _product(a: Growth, b: Growth) -> Growth:
    return Growth(a.factor * b.factor, a.power + b.power, a.null | b.null)


def _power(base: Growth, exponent: Expr) -> Growth:
    singular = _is_zero(base.factor) & (exponent < 0)
    power = where(singular, NAN, base.power * exponent)
    return Growth(base.factor**exponent, power, base.null & (exponent > 0))


def _exponential(exponent: Growth) -> Growth:
    limit = exponent.limit
    finite = _is_finite(limit)
    return Growth(where(finite, apply("exp", limit), 1), where(finite, 0, limit), ZERO)


def _smooth(op: str, argument: Growth) -> Growth:
    value = apply(op, argument.limit)
    exact = argument.null & _is_zero(value)
    return Growth(value, where(_is_finite(value), 0, NAN), exact)


def _floor(argument: Growth) -> Growth:
    limit = argument.limit
    value = apply("floor", limit)
    from_above = _is_zero(limit) & (argument.null | (argument.factor > 0))
    return Growth(value, where((value < limit) | from_above, 0, NAN), _is_zero(value))


def _compared(op: str, excess: Growth) -> Expr:
    """Whether 0 `op` excess holds for all large values."""
    signed = (apply("abs", excess.factor) > 0) & apply("eq", excess.power, excess.power)
    return where(excess.null | signed, apply(op, 0, excess.factor), NAN)
