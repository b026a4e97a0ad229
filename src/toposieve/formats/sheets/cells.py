"""Cells that hold more than a plain number: clock times, logarithms, detection limits."""

import math
import re

from toposieve.errors import InputError
from toposieve.formats.grids import SPOILT
from toposieve.formats.sheets import units
from toposieve.formats.sheets.headings import Column
from toposieve.formats.tables import Row
from toposieve.problem.study import Censoring

_CLOCK = re.compile(r"(\d+):([0-5]\d)(?::([0-5]\d(?:\.\d+)?))?")
_BEYOND = re.compile(r"([<≤>≥])=?\s*(.+)")
_UNDETECTED = re.compile(r"b(lq|ql|ld|dl|lo[dq])|(<|below)\s*l?lo[dq]", re.IGNORECASE)


def label(row: Row, column: Column) -> str:
    if (cell := row.text(column.heading)).endswith(SPOILT):
        raise InputError(f"{row.place}: in {column.heading}, '{cell}' is not a name")
    return cell


def is_clock(row: Row, column: Column) -> bool:
    return bool(_CLOCK.fullmatch(row.text(column.heading)))


def time(row: Row, column: Column) -> tuple[float, str]:
    """The time and its unit. A clock time is in the heading's unit, or else in hours."""
    if clock := _CLOCK.fullmatch(row.text(column.heading)):
        leading = int(clock[1]) + int(clock[2]) / 60 + float(clock[3] or 0) / 3600
        if clock[3]:
            unit = column.unit or "h"
            return float(f"{leading * units.factor('h', unit):.12g}"), unit
        if not column.unit or units.factor(column.unit, "min") not in (1, 60):
            cause = "write it as h:mm:ss, or head the column 'time (h)' or 'time (min)'"
            raise InputError(f"{row.place}: '{clock[0]}' could be hours or minutes: {cause}")
        return float(f"{leading:.12g}"), column.unit
    if (value := row.number(column.heading)) < 0:
        raise InputError(f"{row.place}: the time is negative; experiments start at 0")
    return value, column.unit


def measured(row: Row, column: Column, limit: float) -> tuple[float, Censoring | None]:
    """A value as written, or the limit that it lies beyond; NaN if there is none."""
    cell = row.text(column.heading)
    if _UNDETECTED.fullmatch(cell):
        if math.isnan(limit):
            cause = "write it as, say, <0.05, or add a column 'LOQ'"
            raise InputError(f"{row.place}: '{cell}' needs its limit: {cause}")
        return limit, "left-censored"
    if beyond := _BEYOND.fullmatch(cell):
        limit = row.number_in(beyond[2], column.heading)
        return limit, "left-censored" if beyond[1] in "<≤" else "right-censored"
    return row.number(column.heading, math.nan), None


def linear(row: Row, column: Column, value: float) -> float:
    """`value`, or what it is the logarithm of."""
    if math.isinf(value) or (column.log_base and abs(value * math.log10(column.log_base)) > 300):
        cause = "is too large for a logarithm" if math.isfinite(value) else "must be finite"
        raise InputError(f"{row.place}: in {column.heading}, the value {cause}")
    return column.log_base**value if column.log_base else value
