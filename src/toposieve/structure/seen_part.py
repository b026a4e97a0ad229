"""The part of a network that some formulas can ever see."""

from collections.abc import Iterable, Mapping
from dataclasses import replace

from toposieve.problem.expression import Expr, symbol, symbols_in, walk
from toposieve.problem.network import Event, Network


def seen_part(network: Network, watched: Iterable[Expr]) -> Network:
    """The network in which all that can never affect the `watched` formulas stands still."""
    needs: dict[str, list[Expr]] = {name: [] for name in network.names}
    for name, formula in (*network.rules.items(), *network.rates.items()):
        needs[name].append(formula)
    for name, species in network.species.items():
        needs[name] += [symbol(species.compartment), species.conversion]
    for reaction in network.reactions:
        needs[reaction.id].append(reaction.rate)
        for name, change in reaction.stoichiometry.items():
            needs[name] += [reaction.rate, change]
    for event in network.events:
        for name, value in event.assignments.items():
            needs[name] += [value, *_timing(event)]
    starts = [part for f in network.initial.values() for part in walk([f]) if part.op == "rate_of"]
    seen, stack = set[str](), symbols_in(*watched, *starts)
    while stack:
        if (name := stack.pop()) not in seen:
            seen.add(name)
            stack += symbols_in(*needs.get(name, []))

    def kept(formulas: Mapping[str, Expr]) -> dict[str, Expr]:
        return {name: formula for name, formula in formulas.items() if name in seen}

    events = [replace(each, assignments=kept(each.assignments)) for each in network.events]
    return replace(
        network,
        rates=kept(network.rates),
        reactions=tuple(
            replace(each, stoichiometry=kept(each.stoichiometry)) for each in network.reactions
        ),
        events=tuple(each for each in events if each.assignments),
    )


def _timing(event: Event) -> list[Expr]:
    return [event.trigger] if event.priority is None else [event.trigger, event.priority]
