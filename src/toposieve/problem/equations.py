"""A network as ordinary differential equations, with every rule written out."""

from collections.abc import Callable, Mapping
from graphlib import CycleError, TopologicalSorter

from toposieve.errors import InputError
from toposieve.problem.calculus import gradients
from toposieve.problem.expression import (
    ONE,
    TIME,
    ZERO,
    Expr,
    Rewriter,
    add,
    substitution,
    symbol,
    symbols_in,
    walk,
)
from toposieve.problem.network import Network


class Equations:
    """`variables` are the names that hold a value of their own; `derivatives` has those that flow.

    A concentration in a compartment of changing size is not a variable: its amount is, under the
    name that `amounts` gives.
    """

    def __init__(self, network: Network) -> None:
        self.network = network
        resized = {*network.rules, *network.rates}
        resized.update(name for event in network.events for name in event.assignments)
        self._diluted = {
            name: species.compartment
            for name, species in network.species.items()
            if species.compartment in resized and not species.is_amount and name in network.initial
        }
        self.amounts = {
            name: f"{name}@amount" for name in self._diluted if name not in network.rates
        }
        self.variables = [self.amounts.get(name, name) for name in network.initial]

        definitions = {**network.rules, **{each.id: each.rate for each in network.reactions}}
        for name, amount in self.amounts.items():
            definitions[name] = symbol(amount) / symbol(self._diluted[name])
        self._write_out = _resolver(definitions)
        self._flows = {name: self._write_out(flow) for name, flow in self._raw_flows().items()}
        self._without_rate_of = Rewriter(self._rate_of)
        self._in_progress: set[Expr] = set()
        self.derivatives = {name: self._without_rate_of(flow) for name, flow in self._flows.items()}

    def inline(self, formula: Expr) -> Expr:
        """`formula` in terms of variables and time alone."""
        return self._without_rate_of(self._write_out(formula))

    def initial_values(self, replace: Callable[[str, Expr], Expr]) -> dict[str, Expr]:
        """Each variable at the start, in terms of no other. `replace` may override any value."""
        values = {}
        for name, default in self.network.initial.items():
            value = self.inline(replace(name, default))
            if name in self.amounts:
                value *= self.inline(symbol(self._diluted[name]))
            values[self.amounts.get(name, name)] = value
        resolve = _resolver(values)
        return {name: resolve(symbol(name)) for name in values}

    def after_event(self, assigned: Mapping[str, Expr]) -> dict[str, Expr]:
        """New values of variables once names are `assigned`; a resized compartment dilutes."""
        new = {name: value for name, value in assigned.items() if name not in self.amounts}
        after = substitution(new)
        for name, compartment in self._diluted.items():
            size = self.inline(symbol(compartment))
            if name in self.amounts and name in assigned:
                new[self.amounts[name]] = assigned[name] * size
            elif name not in self.amounts and after(size) is not size:
                new[name] = assigned.get(name, symbol(name)) * size / after(size)
        return new

    def after_change(self, assigned: Mapping[str, Expr]) -> dict[str, Expr]:
        """Like `after_event`, for a new period, in which concentrations outlast a resizing."""
        new = {name: value for name, value in assigned.items() if name not in self.amounts}
        after = substitution(new)
        for name, amount in self.amounts.items():
            size = self.inline(symbol(self._diluted[name]))
            if name in assigned or after(size) is not size:
                new[amount] = assigned.get(name, self.inline(symbol(name))) * after(size)
        return new

    def _raw_flows(self) -> dict[str, Expr]:
        terms: dict[str, list[Expr]] = {}
        for reaction in self.network.reactions:
            for name, change in reaction.stoichiometry.items():
                terms.setdefault(name, []).append(change * symbol(reaction.id))
        flows = dict(self.network.rates)
        for name, species in self.network.species.items():
            if name in terms and name in self.network.initial and name not in flows:
                holds_amount = species.is_amount or name in self.amounts
                size = ONE if holds_amount else symbol(species.compartment)
                flows[self.amounts.get(name, name)] = add(*terms[name]) * species.conversion / size
        return flows

    def _rate_of(self, each: Expr) -> Expr:
        if each.op != "rate_of":
            return each
        if each in self._in_progress:
            raise InputError("a rate is defined by itself, through rateOf")
        self._in_progress.add(each)
        flows = {TIME: ONE, **{symbol(name): flow for name, flow in self._flows.items()}}
        (slopes,) = gradients(each.args, flows)
        total = add(ZERO, *(slope * self._without_rate_of(flows[x]) for x, slope in slopes.items()))
        self._in_progress.remove(each)
        return total


def _resolver(definitions: Mapping[str, Expr]) -> Rewriter:
    """A function that writes out `definitions`, which may refer to each other."""
    needs = {name: symbols_in(formula) for name, formula in definitions.items()}
    try:
        order = list(TopologicalSorter(needs).static_order())
    except CycleError as error:
        raise InputError(f"defined in a circle: {' -> '.join(error.args[1])}") from None
    resolved: dict[Expr, Expr] = {}
    resolve = Rewriter(lambda each: resolved.get(each, each))
    for name in order:
        if name in definitions:
            resolved[symbol(name)] = resolve(definitions[name])
    return resolve


class Dependence:
    """Tells whether formulas use any of some symbols, looking at each shared part once."""

    def __init__(self, *symbols: Expr) -> None:
        self._known = dict.fromkeys(symbols, True)

    def __call__(self, formula: Expr) -> bool:
        known = self._known
        if formula not in known:
            for each in walk([formula], known):
                known[each] = any(known[arg] for arg in each.args)
        return known[formula]
