"""What the values in a data table show about its columns, where the headings leave doubt."""

import re
from collections import defaultdict
from dataclasses import replace

from toposieve.errors import InputError
from toposieve.formats.sheets import cells
from toposieve.formats.sheets.columns import counts_up
from toposieve.formats.sheets.headings import Column
from toposieve.formats.sheets.vocabulary import Vocabulary
from toposieve.formats.tables import Row, Table

_FEWEST_DRIFTING = 3  # times with a value of their own; a dose-response adds only one or two
_EARLIEST_HOUR = 5  # at which a clock time may be a time of day


class SheetLayout:
    """`times` has each row that holds data, with its time."""

    def __init__(self, table: Table, columns: list[Column], times: list[tuple[Row, float]]) -> None:
        self._table, self._place, self._columns, self._times = table, table.place, columns, times

    def with_doses(self, vocabulary: Vocabulary, measured: set[str]) -> list[Column]:
        """A species's column gives doses in a long table, or if each value has a time course."""
        named = [x for x in self._columns if x.role == "value" and x.name]
        is_long = any(each.role == "quantity" for each in self._columns)
        doses = [
            each
            for each in named
            if each.name not in measured
            and vocabulary.species_of(each.name) in vocabulary.settable
            and (is_long or (len({x.name for x in named}) > 1 and self._is_dose(each)))
        ]
        self._columns = [replace(x, role="setting") if x in doses else x for x in self._columns]
        return self._columns

    def check(self) -> None:
        for each in self._columns:
            if each.role == "setting" and not each.is_initial:
                self._check_constant(each)
            elif each.role in ("sample", "note"):
                self._check_harmless(each)
            elif each.role == "time":
                self._check_clock(each)

    def _groups(self, *roles: str) -> list[list[tuple[Row, float]]]:
        """The rows that agree in the columns of these roles."""
        headings = [each.heading for each in self._columns if each.role in roles]
        groups = defaultdict(list)
        for row, time in self._times:
            groups[tuple(map(row.text, headings))].append((row, time))
        return list(groups.values())

    def _is_dose(self, column: Column) -> bool:
        courses = _courses(column, self._times)
        if column.replicate or "" in courses or any(len(x) < 2 for x in courses.values()):
            return False
        return any(_share_a_time(_courses(column, x)) for x in self._groups("replicate", "gel"))

    def _check_constant(self, column: Column) -> None:
        """Time 0 shows nothing: a control there is the same under either reading."""
        for rows in self._groups("label"):
            courses = _courses(column, [(row, t) for row, t in rows if 0 < t < float("inf")])
            courses = {x: y for x, y in courses.items() if self._table.to_number(x) is not None}
            lone = {min(times) for times in courses.values() if len(times) == 1}
            if len(courses) > 1 and (not _share_a_time(courses) or len(lone) >= _FEWEST_DRIFTING):
                raise InputError(
                    f"{self._place}: '{column.heading}' changes with time. If it is a measured "
                    f"input, give --input {column.name}; if each value is the constant dose of "
                    f"another experiment, head the column '{column.name}(0)'"
                )

    def _check_harmless(self, column: Column) -> None:
        """A column that is left out must not be all that tells two experiments apart."""
        if counts_up({row.text(column.heading) for row, _ in self._times}):
            return
        apart = ("label", "rested_in", "setting", "replicate", "gel", "quantity")
        for rows in self._groups(*apart):
            courses = _courses(column, rows)
            if column.role == "note":
                courses = {
                    text: times for text, times in courses.items() if text and len(times) > 1
                }
            is_named = column.role == "sample" and (
                any(len(times) > 1 for times in courses.values())
                or len({re.sub(r"[\d.]", "", text) for text in courses}) > 1
            )
            if len(courses) > 1 and (is_named or _share_a_time(courses)):
                first, second, *_ = courses
                raise InputError(
                    f"{self._place}: only '{column.heading}' tells '{first}' from '{second}'. Head "
                    "it 'condition' if they are different experiments, or 'replicate' if not"
                )

    def _check_clock(self, column: Column) -> None:
        clocks = {row.text(column.heading) for row, _ in self._times if cells.is_clock(row, column)}
        hours = [int(each.partition(":")[0]) for each in clocks]
        if len(hours) > 1 and min(hours) >= _EARLIEST_HOUR and max(hours) < min(24, 2 * min(hours)):
            cause = "give the time since the start, as a number"
            raise InputError(f"{self._place}: '{column.heading}' may hold times of day; {cause}")


def _courses(column: Column, rows: list[tuple[Row, float]]) -> dict[str, set[float]]:
    """The times at which each of the column's values occurs."""
    courses = defaultdict(set)
    for row, time in rows:
        courses[re.sub(r"(?<=\d)[.,]0+$", "", row.text(column.heading))].add(time)
    return dict(courses)


def _share_a_time(courses: dict[str, set[float]]) -> bool:
    return sum(map(len, courses.values())) > len(set().union(*courses.values()))
