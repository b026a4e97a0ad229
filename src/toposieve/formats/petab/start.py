"""What formulas are worth at the start of a simulation."""

from collections.abc import Collection, Mapping

from toposieve.errors import InputError
from toposieve.problem.editing import varying_names
from toposieve.problem.expression import TIME, Expr, Rewriter, number
from toposieve.problem.network import Network


def at_start(
    network: Network, parameters: Collection[str], changes: Mapping[str, Expr], time: float = 0
) -> Rewriter:
    """A function that leaves only `parameters` in a formula, given these initial `changes`."""
    unfinished: set[str] = set()

    def definition(name: str) -> Expr:
        for source in ({TIME.name: number(time)}, changes, network.initial, network.rules):
            if name in source:
                return source[name]
        return next(reaction.rate for reaction in network.reactions if reaction.id == name)

    def resolve(each: Expr) -> Expr:
        if each.op != "symbol" or each.name in parameters:
            return each
        if each.name in unfinished:
            raise InputError(f"the initial value of '{each.name}' depends on itself")
        unfinished.add(each.name)
        try:
            return rewrite(definition(each.name))
        finally:
            unfinished.remove(each.name)

    rewrite = Rewriter(resolve)
    return rewrite


def constants(network: Network) -> list[str]:
    """The parameters and compartments that nothing in the model changes."""
    changing = {*network.species, *varying_names(network)}
    return [name for name in network.initial if name not in changing]
