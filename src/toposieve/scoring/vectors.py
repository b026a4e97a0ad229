"""Parameter vectors from users' tables, and word of the solves that failed."""

import logging
from collections.abc import Callable, Collection, Mapping
from pathlib import Path
from typing import TypeAlias

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from toposieve.errors import Faults, InputError, did_you_mean
from toposieve.formats.tables import read_table
from toposieve.problem.evaluator import Floats, Status

ParameterTable: TypeAlias = pd.DataFrame | Path | str | None
# So that any table of results can be scored as it is.
RESULT_COLUMNS = frozenset(
    {"nllh", "chi2", "score", "kept", "irrelevant", "status", "reason", "evaluations", "error"}
    | {
        "failed_solves",
        "hits",
        "objective",
        "probability",
        "weight",
        "log_evidence",
        "aic",
        "aicc",
        "bic",
    }
)


def vectors(table: ParameterTable, defaults: Mapping[str, float]) -> Floats:
    """A row for each row of `table` and a column for each of `defaults`, which fill the gaps."""
    ids, nominal = list(defaults), np.array(list(defaults.values()), float)
    if table is None:
        return nominal[None]
    if isinstance(table, pd.DataFrame):
        names = _parameter_columns(table.columns.tolist(), ids, "the parameter table")
        given = _numbers(table if len(names) == table.shape[1] else table[names])
    elif not isinstance(table, str | Path):
        raise InputError(f"the parameters must be a DataFrame, not a {type(table).__name__}")
    else:
        sheet = read_table(table, expected=[*ids, *sorted(RESULT_COLUMNS)])
        names = _parameter_columns(list(sheet.columns), ids, sheet.place)
        given = sheet.numbers(names)
    values = np.tile(nominal, (len(given), 1))
    position = {name: index for index, name in enumerate(ids)}
    values[:, [position[name] for name in names]] = given
    return values


def report_failures(status: NDArray[np.int8], cause_in: Callable[[int], str]) -> None:
    """`cause_in` looks into the failure of one row."""
    log = logging.getLogger("toposieve")
    if not log.isEnabledFor(logging.WARNING):
        return
    for code in np.unique(status[status > Status.OVER_LIMIT]):
        rows = np.flatnonzero(status == code) + 1
        listed = ", ".join(map(str, rows[:5])) + (", ..." if len(rows) > 5 else "")
        reason = Status(code).reason
        if cause := cause_in(rows[0] - 1):
            reason += f"; in row {rows[0]}, {cause}" if len(rows) > 1 else f": {cause}"
        message = "%d of %d simulations failed (parameter row %s): %s"
        log.warning(message, len(rows), len(status), listed, reason)


def _parameter_columns(columns: list[str], ids: Collection[str], place: str) -> list[str]:
    faults, known = Faults(), set(ids)
    for name in columns:
        if name not in known and name not in RESULT_COLUMNS:
            faults.add(place, f"the column '{name}' is no parameter{did_you_mean(str(name), ids)}")
    if len(set(columns)) < len(columns):
        faults.add(place, "two columns have the same name")
    faults.raise_any()
    return [name for name in columns if name in known]


def _numbers(table: pd.DataFrame) -> Floats:
    try:
        return table.to_numpy(float, na_value=np.nan)
    except (TypeError, ValueError) as error:
        raise InputError(f"the parameter table: {error}") from None
