"""IQM's formulas: MATLAB's operators and functions, and the toolbox's own."""

import math
import re
from collections.abc import Callable, Iterable, Mapping
from itertools import pairwise

from lark import Token, Tree

from toposieve.errors import InputError, did_you_mean
from toposieve.problem.expression import TIME, Expr, add, mul, number, symbol, where
from toposieve.problem.functions import OPERATORS, call

Scope = Mapping[str, Expr]
CONSTANTS = {
    "time": TIME,
    "pi": number(math.pi),
    "inf": number(math.inf),
    "Inf": number(math.inf),
    "eps": number(math.ulp(1.0)),
    "true": number(1),
    "false": number(0),
}
_OPERATORS = OPERATORS | {"|": "or", "&": "and", "~=": "neq", "~": "not"}
_SAME_AS_MATHML = """abs exp sqrt sign floor factorial rem power min max and or xor not lt gt eq
    piecewise plus minus times"""
_TRIGONOMETRIC = [f + h for f in ("sin", "cos", "tan", "sec", "csc", "cot") for h in ("", "h")]
_MATHML_NAMES = {
    **{name: name for name in (*_SAME_AS_MATHML.split(), *_TRIGONOMETRIC)},
    **{f"a{name}": f"arc{name}" for name in _TRIGONOMETRIC},
    "log": "ln",
    "ceil": "ceiling",
    "le": "leq",
    "ge": "geq",
    "ne": "neq",
    "pow": "power",
    "multiply": "times",
    "piecewiseT0": "piecewise",
}
_COMPOSED: dict[str, Callable[..., Expr]] = {
    "log10": lambda x: call("log", number(10), x),
    "log2": lambda x: call("log", number(2), x),
    "nthroot": lambda x, degree: call("root", degree, x),
    "mod": lambda a, b: a - b * call("floor", a / b),
    "round": lambda x: call("sign", x) * call("floor", call("abs", x) + 0.5),
    # The logistic curve by way of tanh, which cannot overflow.
    "piecewiseSmooth": lambda t, y0, y1, steepness: (
        y0 + (y1 - y0) * 0.5 * (1 + call("tanh", 0.5 * steepness * t))
    ),
}
_INTERPOLATIONS = ("interp0", "interp1")


class FormulaReader:
    """Turns parsed formulas into values, expanding the model's own functions."""

    def __init__(self) -> None:
        self.functions: dict[str, tuple[list[str], Tree]] = {}
        self._open: set[str] = set()

    def __call__(self, tree: Tree | Token, scope: Scope) -> Expr:
        try:
            return self._read(tree, scope)
        except RecursionError:
            raise InputError("the formula is nested too deeply") from None

    def _read(self, tree: Tree | Token, scope: Scope) -> Expr:
        while isinstance(tree, Tree) and tree.data == "chain" and len(tree.children) == 1:
            tree = tree.children[0]
        if isinstance(tree, Token):
            return number(float(tree)) if tree.type == "NUMBER" else _look_up(str(tree), scope)
        first, *rest = (child for child in tree.children if child is not None)
        if tree.data == "call":
            return self._call(str(first), rest, scope)
        if tree.data == "prefixed":
            return call(_OPERATORS[str(first)], self._read(rest[0], scope))
        if tree.data == "vector":
            raise InputError("a list in brackets can only be given to interp0IQM or interp1IQM")
        operators = [str(each).lstrip(".") for each in rest[::2]]
        return _chain(operators, [self._read(each, scope) for each in (first, *rest[1::2])])

    def _call(self, name: str, trees: list[Tree], scope: Scope) -> Expr:
        plain = re.sub("(IQM|SB|AZR)$", "", name)
        if plain in _INTERPOLATIONS and name not in self.functions:
            if [each.data for each in trees] != ["vector", "vector", "chain"]:
                raise InputError(f"'{name}' takes two lists in brackets, and a formula")
            xs, ys = ([self._read(x, scope) for x in each.children] for each in trees[:2])
            return _interpolate(xs, ys, self._read(trees[2], scope), plain == "interp1")
        args = [self._read(each, scope) for each in trees]
        if name in self.functions:
            return self._expand(name, args)
        if name in scope and args == [number(0)] and "time" not in scope:
            return scope[name]  # an experiment's settings may write x as x(0)
        if plain in _MATHML_NAMES:
            return call(_MATHML_NAMES[plain], *args)
        if plain in _COMPOSED:
            _check_count(name, _COMPOSED[plain].__code__.co_argcount, args)
            return _COMPOSED[plain](*args)
        if plain in ("delay", "interpcs", "interpcse", "indexmax") or name.startswith("kin_"):
            raise InputError(f"the function '{name}' is not supported")
        known = [*self.functions, *_MATHML_NAMES, *_COMPOSED, "piecewiseIQM"]
        raise InputError(f"unknown function '{name}'{did_you_mean(name, known)}")

    def _expand(self, name: str, args: list[Expr]) -> Expr:
        names, body = self.functions[name]
        _check_count(name, len(names), args)
        if name in self._open:
            raise InputError(f"the function '{name}' is defined by itself")
        self._open.add(name)
        try:
            return self._read(body, dict(zip(names, args, strict=True)))
        finally:
            self._open.remove(name)


def scope_of(names: Iterable[str]) -> dict[str, Expr]:
    """The scope of a formula that holds while the system runs."""
    return {"time": TIME, **{name: symbol(name) for name in names}}


def _look_up(name: str, scope: Scope) -> Expr:
    if name not in scope and name not in CONSTANTS:
        raise InputError(f"'{name}' is not defined{did_you_mean(name, scope)}")
    return scope[name] if name in scope else CONSTANTS[name]


def _check_count(name: str, count: int, args: list[Expr]) -> None:
    if len(args) != count:
        raise InputError(f"'{name}' takes {count} argument(s), not {len(args)}")


def _chain(operators: list[str], operands: list[Expr]) -> Expr:
    """Operators of one rank, from left to right. Long sums and products stay flat."""
    pairs = list(zip(operators, operands[1:], strict=True))
    if operators[0] in "+-":
        return add(operands[0], *(-x if sign == "-" else x for sign, x in pairs))
    if set(operators) == {"*"}:
        return mul(*operands)
    result = operands[0]
    for operator, operand in pairs:
        result = call(_OPERATORS[operator], result, operand)
    return result


def _interpolate(xs: list[Expr], ys: list[Expr], x: Expr, is_linear: bool) -> Expr:
    """Beyond its ends, a table keeps its first or last value."""
    if len(xs) != len(ys):
        raise InputError(f"the lists to interpolate have {len(xs)} and {len(ys)} entries")
    result = ys[-1]
    for (x0, y0), (x1, y1) in reversed(list(pairwise(zip(xs, ys, strict=True)))):
        result = where(x < x1, y0 + (y1 - y0) * (x - x0) / (x1 - x0) if is_linear else y0, result)
    return where(x < xs[0], ys[0], result)
