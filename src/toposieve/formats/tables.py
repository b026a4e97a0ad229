"""Tables as people save them, and tables for people to open. Every table goes through here."""

from __future__ import annotations

import math
import os
import re
import warnings
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from toposieve.errors import Faults, InputError, did_you_mean
from toposieve.formats.grids import Grid, Record, find_header, folded, lines, read_grids, width

if TYPE_CHECKING:
    import pandas as pd

_REQUIRED: Any = object()
_MISSING = {"", ".", "nan", "na", "n/a", "#n/a"}
_PLAIN = re.compile(r"[-+]?((\d+\.?\d*|\.\d+)(e[-+]?\d+)?|inf|infinity)", re.IGNORECASE)
_MARKED = {mark: re.compile(rf"[-+]?\d*[{mark}]\d+([eE][-+]?\d+)?") for mark in ".,"}
_MAYBE_THOUSANDS = re.compile(r"[-+]?[1-9]\d{0,2}[.,]\d{3}")
_THOUSANDS = re.compile(r"[-+]?[1-9]\d{0,2}([.,' \xa0\u202f])\d{3}(\1\d{3})*(?!\1)([.,]\d+)?")
_RUNS_IN_SPREADSHEET = ("=", "+", "-", "@", "\t", "\r")


@dataclass(frozen=True, slots=True)
class Row:
    table: Table
    line: int  # as an editor or spreadsheet counts
    cells: list[str]

    @property
    def place(self) -> str:
        return f"{self.table.place}, row {self.line}"

    def text(self, column: str) -> str:
        """The cell; empty if it is blank or there is no such column."""
        index = self.table.positions.get(column, len(self.cells))
        return _unguarded(self.cells[index]) if index < len(self.cells) else ""

    def number(self, column: str, default: Any = _REQUIRED) -> float:
        """The cell's number, or `default` if it is blank, NA or NaN. Faults name their place."""
        cell = self.text(column)
        if cell.lower() in _MISSING:
            if default is _REQUIRED:
                raise InputError(f"{self.place}: {column} needs a number")
            return default
        return self.number_in(cell, column)

    def number_in(self, cell: str, column: str) -> float:
        """`cell`, which may be only a part of what `column` holds, as a number."""
        try:
            value = self.table.to_number(cell)
        except InputError as error:
            raise InputError(f"{self.place}: in {column}, {error}") from None
        if value is None:
            raise InputError(f"{self.place}: in {column}, '{cell}' is not a number")
        return value


class Table:
    """`positions` maps each column's name to its index among a row's cells."""

    def __init__(self, path: Path, grid: Grid, header: Record, expected: Collection[str]) -> None:
        self.path, self.sheet = path, grid.sheet
        self.place = f"{path}, sheet '{grid.sheet}'" if grid.sheet else str(path)
        self._grid = grid
        self._unread: set[int] = set()
        self._header_line, cells = header
        self.header = _respelled([_unguarded(x) for x in cells[: width(cells)]], expected)
        self.positions = {name: index for index, name in enumerate(self.header) if name}
        self.columns = list(self.positions)

    @cached_property
    def rows(self) -> list[Row]:
        return list(self._stream())

    def require(self, *columns: str) -> None:
        """Raise an `InputError` unless it has all of these columns, and no heading twice."""
        if twice := [name for name, count in Counter(self.header).items() if name and count > 1]:
            raise InputError(*(f"{self.place}: two columns are headed '{x}'" for x in twice))
        others = [name for name in self.columns if name not in columns]
        if missing := [name for name in columns if name not in self.positions]:
            raise InputError(
                *(f"{self.place}: no column '{c}'{did_you_mean(c, others)}" for c in missing)
            )

    def set_aside(self, columns: Collection[str]) -> None:
        """These columns hold labels: a "0,5" there says nothing of how numbers are written."""
        self._unread = {self.positions[name] for name in columns}

    def to_number(self, text: str) -> float | None:
        """`text` as a number in this table's notation; None if it is something else."""
        text = text.strip().replace("\N{MINUS SIGN}", "-")
        if _MAYBE_THOUSANDS.fullmatch(text):
            mark = text[-4]
            if self._is_ambiguous(mark):
                raise InputError(
                    f"'{text}' could mean {text.replace(mark, '')} or a number a thousand times "
                    "smaller: save the table with decimal points and no thousands separators"
                )
        if _PLAIN.fullmatch(text):
            return float(text)
        if _MARKED[","].fullmatch(text):
            return float(text.replace(",", "."))
        if grouped := _THOUSANDS.fullmatch(text):
            return float(text.replace(grouped[1], "").replace(",", "."))
        return None

    def numbers(self, columns: Sequence[str], default: Any = _REQUIRED) -> NDArray[np.float64]:
        """Whole columns as an array (rows, columns), quickly. Cells read as in `Row.number`."""
        self.require(*columns)
        values = self._plain_numbers(columns)
        if values is not None:
            return values
        faults = Faults()

        def read(row: Row, column: str) -> float:
            try:
                return row.number(column, default)
            except InputError as error:
                faults.add("", str(error))
                return math.nan

        rows = [np.array([read(row, column) for column in columns]) for row in self._stream()]
        faults.raise_any()
        return np.array(rows, float).reshape(len(rows), len(columns))

    def _plain_numbers(self, columns: Sequence[str]) -> NDArray[np.float64] | None:
        """The columns, if the table is a full rectangle in which they hold plain numbers."""
        text, separator = self._grid.text, self._grid.separator
        if not columns or not text or '"' in text or (separator != "," and "," in text):
            return None
        body = lines(text)
        in_body = text.count(separator) - "".join(islice(body, self._header_line)).count(separator)
        indices = [self.positions[name] for name in columns]
        try:
            with warnings.catch_warnings(action="ignore"):  # NumPy's about an empty table
                values = np.loadtxt(body, float, None, separator, usecols=indices, ndmin=2)
        except ValueError:
            return None
        is_rectangle = in_body == len(values) * (len(self.header) - 1)
        return values if is_rectangle and not np.isnan(values).any() else None

    def _stream(self) -> Iterator[Row]:
        unnamed = [index for index, name in enumerate(self.header) if not name and index]
        faults = Faults()
        for line, cells in self._grid.records():
            if line <= self._header_line:
                continue
            row = Row(self, line, cells)
            stray = cells[len(self.header) :] + [cells[i] for i in unnamed if i < len(cells)]
            if any(stray):
                hint = "; is a comma a decimal comma?" if self._grid.separator == "," else ""
                faults.add(row.place, f"'{max(stray, key=bool)}' has no column heading{hint}")
            yield row
        faults.raise_any()

    def _is_ambiguous(self, mark: str) -> bool:
        """Whether `mark` before three digits might separate thousands."""
        if mark == ",":
            return self._decimal_marks != {","}
        return bool(self._grid.separator) and "," in self._decimal_marks

    @cached_property
    def _decimal_marks(self) -> set[str]:
        """The marks that some cell uses in a way that cannot be a thousands separator."""
        return {
            mark
            for _, cells in self._grid.records()
            for index, cell in enumerate(cells)
            if index not in self._unread
            for mark, pattern in _MARKED.items()
            if mark in cell and pattern.fullmatch(cell) and not _MAYBE_THOUSANDS.fullmatch(cell)
        }


