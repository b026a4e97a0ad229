"""One submodel as a PEtab problem of its own, in the version of the root model's."""

import re
from collections.abc import Callable, Collection, Mapping

import libsbml
import pandas as pd
import yaml

from toposieve.errors import Faults
from toposieve.formats import sbml_editing
from toposieve.formats.models import open_model
from toposieve.formats.petab import cells
from toposieve.formats.petab.formulas import NAME, parse_formula, plain
from toposieve.formats.petab.mapping import apply_mapping
from toposieve.formats.petab.reader import ProblemFiles, read_tables
from toposieve.formats.printing import to_petab
from toposieve.formats.tables import Row, Table, format_table
from toposieve.problem.expression import Expr
from toposieve.problem.study import Parameter

_FORMULAS = ("observableFormula", "noiseFormula", "targetValue")
_KEYWORDS = ("parameterScale", "observableTransformation", "noiseDistribution")
_NUMBERS = ("time", "measurement", "lowerBound", "upperBound")
# Tables mark text that starts with a sign, but other tools must be able to read "-1;2".
_GUARDED_LIST = re.compile(r"(?<![^\t\n])'(?=-[\d.e+-]+;[\w.;+-]+[\t\n])")
Record = dict[str, str]


def submodel_files(
    problem: ProblemFiles,
    witness: Mapping[str, float],
    fixed: Collection[str],
    rewrite: Callable[[Expr], Expr],
) -> dict[str, bytes]:
    """The files by name. `witness` has every parameter; the `fixed` are estimated no longer.

    `rewrite` is applied to every formula of the model and the tables.
    """
    version, faults = problem.index.version, Faults()
    tables = read_tables(problem.index, faults)
    model = open_model(problem.index.model)
    sbml = model.document.getModel()
    aliases = apply_mapping(tables["mapping"], sbml, faults)
    faults.raise_any()
    records = {kind: _records(each, kind, rewrite) for kind, each in tables.items()}
    records["parameter"] = _parameter_records(records["parameter"], problem, witness, fixed)
    # PEtab allows no size or initial amount in that table. The model itself gets their values.
    records["parameter"] = [
        each
        for each in records["parameter"]
        if each["estimate"] in ("1", "true")
        or not (sbml.getCompartment(each["parameterId"]) or sbml.getSpecies(each["parameterId"]))
    ]
    # Mapped local parameters are global now.
    records["mapping"] = [x for x in records["mapping"] if "." not in x.get("modelEntityId", "")]

    sbml_editing.rewrite_formulas(sbml, model.network(), rewrite)
    sbml_editing.set_values(sbml, {aliases.get(name, name): x for name, x in witness.items()})
    text = " ".join(" ".join([*x, *x.values()]) for each in records.values() for x in each)
    settings = " ".join(" ".join([*x, x.get("targetId", "")]) for x in records["condition"])
    set_later = {aliases.get(name, name) for name in NAME.findall(settings)}
    off = {aliases.get(name, name): witness[name] for name in fixed}
    off = {name: value for name, value in off.items() if name not in set_later}
    sbml_editing.remove_dead_reactions(sbml, model.network(), off, set(NAME.findall(text)))

    frames = {
        kind: pd.DataFrame(each, columns=None if each else tables[kind][0].columns).fillna("")
        for kind, each in records.items()
        if each or tables[kind]
    }
    texts = {
        f"{kind}s.tsv": _GUARDED_LIST.sub("", format_table(frame)) for kind, frame in frames.items()
    }
    texts["model.xml"] = libsbml.writeSBMLToString(model.document)
    texts["problem.yaml"] = _index(version, frames)
    return {name: content.encode() for name, content in texts.items()}


def _index(version: int, kinds: Collection[str]) -> str:
    files = {f"{kind}_files": [f"{kind}s.tsv"] for kind in kinds}
    if version == 2:
        model = {"model": {"location": "model.xml", "language": "sbml"}}
        index = {"format_version": "2.0.0", "model_files": model, "measurement_files": [], **files}
        return yaml.safe_dump(index, sort_keys=False)
    (parameters,) = files.pop("parameter_files")
    problems = [{"sbml_files": ["model.xml"], **files}]
    return yaml.safe_dump({"format_version": 1, "parameter_file": parameters, "problems": problems})


def _records(tables: list[Table], kind: str, rewrite: Callable[[Expr], Expr]) -> list[Record]:
    return [
        {column: _cell(row, column, kind, rewrite) for column in row.table.columns}
        for row in cells.rows_of(tables)
    ]


def _cell(row: Row, column: str, kind: str, rewrite: Callable[[Expr], Expr]) -> str:
    """The cell as PEtab spells it, however the user did."""
    cell = row.text(column)
    is_setting = kind == "condition" and column not in ("conditionId", "conditionName", "targetId")
    if column in _KEYWORDS:
        return cell.lower()
    if not (is_setting or column in (*_FORMULAS, *_NUMBERS) or column.endswith("Parameters")):
        return cell
    return ";".join(_value(part, row, column, rewrite) for part in cells.parts(row, column))


def _value(text: str, row: Row, column: str, rewrite: Callable[[Expr], Expr]) -> str:
    if (value := row.table.to_number(text)) is not None:
        return _number(value)
    if column not in _FORMULAS:
        return text
    formula = parse_formula(text)
    text = plain(text) if rewrite(formula) is formula else to_petab(rewrite(formula))
    return f"({text})" if text[0] in "-+" else text  # or a spreadsheet would run it


def _number(value: float) -> str:
    return repr(float(value)).removesuffix(".0")


def _parameter_records(
    records: list[Record],
    problem: ProblemFiles,
    witness: Mapping[str, float],
    fixed: Collection[str],
) -> list[Record]:
    given, version = {each["parameterId"]: each for each in records}, problem.index.version

    def record(parameter: Parameter) -> Record:
        name, value = parameter.id, witness[parameter.id]
        estimated = parameter.estimated and name not in fixed
        result = given.get(name) or {"parameterId": name, "lowerBound": "", "upperBound": ""}
        if name in fixed:
            keep = ("parameterId", "parameterName")  # bounds and priors do not hold for off values
            result = {column: cell if column in keep else "" for column, cell in result.items()}
        result["nominalValue"] = _number(value)
        result["estimate"] = str(estimated).lower() if version == 2 else str(int(estimated))
        if version == 1:
            result["parameterScale"] = parameter.scale if estimated else "lin"
        return result

    return [record(parameter) for parameter in problem.study.parameters]
