"""Formulas that stay right when a parameter is switched off to infinity."""

from collections.abc import Iterable
from functools import reduce
from itertools import combinations

import numpy as np

from toposieve.problem.expression import (
    INFINITY,
    NAN,
    Expr,
    apply,
    evaluate,
    rebuild,
    symbol,
    symbols_in,
    where,
)
from toposieve.structure.growth import Growths, typical, typical_values

# These give their limit, or else NaN, when handed the limits of their arguments.
_CONTINUOUS = frozenset({"add", "mul", "where", "and", "or", "not", "min", "max", "abs", "exp"})


def with_limits(formula: Expr, names: Iterable[str]) -> Expr:
    """The same formula, with a branch holding its limit wherever one of `names` is `inf`.

    A branch covers the smallest part that stays finite. A limit that cannot be found, or that
    depends on which of two parameters grows faster, is NaN.
    """
    names = set(names)
    used = [name for name in symbols_in(formula) if name in names] if names else []
    limited = reduce(_with_limit, used, formula)
    if len(used) < 2:
        return limited
    for first, second in _disagreements(limited, reduce(_with_limit, used[::-1], formula), used):
        limited = where(_is_infinite(first) & _is_infinite(second), NAN, limited)
    return limited


def _is_infinite(name: str) -> Expr:
    return apply("eq", symbol(name), INFINITY)


def _with_limit(formula: Expr, name: str) -> Expr:
    growths = Growths(formula, symbol(name))
    finite: dict[Expr, Expr] = {}  # the parts that stay finite, with their branches

    def branched(part: Expr) -> Expr:
        return where(_is_infinite(name), growths[part].limit, part)

    for part in growths.dependent:
        dependent = [arg for arg in part.args if arg in growths.dependent]
        scaled = part.op == "div" and part.args[1] not in dependent
        if (scaled or part.op in _CONTINUOUS) and all(arg in finite for arg in dependent):
            finite[part] = rebuild(part, tuple(finite.get(arg, arg) for arg in part.args))
        elif np.isfinite(typical(growths[part].limit)):
            finite[part] = branched(part)
    if formula not in growths.dependent:
        return formula
    return finite[formula] if formula in finite else branched(formula)


def _disagreements(one: Expr, other: Expr, names: list[str]) -> list[tuple[str, str]]:
    """The pairs of parameters for which the order of taking limits matters."""
    pairs = list(combinations(names, 2))
    usual = typical_values(one, other)
    values = usual | {
        name: np.array([np.inf if name in pair else usual.get(name, 1.0) for pair in pairs])
        for name in names
    }
    a, b = (np.broadcast_to(evaluate(each, values), len(pairs)) for each in (one, other))
    agree = np.isclose(a, b, rtol=1e-9, atol=0) | np.isnan(a)
    return [pair for pair, same in zip(pairs, agree, strict=True) if not same]
