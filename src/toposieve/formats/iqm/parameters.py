"""TopoFilter's parameter table: names, projections, bmin, bmax, islog, p0. Values are linear."""

import math
from collections.abc import Mapping

from toposieve.errors import Faults, InputError, did_you_mean
from toposieve.formats.tables import Row, Table
from toposieve.problem.study import Parameter

COLUMNS = ("names", "projections", "bmin", "bmax", "islog", "p0")
_TRUTH = {"1": True, "1.0": True, "true": True, "0": False, "0.0": False, "false": False, "": False}


def read_parameter_table(
    table: Table, model_values: Mapping[str, float]
) -> tuple[list[Parameter], dict[str, float]]:
    """The parameters, and the off value of each that is removable."""
    table.require("names", "bmin", "bmax")
    faults, parameters, projections = Faults(), {}, {}
    for name in table.columns:
        if name not in COLUMNS and (hint := did_you_mean(name, set(COLUMNS) - {*table.columns})):
            faults.add(table.place, f"unknown column '{name}'{hint}")
    for row in table.rows:
        name = row.text("names").strip("'")
        if name in parameters:
            faults.add(row.place, f"'{name}' is listed twice")
        elif name not in model_values:
            hint = did_you_mean(name, model_values)
            faults.add(row.place, f"'{name}' is not a constant parameter of the model{hint}")
        else:
            with faults.at():
                parameters[name] = _parameter(row, name, model_values[name])
                if not math.isnan(projection := row.number("projections", math.nan)):
                    projections[name] = projection
    faults.raise_any()
    return list(parameters.values()), projections


def _parameter(row: Row, name: str, model_value: float) -> Parameter:
    lower, upper = row.number("bmin"), row.number("bmax")
    if lower == upper:
        return Parameter(name, lower)
    is_log = _TRUTH.get(row.text("islog").lower())
    nominal = min(max(row.number("p0", model_value), lower), upper)
    checks = {
        "bmin and bmax must be finite, and bmin the smaller": not -math.inf
        < lower
        < upper
        < math.inf,
        "islog must be 0 or 1": is_log is None,
        "with islog, bmin must be above 0 (values are linear, not logarithms)": is_log
        and lower <= 0,
    }
    if causes := [f"{row.place}: {cause}" for cause, is_so in checks.items() if is_so]:
        raise InputError(*causes)
    if math.isnan(nominal):
        nominal = math.sqrt(lower * upper) if is_log else (lower + upper) / 2
    return Parameter(name, nominal, lower, upper, "log10" if is_log else "lin", estimated=True)
