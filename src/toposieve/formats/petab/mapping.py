"""PEtab's mapping table, which gives other ids to things in the model."""

from collections.abc import Sequence

import libsbml

from toposieve.errors import Faults
from toposieve.formats.petab import cells
from toposieve.formats.tables import Table


def apply_mapping(tables: Sequence[Table], model: libsbml.Model, faults: Faults) -> dict[str, str]:
    """The aliases of the model's ids. A mapped `reaction.parameter` becomes global instead."""
    aliases = {}
    for name, row in cells.rows_by_id(tables, "petabEntityId", faults).items():
        target = cells.text(row, "modelEntityId")
        if target in ("", name):
            continue
        if model.getElementBySId(name) is not None and not _is_local(model.getElementBySId(name)):
            faults.add(row.place, f"the model already has an id '{name}'")
        elif model.getElementBySId(target) is not None:
            aliases[name] = target
        elif not _promote(model, target, name):
            faults.add(row.place, f"'{target}' is not in the model")
    return aliases


def _is_local(element: libsbml.SBase) -> bool:
    return element.getAncestorOfType(libsbml.SBML_KINETIC_LAW) is not None


def _promote(model: libsbml.Model, target: str, name: str) -> bool:
    reaction_id, _, local_id = target.partition(".")
    reaction = model.getReaction(reaction_id)
    law = None if reaction is None else reaction.getKineticLaw()
    if law is None or law.getParameter(local_id) is None:
        return False
    local = (law.removeLocalParameter if model.getLevel() > 2 else law.removeParameter)(local_id)
    parameter = model.createParameter()
    parameter.setId(name)
    parameter.setConstant(True)
    parameter.setValue(local.getValue())
    law.renameSIdRefs(local_id, name)
    return True
