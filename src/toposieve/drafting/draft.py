"""The steps from a model and its data files to the tables of a PEtab problem."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path

import pandas as pd

from toposieve.drafting.bounds import guess_parameters
from toposieve.drafting.conditions import find_conditions
from toposieve.drafting.merging import Merger
from toposieve.drafting.observations import Observations, check_definitions
from toposieve.drafting.roles import Usage, constant_values
from toposieve.drafting.sources import read_model_file, read_sources
from toposieve.drafting.switches import Switchboard
from toposieve.drafting.wording import listed
from toposieve.errors import Faults, InputError, did_you_mean
from toposieve.formats.iqm.parameters import read_parameter_table
from toposieve.formats.petab.formulas import parse_formula
from toposieve.formats.petab_writer import hypothesis_table, parameter_table
from toposieve.formats.sbml_writer import to_sbml
from toposieve.formats.sheets.headings import Vocabulary
from toposieve.problem.expression import NAN, Expr, number, symbols_in
from toposieve.problem.space import Hypothesis
from toposieve.problem.study import Parameter


@dataclass(frozen=True)
class Wishes:
    """The options of `init`."""

    maybe: list[str]
    observe: Mapping[str, str]
    scaled: list[str]
    fix: list[str]
    ignore: list[str]
    noise: float | None
    span: float
    equilibrate: bool


class Draft:
    """`sbml` and `tables` are the problem; `notes` say what was assumed."""

    def __init__(self, model_path: Path, data: list[Path], wishes: Wishes) -> None:
        self._wishes, self._model = wishes, read_model_file(model_path)
        self._network = self._model.network
        self._taken = {*self._network.names, "time", "inf", "nan", "true", "false"}
        check_definitions(wishes.observe, self._network)
        vocabulary = Vocabulary(self._network, wishes.observe, wishes.ignore)
        self._sources = read_sources(data, self._model, vocabulary)
        design = find_conditions(self._sources, set(self._taken), wishes.equilibrate)
        self._protocols = design.protocols
        self._observations = Observations(design.readings, wishes.observe)
        self.notes = [*self._sources.notes, *design.notes]
        self._check_names()
        parameters, hypotheses = self._choose_parameters()
        self._fill_in_values(parameters)
        merger = Merger(self._network, self._protocols, {x.id for x in parameters}, self._taken)
        if merger.set_at_start and any(each.rested_in for each in design.readings):
            cause = "cannot be set by a formula after a pre-equilibration"
            raise InputError(f"{listed(merger.set_at_start)} {cause}")
        scaled = set(wishes.scaled).union(*(sheet.arbitrary for sheet in self._sources.sheets))
        self._observations.add_all(
            merger.network, merger.renamed, scaled, wishes.noise, self._taken
        )
        self.notes += self._observations.notes() or ["There are no data yet."]
        is_unchanged = merger.network is self._model.network and self._model.sbml
        self.sbml = self._model.sbml if is_unchanged else to_sbml(merger.network, model_path.stem)
        self.tables: dict[str, pd.DataFrame] = {
            "conditions": merger.condition_table(),
            "observables": self._observations.observable_table(),
            "measurements": self._observations.measurement_table(),
            "parameters": parameter_table([*parameters, *self._observations.parameters]),
            "hypotheses": hypothesis_table(hypotheses),
        }

    def _check_names(self) -> None:
        faults, constants = Faults(), constant_values(self._network)
        for name in self._wishes.fix:
            if math.isnan(constants.get(name, math.nan)):
                hint = did_you_mean(name, set(constants) - {name})
                faults.add("--fix", f"the model has no constant '{name}' with a value{hint}")
        for name in self._wishes.scaled:
            if name not in self._observations.formulas:
                hint = did_you_mean(name, self._observations.formulas)
                faults.add("--scaled", f"the data have no quantity '{name}'{hint}")
        faults.raise_any()

    def _choose_parameters(self) -> tuple[list[Parameter], list[Hypothesis]]:
        usage = Usage(self._network, self._formulas_outside_model())
        inputs = self._inputs()
        board = Switchboard(self._network, usage, inputs)
        values = {x: y for x, y in constant_values(self._network).items() if x not in inputs}
        table = self._sources.parameter_table
        given = read_parameter_table(table, values) if table else None
        maybe = self._wishes.maybe or ([] if given else board.likely_names())
        hypotheses = board.hypotheses(maybe, self._taken)
        self._network = board.network
        switched = [name for each in hypotheses for name in each.off_values]
        fixed = {name: values.pop(name) for name in self._wishes.fix if name in values}
        if given:
            parameters = [each for each in given.parameters if each.id not in fixed]
            projections = {x: y for x, y in given.projections.items() if x not in switched}
            hypotheses += [Hypothesis(name, {name: off}) for name, off in projections.items()]
            self.notes.append(f"Bounds are from {given.place}; other parameters are fixed.")
            switched += projections
        else:
            doubted = set(switched) - board.passengers
            parameters, notes = guess_parameters(values, usage, doubted, self._wishes.span)
            self.notes += notes
        nominal = constant_values(self._network) | {each.id: each.nominal for each in parameters}
        listed_ids = {each.id for each in parameters}
        parameters += [
            Parameter(name, nominal[name]) for name in switched if name not in listed_ids
        ]
        self.notes += board.notes if self._wishes.maybe else _doubts(maybe)
        return parameters, [_parked(each, board.passengers, nominal) for each in hypotheses]

    def _formulas_outside_model(self) -> list[Expr]:
        formulas = [parse_formula(text) for text in self._observations.formulas.values()]
        for each in self._protocols:
            formulas += [*each.settings.values(), *each.changes.values()]
            formulas += [x for e in each.events for x in (e.trigger, *e.assignments.values())]
        return formulas

    def _inputs(self) -> set[str]:
        """The names that every condition sets, so that the model's own value never counts."""
        set_by = [{*each.settings, *each.changes} for each in self._protocols]
        formulas = [x for each in self._protocols for x in each.settings.values()]
        own = {x for each in self._protocols for x, y in each.changes.items() if x in symbols_in(y)}
        return set.intersection(*set_by) - {*symbols_in(*formulas), *own}

    def _fill_in_values(self, parameters: list[Parameter]) -> None:
        """Give a value to everything that the model leaves without one."""
        missing = [name for name, value in self._network.initial.items() if value is NAN]
        guesses = {each.id: each.nominal for each in parameters if not math.isnan(each.nominal)}
        if zeros := [name for name in missing if name not in guesses]:
            self.notes.append(f"Taken as 0, as the model gives no value: {listed(zeros)}.")
        if missing:
            values = {name: number(guesses.get(name, 0)) for name in missing}
            self._network = replace(self._network, initial={**self._network.initial, **values})


def _doubts(names: list[str]) -> list[str]:
    text = "No --maybe was given, so these are all hypotheses; delete those you are sure of"
    return [f"{text} from hypotheses.tsv: {listed(names)}."] if names else []


def _parked(hypothesis: Hypothesis, passengers: set[str], nominal: dict[str, float]) -> Hypothesis:
    """A constant that only goes with a switch stays at its nominal value: 0 could give 0/0."""
    off_values = {x: nominal[x] if x in passengers else y for x, y in hypothesis.off_values.items()}
    return replace(hypothesis, off_values=off_values)
