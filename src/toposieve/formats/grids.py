"""A text file or a workbook as rows of cells, and which of those rows is the header."""

import csv
import io
import re
import warnings
import zipfile
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass
from datetime import timedelta
from functools import cache
from itertools import islice
from pathlib import Path

from toposieve.errors import InputError, did_you_mean

Record = tuple[int, list[str]]  # a row's number in the file, and its cells
Rating = tuple[float, ...]  # greater is likelier

SPOILT = " (no value in the workbook)"  # ends an error cell, or a formula that was never computed

_WORKBOOK_SIGNATURES = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
_SEPARATORS = "\t;,| "
_ROWS_INSPECTED = 60
NUMERIC = re.compile(r"[-+]?[.,]?\d[\d.,]*(e[-+]?\d+)?", re.IGNORECASE)


@dataclass(frozen=True)
class Grid:
    """`records()` streams the rows that are not empty, so that a long table is held only once."""

    records: Callable[[], Iterator[Record]]
    text: str = ""  # of a text file
    separator: str = ""
    sheet: str = ""  # of a workbook that has several
    hidden_sheets: tuple[str, ...] = ()  # of its workbook, which are not read


def read_bytes(path: Path) -> bytes:
    try:
        return path.read_bytes()
    except OSError as error:
        raise InputError(f"{path}: cannot be read ({error.strerror})") from None


def read_text(path: Path) -> str:
    """A file's text in any usual encoding, with plain line ends."""
    return _decode(read_bytes(path), path)


def _decode(content: bytes, path: Path) -> str:
    try:
        text = content.decode("utf-8-sig")
    except UnicodeDecodeError:
        from charset_normalizer import from_bytes

        text = str(
            from_bytes(content, cp_isolation=["utf_16", "cp1252"], threshold=1).best() or "\0"
        )
    if "\0" in text:
        raise InputError(f"{path}: this is not text in UTF-8, UTF-16 or Windows-1252")
    return text.replace("\r\n", "\n").replace("\r", "\n") if "\r" in text else text


def read_grids(path: Path, sheet: str | None = None) -> list[Grid]:
    """Every way to read the file: by each separator, or each sheet of a workbook."""
    content = read_bytes(path)
    if content.startswith(_WORKBOOK_SIGNATURES):
        return _sheets(content, path, sheet)
    return text_grids(_decode(content, path), path)


def text_grids(text: str, path: Path) -> list[Grid]:
    start = text[:100_000]
    return [_split(text, each, path) for each in _SEPARATORS if each == "\t" or each in start]


def _split(text: str, separator: str, path: Path) -> Grid:
    is_unbalanced = cache(lambda: text.count('"') % 2)

    def records() -> Iterator[Record]:
        reader = csv.reader(lines(text), delimiter=separator, skipinitialspace=True)
        number = 1
        try:
            for cells in reader:
                cells = [cell.strip() for cell in cells]
                if reader.line_num > number and is_unbalanced():
                    raise csv.Error("a cell runs over several lines")
                if any(cells):
                    yield number, cells
                number = reader.line_num + 1
        except csv.Error as error:
            raise InputError(f"{path}, row {number}: {error}; is a quote left open?") from None

    return Grid(records, text, separator)


def lines(text: str) -> Iterator[str]:
    return (match.group() for match in re.finditer(r".*\n|.+", text))


def _sheets(content: bytes, path: Path, wanted: str | None) -> list[Grid]:
    from python_calamine import CalamineError, CalamineWorkbook, SheetVisibleEnum

    try:
        book = CalamineWorkbook.from_filelike(io.BytesIO(content))
        names = book.sheet_names
        hidden = tuple(
            x.name for x in book.sheets_metadata if x.visible != SheetVisibleEnum.Visible
        )
        sheets: dict[str, list] = {
            name: book.get_sheet_by_name(name, load_merged_cells=False).to_python(
                skip_empty_area=False, preserve_errors=True
            )
            for name in names
            if (name not in hidden if wanted is None else name.lower() == wanted.lower())
        }
    except CalamineError as error:
        raise InputError(f"{path}: this workbook cannot be read ({error})") from None
    if wanted is not None and not sheets:
        raise InputError(f"{path}: there is no sheet '{wanted}'{did_you_mean(wanted, names)}")
    texts = {
        name: {number: list(map(_cell_text, row)) for number, row in enumerate(rows, 1)}
        for name, rows in sheets.items()
    }
    for name, number, column, formula in _uncomputed(content):
        cells = texts.get(name, {}).setdefault(number, [])
        cells += [""] * (column - len(cells))
        cells[column - 1] = formula + SPOILT
    grids = []
    for name, rows in texts.items():
        if records := [(number, cells) for number, cells in sorted(rows.items()) if any(cells)]:
            sheet = name if len(names) > 1 else ""
            grids.append(Grid(records.__iter__, sheet=sheet, hidden_sheets=hidden))
    return grids


