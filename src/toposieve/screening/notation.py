"""Invariants written out for people, as text and as LaTeX."""

import re
from collections.abc import Sequence

import numpy as np
import sympy as sp

from toposieve.problem.expression import symbols_in
from toposieve.problem.symbolic import to_sympy
from toposieve.structure.invariants.invariant import Invariant


def written(invariant: Invariant) -> dict[str, object]:
    """`expression` is for SymPy, in the model's own parameters; the rest is text."""
    terms, definitions = _terms(invariant), _definitions(invariant)
    expression = sp.Add(*(coefficient * monomial for coefficient, monomial in terms))
    names = {
        x: _latex_name(x.name) for f in (expression, *definitions.values()) for x in f.free_symbols
    }
    names |= {each: _latex_name(each.name) for each in definitions}

    def text(formula: sp.Expr) -> str:
        return str(formula).replace("**", "^")

    def latex(formula: sp.Expr) -> str:
        return sp.latex(formula, symbol_names=names, mul_symbol=r"\,")

    for name in reversed(definitions):
        expression = expression.xreplace({name: definitions[name]})
    return {
        "invariant": _sum([(text(c), text(m), c.is_Add) for c, m in terms], "*") + " = 0",
        "where": ";".join(f"{name} = {text(x)}" for name, x in definitions.items()),
        "monomials": ";".join(text(monomial) for _, monomial in terms),
        "latex": _sum([(latex(c), latex(m), c.is_Add) for c, m in terms], r" \, ") + " = 0",
        "latex_where": ";".join(f"{latex(name)} = {latex(x)}" for name, x in definitions.items()),
        "expression": expression,
    }


def _terms(invariant: Invariant) -> list[tuple[sp.Expr, sp.Expr]]:
    products = [_product(invariant.constants, powers) for powers in invariant.powers]
    return [
        (
            sp.factor_terms(
                sp.Add(*(sp.Rational(w) * k for w, k in zip(weights, products, strict=True) if w))
            ),
            _product(invariant.observables, exponents),
        )
        for weights, exponents in zip(
            invariant.weights.T.tolist(), invariant.exponents, strict=True
        )
    ]


def _product(names: Sequence[str], powers: np.ndarray) -> sp.Expr:
    return sp.Mul(*(sp.Symbol(n) ** int(power) for n, power in zip(names, powers, strict=True)))


def _definitions(invariant: Invariant) -> dict[sp.Symbol, sp.Expr]:
    """Those that this invariant needs, each after the ones that it uses."""
    needed = set(invariant.constants)
    for name, formula in reversed(list(invariant.definitions.items())):
        needed.update(symbols_in(formula) if name in needed else ())
    symbols = {name: sp.Symbol(name) for name in needed}
    return {
        symbols[n]: to_sympy(x, symbols) for n, x in invariant.definitions.items() if n in needed
    }


def _sum(terms: list[tuple[str, str, bool]], times: str) -> str:
    """Keeps the order of the monomials, which SymPy would not."""
    parts = []
    for coefficient, monomial, is_sum in terms:
        coefficient = f"({coefficient})" if is_sum else coefficient
        if coefficient in ("1", "-1"):
            parts.append(coefficient[:-1] + monomial)
        else:
            parts.append(coefficient if monomial == "1" else coefficient + times + monomial)
    return re.sub(r"\+ - ?", "- ", " + ".join(parts))


def _latex_name(name: str) -> str:
    stem = name.rstrip("'")
    return r"{\mathit{" + re.sub("[_#]", r"\\\g<0>", stem) + "}" + name[len(stem) :] + "}"
