"""Turning the root model's SBML into a submodel's, keeping its names, units and annotations."""

import math
from collections.abc import Callable, Iterator, Mapping

import libsbml

from toposieve.formats.mathml import MathReader
from toposieve.formats.printing import to_mathml
from toposieve.problem.editing import varying_names
from toposieve.problem.expression import ZERO, Expr, substitution, symbols_in
from toposieve.problem.network import Network


def set_values(model: libsbml.Model, values: Mapping[str, float]) -> None:
    """Give the model's own parameters these values; other names are passed over."""
    for name, value in values.items():
        model.removeInitialAssignment(name)
        if (parameter := model.getParameter(name)) is not None:
            parameter.setValue(value)
        elif (compartment := model.getCompartment(name)) is not None:
            compartment.setSize(value)
        elif model.getSpecies(name) is not None:
            assignment = model.createInitialAssignment()
            assignment.setSymbol(name)
            assignment.setMath(libsbml.parseL3Formula(repr(value)))


def rewrite_formulas(
    model: libsbml.Model, network: Network, rewrite: Callable[[Expr], Expr]
) -> None:
    """Apply `rewrite` to every formula. Those that it leaves alone keep their spelling."""
    for holder, formula in _formulas(model, network):
        if (new := rewrite(formula)) is not formula:
            holder.setMath(to_mathml(new))
            if isinstance(holder, libsbml.KineticLaw):  # their values are in the formula now
                holder.getListOfParameters().clear()
                holder.getListOfLocalParameters().clear()


def remove_dead_reactions(
    model: libsbml.Model, network: Network, off: Mapping[str, float], needed: set[str]
) -> None:
    """Remove the reactions that the `off` values stop, unless something refers to them."""
    varying = varying_names(network)  # an event or a rule may switch it on again
    switch = substitution({n: x for n, x in off.items() if math.isfinite(x) and n not in varying})
    formulas = [formula for _, formula in _formulas(model, network)]
    needed = {*needed, *symbols_in(*formulas), *network.rules, *network.rates}
    needed.update(each.getSymbol() for each in model.getListOfInitialAssignments())
    needed.update(name for event in network.events for name in event.assignments)
    for position, reaction in reversed(list(enumerate(network.reactions))):
        element = model.getReaction(position)
        references = (*element.getListOfReactants(), *element.getListOfProducts())
        names = {reaction.id, *(each.getId() for each in references)}
        if switch(reaction.rate) is ZERO and not names & needed:
            model.removeReaction(position)


def _formulas(model: libsbml.Model, network: Network) -> Iterator[tuple[libsbml.SBase, Expr]]:
    holders = [*model.getListOfInitialAssignments(), *model.getListOfRules()]
    for event in model.getListOfEvents():
        holders += [event.getTrigger(), event.getPriority(), *event.getListOfEventAssignments()]
    read = MathReader(model.getListOfFunctionDefinitions())
    for holder in holders:
        if holder is not None and holder.isSetMath():
            yield holder, read(holder.getMath(), {})
    for element, reaction in zip(model.getListOfReactions(), network.reactions, strict=True):
        if element.isSetKineticLaw():
            yield element.getKineticLaw(), reaction.rate
