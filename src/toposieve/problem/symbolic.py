"""Formulas to and from SymPy, for the few jobs that need algebra. Importing this is slow."""

import re
from collections.abc import Callable, Mapping
from typing import Any

import sympy as sp

from toposieve.errors import InputError
from toposieve.problem.expression import (
    NAN,
    ONE,
    ZERO,
    Expr,
    add,
    apply,
    mul,
    number,
    symbol,
    walk,
    where,
)
from toposieve.problem.functions import call

_TRUTHS: dict[str, Callable[..., Any]] = {
    "lt": sp.Lt,
    "le": sp.Le,
    "eq": sp.Eq,
    "and": sp.And,
    "or": sp.Or,
    "not": sp.Not,
}
_VALUES: dict[str, Callable[..., Any]] = {
    **{op: getattr(sp, op) for op in ("exp", "log", "sin", "cos", "tanh", "asin", "acos", "atan")},
    **{op: getattr(sp, op.title()) for op in ("add", "mul", "pow", "abs", "min", "max")},
    "div": lambda a, b: a / b,
    "floor": sp.floor,
    "factorial": sp.factorial,
    "where": lambda condition, a, b: sp.Piecewise((a, condition), (b, True)),
    "rate_of": sp.Function("rate_of"),
}
# SymPy's class names where MathML has another; the rest differ by case or by "a" for "arc".
_MATHML_NAMES = {
    "log": "ln",
    "StrictLessThan": "lt",
    "LessThan": "leq",
    "StrictGreaterThan": "gt",
    "GreaterThan": "geq",
    "Equality": "eq",
    "Unequality": "neq",
}


def to_sympy(root: Expr, symbols: Mapping[str, Any] | None = None) -> sp.Expr:
    """The formula with exact numbers (0.1 is 1/10). Names missing from `symbols` are real."""
    done: dict[Expr, Any] = {}

    def value(each: Expr) -> Any:
        return sp.Piecewise((1, done[each]), (0, True)) if each.op in _TRUTHS else done[each]

    def truth(each: Expr) -> Any:
        return done[each] if each.op in _TRUTHS else sp.Ne(done[each], 0)

    for each in walk([root]):
        if each.op == "number":
            is_finite = abs(each.value) < float("inf")
            done[each] = sp.Rational(repr(each.value)) if is_finite else sp.Float(each.value)
        elif each.op == "symbol":
            done[each] = (symbols or {}).get(each.name, sp.Symbol(each.name, real=True))
        else:
            conditions = {"and": 2, "or": 2, "not": 1, "where": 1}.get(each.op, 0)
            args = [*map(truth, each.args[:conditions]), *map(value, each.args[conditions:])]
            done[each] = (_TRUTHS.get(each.op) or _VALUES[each.op])(*args)
    return value(root)


def from_sympy(formula: sp.Basic) -> Expr:
    """The formula, with symbols known by their names. Complex numbers become NaN."""
    if formula.is_Symbol:
        return symbol(formula.name)
    if formula in (sp.true, sp.false):
        return ONE if formula == sp.true else ZERO
    if formula.is_Atom:
        return number(float(formula)) if formula.is_extended_real else NAN
    if formula.is_Piecewise:
        return call("piecewise", *(from_sympy(part) for pair in formula.args for part in pair))
    if formula.is_Mul or formula.is_Pow:
        return _quotient(sp.Mul.make_args(formula))
    args = [from_sympy(arg) for arg in formula.args]
    return add(*args) if formula.is_Add else _function(type(formula).__name__, args)


def _quotient(factors: tuple[sp.Expr, ...]) -> Expr:
    above, below = [], []
    for factor in factors:
        base, exponent = factor.args if factor.is_Pow else (factor, sp.S.One)
        if exponent.is_Number and exponent.is_negative:
            below.append(from_sympy(base) ** from_sympy(-exponent))
        else:
            above.append(from_sympy(base) ** from_sympy(exponent))
    return mul(*above) / mul(*below)


def _function(name: str, args: list[Expr]) -> Expr:
    if name == "rate_of":
        return apply(name, *args)
    if name == "ITE":
        return where(*args)
    spelt = _MATHML_NAMES.get(name) or re.sub("^a(?=sin|cos|tan|sec|csc|cot)", "arc", name.lower())
    try:
        return call(spelt, *args)
    except InputError:
        raise InputError(f"'{name}' cannot be part of a formula") from None
