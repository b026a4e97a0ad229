"""Small tools for deriving one network from another."""

import re
import unicodedata
from collections.abc import Callable, Container, Mapping
from dataclasses import replace

from toposieve.problem.expression import Expr
from toposieve.problem.network import Network


def fresh_name(wish: str, taken: Container[str]) -> str:
    """An id that reads like `wish`, is valid in SBML and PEtab, and is not taken."""
    plain = unicodedata.normalize("NFKD", wish.replace("µ", "u")).encode("ascii", "ignore")
    stem = re.sub(r"\W+", "_", plain.decode()).strip("_")
    stem = stem if stem[:1].isalpha() else f"c{stem}"
    name, count = stem, 1
    while name in taken:
        count += 1
        name = f"{stem}_{count}"
    return name


def varying_names(network: Network) -> set[str]:
    """The names that reactions, rules or events give a value to."""
    return {
        *network.rules,
        *network.rates,
        *(reaction.id for reaction in network.reactions),
        *(name for reaction in network.reactions for name in reaction.stoichiometry),
        *(name for event in network.events for name in event.assignments),
    }


def with_formulas(network: Network, rewrite: Callable[[Expr], Expr]) -> Network:
    """The network with `rewrite` applied to each of its formulas."""

    def each_of(formulas: Mapping[str, Expr]) -> dict[str, Expr]:
        return {name: rewrite(formula) for name, formula in formulas.items()}

    return replace(
        network,
        initial=each_of(network.initial),
        rules=each_of(network.rules),
        rates=each_of(network.rates),
        reactions=tuple(
            replace(each, rate=rewrite(each.rate), stoichiometry=each_of(each.stoichiometry))
            for each in network.reactions
        ),
        events=tuple(
            replace(
                each,
                trigger=rewrite(each.trigger),
                assignments=each_of(each.assignments),
                priority=None if each.priority is None else rewrite(each.priority),
            )
            for each in network.events
        ),
    )
