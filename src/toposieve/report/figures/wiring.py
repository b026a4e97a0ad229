"""The root model as steps between species, each with the hypotheses that act on it."""

import math
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass

from toposieve.problem.equations import Equations
from toposieve.problem.expression import ZERO, Expr, mul, symbols_in, walk
from toposieve.problem.space import ModelSpace
from toposieve.problem.study import Study
from toposieve.structure.sources import Sources


@dataclass(frozen=True)
class DrawnStep:
    """A reaction, or one term of a derivative that is given outright."""

    name: str
    inputs: list[str]
    outputs: list[str]
    modifiers: list[str]
    hypotheses: list[str]
    reversible: bool

    @property
    def species(self) -> list[str]:
        return [*self.inputs, *self.outputs, *self.modifiers]


def steps_of(study: Study, space: ModelSpace) -> list[DrawnStep]:
    network = study.network
    equations, sources = Equations(network), Sources(study).of(*study.experiments)
    owner = {name: each.id for each in space.hypotheses for name in each.off_values}
    shown = {*network.species, *network.rates}
    steps = []
    for name, rate, changes in _reactions(study):
        rate = equations.inline(rate)
        used = [each.partition("@")[0] for each in symbols_in(rate)]
        behind = [each for each in symbols_in(rate) if each not in equations.derivatives]
        for each in behind:  # constants may be set from other constants
            found = set(symbols_in(*sources.get(each, ()))) - {*behind, *equations.derivatives}
            behind += sorted(found)
        hypotheses = (owner.get(each.partition("@")[0]) for each in behind)
        steps.append(
            DrawnStep(
                name,
                [each for each, change in changes.items() if change < 0],
                [each for each, change in changes.items() if change > 0],
                [each for each in used if each in shown and not changes.get(each)],
                list(dict.fromkeys(filter(None, hypotheses))),
                _has_reverse_term(rate, {each for each, change in changes.items() if change > 0}),
            )
        )
    return [each for each in steps if each.inputs or each.outputs]


def _reactions(study: Study) -> Iterator[tuple[str, Expr, dict[str, float]]]:
    for each in study.network.reactions:
        changes = {
            name: _terms(change)[0][0]
            for name, change in each.stoichiometry.items()
            if change is not ZERO
        }
        yield each.id, each.rate, changes
    # A term that leaves one variable and enters another is one step.
    by_term: dict[Expr, dict[str, float]] = defaultdict(dict)
    for name, derivative in study.network.rates.items():
        for sign, term in _terms(derivative):
            by_term[term][name] = sign
    for term, changes in by_term.items():
        yield ", ".join(f"d{name}/dt" for name in changes), term, changes


def _terms(formula: Expr) -> list[tuple[float, Expr]]:
    """The summands without their numeric coefficients, each with its sign."""
    terms, waiting = [], [(1.0, formula)]
    for sign, each in waiting:
        if each.op == "add":
            waiting += [(sign, arg) for arg in each.args]
        elif each.op == "mul" and each.args[0].op == "number":
            waiting.append((math.copysign(1, sign * each.args[0].value), mul(*each.args[1:])))
        else:
            terms.append(
                (sign * (math.copysign(1, each.value) if each.op == "number" else 1), each)
            )
    return terms


def _has_reverse_term(rate: Expr, products: set[str]) -> bool:
    return any(
        sign < 0 and not products.isdisjoint(symbols_in(term))
        for each in walk([rate])
        if each.op == "add"
        for sign, term in _terms(each)
    )
