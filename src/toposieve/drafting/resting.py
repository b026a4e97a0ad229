"""A model whose clock stands still while it comes to rest, so that no timed stimulus begins."""

from dataclasses import replace

from toposieve.problem.editing import with_formulas
from toposieve.problem.equations import Dependence
from toposieve.problem.expression import TIME, Expr, Rewriter, apply, substitution, where
from toposieve.problem.network import Network

_JUST_BEFORE = -1e-12  # a stimulus that begins at time 0 has not yet begun


def uses_time(network: Network) -> bool:
    formulas = [*network.rules.values(), *network.rates.values()]
    formulas += [each.rate for each in network.reactions]
    return any(map(Dependence(TIME), [*formulas, *(each.trigger for each in network.events)]))


def stopped_while(is_resting: Expr, network: Network) -> Network:
    is_timed, earlier = Dependence(TIME), substitution({TIME.name: _JUST_BEFORE})
    comparisons = Rewriter(lambda x: earlier(x) if x.op in ("lt", "le", "eq") else x)
    at_zero = substitution({TIME.name: 0})

    def stopped(formula: Expr) -> Expr:
        if not is_timed(formula):
            return formula
        resting = at_zero(comparisons(formula))
        if formula.op in ("lt", "le", "eq", "and", "or", "not"):
            return apply("or", is_resting & resting, ~is_resting & formula)
        return where(is_resting, resting, formula)

    return replace(with_formulas(network, stopped), initial=network.initial)
