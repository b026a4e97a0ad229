"""Formulas in PEtab's tables."""

import re
from collections.abc import Callable
from functools import lru_cache
from typing import Any

import libsbml

from toposieve.errors import InputError
from toposieve.formats.limits import check_size
from toposieve.formats.mathml import MathReader
from toposieve.problem.expression import INFINITY, ONE, TIME, ZERO, Expr, number, symbol
from toposieve.problem.functions import OPERATORS, call

IDENTIFIER = re.compile(r"[A-Za-z_]\w*", re.ASCII)
NAME = re.compile(r"(?<![\w.])[A-Za-z_]\w*", re.ASCII)
_ARITHMETIC = re.compile(r"[\w\s.,+\-*/()^]*", re.ASCII)
# libSBML groups a^b^c from the left. This finds all of those, and some harmless powers too.
_MAYBE_TOWER = re.compile(r"\^[\s+-]*(\w|\.|(?<=[eE])[+-])*\s*(\^|\(.*\^)")
_RESERVED = {"time": TIME, "inf": INFINITY, "true": ONE, "false": ZERO}
_OPERATORS = OPERATORS | {"!=": "neq", "!": "not"}
_UNLIKE_MATHML: dict[tuple[str, int], Callable[..., Expr]] = {
    ("pow", 2): lambda x, exponent: x**exponent,
    ("log", 1): lambda x: call("ln", x),
    ("log", 2): lambda x, base: call("log", base, x),
    ("log2", 1): lambda x: call("log", number(2), x),
    ("log10", 1): lambda x: call("log", number(10), x),
}


@lru_cache(maxsize=4096)
def parse_formula(text: str) -> Expr:
    """The formula as PEtab's grammar reads it, with version 1's `**` for powers."""
    check_size("", len(text), "characters in a formula")
    text = plain(text)
    try:
        return _arithmetic(text) or _convert(_parse(text))
    except RecursionError:
        raise InputError("the formula is nested too deeply") from None


def plain(text: str) -> str:
    """The formula in ASCII, as the grammar has it."""
    return " ".join(text.replace("**", "^").replace("\N{MINUS SIGN}", "-").split())


def _arithmetic(text: str) -> Expr | None:
    """Arithmetic means the same to libSBML, and importing `petab` takes a second."""
    if not _ARITHMETIC.fullmatch(text) or _MAYBE_TOWER.search(text):
        return None
    settings = libsbml.L3ParserSettings()
    settings.setParseUnits(False)
    # The prefix keeps names such as `pi` from being read as libSBML's constants.
    tree = libsbml.parseL3FormulaWithSettings(NAME.sub(r"_\g<0>", text), settings)
    if tree is None:
        return None
    return _PrefixedMath()(tree, {f"_{name}": _word(name) for name in NAME.findall(text)})


class _PrefixedMath(MathReader):
    def expand(self, name: str, args: tuple[Expr, ...]) -> Expr:
        return _function(name.removeprefix("_"), *args)


def _function(name: str, *args: Expr) -> Expr:
    special = _UNLIKE_MATHML.get((name, len(args)))
    return special(*args) if special else call(name, *args)


def _word(text: str) -> Expr:
    if not IDENTIFIER.fullmatch(text):
        return number(float(text))
    return _RESERVED.get(text, symbol(text))


def _parse(text: str) -> Any:
    """The syntax tree from `petab`'s parser. Going on through SymPy would rewrite the formula."""
    from petab.v1.math import sympify as grammar

    lexer = grammar.PetabMathExprLexer(grammar.InputStream(text))
    parser = grammar.PetabMathExprParser(grammar.CommonTokenStream(lexer))
    for stage in (lexer, parser):
        stage.removeErrorListeners()
        stage.addErrorListener(grammar.MathErrorListener())
    try:
        return parser.petabExpression().getChild(0)
    except ValueError as error:
        column = re.search(r"at \d+:(\d+)", str(error))
        rest = text[int(column[1]) :] if column else ""
        place = f"at '{rest[:20]}'" if rest else "at its end"
        raise InputError(f"the formula '{text[:200]}' cannot be read {place}") from None


def _is_token(tree: Any) -> bool:
    return tree.getChildCount() == 0 or (tree.getChildCount() == 1 and tree.getText() in _OPERATORS)


def _convert(tree: Any) -> Expr:
    parts = [each.getText() if _is_token(each) else each for each in tree.getChildren()]
    match parts:
        case [str(word)]:
            return _word(word)
        case [inner] | ["(", inner, ")"]:
            return _convert(inner)
        case [str(operator), operand]:
            return call(_OPERATORS[operator], _convert(operand))
        case [left, str(operator), right]:
            return call(_OPERATORS[operator], _convert(left), _convert(right))
    return _function(parts[0], *map(_convert, parts[2].children[::2]))
