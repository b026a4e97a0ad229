"""How many submodels a model unfolds into. Each level of nesting can multiply them."""

import re
from collections.abc import Iterable, Mapping, Sequence
from graphlib import CycleError, TopologicalSorter

import libsbml

_COMMENT = re.compile(r"/\*.*?\*/|(?://|#)[^\n]*", re.DOTALL)
_MODULE = re.compile(r"\b(?:model|module)\s+\*?\s*(\w+)(.*?)\bend\b", re.DOTALL)
_CALL = re.compile(r"(\w+)\s*\(")


def count_submodels(texts: Iterable[str]) -> int:
    """The most in any model that these SBML or Antimony files define."""
    parts: dict[str, list[str]] = {}
    for text in texts:
        found = _in_sbml(text) if text.lstrip().startswith("<") else _in_antimony(text)
        for name, inner in found.items():
            parts.setdefault(name, []).extend(inner)
    # In one file a model may go by the name of the imported one that it stands for.
    parts = {name: [x for x in inner if x in parts and x != name] for name, inner in parts.items()}
    counts: dict[str, int] = {}
    try:
        for name in TopologicalSorter(parts).static_order():
            counts[name] = sum(1 + counts[each] for each in parts[name])
    except CycleError:  # the readers refuse that themselves
        pass
    return max(counts.values(), default=0)


def _in_antimony(text: str) -> Mapping[str, Sequence[str]]:
    text = _COMMENT.sub("", text)
    bodies = dict(_MODULE.findall(text)) | {"": _MODULE.sub("", text)}
    return {name: _CALL.findall(body) for name, body in bodies.items()}


def _in_sbml(text: str) -> Mapping[str, Sequence[str]]:
    if "listOfSubmodels" not in text:
        return {}
    document = libsbml.readSBMLFromString(text)
    if (comp := document.getPlugin("comp")) is None:
        return {}
    models = [each for each in (document.getModel(), *comp.getListOfModelDefinitions()) if each]
    return {
        **{each.getId(): [each.getModelRef()] for each in comp.getListOfExternalModelDefinitions()},
        **{
            each.getId(): [x.getModelRef() for x in each.getPlugin("comp").getListOfSubmodels()]
            for each in models
        },
    }
