"""The measurements in a data table, and the conditions in a table without times."""

import math
import re
import unicodedata
from collections import defaultdict
from dataclasses import dataclass, replace
from pathlib import Path

from toposieve.errors import Faults, InputError, did_you_mean
from toposieve.formats.limits import check_size
from toposieve.formats.sheets.headings import Column, Role, Vocabulary, classify
from toposieve.formats.tables import Row, Table
from toposieve.problem.expression import number
from toposieve.problem.protocol import Protocol, Reading

_SUMMARY_ROWS = ("total", "sum", "mean", "average")


@dataclass(frozen=True)
class Sheet:
    path: Path
    name: str  # of the sheet, or else of the file
    place: str
    readings: list[Reading]
    arbitrary: set[str]  # the quantities in arbitrary units
    time_unit: str
    notes: list[str]


def read_sheet(table: Table, vocabulary: Vocabulary, time: Column) -> Sheet:
    check_size(table.place, len(table.rows), "rows")
    reader, faults = _Reader(table, vocabulary, classify(table, vocabulary, time)), Faults()
    reader.find_doses()
    reader.check_columns()
    readings = []
    for row in table.rows:
        with faults.at():
            readings += reader.readings(row)
    faults.raise_any()
    if not readings:
        raise InputError(f"{table.place}: it holds no measured value")
    name = table.sheet or table.path.stem
    notes = [*reader.notes, *_reinterpreted(reader.having("value"))]
    return Sheet(table.path, name, table.place, readings, reader.arbitrary, time.unit, notes)


def _reinterpreted(columns: list[Column]) -> list[str]:
    headings = defaultdict(list)
    for each in columns:
        if each.name and each.heading != each.name and not each.unit:
            headings[each.name].append(f"'{each.heading}'")
    return [f"Read as measurements of {name}: {', '.join(x)}." for name, x in headings.items()]


def read_conditions(table: Table, vocabulary: Vocabulary) -> list[Protocol]:
    """A row for each condition: its name, and the model's values that differ in it."""
    reader, faults = _Reader(table, vocabulary, classify(table, vocabulary, None)), Faults()
    reader.set_from(reader.having("value"))
    protocols = []
    for row in table.rows:
        with faults.at():
            settings = {name: number(value) for name, value in reader.settings(row)}
            protocols.append(Protocol(reader.label(row), row.place, settings))
    faults.raise_any()
    return protocols


