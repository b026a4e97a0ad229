"""Ids that SBML allows, but that PEtab's tables would read as a number, a blank or the time."""

import re
from collections.abc import Collection, Mapping

import libsbml

from toposieve.problem.editing import fresh_name

_RESERVED = re.compile(r"(?i:inf|infinity|nan|true|false|time)|NA|None|NULL|null")


class TakenNames(set[str]):
    """The names in use, among which the reserved ones always are."""

    def __contains__(self, name: object) -> bool:
        return super().__contains__(name) or bool(_RESERVED.fullmatch(str(name)))


def replacements(names: Collection[str], taken: set[str]) -> dict[str, str]:
    new = {x: fresh_name(f"{x}_value", taken) for x in sorted(names) if _RESERVED.fullmatch(x)}
    taken.update(new.values())
    return new


def with_ids(sbml: str, new: Mapping[str, str]) -> str:
    if not new:
        return sbml
    document = libsbml.readSBMLFromString(sbml)
    model = document.getModel()
    for old, name in new.items():
        model.getElementBySId(old).setId(name)
        for element in (model, *model.getListOfAllElements()):
            element.renameSIdRefs(old, name)
    return libsbml.writeSBMLToString(document)
