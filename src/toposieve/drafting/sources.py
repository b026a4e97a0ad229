"""The files given to `init`, each recognised by what it holds."""

from dataclasses import dataclass, field
from pathlib import Path

import libsbml

from toposieve.drafting.wording import listed
from toposieve.errors import Faults, InputError
from toposieve.formats.grids import read_grids, read_text
from toposieve.formats.iqm import parameters as topofilter
from toposieve.formats.iqm.experiment import read_experiment
from toposieve.formats.iqm.formulas import FormulaReader
from toposieve.formats.iqm.measurements import measurement_tables
from toposieve.formats.iqm.model import read_iqm_model
from toposieve.formats.iqm.syntax import is_iqm
from toposieve.formats.models import open_model
from toposieve.formats.sheets.headings import EXPECTED, LABELS, Vocabulary, time_column
from toposieve.formats.sheets.readings import Sheet, read_conditions, read_sheet
from toposieve.formats.tables import Table, tables_in
from toposieve.problem.equations import Equations
from toposieve.problem.network import Network
from toposieve.problem.protocol import Protocol


@dataclass(frozen=True)
class Model:
    network: Network
    formulas: FormulaReader = field(default_factory=FormulaReader)
    sbml: str = ""  # the user's own document, with its names and annotations


@dataclass
class Sources:
    order: list[Path]  # as the files were given
    sheets: list[Sheet] = field(default_factory=list)
    conditions: list[Protocol] = field(default_factory=list)  # from tables
    experiments: dict[Path, Protocol] = field(default_factory=dict)  # from .exp files
    parameter_table: Table | None = None
    notes: list[str] = field(default_factory=list)


def read_model_file(path: Path) -> Model:
    model = Model(*read_iqm_model(path)) if is_iqm(read_text(path)) else _read_sbml(path)
    faults = Faults()
    with faults.at(str(path)):
        Equations(model.network).initial_values(lambda _, formula: formula)  # finds circles
    faults.raise_any()
    return model


def _read_sbml(path: Path) -> Model:
    file = open_model(path)
    options = libsbml.ConversionProperties()
    options.addOption("promoteLocalParameters", True)  # so that they can be estimated
    file.document.convert(options)
    return Model(file.network(), sbml=libsbml.writeSBMLToString(file.document))


def read_sources(paths: list[Path], model: Model, vocabulary: Vocabulary) -> Sources:
    sources, faults, seen = Sources(paths), Faults(), set()
    for path in paths:
        with faults.at():
            if path.resolve() in seen:
                raise InputError(f"{path}: given twice, so its data would count double")
            seen.add(path.resolve())
            if path.suffix.lower() == ".exp":
                sources.experiments[path] = read_experiment(path, model.network, model.formulas)
            else:
                _read_tables(path, vocabulary, sources)
    units = {sheet.time_unit: sheet.place for sheet in sources.sheets if sheet.time_unit}
    if len(units) > 1:
        found = listed(f"{unit} in {place}" for unit, place in units.items())
        faults.add("", f"times are in {found}: give them all in the model's unit")
    faults.raise_any()
    sources.notes += dict.fromkeys(note for sheet in sources.sheets for note in sheet.notes)
    sources.notes += [f"The model's unit of time is that of the data ({unit})." for unit in units]
    return sources


def _read_tables(path: Path, vocabulary: Vocabulary, sources: Sources) -> None:
    grids = read_grids(path)
    expected = (*EXPECTED, *topofilter.COLUMNS)
    tables = measurement_tables(path, grids) or tables_in(path, grids, expected)
    skipped, faults = [], Faults()
    for table in tables:
        with faults.at():
            if time := time_column(table, vocabulary):
                sources.sheets.append(read_sheet(table, vocabulary, time))
            elif {"bmin", "bmax"} & set(table.columns):
                if sources.parameter_table:
                    raise InputError(f"{table.place}: only one parameter table can be given")
                sources.parameter_table = table
            elif _lists_conditions(table):
                sources.conditions += read_conditions(table, vocabulary)
            else:
                skipped.append(table)
    if len(skipped) == len(tables):
        for table in skipped:
            found = listed(f"'{name}'" for name in table.columns)
            faults.add(table.place, f"no column 'time' among {found} (for steady states, give inf)")
    faults.raise_any()
    sources.notes += [f"{table.place} has no column 'time', and is left out." for table in skipped]


def _lists_conditions(table: Table) -> bool:
    labels = [name for name in table.columns if name in LABELS]
    return bool(labels) and len({row.text(labels[0]) for row in table.rows}) == len(table.rows)
