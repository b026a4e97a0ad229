"""An SBML model of level 2 or 3, as a network."""

import logging
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

import libsbml

from toposieve.errors import Faults, InputError, did_you_mean
from toposieve.formats.limits import check_size
from toposieve.formats.mathml import MathReader, Scope
from toposieve.problem.expression import NAN, ONE, TIME, ZERO, Expr, add, number, symbol, symbols_in
from toposieve.problem.network import Event, Network, Reaction, Species


def to_network(model: libsbml.Model, path: Path) -> Network:
    check_size(path, model.getNumSpecies(), "species")
    check_size(path, model.getNumReactions(), "reactions")
    check_size(path, model.getNumParameters(), "parameters")
    return _Reader(model, path).network()


def _declared(model: libsbml.Model) -> Iterator[tuple[str, Expr]]:
    """Each name that holds a value, with the value written beside it."""
    for each in model.getListOfCompartments():
        yield each.getId(), number(each.getSize()) if each.isSetSize() else ONE
    for each in model.getListOfSpecies():
        size, is_amount = symbol(each.getCompartment()), _is_amount(each, model)
        if each.isSetInitialAmount():
            yield each.getId(), number(each.getInitialAmount()) / (1 if is_amount else size)
        elif each.isSetInitialConcentration():
            yield each.getId(), number(each.getInitialConcentration()) * (size if is_amount else 1)
        else:
            yield each.getId(), NAN
    for each in model.getListOfParameters():
        yield each.getId(), _value(each)
    for reaction in model.getListOfReactions():
        for _, each in _participants(reaction):
            if each.isSetId():
                yield each.getId(), _stoichiometry(each)


def _is_amount(species: libsbml.Species, model: libsbml.Model) -> bool:
    compartment = model.getCompartment(species.getCompartment())
    is_point = compartment is not None and compartment.getSpatialDimensionsAsDouble() == 0
    is_point &= model.getLevel() < 3  # from then on, dimensions bear only on units
    return species.getHasOnlySubstanceUnits() or is_point


def _value(parameter: libsbml.Parameter) -> Expr:
    return number(parameter.getValue()) if parameter.isSetValue() else NAN


def _participants(reaction: libsbml.Reaction) -> Iterator[tuple[int, libsbml.SpeciesReference]]:
    yield from ((-1, reaction.getReactant(i)) for i in range(reaction.getNumReactants()))
    yield from ((1, reaction.getProduct(i)) for i in range(reaction.getNumProducts()))


def _stoichiometry(reference: libsbml.SpeciesReference) -> Expr:
    if not reference.isSetStoichiometry():
        return ONE
    return number(reference.getStoichiometry() / reference.getDenominator())