def read_table(
    path: str | Path, *, expected: Collection[str] = (), sheet: str | None = None
) -> Table:
    """Read delimited text or a workbook.

    `expected` names help to find the header. They match in any letter case and come back as
    given; none of them has to be there (see `Table.require`).
    """
    tables = tables_in(Path(path), read_grids(Path(path), sheet), expected)
    counts = [len(set(expected) & set(table.columns)) for table in tables]
    tables = [table for table, count in zip(tables, counts, strict=True) if count == max(counts)]
    if len(tables) > 1:
        names = ", ".join(f"'{table.sheet}'" for table in tables)
        raise InputError(f"{path}: any of the sheets {names} could be meant: save one alone")
    tables[0].require()
    return tables[0]


def tables_in(path: Path, grids: list[Grid], expected: Collection[str]) -> list[Table]:
    """The table of a text file, or one for each sheet of a workbook."""
    found = [(grid, *header) for grid in grids if (header := find_header(grid, expected))]
    if not found:
        raise InputError(f"{path}: no row of column headings was found")
    if grids[0].separator:
        found = [max(found, key=lambda each: each[1])]
    return [Table(path, grid, header, expected) for grid, _, header in found]


def _unguarded(cell: str) -> str:
    """Without the apostrophe that keeps a spreadsheet from running it."""
    return cell[1:] if cell[:1] == "'" and cell[1:].startswith(_RUNS_IN_SPREADSHEET) else cell


def _respelled(names: list[str], expected: Collection[str]) -> list[str]:
    """Names in their expected spelling, except where case tells two names apart (k1, K1)."""
    exact, present = set(expected), set(names)
    counts = Counter(map(folded, exact))
    spelling = {folded(x): x for x in exact - present if counts[folded(x)] == 1}
    return [name if name in exact else spelling.get(folded(name), name) for name in names]


def format_table(frame: pd.DataFrame) -> str:
    """TSV in which numbers keep every digit and text cannot run in a spreadsheet."""
    columns = [
        [_cell(name), *map(_float if values.dtype.kind == "f" else _cell, values.tolist())]
        for name, values in frame.items()
    ]
    return "".join(f"{line}\n" for line in map("\t".join, zip(*columns, strict=True)))


def write_table(frame: pd.DataFrame, path: str | Path) -> None:
    """Write TSV. The file is either whole or as it was before."""
    path = Path(path)
    partial = path.with_name(f".{path.name}.{os.getpid()}")
    try:
        partial.write_text(format_table(frame), encoding="utf-8", newline="")
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def _float(value: object) -> str:
    return repr(float(value)) if isinstance(value, float) and value == value else ""


def _cell(value: object) -> str:
    text = str(value)
    if isinstance(value, float) or value is None or text == "<NA>":
        return _float(value)
    if text.startswith(_RUNS_IN_SPREADSHEET) and not _PLAIN.fullmatch(text):
        text = f"'{text}"
    return '"' + text.replace('"', '""') + '"' if re.search('[\t\n\r"]', text) else text
