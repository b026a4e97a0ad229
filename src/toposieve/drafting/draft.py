"""The steps from a model and its data files to the tables of a PEtab problem."""

import math
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from toposieve.drafting.conditions import find_conditions
from toposieve.drafting.merging import Merger
from toposieve.drafting.observations import Observations, check_definitions
from toposieve.drafting.roles import constant_values
from toposieve.drafting.sources import read_model_file, read_sources
from toposieve.drafting.unknowns import Unknowns
from toposieve.drafting.wishes import Wishes
from toposieve.drafting.wording import listed
from toposieve.errors import Faults, InputError, did_you_mean
from toposieve.formats.petab.formulas import parse_formula
from toposieve.formats.petab_writer import hypothesis_table, parameter_table
from toposieve.formats.sbml_writer import to_sbml
from toposieve.formats.sheets.headings import Vocabulary
from toposieve.problem.network import Network

_RESERVED = ("time", "inf", "nan", "true", "false")


@dataclass(frozen=True)
class Draft:
    sbml: str
    tables: dict[str, pd.DataFrame]
    notes: list[str]  # what was assumed


def draft(model_path: Path, data: list[Path], wishes: Wishes) -> Draft:
    model = read_model_file(model_path)
    taken = {*model.network.names, *_RESERVED}
    check_definitions(wishes.observe, model.network)
    sources = read_sources(data, model, Vocabulary(model.network, wishes.observe, wishes.ignore))
    design = find_conditions(sources, set(taken), wishes.equilibrate)
    seen = Observations(design.readings, wishes.observe)
    _check_names(wishes, model.network, seen.formulas)
    observed = map(parse_formula, seen.formulas.values())
    unknowns = Unknowns(
        model.network, design.protocols, observed, sources.parameter_table, wishes, taken
    )
    merger = Merger(unknowns.network, design.protocols, {x.id for x in unknowns.parameters}, taken)
    if merger.set_at_start and any(each.rested_in for each in design.readings):
        raise InputError(f"{listed(merger.set_at_start)} cannot be set after a pre-equilibration")
    scaled = set(wishes.scaled).union(*(sheet.arbitrary for sheet in sources.sheets))
    seen.add_all(merger.network, merger.renamed, scaled, wishes.noise, taken)
    tables = {
        "conditions": merger.condition_table(),
        "observables": seen.observable_table(),
        "measurements": seen.measurement_table(),
        "parameters": parameter_table([*unknowns.parameters, *seen.parameters]),
        "hypotheses": hypothesis_table(unknowns.hypotheses),
    }
    is_unchanged = merger.network is model.network and model.sbml
    sbml = model.sbml if is_unchanged else to_sbml(merger.network, model_path.stem)
    return Draft(sbml, tables, [*sources.notes, *design.notes, *seen.notes(), *unknowns.notes])


def _check_names(wishes: Wishes, network: Network, quantities: Collection[str]) -> None:
    faults, constants = Faults(), constant_values(network)
    for name in wishes.fix:
        if math.isnan(constants.get(name, math.nan)):
            hint = did_you_mean(name, set(constants) - {name})
            faults.add("--fix", f"the model has no constant '{name}' with a value{hint}")
    for name in wishes.scaled:
        if name not in quantities:
            faults.add("--scaled", f"the data have no '{name}'{did_you_mean(name, quantities)}")
    faults.raise_any()
