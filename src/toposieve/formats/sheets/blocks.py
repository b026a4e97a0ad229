"""The tables in a file: one for each sheet, and another wherever the headings come again."""

from collections.abc import Collection
from dataclasses import replace
from itertools import pairwise
from pathlib import Path

from toposieve.errors import InputError
from toposieve.formats.grids import NUMERIC, Grid, Record, find_header, folded
from toposieve.formats.iqm.parameters import COLUMNS
from toposieve.formats.sheets.headings import time_heading
from toposieve.formats.sheets.vocabulary import Vocabulary
from toposieve.formats.tables import Table

# They help to tell the headings from a title.
_COMMON = ("time", "condition", "observable", "value", "measurement", "sd", *COLUMNS)


def sheets_to_read(grids: list[Grid], vocabulary: Vocabulary) -> tuple[list[Grid], dict[str, str]]:
    """Also the other sheets, each with the reason why it is left out."""
    left_out = dict.fromkeys(grids[0].hidden_sheets if grids else (), "it is hidden")
    for grid in (each for each in grids if each.sheet):
        if vocabulary.ignores(grid.sheet):
            left_out[grid.sheet] = "as asked"
        elif not _holds_numbers(grid):
            left_out[grid.sheet] = "it holds no numbers"
    return [each for each in grids if each.sheet not in left_out], left_out


def blocks_in(path: Path, grids: list[Grid], names: Collection[str] = ()) -> list[Table]:
    """Headings keep their spelling, since `SD` or `Value` may be a name in the model."""
    expected = (*_COMMON, *names)
    found = [(grid, *header) for grid in grids if (header := find_header(grid, expected))]
    if not found:
        raise InputError(f"{path}: no row of column headings was found")
    if grids[0].separator:
        found = [max(found, key=lambda each: each[1])]
    return [table for grid, _, header in found for table in _blocks(path, grid, header)]


def _blocks(path: Path, grid: Grid, header: Record) -> list[Table]:
    records = list(grid.records())
    if {"bmin", "bmax"} & set(map(folded, header[1])):
        return [Table(path, grid, header, COLUMNS)]
    first = records.index(header)
    _check_captions(Table(path, grid, header, ()), records[:first], header)
    clocks = {cell for cell in header[1] if time_heading(cell)}
    starts = [i for i, (_, cells) in enumerate(records) if i > first and clocks.intersection(cells)]
    if not clocks:
        return [Table(path, grid, header, ())]
    while len(records) > first + 1 and _is_footnote(records[-1][1]):
        records.pop()  # only at the end: between blocks, such a row might name a condition
    tables = []
    for start, end in pairwise([first, *(x for x in starts if x < len(records)), len(records)]):
        block = replace(grid, records=records[start:end].__iter__, text="")
        tables.append(table := Table(path, block, records[start], ()))
        table.place += f" (block {len(tables)})" if starts else ""
    return tables


def _is_footnote(cells: list[str]) -> bool:
    return not any(cells[1:]) and not NUMERIC.match(cells[0])


def _check_captions(table: Table, above: list[Record], header: Record) -> None:
    """A title begins at the left. Text over some of the columns says something about them."""
    for line, cells in above[-1:]:
        captions = [
            x for x, heading in zip(cells[1:], header[1][1:], strict=False) if x and heading
        ]
        is_spread = len(captions) > 1 and len(cells) == len(header[1])
        if line == header[0] - 1 and header[1][0] and captions and (is_spread or not cells[0]):
            raise InputError(
                f"{table.place}, row {line}: '{captions[0]}' stands above a heading. Use one row "
                "of headings, and give each condition its own rows; leave a blank row under a title"
            )


def _holds_numbers(grid: Grid) -> bool:
    """Whether a sheet could be a table of values, and not a page of notes."""
    rows = (cells for _, cells in grid.records() if sum(map(bool, cells)) > 1)
    return any(NUMERIC.fullmatch(cell) for row in rows for cell in row)
