"""The named functions of MathML and PEtab, spelt in the few operations that formulas have."""

from collections.abc import Callable
from functools import partial, reduce
from itertools import combinations, pairwise

from toposieve.errors import InputError, did_you_mean
from toposieve.problem.expression import NAN, ONE, ZERO, Expr, add, apply, mul, where

Builder = Callable[..., Expr]
# The operators that PEtab and IQM write alike; they differ in negation.
OPERATORS = {
    "+": "plus",
    "-": "minus",
    "*": "times",
    "/": "divide",
    "^": "power",
    "<": "lt",
    "<=": "leq",
    ">": "gt",
    ">=": "geq",
    "==": "eq",
    "&&": "and",
    "||": "or",
}
_exp, _ln, _sin, _cos, _tanh, _floor = (
    partial(apply, op) for op in ("exp", "log", "sin", "cos", "tanh", "floor")
)


def call(name: str, *args: Expr) -> Expr:
    """The function with this MathML name, applied to `args`."""
    if name not in _BUILDERS:
        raise InputError(f"unknown function '{name}'{did_you_mean(name, _BUILDERS)}")
    counts, build = _BUILDERS[name]
    if counts and len(args) not in counts:
        wanted = " or ".join(map(str, counts))
        raise InputError(f"'{name}' takes {wanted} argument(s), not {len(args)}")
    if name in ("min", "max") and not args:
        raise InputError(f"'{name}' needs an argument")
    return build(*args)


def _truth(x: Expr) -> Expr:
    return x if x.op in ("lt", "le", "eq", "and", "or", "not") else ~~x


def _all(*terms: Expr) -> Expr:
    return _truth(reduce(Expr.__and__, terms)) if terms else ONE


def _any(*terms: Expr) -> Expr:
    return _truth(reduce(Expr.__or__, terms)) if terms else ZERO


def _xor(*terms: Expr) -> Expr:
    return _truth(reduce(lambda a, b: (a & ~b) | (~a & b), terms)) if terms else ZERO


def _chain(relation: Builder) -> Builder:
    return lambda *terms: _all(*(relation(a, b) for a, b in pairwise(terms)))


def _piecewise(*args: Expr) -> Expr:
    """Value, condition, value, condition, ... and perhaps a last value for all other cases."""
    result = args[-1] if len(args) % 2 else NAN
    for position in reversed(range(1, len(args), 2)):
        result = where(args[position], args[position - 1], result)
    return result


def _root(degree: Expr, x: Expr) -> Expr:
    if degree.op == "number" and degree.value % 2 == 1:
        return where(x < 0, -((-x) ** (1 / degree)), x ** (1 / degree))
    return x ** (1 / degree)


def _quotient(a: Expr, b: Expr) -> Expr:
    return where(a / b < 0, -_floor(-(a / b)), _floor(a / b))


def _cosh(x: Expr) -> Expr:
    return 0.5 * (_exp(x) + _exp(-x))


def _sinh(x: Expr) -> Expr:
    return _tanh(x) * _cosh(x)  # a difference of exponentials would cancel near 0


def _arcsinh(x: Expr) -> Expr:
    root = (x * x + 1) ** 0.5
    return where(x < 0, -_ln(root - x), _ln(root + x))


def _arccosh(x: Expr) -> Expr:
    return _ln(x + ((x - 1) * (x + 1)) ** 0.5)


def _arctanh(x: Expr) -> Expr:
    return 0.5 * _ln((1 + x) / (1 - x))


_UNARY: dict[str, Builder] = {
    **{op: partial(apply, op) for op in ("abs", "exp", "floor", "factorial", "not")},
    "ln": _ln,
    "ceiling": lambda x: -_floor(-x),
    "sign": lambda x: (x > 0) - (x < 0),
    "sqrt": lambda x: x**0.5,
    "sin": _sin,
    "cos": _cos,
    "tan": lambda x: _sin(x) / _cos(x),
    "sec": lambda x: 1 / _cos(x),
    "csc": lambda x: 1 / _sin(x),
    "cot": lambda x: _cos(x) / _sin(x),
    "sinh": _sinh,
    "cosh": _cosh,
    "tanh": _tanh,
    "sech": lambda x: 1 / _cosh(x),
    "csch": lambda x: 1 / _sinh(x),
    "coth": lambda x: 1 / _tanh(x),
    "arcsin": partial(apply, "asin"),
    "arccos": partial(apply, "acos"),
    "arctan": partial(apply, "atan"),
    "arcsec": lambda x: apply("acos", 1 / x),
    "arccsc": lambda x: apply("asin", 1 / x),
    "arccot": lambda x: apply("atan", 1 / x),
    "arcsinh": _arcsinh,
    "arccosh": _arccosh,
    "arctanh": _arctanh,
    "arcsech": lambda x: _arccosh(1 / x),
    "arccsch": lambda x: _arcsinh(1 / x),
    "arccoth": lambda x: _arctanh(1 / x),
}
_BINARY: dict[str, Builder] = {
    "divide": Expr.__truediv__,
    "power": Expr.__pow__,
    "root": _root,
    "log": lambda base, x: _ln(x) / _ln(base),
    "quotient": _quotient,
    "rem": lambda a, b: a - b * _quotient(a, b),
    "implies": lambda a, b: ~a | b,
}
_N_ARY: dict[str, Builder] = {
    "plus": add,
    "times": mul,
    "min": lambda *terms: reduce(partial(apply, "min"), terms),
    "max": lambda *terms: reduce(partial(apply, "max"), terms),
    "and": _all,
    "or": _any,
    "xor": _xor,
    "lt": _chain(Expr.__lt__),
    "leq": _chain(Expr.__le__),
    "gt": _chain(Expr.__gt__),
    "geq": _chain(Expr.__ge__),
    "eq": _chain(partial(apply, "eq")),
    "neq": lambda *terms: _all(*(~apply("eq", a, b) for a, b in combinations(terms, 2))),
    "piecewise": _piecewise,
}
_BUILDERS: dict[str, tuple[tuple[int, ...], Builder]] = {
    **{name: ((1,), build) for name, build in _UNARY.items()},
    **{name: ((2,), build) for name, build in _BINARY.items()},
    **{name: ((), build) for name, build in _N_ARY.items()},
    "minus": ((1, 2), lambda a, b=None: -a if b is None else a - b),
}
