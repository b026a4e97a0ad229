"""IQM Tools experiments (.exp)."""

import logging
from pathlib import Path

from toposieve.errors import Faults, InputError, did_you_mean
from toposieve.formats.iqm.formulas import FormulaReader, scope_of
from toposieve.formats.iqm.syntax import Tree, read_sections
from toposieve.problem.expression import TIME, ZERO, Expr, substitution, symbol, symbols_in, where
from toposieve.problem.network import Event, Network
from toposieve.problem.protocol import Protocol

_FORMS = {
    "INITIAL PARAMETER AND STATE SETTINGS": "setting",
    "PARAMETER CHANGES": "change",
    "STATE CHANGES": "jump",
}


def read_experiment(path: Path, network: Network, formulas: FormulaReader) -> Protocol:
    reader, faults = _ExperimentReader(network, formulas), Faults()
    sections = read_sections(path, "EXPERIMENT", _FORMS)
    for section, form in _FORMS.items():
        for statement in sections[section]:
            with faults.at(statement.place):
                getattr(reader, form)(statement.place, *statement.parse(form).children)
    for name, place in reader.unused.items():
        faults.add(place, f"'{name}' is not in the model{did_you_mean(name, network.initial)}")
    faults.raise_any()
    return Protocol(path.stem, str(path), reader.settings, reader.changes, tuple(reader.events))


class _ExperimentReader:
    def __init__(self, network: Network, formulas: FormulaReader) -> None:
        self._network, self._formulas = network, formulas
        self._running = scope_of(network.names)
        self._helpers: dict[str, Expr] = {}
        self.unused: dict[str, str] = {}  # a helper that nothing reads is a misspelt parameter
        self.settings: dict[str, Expr] = {}
        self.changes: dict[str, Expr] = {}
        self.events: list[Event] = []

    def setting(self, place: str, target: str, zero: str | None, tree: Tree) -> None:
        """Settings take effect one after another."""
        name = str(target)
        scope = {each: symbol(each) for each in (*self._network.initial, *self._helpers)}
        value = self._at_start(self._formulas(tree, scope))
        if zero is not None and (float(zero) or name not in self._network.species):
            hint = did_you_mean(name, self._network.species)
            raise InputError(f"'{name}({zero})' is not the initial value of a state{hint}")
        if name in self._network.names:
            self.settings[self._settable(name)] = value
        else:
            self._helpers[name], self.unused[name] = value, place

    def _at_start(self, formula: Expr, path: tuple[str, ...] = ()) -> Expr:
        """`formula` in terms of the model's own parameters, given the settings so far."""
        values = {TIME.name: ZERO}
        for name in symbols_in(formula):
            self.unused.pop(name, None)
            if name in path:
                raise InputError(f"the initial value of '{name}' depends on itself")
            if name in self.settings or name in self._helpers:
                values[name] = {**self.settings, **self._helpers}[name]
            elif name in self._network.species or name in self._network.rules:
                given = {**self._network.initial, **self._network.rules}[name]
                values[name] = self._at_start(given, (*path, name))
        return substitution(values)(formula)

    def _settable(self, name: str) -> str:
        if name not in self._network.initial:
            hint = did_you_mean(name, self._network.initial)
            raise InputError(f"'{name}' is neither a state nor a parameter of the model{hint}")
        return name

    def change(self, place: str, target: str, tree: Tree) -> None:
        name = self._settable(str(target))
        compartments = {each.compartment for each in self._network.species.values()}
        if name in self._network.species or name in compartments:
            raise InputError(f"'{name}' is not a parameter; only parameters can follow a formula")
        if name in self.settings or name in self.changes:
            raise InputError(f"'{name}' is already set in this experiment")
        if tree.data == "steps":
            entries = [self._formulas(each, self._running) for each in tree.children]
            self.changes[name] = _steps(entries, place)
        else:
            self.changes[name] = self._formulas(tree, self._running)

    def jump(self, place: str, word: str, time: Tree, *pairs: Tree) -> None:
        if word != "time":
            raise InputError("a state change begins with 'time = '")
        assignments = {
            self._settable(str(name)): self._formulas(value, self._running)
            for name, value in zip(pairs[::2], pairs[1::2], strict=True)
        }
        trigger = self._formulas(time, self._running) <= TIME
        self.events.append(Event("change", trigger, assignments, initially_true=False))


def _steps(entries: list[Expr], place: str) -> Expr:
    """As in IQM Tools, a value holds up to and at the next time; the last holds otherwise."""
    if len(entries) % 2 or len(entries) < 4:
        raise InputError("a step list needs two or more pairs of time and value")
    times, values = entries[::2], entries[1::2]
    known = [time.value for time in times if time.op == "number"]
    if known != sorted(known):
        raise InputError("the times of a step list must increase")
    result = values[-1]
    for end, value in reversed(list(zip(times[1:], values, strict=False))):
        result = where(end >= TIME, value, result)
    if times[0].op == "number" and times[0].value <= 0:
        return result
    logging.getLogger("toposieve").warning(
        f"{place}: until its first time, a step list has its last value, as in IQM Tools"
    )
    return where(times[0] > TIME, values[-1], result)
