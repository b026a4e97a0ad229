"""Formulas written out for other tools."""

import math
from collections.abc import Callable

import libsbml

from toposieve.problem.expression import TIME, Expr, walk

_INFIX = {"add": "+", "mul": "*", "div": "/", "pow": "^"}
_TRUTHS = {"lt": "<", "le": "<=", "eq": "==", "and": "&&", "or": "||", "not": "!"}
_NAMES = {"log": "ln", "asin": "arcsin", "acos": "arccos", "atan": "arctan", "rate_of": "rateOf"}


def to_petab(formula: Expr) -> str:
    return _text(formula, lambda name: name)


def to_mathml(formula: Expr) -> libsbml.ASTNode:
    # The prefix keeps names such as `pi` from being read as libSBML's constants.
    root = libsbml.parseL3Formula(_text(formula, lambda name: f"_{name}"))
    stack = [root]
    while stack:
        tree = stack.pop()
        if tree.getType() == libsbml.AST_NAME:
            tree.setName(tree.getName()[1:])
        stack.extend(map(tree.getChild, range(tree.getNumChildren())))
    return root


def _text(formula: Expr, spell: Callable[[str], str]) -> str:
    """In the syntax that PEtab and libSBML share, with brackets around every operation."""
    texts: dict[Expr, str] = {}

    def value(each: Expr) -> str:
        return f"piecewise(1, {texts[each]}, 0)" if each.op in _TRUTHS else texts[each]

    def truth(each: Expr) -> str:
        return texts[each] if each.op in _TRUTHS else f"({texts[each]} != 0)"

    for each in walk([formula]):
        op, args = each.op, each.args
        if op == "symbol":
            texts[each] = "time" if each is TIME else spell(each.name)
        elif op == "number":
            digits = "0 / 0" if math.isnan(each.value) else repr(each.value)
            texts[each] = digits if each.value >= 0 else f"({digits})"
        elif op == "where":
            texts[each] = f"piecewise({value(args[1])}, {truth(args[0])}, {value(args[2])})"
        elif op == "not":
            texts[each] = f"(!{truth(args[0])})"
        elif sign := _INFIX.get(op) or _TRUTHS.get(op):
            operands = map(truth if op in ("and", "or") else value, args)
            texts[each] = "(" + f" {sign} ".join(operands) + ")"
        else:
            texts[each] = f"{_NAMES.get(op, op)}({', '.join(map(value, args))})"
    return texts[formula]
