"""Where each variable's values come from, in each kind of experiment."""

import math
from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property

from toposieve.problem.equations import Equations
from toposieve.problem.expression import ONE, ZERO, Expr, symbol
from toposieve.problem.study import Experiment, Study
from toposieve.structure.seen_part import seen_part


@dataclass
class ExperimentKind:
    """Experiments that differ only in their times and in the size of non-zero doses."""

    # Every formula that ever sets a variable or gives its derivative.
    sources: dict[str, list[Expr]]
    # What counts whatever is measured: triggers, and whatever must come to rest.
    watched: list[Expr]
    measured: dict[int, tuple[Expr, Expr]] = field(default_factory=dict)  # signal, noise by index


class Sources:
    def __init__(self, study: Study) -> None:
        self._study = study
        self._equations = equations = Equations(study.network)
        events = study.network.events
        self._triggers = [
            equations.inline(formula)
            for event in events
            for formula in (event.trigger, event.priority)
            if formula is not None
        ]
        self.flowing = set(equations.derivatives)
        self._lasting = [
            equations.initial_values(lambda name, _: symbol(_start(name))),
            equations.derivatives,
            *(equations.after_event(self._inlined(event.assignments)) for event in events),
        ]
        changes = [period.changes for each in study.experiments for period in each.periods]
        assigned = {name for values in self._lasting[1:] + changes for name in values}
        # The parameters that have the same value everywhere and always.
        self.unchanging = frozenset(study.parameter_ids) - assigned - set(equations.amounts)

    @cached_property
    def _settling(self) -> list[str]:
        """The variables that must come to rest: those that some measurement can see."""
        study = self._study
        changes = (f for e in study.experiments for p in e.periods for f in p.changes.values())
        formulas = {f for each in study.measurements for f in (each.formula, each.noise)}
        return list(Equations(seen_part(study.network, [*formulas, *changes])).derivatives)

    def settings(self) -> list[ExperimentKind]:
        measured: dict[str, dict[int, tuple[Expr, Expr]]] = defaultdict(dict)
        at_rest = {each.experiment for each in self._study.measurements if each.time == math.inf}
        for index, point in enumerate(self._study.measurements):
            formulas = self._equations.inline(point.formula), self._equations.inline(point.noise)
            measured[point.experiment][index] = formulas
        settings: dict[object, ExperimentKind] = {}
        for each in self._study.experiments:
            rests = each.id in at_rest or each.periods[0].start == -math.inf
            kind = rests, *(tuple(_rough(period.changes)) for period in each.periods)
            if kind not in settings:
                # With no measurements, a custom score may look at anything.
                everything = self._equations.variables if not measured else []
                watched = map(symbol, [*everything, *(self._settling if rests else [])])
                settings[kind] = ExperimentKind(self.of(each), [*self._triggers, *watched])
            settings[kind].measured.update(measured.get(each.id, {}))
        return list(settings.values())

    def of(self, *experiments: Experiment) -> dict[str, list[Expr]]:
        assignments = list(self._lasting)
        parameters = set(self._study.parameter_ids)
        defaults = self._inlined(self._study.network.initial)
        defaults |= {name: symbol(given(name)) for name in defaults if name in parameters}
        for each in experiments:
            first, *later = (self._inlined(period.changes) for period in each.periods)
            assignments.append({_start(name): value for name, value in (defaults | first).items()})
            assignments += map(self._equations.after_change, later)
            assignments.append({name: first[name] for name in first if name not in defaults})
        assignments.append({name: symbol(given(name)) for name in parameters - set(defaults)})
        sources: dict[str, dict[Expr, None]] = defaultdict(dict)
        for values in assignments:
            for name, formula in values.items():
                sources[name][formula] = None
        return {name: list(each) for name, each in sources.items() if name not in self.unchanging}

    def _inlined(self, values: Mapping[str, Expr]) -> dict[str, Expr]:
        return {name: self._equations.inline(formula) for name, formula in values.items()}


def given(parameter: str) -> str:
    """The name for a parameter's entry in the parameter vector, before anything changes it."""
    return f"{parameter}@given"


def _start(name: str) -> str:
    return f"{name}@start"


def _rough(changes: Mapping[str, Expr]) -> Iterable[tuple[str, Expr]]:
    for name, value in changes.items():
        yield name, ONE if value.op == "number" and value is not ZERO else value