def _uncomputed(content: bytes) -> Iterator[tuple[str, int, int, str]]:
    """The sheet, row, column and text of each formula without a value, which looks blank."""
    if not zipfile.is_zipfile(io.BytesIO(content)):
        return
    archive = zipfile.ZipFile(io.BytesIO(content))
    parts = (x for x in archive.namelist() if re.fullmatch(r"xl/worksheets/.*\.xml", x))
    if not any(re.search(rb"[<:]f[ >]", archive.read(each)) for each in parts):
        return
    from openpyxl import load_workbook

    with warnings.catch_warnings(action="ignore"):  # about styles and extensions
        formulas, values = (load_workbook(io.BytesIO(content), data_only=x) for x in (False, True))
    for sheet in formulas.worksheets:
        for cell in (x for row in sheet.iter_rows() for x in row if x.data_type == "f"):
            saved = values[sheet.title][cell.coordinate]
            if saved.value is None and saved.data_type == "n":
                yield sheet.title, cell.row, cell.column, str(cell.value)


def _cell_text(cell: object) -> str:
    if isinstance(cell, timedelta):
        minutes, seconds = divmod(cell.total_seconds(), 60)
        return f"{minutes // 60:.0f}:{minutes % 60:02.0f}:{seconds:06.3f}"
    if error := getattr(cell, "value", ""):
        return error + SPOILT
    return repr(cell).removesuffix(".0") if isinstance(cell, float) else str(cell).strip()


def width(cells: list[str]) -> int:
    """The number of cells up to the last that is filled."""
    return max((index + 1 for index, cell in enumerate(cells) if cell), default=0)


def folded(heading: str) -> str:
    return heading.lower().replace(" ", "")


def find_header(grid: Grid, expected: Collection[str]) -> tuple[Rating, Record] | None:
    """The likeliest header, and a rating by which to compare separators and sheets.

    A header names expected columns, and is as wide as the rows under it, which a title is not.
    """
    wanted = set(map(folded, expected))
    records = list(islice(grid.records(), _ROWS_INSPECTED))
    widths = [width(cells) for _, cells in records]
    candidates = {}
    for index, (_, cells) in enumerate(records):
        named = len(wanted.intersection(map(folded, cells)))
        if not named and _numeric_share([records[index]]) > 0.5:
            break
        below = widths[index + 1 :]
        covers = 2 * sum(each <= widths[index] for each in below) >= len(below)
        covers &= not (grid.separator and widths[index] == 1 and _has_separator(cells))
        if grid.separator != " " or (set(below) == {widths[index]} and not _has_separator(cells)):
            candidates[index] = named, covers and (bool(below) or index == 0)
    if not candidates:
        return None
    index = max(candidates, key=candidates.__getitem__)
    is_rectangle = widths[index] > 1 and len({len(cells) for _, cells in records[index:]}) == 1
    shape = (1, -index) if is_rectangle else (0, _numeric_share(records[index + 1 :]))
    return (*candidates[index], *shape, -index, widths[index]), records[index]


def _numeric_share(records: list[Record]) -> float:
    filled = [cell for _, cells in records for cell in cells if cell]
    return sum(bool(NUMERIC.fullmatch(cell)) for cell in filled) / max(len(filled), 1)


def _has_separator(cells: list[str]) -> bool:
    return any(each in cell for cell in cells for each in _SEPARATORS.strip(" "))
