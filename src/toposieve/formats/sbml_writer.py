"""A network as SBML level 3 version 2."""

import math
from collections.abc import Callable

import libsbml

from toposieve.formats.printing import to_mathml
from toposieve.problem.editing import fresh_name, varying_names
from toposieve.problem.expression import ONE, ZERO, Expr, node, symbols_in
from toposieve.problem.network import Event, Network, Reaction


def to_sbml(network: Network, name: str = "model") -> str:
    """The text of an SBML file that means the same as `network`."""
    document = libsbml.SBMLDocument(3, 2)
    _Writer(document.createModel(), network).write(name)
    return libsbml.writeSBMLToString(document)


def _condition(formula: Expr) -> libsbml.ASTNode:
    """The formula as a truth value, which is how it stands in a piecewise."""
    piecewise = to_mathml(node("where", (formula, ONE, ZERO)))
    return piecewise.getChild(1).deepCopy()


class _Writer:
    def __init__(self, model: libsbml.Model, network: Network) -> None:
        self._model, self._network = model, network
        self._taken = network.names
        self._varying = varying_names(network)

    def write(self, name: str) -> None:
        network = self._network
        compartments = {each.compartment for each in network.species.values()}
        for each in (*network.initial, *network.rules):
            if each in network.species:
                self._species(each)
            elif each in compartments:
                compartment = self._declare(self._model.createCompartment(), each)
                compartment.setSpatialDimensions(3)
                self._start(each, compartment.setSize)
            else:
                self._start(each, self._declare(self._model.createParameter(), each).setValue)
        for each, formula in network.rules.items():
            _assign(self._model.createAssignmentRule(), each, formula)
        for each, formula in network.rates.items():
            _assign(self._model.createRateRule(), each, formula)
        for reaction in network.reactions:
            self._reaction(reaction)
        for event in network.events:
            self._event(event)
        self._model.setId(self._fresh(name))

    def _fresh(self, wish: str) -> str:
        name = fresh_name(wish, self._taken)
        self._taken.add(name)
        return name

    def _declare(self, element: libsbml.SBase, name: str) -> libsbml.SBase:
        element.setId(name)
        element.setConstant(name not in self._varying)
        return element

    def _start(self, name: str, set_value: Callable[[float], object]) -> None:
        formula = self._network.initial.get(name)
        if formula is not None and formula.op != "number":
            self._assign_at_start(name, formula)
        elif formula is not None and not math.isnan(formula.value):
            set_value(formula.value)

    def _assign_at_start(self, name: str, formula: Expr) -> None:
        assignment = self._model.createInitialAssignment()
        assignment.setSymbol(name)
        assignment.setMath(to_mathml(formula))

    def _species(self, name: str) -> None:
        given, species = self._network.species[name], self._model.createSpecies()
        species.setId(name)
        species.setCompartment(given.compartment)
        species.setHasOnlySubstanceUnits(given.is_amount)
        species.setConstant(False)
        species.setBoundaryCondition(name in self._network.rules or name in self._network.rates)
        if given.conversion is not ONE:
            species.setConversionFactor(given.conversion.name)
        self._start(
            name, species.setInitialAmount if given.is_amount else species.setInitialConcentration
        )

    def _reaction(self, given: Reaction) -> None:
        reaction = self._model.createReaction()
        reaction.setId(given.id or self._fresh("reaction"))
        reaction.setReversible(
            any(each.op == "add" for each in (given.rate, *given.rate.args[-1:]))
        )
        reaction.createKineticLaw().setMath(to_mathml(given.rate))
        for name, change in given.stoichiometry.items():
            is_used_up = change.op == "number" and change.value < 0
            reference = reaction.createReactant() if is_used_up else reaction.createProduct()
            reference.setSpecies(name)
            reference.setConstant(change.op == "number")
            if change.op == "number":
                reference.setStoichiometry(abs(change.value))
            else:
                reference.setId(self._fresh(f"{name}_per_{reaction.getId()}"))
                _assign(self._model.createAssignmentRule(), reference.getId(), change)
        for name in symbols_in(given.rate):
            if name in self._network.species and name not in given.stoichiometry:
                reaction.createModifier().setSpecies(name)

    def _event(self, given: Event) -> None:
        event = self._model.createEvent()
        event.setId(self._fresh(given.id))
        event.setUseValuesFromTriggerTime(given.values_from_trigger_time)
        trigger = event.createTrigger()
        trigger.setMath(_condition(given.trigger))
        trigger.setInitialValue(given.initially_true)
        trigger.setPersistent(given.persistent)
        if given.priority is not None:
            event.createPriority().setMath(to_mathml(given.priority))
        for name, formula in given.assignments.items():
            _assign(event.createEventAssignment(), name, formula)


def _assign(element: libsbml.SBase, name: str, formula: Expr) -> None:
    element.setVariable(name)
    element.setMath(to_mathml(formula))