class _Reader:
    def __init__(self, model: libsbml.Model, path: Path) -> None:
        self._model, self._path = model, path
        self._math = MathReader(model.getListOfFunctionDefinitions())
        self._faults = Faults()
        declared = list(_declared(model))
        self._initial = dict(declared)
        self._rules: dict[str, Expr] = {}
        self._rates: dict[str, Expr] = {}
        self._names = Counter(name for name, _ in declared)
        self._names.update(each.getId() for each in model.getListOfReactions() if each.isSetId())
        self._is_fixed = {
            each.getId(): each.getBoundaryCondition() or each.getConstant()
            for each in model.getListOfSpecies()
        }

    def network(self) -> Network:
        for name, count in self._names.items():
            if count > 1:
                self._fault(f"'{name}'", "this id is used more than once")
        self._read_assignments()
        network = Network(
            initial={name: x for name, x in self._initial.items() if name not in self._rules},
            rules=self._rules,
            rates=self._rates,
            species={each.getId(): self._species(each) for each in self._model.getListOfSpecies()},
            reactions=tuple(map(self._reaction, self._model.getListOfReactions())),
            events=tuple(
                self._event(each, position)
                for position, each in enumerate(self._model.getListOfEvents(), 1)
                if each.isSetTrigger() and each.getTrigger().isSetMath()
            ),
        )
        self._faults.raise_any()
        return network

    def _fault(self, part: str, cause: str) -> None:
        self._faults.add(f"{self._path}, {part}", cause)

    def _formula(self, holder: libsbml.SBase, part: str, scope: Scope | None = None) -> Expr:
        with self._faults.at(f"{self._path}, {part}"):
            try:
                formula = self._math(holder.getMath(), scope or {})
            except RecursionError:
                raise InputError("the formula is nested too deeply") from None
            for name in symbols_in(formula):
                if name != TIME.name:
                    self._check_name(name, part)
            return formula
        return NAN

    def _check_name(self, name: str, part: str) -> str:
        if name not in self._names:
            self._fault(part, f"'{name}' is not defined{did_you_mean(name, self._names)}")
        return name

    def _read_assignments(self) -> None:
        for each in self._model.getListOfInitialAssignments():
            part = f"initial assignment to '{each.getSymbol()}'"
            if each.isSetMath():
                self._initial[self._check_name(each.getSymbol(), part)] = self._formula(each, part)
        for each in self._model.getListOfRules():
            name = each.getVariable()
            if each.isAlgebraic():
                self._faults.add(str(self._path), "algebraic rules are not supported")
            elif name in self._rules or name in self._rates:
                self._fault(f"'{name}'", "it has more than one rule")
            elif each.isSetMath():
                part = f"rule for '{name}'"
                rules = self._rates if each.isRate() else self._rules
                rules[self._check_name(name, part)] = self._formula(each, part)

    def _species(self, species: libsbml.Species) -> Species:
        part = f"species '{species.getId()}'"
        factor = species.getConversionFactor() or self._model.getConversionFactor()
        return Species(
            compartment=self._check_name(species.getCompartment(), part),
            is_amount=_is_amount(species, self._model),
            conversion=symbol(self._check_name(factor, part)) if factor else ONE,
        )

    def _reaction(self, reaction: libsbml.Reaction) -> Reaction:
        part = f"reaction '{reaction.getId()}'"
        if reaction.isSetFast() and reaction.getFast():
            self._fault(part, "fast reactions are not supported")
        changes: dict[str, Expr] = {}
        for sign, each in _participants(reaction):
            name = each.getSpecies()
            if name not in self._is_fixed:
                self._fault(part, f"'{name}' is not a species{did_you_mean(name, self._is_fixed)}")
            elif not self._is_fixed[name]:
                changes[name] = add(changes.get(name, 0), sign * self._coefficient(each, part))
        changes = {name: change for name, change in changes.items() if change is not ZERO}
        for name in changes:
            if name in self._rules or name in self._rates:
                self._fault(
                    part, f"it changes '{name}', which has a rule and is no boundary species"
                )
        return Reaction(reaction.getId(), self._rate(reaction.getKineticLaw(), part), changes)

    def _coefficient(self, reference: libsbml.SpeciesReference, part: str) -> Expr:
        if reference.isSetStoichiometryMath() and reference.getStoichiometryMath().isSetMath():
            return self._formula(reference.getStoichiometryMath(), part)
        return symbol(reference.getId()) if reference.isSetId() else _stoichiometry(reference)

    def _rate(self, law: libsbml.KineticLaw | None, part: str) -> Expr:
        if law is None or not law.isSetMath():
            logging.getLogger("toposieve").warning(f"{self._path}, {part}: no rate law; using 0")
            return ZERO
        local = map(law.getParameter, range(law.getNumParameters()))
        return self._formula(law, part, {each.getId(): _value(each) for each in local})

    def _event(self, event: libsbml.Event, position: int) -> Event:
        name = event.getId() or f"#{position}"
        part, trigger = f"event '{name}'", event.getTrigger()
        delay, priority = (
            self._formula(each, part) if each is not None and each.isSetMath() else None
            for each in (event.getDelay(), event.getPriority())
        )
        if delay not in (None, ZERO):
            self._fault(part, "delayed events are not supported")
        assignments = {
            self._check_name(each.getVariable(), part): self._formula(each, part)
            for each in event.getListOfEventAssignments()
            if each.isSetMath()
        }
        for target in assignments:
            if target in self._rules:
                self._fault(part, f"it assigns to '{target}', which a rule defines")
        return Event(
            id=name,
            trigger=self._formula(trigger, part),
            assignments=assignments,
            priority=priority,
            initially_true=trigger.getInitialValue(),
            persistent=trigger.getPersistent(),
            values_from_trigger_time=event.getUseValuesFromTriggerTime(),
        )
