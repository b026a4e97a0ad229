"""Faults that show only once the model and all tables are read."""

import logging
from pathlib import Path

from toposieve.errors import Faults
from toposieve.formats.petab.cells import Scope
from toposieve.formats.tables import Row
from toposieve.problem.expression import NAN, Expr, symbols_in
from toposieve.problem.network import Network
from toposieve.problem.study import Study


def check_values(study: Study, model: Path, faults: Faults) -> None:
    """Whatever the model leaves without a value, a table must supply."""
    initial = study.network.initial.items()
    unset = {name for name, value in initial if value is NAN} - {*study.parameter_ids}
    if not unset:
        return
    always = unset & _names_used(study.network)
    formulas: dict[str, set[Expr]] = {each.id: set() for each in study.experiments}
    for point in study.measurements:
        formulas[point.experiment] |= {point.formula, point.noise}
    lacking: dict[str, list[str]] = {}
    for each in study.experiments:
        changes = (value for period in each.periods for value in period.changes.values())
        read = unset.intersection(symbols_in(*formulas[each.id], *changes))
        read.difference_update(*(period.changes for period in each.periods))
        for name in read | (always - each.periods[0].changes.keys()):
            lacking.setdefault(name, []).append(each.id)
    for name, experiments in sorted(lacking.items()):
        where = "" if len(experiments) == len(study.experiments) else f" in '{experiments[0]}'"
        remedy = "set it in the model, the parameter table or a condition"
        faults.add(str(model), f"'{name}' has no value{where}: {remedy}")


def _names_used(network: Network) -> set[str]:
    formulas = [*network.initial.values(), *network.rules.values(), *network.rates.values()]
    formulas += [species.conversion for species in network.species.values()]
    for reaction in network.reactions:
        formulas += [reaction.rate, *reaction.stoichiometry.values()]
    for event in network.events:
        formulas += [event.trigger, *event.assignments.values()]
    changing = (name for reaction in network.reactions for name in reaction.stoichiometry)
    return {*symbols_in(*formulas), *changing, *network.rates}


def check_use(rows: dict[str, Row], scope: Scope, faults: Faults) -> None:
    """A misspelt parameter would leave the one that was meant at the model's value."""
    initial = scope.network.initial
    others = [name for name in initial if name not in rows and name not in scope.network.species]
    unused = []
    for name, row in rows.items():
        if name not in initial and name not in scope.used:
            if hint := scope.hint(name, others):
                faults.add(row.place, f"'{name}' is in neither the model nor any formula{hint}")
            else:
                unused.append(name)
    if unused:
        place = rows[unused[0]].table.place
        logging.getLogger("toposieve").warning(f"{place}: nothing uses {', '.join(unused)}")