class _Reader:
    def __init__(self, table: Table, vocabulary: Vocabulary, columns: list[Column]) -> None:
        self._table, self._vocabulary = table, vocabulary
        self._columns: dict[Role, list[Column]] = defaultdict(list)
        for column in columns:
            self._columns[column.role].append(column)
        self._labels = [
            each for each in self.having("label") if any(x.text(each.heading) for x in table.rows)
        ]
        self.arbitrary: set[str] = set()
        self.notes: list[str] = []

    def having(self, role: Role) -> list[Column]:
        return self._columns[role]

    def set_from(self, columns: list[Column]) -> None:
        """Read these columns as initial values rather than as measurements."""
        self._columns["setting"] += [replace(each, role="setting") for each in columns]
        self._columns["value"] = [each for each in self.having("value") if each not in columns]
        for each in self.having("setting"):
            if each.name not in self._vocabulary.settable:
                cause = f"column '{each.heading}' names nothing that a condition can set"
                raise InputError(f"{self._table.place}: {cause}")

    def find_doses(self) -> None:
        """A species's column gives doses in a long table, or if each value has a time course."""
        named = [each for each in self.having("value") if each.name]
        is_long = bool(self.having("quantity"))
        doses = [each for each in named if is_long or (len(named) > 1 and self._is_dose(each))]
        self.set_from(doses)
        self.notes += [
            f"Column '{each.heading}' of {self._table.place} gives initial values, not data."
            for each in doses
        ]

    def _is_dose(self, column: Column) -> bool:
        if column.name in self._vocabulary.defined or column.name not in self._vocabulary.settable:
            return False
        times = defaultdict(set)
        for row in self._table.rows:
            times[row.text(column.heading)].add(row.text(self.having("time")[0].heading))
        courses = list(times.values())
        is_repeated = sum(map(len, courses)) > len(set().union(*courses))
        return is_repeated and "" not in times and all(len(each) > 1 for each in courses)

    def check_columns(self) -> None:
        faults, values = Faults(), self.having("value")
        if not values:
            faults.add(self._table.place, "no column holds measurements of something in the model")
        for each in values:
            if not each.name and not self.having("quantity"):
                cause = "head it with a name from the model, or add a column 'observable'"
                faults.add(self._table.place, f"what does '{each.heading}' measure? {cause}")
        measured = {each.name for each in values}
        for role in ("sd", "+", "-", "setting"):
            names = [each.name for each in self.having(role)]
            for each in self.having(role):
                if names.count(each.name) > 1:
                    faults.add(self._table.place, f"'{each.heading}' repeats another column")
                if role != "setting" and each.name and each.name not in measured:
                    faults.add(self._table.place, f"'{each.heading}' has no column '{each.name}'")
        faults.raise_any()

    def label(self, row: Row) -> str:
        for each in self._labels:
            if not row.text(each.heading):
                raise InputError(f"{row.place}: {each.heading} is blank; give it in every row")
        label = unicodedata.normalize("NFC", " ".join(row.text(x.heading) for x in self._labels))
        if row is self._table.rows[-1] and label.lower() in _SUMMARY_ROWS:
            raise InputError(f"{row.place}: '{label}' looks like a summary of the rows; delete it")
        return label

    def settings(self, row: Row) -> tuple[tuple[str, float], ...]:
        """From the columns that name inputs, and from a label such as 'dose=10'."""
        # Only a named condition may leave a value to the model: a blank is often a merged cell.
        blank = [math.nan] if self._labels else []
        values = {each.name: row.number(each.heading, *blank) for each in self.having("setting")}
        for text, cell in re.findall(r"(\w+)\s*=\s*([^\s;]*[^\s;,])", self.label(row)):
            name, settable = self._vocabulary.name(text), self._vocabulary.settable
            if name not in settable:
                hint = did_you_mean(text, settable)
                raise InputError(f"{row.place}: the condition sets an unknown '{text}'{hint}")
            values[name] = row.number_in(cell, "the condition")
        if any(map(math.isinf, values.values())):
            raise InputError(f"{row.place}: a condition's values must be finite")
        return tuple(sorted((name, x) for name, x in values.items() if not math.isnan(x)))

    def readings(self, row: Row) -> list[Reading]:
        values = [(each, row.number(each.heading, math.nan)) for each in self.having("value")]
        if not (values := [(each, x) for each, x in values if not math.isnan(x)]):
            return []
        time = row.number(self.having("time")[0].heading)
        if time < 0:
            raise InputError(f"{row.place}: the time is negative; experiments start at 0")
        if any(math.isinf(value) for _, value in values):
            raise InputError(f"{row.place}: a measured value must be finite")
        rested_in = "".join(row.text(each.heading) for each in self.having("rested_in"))
        condition = self.label(row), self.settings(row), rested_in
        return [
            Reading(
                row.place, self._quantity(row, each), time, x, self._sd(row, each, x), *condition
            )
            for each, x in values
        ]

    def _quantity(self, row: Row, column: Column) -> str:
        named: Column | None = column
        if not column.name:
            cell = row.text(self.having("quantity")[0].heading)
            named = self._vocabulary.column(cell)
        if named is None or named.role not in ("value", "setting"):
            raise InputError(f"{self._table.place}: {self._vocabulary.unknown(cell)}")
        if column.is_arbitrary or named.is_arbitrary:
            self.arbitrary.add(named.name)
        return named.name

    def _beside(self, row: Row, role: Role, name: str) -> float:
        """The cell of the quantity's own column in this role, or of one for all quantities."""
        for wanted in (name, ""):
            for each in self.having(role):
                if each.name == wanted:
                    return row.number(each.heading, math.nan)
        return math.nan

    def _sd(self, row: Row, column: Column, value: float) -> float:
        """Bounds are taken to lie one standard deviation from the value, on average."""
        above = self._beside(row, "+", column.name) - value
        below = value - self._beside(row, "-", column.name)
        if above < 0 or below < 0:
            name = column.name
            cause = f"{name}+ and {name}- are bounds, so {value:g} must lie between them"
            raise InputError(f"{row.place}: {cause}")
        sd, sides = self._beside(row, "sd", column.name), [x for x in (above, below) if x >= 0]
        if math.isnan(sd) and sides:
            sd = float(f"{sum(sides) / len(sides):.12g}")
        if sd < 0 or math.isinf(sd):
            raise InputError(f"{row.place}: a standard deviation cannot be {sd:g}")
        return sd
