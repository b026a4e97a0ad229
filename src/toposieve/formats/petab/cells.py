"""What the cells of PEtab's tables hold, and what the names in them refer to."""

from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from difflib import get_close_matches
from itertools import chain
from typing import Any

from toposieve.errors import Faults, InputError, did_you_mean
from toposieve.formats.petab.formulas import IDENTIFIER, parse_formula
from toposieve.formats.tables import Row, Table
from toposieve.problem.expression import TIME, Expr, number, substitution, symbol, symbols_in
from toposieve.problem.network import Network

MOST_FAULTS = 50  # of one kind that are looked into


def text(row: Row, column: str) -> str:
    """The cell, with PEtab's NaN, R's NA and the like read as blank. Na is sodium."""
    cell = row.text(column)
    return "" if cell == "NA" or cell.lower() in ("nan", "n/a", "#n/a") else cell


def identifier(row: Row, column: str) -> str:
    cell = row.text(column)
    if not IDENTIFIER.fullmatch(cell):
        cause = f"'{cell}' is no id (letters, digits and _, no digit first)" if cell else "is blank"
        raise InputError(f"{row.place}: {column} {cause}")
    return cell


def choice(row: Row, column: str, options: Mapping[str, Any]) -> Any:
    """What `options` has for the cell, in any letter case. The key "" makes the cell optional."""
    cell = text(row, column)
    for name, value in options.items():
        if name.lower() == cell.lower():
            return value
    listed = ", ".join(filter(None, options))
    raise InputError(f"{row.place}: {column} must be one of {listed}, not '{cell}'")


def reference(row: Row, column: str, known: Collection[str], home: str) -> str:
    cell = text(row, column)
    if cell not in known:
        cause = f"'{cell}' is not in {home}{did_you_mean(cell, known)}" if cell else "is blank"
        raise InputError(f"{row.place}: {column} {cause}")
    return cell


def parts(row: Row, column: str) -> list[str]:
    """The items of a list separated by semicolons."""
    cell = text(row, column).removesuffix(";")
    return [part.strip() for part in cell.split(";")] if cell else []


def check_spelling(table: Table, columns: Collection[str]) -> None:
    """Other columns are allowed, but a misspelt one must not pass for one that was left out."""
    absent = {name.lower(): name for name in columns if name not in table.columns}
    for column in (name for name in table.columns if name not in columns):
        if close := get_close_matches(column.lower(), absent, n=1, cutoff=0.9):
            hint = f"did you mean '{absent[close[0]]}'?"
            raise InputError(f"{table.place}: unknown column '{column}' ({hint})")


def rows_of(tables: Iterable[Table]) -> Iterator[Row]:
    return (row for table in tables for row in table.rows)


def rows_by_id(tables: Iterable[Table], column: str, faults: Faults) -> dict[str, Row]:
    rows: dict[str, Row] = {}
    for row in rows_of(tables):
        with faults.at():
            first = rows.setdefault(identifier(row, column), row)
            if first is not row:
                faults.add(row.place, f"'{row.text(column)}' is already defined in {first.place}")
    return rows


@dataclass
class Scope:
    """The names that the tables may use."""

    network: Network
    parameters: Collection[str]  # the ids of the parameter table
    aliases: Mapping[str, str]  # from the mapping table, to the model's own ids
    used: set[str] = field(default_factory=set)  # every name that a formula has referred to

    def __post_init__(self) -> None:
        self._known = {*self.network.names, *self.parameters, *self.aliases, TIME.name}
        self._hints_left = MOST_FAULTS
        self._unalias = substitution({name: symbol(to) for name, to in self.aliases.items()})

    def __contains__(self, name: str) -> bool:
        return name in self._known

    def hint(self, name: str, known: Iterable[str]) -> str:
        """Like `did_you_mean`, which is too slow for thousands of faults in a large problem."""
        self._hints_left -= 1
        return did_you_mean(name, known) if self._hints_left >= 0 else ""

    def formula(self, row: Row, column: str, cell: str = "", local: Collection[str] = ()) -> Expr:
        """The formula in a cell, or in its part `cell`. It may also use the names in `local`."""
        cell = cell or text(row, column)
        try:
            if not cell:
                raise InputError("a value is missing")
            value = row.table.to_number(cell)
            return number(value) if value is not None else self._checked(parse_formula(cell), local)
        except InputError as error:
            raise InputError(*(f"{row.place}: in {column}, {x}" for x in error.faults)) from None

    def _checked(self, formula: Expr, local: Collection[str]) -> Expr:
        names = symbols_in(formula)
        self.used.update(names)
        if unknown := [name for name in names if name not in self and name not in local]:
            raise InputError(
                *(
                    f"'{name}' is in neither the model nor the parameter table"
                    + self.hint(name, chain(self._known, local)).replace(TIME.name, "time")
                    for name in unknown
                )
            )
        return self._unalias(formula) if self.aliases else formula
