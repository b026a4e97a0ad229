"""IQM Tools measurement files, as CSV with [sections] or as a workbook."""

import re
from dataclasses import replace
from pathlib import Path

from toposieve.errors import InputError
from toposieve.formats.grids import Grid, Record, text_grids, width
from toposieve.formats.tables import Table


def measurement_tables(path: Path, grids: list[Grid]) -> list[Table]:
    """A table for each sheet that has IQM's layout; none if the file is something else."""
    if not grids or not grids[0].separator:
        return [table for grid in grids if (table := _from_sheet(path, grid))]
    if "[components]" not in grids[0].text.lower():
        return []
    grids = text_grids(_without_notes(grids[0].text), path)
    tables = [
        table for grid in grids if grid.separator != " " and (table := _from_text(path, grid))
    ]
    if not tables:
        raise InputError(f"{path}: an IQM measurement file needs [Components] and [Values]")
    return [max(tables, key=lambda table: len(table.columns))]


def _without_notes(text: str) -> str:
    """Notes and comments are free text, in which a quote opens nothing. Rows keep their numbers."""
    kept, is_data = [], False
    for line in text.split("\n"):
        if section := re.fullmatch(
            r"\W*\[(name|notes|components|componentnotes|values)\]\W*", line, re.I
        ):
            is_data = section[1].lower() in ("components", "values")
        kept.append(line if is_data and not line.lstrip().startswith("%") else "")
    return "\n".join(kept)


def _from_text(path: Path, grid: Grid) -> Table | None:
    sections: dict[str, list[Record]] = {}
    current: list[Record] = []
    for line, cells in grid.records():
        if cells[0].startswith("[") and cells[0].endswith("]") and width(cells) == 1:
            current = sections.setdefault(cells[0][1:-1].lower(), [])
        else:
            current.append((line, cells))
    if not sections.get("components") or "values" not in sections:
        return None
    (line, names), *more = sections["components"]
    names = [name for cells in (names, *(cells for _, cells in more)) for name in cells if name]
    body = Grid(sections["values"].__iter__, separator=grid.separator)
    return Table(path, body, (line, names), ["time"])


def _from_sheet(path: Path, grid: Grid) -> Table | None:
    """The first column names the rows: Components, and then Values."""
    records = list(grid.records())
    keys = [cells[0].lower() for _, cells in records]
    if "components" not in keys or "values" not in keys:
        return None
    records = [(line, cells[1:]) for line, cells in records]
    values = [each for each in records[keys.index("values") :] if any(each[1])]
    body = replace(grid, records=values.__iter__)
    return Table(path, body, records[keys.index("components")], ["time"])
