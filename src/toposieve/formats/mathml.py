"""SBML's formulas, from libSBML's syntax trees."""

import math
from collections.abc import Iterable, Iterator, Mapping
from decimal import Decimal

import libsbml

from toposieve.errors import InputError
from toposieve.problem.expression import ONE, TIME, ZERO, Expr, apply, number, symbol
from toposieve.problem.functions import call

_CONSTANTS = {
    libsbml.AST_NAME_TIME: TIME,
    libsbml.AST_NAME_AVOGADRO: number(6.02214179e23),  # the value that SBML fixes
    libsbml.AST_CONSTANT_E: number(math.e),
    libsbml.AST_CONSTANT_PI: number(math.pi),
    libsbml.AST_CONSTANT_TRUE: ONE,
    libsbml.AST_CONSTANT_FALSE: ZERO,
}
_OPERATORS = {
    libsbml.AST_PLUS: "plus",
    libsbml.AST_MINUS: "minus",
    libsbml.AST_TIMES: "times",
    libsbml.AST_DIVIDE: "divide",
    libsbml.AST_POWER: "power",
    libsbml.AST_FUNCTION_POWER: "power",
}
Scope = Mapping[str, Expr]


class MathReader:
    """Reads the formulas of one model, expanding its function definitions."""

    def __init__(self, functions: Iterable[libsbml.FunctionDefinition] = ()) -> None:
        self._functions = {each.getId(): each for each in functions}
        self._calls: dict[tuple[str, tuple[Expr, ...]], Expr] = {}
        self._open: set[str] = set()

    def __call__(self, tree: libsbml.ASTNode, scope: Scope) -> Expr:
        """The formula, with the names in `scope` replaced."""
        kind = tree.getType()
        if kind == libsbml.AST_NAME:
            name = tree.getName()
            return scope[name] if name in scope else symbol(name)
        if kind in _CONSTANTS:
            return _CONSTANTS[kind]
        if kind == libsbml.AST_REAL_E:  # rounded once, so that 3e-1 is 0.3
            return number(float(Decimal(repr(tree.getMantissa())).scaleb(tree.getExponent())))
        if kind in (libsbml.AST_INTEGER, libsbml.AST_REAL, libsbml.AST_RATIONAL):
            return number(tree.getValue())
        args = tuple(self(operand, scope) for operand in _operands(tree, kind))
        if kind == libsbml.AST_FUNCTION:
            return self.expand(tree.getName(), args)
        if kind == libsbml.AST_FUNCTION_RATE_OF:
            return _rate_of(args)
        if kind == libsbml.AST_FUNCTION_DELAY:
            if len(args) == 2 and args[1] is ZERO:
                return args[0]
            raise InputError("delays are not supported")
        return call(_OPERATORS.get(kind) or tree.getName() or "?", *args)

    def expand(self, name: str, args: tuple[Expr, ...]) -> Expr:
        """A call of a function that MathML does not have."""
        if (name, args) in self._calls:
            return self._calls[name, args]
        function = self._functions.get(name)
        if function is None or function.getBody() is None:
            raise InputError(f"the function '{name}' is not defined")
        if name in self._open:
            raise InputError(f"the function '{name}' is defined by itself")
        names = [function.getArgument(i).getName() for i in range(function.getNumArguments())]
        if len(names) != len(args):
            raise InputError(f"'{name}' takes {len(names)} argument(s), not {len(args)}")
        self._open.add(name)
        try:
            self._calls[name, args] = self(function.getBody(), dict(zip(names, args, strict=True)))
        finally:
            self._open.remove(name)
        return self._calls[name, args]


def _operands(tree: libsbml.ASTNode, kind: int) -> Iterator[libsbml.ASTNode]:
    """libSBML nests a long sum or product pair by pair, deeper than Python can recurse."""
    stack = [tree]
    while stack:
        current = stack.pop()
        if current is tree or (
            kind in (libsbml.AST_PLUS, libsbml.AST_TIMES) and current.getType() == kind
        ):
            stack.extend(map(current.getChild, reversed(range(current.getNumChildren()))))
        else:
            yield current


def _rate_of(args: tuple[Expr, ...]) -> Expr:
    if len(args) != 1 or args[0].args:
        raise InputError("rateOf takes one name")
    return apply("rate_of", args[0]) if args[0].op == "symbol" else ZERO
