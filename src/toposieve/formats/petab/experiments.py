"""PEtab's conditions and experiments. Version 1 has an experiment for each pair of conditions."""

import math
from collections.abc import Sequence
from functools import cached_property

from toposieve.errors import Faults, InputError
from toposieve.formats.limits import check_size
from toposieve.formats.petab import cells
from toposieve.formats.petab.start import at_start, constants
from toposieve.formats.tables import Row, Table
from toposieve.problem.expression import NAN, Expr, symbol
from toposieve.problem.study import Experiment, Period

_UNCHANGED = Experiment("(model as it is)", (Period(0),))
Changes = dict[str, Expr]


def _target(name: str, place: str, scope: cells.Scope) -> str:
    network, target = scope.network, scope.aliases.get(name, name)
    if name in scope.parameters or target in scope.parameters:
        cause = "is in the parameter table, so no condition can set it"
    elif target in network.rules:
        cause = "is defined by a rule in the model, so no condition can set it"
    elif target not in network.initial:
        cause = "is no parameter, species or compartment of the model"
        cause += scope.hint(name, network.initial)
    else:
        return target
    raise InputError(f"{place}: '{name}' {cause}")


class ConditionPairs:
    """Version 1: a row of the condition table, perhaps after equilibration under another."""

    def __init__(self, tables: Sequence[Table], scope: cells.Scope, faults: Faults) -> None:
        self._scope = scope
        self._experiments: dict[tuple[str, str], Experiment] = {}
        self.conditions: dict[str, Changes] = {}
        targets: dict[Table, dict[str, str]] = {table: {} for table in tables}
        for table in tables:
            check_size(table.place, len(table.rows), "experiments")
            for column in table.columns:
                if column not in ("conditionId", "conditionName"):
                    with faults.at():
                        targets[table][column] = _target(column, f"{table.place}, header", scope)
        for name, row in cells.rows_by_id(tables, "conditionId", faults).items():
            self.conditions[name] = changes = {}
            for column, target in targets[row.table].items():
                if cells.text(row, column):
                    with faults.at():
                        changes[target] = scope.formula(row, column)

    def all(self) -> list[Experiment]:
        alone = [Experiment(name, (Period(0, each),)) for name, each in self.conditions.items()]
        return alone or [_UNCHANGED]

    def of(self, row: Row) -> Experiment:
        """The experiment that a row of the measurement table belongs to."""
        columns = ("preequilibrationConditionId", "simulationConditionId")
        before, during = pair = cells.text(row, columns[0]), cells.text(row, columns[1])
        if pair not in self._experiments:
            for column in columns if before else columns[1:]:
                cells.reference(row, column, self.conditions, "the condition table")
            changes = self.conditions[during]
            if before:
                first = Period(-math.inf, self.conditions[before])
                second = Period(0, self._after_equilibration(self.conditions[before], changes))
                self._experiments[pair] = Experiment(f"{before}:{during}", (first, second))
            else:
                self._experiments[pair] = Experiment(during, (Period(0, changes),))
        return self._experiments[pair]

    def _after_equilibration(self, before: Changes, changes: Changes) -> Changes:
        """Only the state carries over. Constants are as if this condition ran by itself."""
        network, parameters = self._scope.network, self._scope.parameters
        old, new = at_start(network, parameters, before), at_start(network, parameters, changes)
        suspects = [*(name for name in before if name in self._constants), *self._derived]
        following = [name for name in suspects if old(symbol(name)) is not new(symbol(name))]
        result = {name: new(symbol(name)) for name in (*changes, *following)}
        for name in following:
            if name in before and result[name] is NAN:
                raise InputError(f"'{name}' is set for pre-equilibration, but has no value after")
        return result

    @cached_property
    def _constants(self) -> set[str]:
        return set(constants(self._scope.network))

    @cached_property
    def _derived(self) -> list[str]:
        initial = self._scope.network.initial.items()
        return [name for name, x in initial if x.op != "number" and name in self._constants]


class Timetables:
    """Version 2: conditions applied at the times that the experiment table gives."""

    def __init__(
        self,
        conditions: Sequence[Table],
        experiments: Sequence[Table],
        scope: cells.Scope,
        faults: Faults,
    ) -> None:
        self._scope = scope
        self.conditions: dict[str, Changes] = {}
        for row in cells.rows_of(conditions):
            with faults.at():
                changes = self.conditions.setdefault(cells.identifier(row, "conditionId"), {})
                if row.text("targetId") or row.text("targetValue"):
                    target = _target(row.text("targetId"), row.place, scope)
                    _merge(changes, {target: scope.formula(row, "targetValue")}, row)
        timetables: dict[str, dict[float, Changes]] = {}
        for row in cells.rows_of(experiments):
            with faults.at():
                self._add(row, timetables.setdefault(cells.identifier(row, "experimentId"), {}))
        place = experiments[0].place if experiments else ""
        check_size(place, len(timetables), "experiments")
        self._experiments = dict.fromkeys(timetables, _UNCHANGED)
        for name, timetable in timetables.items():
            with faults.at(f"{place}, experiment '{name}'"):
                self._experiments[name] = self._experiment(name, timetable)

    def all(self) -> list[Experiment]:
        alone = (self._experiment(name, {0: each}) for name, each in self.conditions.items())
        return list(self._experiments.values()) or list(alone) or [_UNCHANGED]

    def of(self, row: Row) -> Experiment:
        """The experiment that a row of the measurement table belongs to."""
        if not cells.text(row, "experimentId"):
            return _UNCHANGED
        known = self._experiments
        return known[cells.reference(row, "experimentId", known, "the experiment table")]

    def _add(self, row: Row, timetable: dict[float, Changes]) -> None:
        time = row.number("time")
        if time == math.inf:
            raise InputError(f"{row.place}: a period cannot start at inf (-inf equilibrates)")
        changes = timetable.setdefault(time, {})
        if cells.text(row, "conditionId"):
            name = cells.reference(row, "conditionId", self.conditions, "the condition table")
            _merge(changes, self.conditions[name], row)

    def _experiment(self, name: str, timetable: dict[float, Changes]) -> Experiment:
        if max(timetable, default=-math.inf) == -math.inf:
            timetable = {**timetable, 0: {}}
        first, *later = sorted(timetable)
        # Even the first changes are computed from the values that they replace.
        clock = first if math.isfinite(first) else 0
        current = at_start(self._scope.network, self._scope.parameters, {}, clock)
        opening = Period(first, {target: current(x) for target, x in timetable[first].items()})
        return Experiment(name, (opening, *(Period(time, timetable[time]) for time in later)))


def _merge(changes: Changes, more: Changes, row: Row) -> None:
    if twice := [name for name in more if name in changes]:
        raise InputError(*(f"{row.place}: '{name}' is set twice at once" for name in twice))
    changes.update(more)
