"""Formulas as a shared graph: equal formulas are one object, so comparing them is free.

Every value is a double; truth is 1 or 0, and anything but 0 counts as true. Building a formula
folds constants and drops neutral terms, and changes nothing else.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Mapping
from typing import Any
from weakref import WeakValueDictionary

import numpy as np

# Beside "number", "symbol", the n-ary "add" and "mul", "where" and "rate_of", these are all the
# operations there are. Readers spell everything else in terms of them.
FUNCTIONS: dict[str, Callable[..., Any]] = {
    "div": np.divide,
    "pow": np.power,
    "exp": np.exp,
    "log": np.log,
    "sin": np.sin,
    "cos": np.cos,
    "tanh": np.tanh,
    "asin": np.arcsin,
    "acos": np.arccos,
    "atan": np.arctan,
    "abs": np.abs,
    "floor": np.floor,
    "factorial": np.vectorize(lambda x: math.gamma(x + 1) if 0 <= x <= 170 else math.nan),
    "min": np.minimum,
    "max": np.maximum,
    "lt": np.less,
    "le": np.less_equal,
    "eq": np.equal,
    "and": np.logical_and,
    "or": np.logical_or,
    "not": np.logical_not,
}


class Expr:
    """One node. Build them with `number`, `symbol`, `apply`, `where` and arithmetic."""

    __slots__ = ("__weakref__", "args", "name", "op", "value")
    op: str
    args: tuple[Expr, ...]
    name: str  # of a symbol
    value: float  # of a number

    def __add__(self, other: Operand) -> Expr:
        return add(self, other)

    def __radd__(self, other: Operand) -> Expr:
        return add(other, self)

    def __sub__(self, other: Operand) -> Expr:
        return add(self, mul(-1, other))

    def __rsub__(self, other: Operand) -> Expr:
        return add(other, -self)

    def __mul__(self, other: Operand) -> Expr:
        return mul(self, other)

    def __rmul__(self, other: Operand) -> Expr:
        return mul(other, self)

    def __truediv__(self, other: Operand) -> Expr:
        return apply("div", self, other)

    def __rtruediv__(self, other: Operand) -> Expr:
        return apply("div", other, self)

    def __pow__(self, other: Operand) -> Expr:
        return apply("pow", self, other)

    def __neg__(self) -> Expr:
        return mul(-1, self)

    def __lt__(self, other: Operand) -> Expr:
        return apply("lt", self, other)

    def __le__(self, other: Operand) -> Expr:
        return apply("le", self, other)

    def __gt__(self, other: Operand) -> Expr:
        return apply("lt", other, self)

    def __ge__(self, other: Operand) -> Expr:
        return apply("le", other, self)

    def __and__(self, other: Operand) -> Expr:
        return apply("and", self, other)

    def __or__(self, other: Operand) -> Expr:
        return apply("or", self, other)

    def __invert__(self) -> Expr:
        return apply("not", self)

    def __reduce__(self) -> tuple[Any, ...]:
        # As a flat list, since pickle would recurse as deep as the formula.
        places = {each: place for place, each in enumerate(walk([self]))}
        rows = [(e.op, [places[arg] for arg in e.args], e.name, e.value) for e in places]
        return _from_rows, (rows,)

    def __repr__(self) -> str:
        if self.args:
            return f"{self.op}({', '.join(map(repr, self.args))})"
        return self.name or repr(self.value)


Operand = Expr | float
_NODES: WeakValueDictionary[tuple[Any, ...], Expr] = WeakValueDictionary()


def node(op: str, args: tuple[Expr, ...] = (), name: str = "", value: float = 0.0) -> Expr:
    """The one node with this content, exactly as given."""
    key = (op, args, name, value if value == value else None)
    found = _NODES.get(key)
    if found is None:
        found = Expr()
        found.op, found.args, found.name, found.value = op, args, name, value
        found = _NODES.setdefault(key, found)
    return found


def _from_rows(rows: list[tuple[str, list[int], str, float]]) -> Expr:
    made: list[Expr] = []
    for op, places, name, value in rows:
        made.append(node(op, tuple(made[place] for place in places), name, value))
    return made[-1]


def number(value: Operand) -> Expr:
    return value if isinstance(value, Expr) else node("number", value=float(value) + 0.0)


def symbol(name: str) -> Expr:
    return node("symbol", name=name)


ZERO, ONE, NAN, INFINITY = number(0), number(1), number(math.nan), number(math.inf)
TIME = symbol("@time")  # no model id holds "@", so a parameter named "time" stays a parameter


def add(*terms: Operand) -> Expr:
    nodes = [number(term) for term in terms]
    rest = [term for term in nodes if term.op != "number"]
    constant = sum(term.value for term in nodes if term.op == "number")
    if constant != 0 or not rest:
        rest.append(number(constant))
    return rest[0] if len(rest) == 1 else node("add", tuple(rest))


def mul(*factors: Operand) -> Expr:
    """A product; its numeric coefficient, if any, comes first."""
    nodes = [number(factor) for factor in factors]
    rest = [factor for factor in nodes if factor.op != "number"]
    constant = math.prod(factor.value for factor in nodes if factor.op == "number")
    if constant == 0 or not rest:
        return number(constant)
    if constant != 1:
        rest.insert(0, number(constant))
    return rest[0] if len(rest) == 1 else node("mul", tuple(rest))


def where(condition: Operand, then: Operand, otherwise: Operand) -> Expr:
    condition, then, otherwise = number(condition), number(then), number(otherwise)
    if condition.op == "number" or then is otherwise:
        return otherwise if condition is ZERO else then
    return node("where", (condition, then, otherwise))


def apply(op: str, *operands: Operand) -> Expr:
    """The operation `op` on `operands`. "rate_of" takes one symbol."""
    if op in _BUILDERS:
        return _BUILDERS[op](*operands)
    args = tuple(number(operand) for operand in operands)
    if op in FUNCTIONS and all(arg.op == "number" for arg in args):
        with np.errstate(all="ignore"):
            return number(float(FUNCTIONS[op](*(arg.value for arg in args))))
    if op in ("div", "pow") and args[1] is ONE:
        return args[0]
    if (op == "div" and args[0] is ZERO) or (op == "and" and ZERO in args):
        return ZERO
    if (op == "pow" and args[1] is ZERO) or (op == "or" and ONE in args):
        return ONE
    return node(op, args)


_BUILDERS: dict[str, Callable[..., Expr]] = {"add": add, "mul": mul, "where": where}


def walk(roots: Iterable[Expr], known: Any = ()) -> list[Expr]:
    """Each node under `roots` once, arguments first, leaving out those in `known`."""
    order: list[Expr] = []
    seen: set[Expr] = set()
    stack = [(root, False) for root in reversed(list(roots))]
    while stack:
        current, expanded = stack.pop()
        if expanded:
            order.append(current)
        elif current not in seen and current not in known:
            seen.add(current)
            stack.append((current, True))
            stack.extend((arg, False) for arg in reversed(current.args))
    return order


def symbols_in(*roots: Expr) -> list[str]:
    """The names used, in order of first use."""
    return [each.name for each in walk(roots) if each.op == "symbol"]


def rebuild(original: Expr, args: tuple[Expr, ...]) -> Expr:
    return original if args == original.args else apply(original.op, *args)


class Rewriter:
    """Rewrites formulas from the leaves up, doing each shared part once across calls.

    `rule` gets a node whose arguments are already rewritten, and returns its replacement.
    """

    def __init__(self, rule: Callable[[Expr], Expr]) -> None:
        self._rule = rule
        self._done: dict[Expr, Expr] = {}

    def __call__(self, root: Expr) -> Expr:
        done = self._done
        for each in walk([root], done):
            done[each] = self._rule(rebuild(each, tuple(done[arg] for arg in each.args)))
        return done[root]


def substitution(values: Mapping[str, Operand]) -> Rewriter:
    """A function that replaces symbols, all at once."""
    replacements = {symbol(name): number(value) for name, value in values.items()}
    return Rewriter(lambda each: replacements.get(each, each))


def evaluate(root: Expr, values: Mapping[str, Any]) -> Any:
    """The value of a formula, elementwise over arrays. For one-off use; the engine is for speed."""
    done: dict[Expr, Any] = {}
    operations: dict[str, Callable[..., Any]] = {
        **FUNCTIONS,
        "add": lambda *terms: sum(terms),
        "mul": lambda *factors: math.prod(factors),
        "where": np.where,
    }
    with np.errstate(all="ignore"):
        for each in walk([root]):
            if each.args:
                done[each] = 1.0 * operations[each.op](*(done[arg] for arg in each.args))
            else:
                done[each] = values[each.name] if each.op == "symbol" else each.value
    return done[root]
