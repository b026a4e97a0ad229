"""The equations in terms of what a lane holds: inputs, states, and values that only jump."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace

from toposieve.engine.autocatalysis import Autocatalysis, Flux, signs_of
from toposieve.engine.filippov import with_clamps, with_sliding
from toposieve.engine.relevance import zero_when_off
from toposieve.engine.switches import Switches
from toposieve.problem.equations import Dependence, Equations
from toposieve.problem.expression import (
    ONE,
    TIME,
    Expr,
    substitution,
    symbol,
    symbols_in,
    where,
)
from toposieve.problem.network import Event, Network
from toposieve.structure.limits import with_limits


class System:
    """`changed` names what periods may assign, and `unbounded` what may be infinite.

    `signed` names what may be negative although the network starts it positive.
    """

    def __init__(
        self,
        network: Network,
        inputs: Sequence[str],
        changed: Sequence[str],
        unbounded: Collection[str] = (),
        signed: Collection[str] = (),
    ) -> None:
        self.network = network
        self._equations = equations = Equations(network)
        self.inputs = {name: symbol(f"@input.{name}") for name in inputs}
        # A period's change to a name arrives as a flag and a value.
        self.given = {name: (symbol(f"@has.{name}"), symbol(f"@given.{name}")) for name in changed}
        self._outside = {n: each for n, each in self.inputs.items() if n not in network.names}
        with_inputs = substitution(self._outside)
        initial = {n: with_inputs(v) for n, v in equations.initial_values(self._initial).items()}

        jumping = {name for event in network.events for name in event.assignments}
        moving = {equations.amounts.get(name, name) for name in (*jumping, *changed)}
        moving.update(equations.derivatives)
        by_experiment = Dependence(TIME, *(flag for flag, _ in self.given.values()))
        held = [name for name, value in initial.items() if name in moving or by_experiment(value)]
        constant = {name: initial[name] for name in initial.keys() - held}
        self._with_constants = substitution({**constant, **self._outside})
        unchanged = substitution({flag.name: 0 for flag, _ in self.given.values()})
        self._by_default = substitution({name: unchanged(initial[name]) for name in held})

        infinite = Dependence(*(self.inputs[name] for name in unbounded if name in self.inputs))
        self._unbounded = [self.inputs[name].name for name in unbounded if name in self.inputs]
        self._unbounded += [
            name
            for name in held
            if name not in equations.derivatives and (name in unbounded or infinite(initial[name]))
        ]
        self.initial = {symbol(name): self._with_limits(initial[name]) for name in held}
        self.states = [symbol(name) for name in equations.derivatives]
        self.jumping = [symbol(name) for name in held if name not in equations.derivatives]
        self.switches = Switches(self.states)
        self._zero_when_off = zero_when_off(Dependence(TIME, *self.states))
        rates = [self.switches.hold(self.formula(f)) for f in equations.derivatives.values()]
        written = [self._bind(event) for event in network.events]
        self.events = [replace(e, trigger=self.switches.hold(e.trigger)) for e in written]
        rates = with_sliding(rates, self.states, self.switches, self.events)
        self.derivatives = with_clamps(rates, self.states, self.switches, written)
        self._fluxes = self._bound_fluxes()
        self.autocatalysis = Autocatalysis(self._fluxes, self.states, self._signed(signed))

    def formula(self, formula: Expr) -> Expr:
        bound = self._with_constants(self._equations.inline(formula))
        return self._zero_when_off(self._with_limits(bound))

    def pools(self) -> list[frozenset[Expr]]:
        """The sets of states that reactions join, and that therefore share a unit."""
        pools = {x: frozenset([x]) for x in self.states}
        for _, changes in self._fluxes:
            joined = frozenset().union(*(pools.get(x, ()) for x in changes))
            if any(pools[x] != joined for x in changes if x in pools):
                pools |= dict.fromkeys(joined, joined)
        return list(dict.fromkeys(pools.values()))

    def before_start(self, formula: Expr) -> Expr:
        return self._by_default(self.formula(formula))

    def after_event(self, assigned: Mapping[str, Expr]) -> dict[Expr, Expr]:
        return self._bound(self._equations.after_event(assigned))

    def after_change(self) -> dict[Expr, Expr]:
        assigned = {
            name: where(flag, value, self._equations.inline(symbol(name)))
            for name, (flag, value) in self.given.items()
        }
        return self._bound(self._equations.after_change(assigned))

    def _bound_fluxes(self) -> list[Flux]:
        network, amounts = self.network, self._equations.amounts
        fluxes: list[Flux] = [
            (self.formula(rate), {symbol(name): ONE}) for name, rate in network.rates.items()
        ]
        for reaction in network.reactions:
            changes = {
                symbol(amounts.get(name, name)): self.formula(n * network.species[name].conversion)
                for name, n in reaction.stoichiometry.items()
            }
            fluxes.append((self.formula(reaction.rate), changes))
        return fluxes

    def _signed(self, names: Collection[str]) -> set[Expr]:
        written = self.network.initial
        names = {*names, *(name for name, value in written.items() if value.value < 0)}
        signed = {*map(symbol, names), *(self.inputs[n] for n in names if n in self.inputs)}
        values = [*self.initial.items()]
        values += [(symbol(n), f) for event in self.events for n, f in event.assignments.items()]
        signs = signs_of([value for _, value in values], signed)
        return signed | {
            name for name, value in values if name in self.jumping and -1 in signs[value]
        }

    def _bound(self, values: Mapping[str, Expr]) -> dict[Expr, Expr]:
        return {symbol(name): self._with_constants(value) for name, value in values.items()}

    def _initial(self, name: str, default: Expr) -> Expr:
        value = self.inputs.get(name, default)
        return where(*self.given[name], value) if name in self.given else value

    def _with_limits(self, formula: Expr) -> Expr:
        if self._unbounded and set(self._unbounded).intersection(symbols_in(formula)):
            return with_limits(formula, self._unbounded)
        return formula

    def _bind(self, event: Event) -> Event:
        return replace(
            event,
            trigger=self.formula(event.trigger),
            assignments={name: self.formula(value) for name, value in event.assignments.items()},
            priority=None if event.priority is None else self.formula(event.priority),
        )
