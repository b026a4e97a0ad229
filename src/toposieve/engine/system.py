"""The equations in terms of what a lane holds: inputs, states, and values that only jump."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace

from toposieve.engine.slots import Slot
from toposieve.engine.switches import Switches
from toposieve.problem.equations import Dependence, Equations
from toposieve.problem.expression import (
    INFINITY,
    TIME,
    ZERO,
    Expr,
    substitution,
    symbol,
    symbols_in,
    where,
)
from toposieve.problem.network import Event, Network
from toposieve.structure.limits import with_limits


class System:
    """`changed` names what periods may assign; `unbounded`, what may be infinite."""

    def __init__(
        self,
        network: Network,
        inputs: Sequence[str],
        changed: Sequence[str],
        unbounded: Collection[str] = (),
    ) -> None:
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
        self.derivatives = [
            self.switches.hold(self.formula(f)) for f in equations.derivatives.values()
        ]
        self.events = [self._bind(event) for event in network.events]
        self._add_pacers()

    def formula(self, formula: Expr) -> Expr:
        return self._with_limits(self._with_constants(self._equations.inline(formula)))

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
            trigger=self.switches.hold(self.formula(event.trigger)),
            assignments={name: self.formula(value) for name, value in event.assignments.items()},
            priority=None if event.priority is None else self.formula(event.priority),
        )

    def _add_pacers(self) -> None:
        for index, speed in enumerate(self.switches.pacers):
            self.states.append(symbol(f"@pacer.{index}"))
            self.initial[self.states[-1]] = ZERO
            self.derivatives.append(where(Slot.END.symbol < INFINITY, speed, 0))
