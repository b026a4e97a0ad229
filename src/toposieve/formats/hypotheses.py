"""hypotheses.tsv: which parameters can be switched off, and how."""

import re
import unicodedata
from collections.abc import Iterable
from dataclasses import replace
from graphlib import CycleError, TopologicalSorter
from pathlib import Path

from toposieve.errors import Faults, InputError, did_you_mean
from toposieve.formats.limits import check_size
from toposieve.formats.tables import Row, read_table
from toposieve.problem.expression import NAN
from toposieve.problem.space import Hypothesis, ModelSpace
from toposieve.problem.study import Parameter, Study

_COLUMNS = ("parameterId", "offValue", "hypothesisId", "requires", "prior")


def read_hypotheses(path: Path, study: Study) -> tuple[Study, ModelSpace]:
    """The model space, and the study with every switchable constant among its parameters."""
    table, faults = read_table(path, expected=_COLUMNS), Faults()
    table.require("parameterId")
    check_size(table.place, len(table.rows), "hypotheses")
    absent = [name for name in _COLUMNS if name not in table.columns]
    for column in table.columns:
        if column not in _COLUMNS and (hint := did_you_mean(column, absent)):
            faults.add(table.place, f"unknown column '{column}'{hint}")
    groups: dict[str, list[Row]] = {}
    owners: dict[str, str] = {}
    for row in table.rows:
        parameter = row.text("parameterId")
        with faults.at(row.place):
            if parameter in owners:
                raise InputError(f"'{parameter}' is listed twice")
            owners[parameter] = row.text("hypothesisId") or parameter
            groups.setdefault(owners[parameter], []).append(row)
            study = with_parameter(study, parameter)
    _check_lookalikes(groups, faults)
    ids = {**owners, **{name: name for name in groups}}
    hypotheses = [_hypothesis(name, rows, ids, faults) for name, rows in groups.items()]
    try:
        TopologicalSorter({each.id: each.requires for each in hypotheses}).prepare()
    except CycleError as error:
        circle = " requires ".join(reversed(error.args[1]))
        hint = "to switch parameters together, give them one hypothesisId"
        faults.add(groups[error.args[1][0]][0].place, f"{circle}; {hint}")
    faults.raise_any()
    return study, ModelSpace(tuple(hypotheses))


def with_parameter(study: Study, name: str) -> Study:
    """The study with `name` among its parameters: a model's constant joins at its own value."""
    network = study.network
    if any(each.id == name for each in study.parameters):
        return study
    if not name:
        raise InputError("parameterId is blank")
    if name not in network.names:
        hint = did_you_mean(name, [*study.parameter_ids, *network.initial])
        raise InputError(f"'{name}' is in neither the parameter table nor the model{hint}")
    if any(name in period.changes for each in study.experiments for period in each.periods):
        raise InputError(f"'{name}' is set by a condition, so it cannot be switched off")
    if name in network.species:
        raise InputError(f"'{name}' is a species; switch a parameter for its initial value instead")
    value = network.initial.get(name, NAN)
    if value is NAN or value.op != "number":
        raise InputError(f"'{name}' is no constant with a number in the model, so it has no 'on'")
    return replace(study, parameters=(*study.parameters, Parameter(name, value.value)))


def _check_lookalikes(groups: dict[str, list[Row]], faults: Faults) -> None:
    """A slip in a hypothesisId would split one hypothesis in two."""
    spellings: dict[str, str] = {}
    for name, rows in groups.items():
        if name != rows[0].text("parameterId"):
            plain = " ".join(unicodedata.normalize("NFKC", name).casefold().rstrip(".").split())
            if (other := spellings.setdefault(plain, name)) != name:
                faults.add(
                    rows[0].place, f"'{name}' is nearly '{other}': spell them alike or apart"
                )


def _hypothesis(name: str, rows: list[Row], ids: dict[str, str], faults: Faults) -> Hypothesis:
    if re.search("[;,]", name):
        faults.add(rows[0].place, f"the id '{name}' must not hold ';' or ','")
    off_values, priors = {}, set()
    for row in rows:
        with faults.at():
            off_values[row.text("parameterId")] = row.number("offValue", 0.0)
        with faults.at():
            if (prior := row.number("prior", None)) is not None:
                priors.add(prior)
                if not 0 <= prior <= 1:
                    faults.add(row.place, f"prior must be a probability, not {prior:g}")
                elif len(priors) > 1:
                    faults.add(row.place, f"'{name}' is given different priors")
    requires = dict.fromkeys(other for row in rows for other in _required(row, ids, faults))
    return Hypothesis(name, off_values, tuple(requires), min(priors, default=Hypothesis.prior))


def _required(row: Row, ids: dict[str, str], faults: Faults) -> Iterable[str]:
    for other in filter(None, map(str.strip, re.split("[;,]", row.text("requires")))):
        if other in ids:
            yield ids[other]
        else:
            faults.add(
                row.place,
                f"it requires '{other}', which is no hypothesis{did_you_mean(other, ids)}",
            )
