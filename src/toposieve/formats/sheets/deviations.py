"""The cells beside a value that say how certain it is."""

import math

from toposieve.errors import InputError
from toposieve.formats.sheets import units
from toposieve.formats.sheets.columns import belongs
from toposieve.formats.sheets.headings import Column, Role
from toposieve.formats.tables import Row


class Deviations:
    def __init__(self, columns: list[Column]) -> None:
        self._beside: dict[tuple[Role, str], Column] = {}
        # A column for one quantity or replicate goes before one for all.
        for each in sorted(columns, key=lambda x: (bool(x.name), bool(x.replicate or x.gel))):
            for value in (x for x in columns if x.role == "value" and belongs(each, x)):
                self._beside["sd" if each.role == "cv" else each.role, value.heading] = each

    def are_given(self, column: Column) -> bool:
        return any((role, column.heading) in self._beside for role in ("sd", "+", "-"))

    def cell(self, row: Row, role: Role, column: Column) -> float:
        """The number in this role that belongs to `column`, in its unit; NaN if there is none."""
        if (other := self._beside.get((role, column.heading))) is None:
            return math.nan
        cell = row.number(other.heading, math.nan)
        if other.is_arbitrary or column.is_arbitrary or column.log_base:
            return cell
        try:
            return units.converted(cell, other.unit, column.unit)
        except InputError as error:
            raise InputError(f"{row.place}: in {other.heading}, {error}") from None

    def of(self, row: Row, column: Column, value: float) -> float:
        """The standard deviation of `value`. Bounds lie one deviation from it, on average."""
        above, below = self.cell(row, "+", column) - value, value - self.cell(row, "-", column)
        if above < 0 or below < 0:
            cause = f"{column.name}+ and {column.name}- are bounds, so {value:g} must lie between"
            raise InputError(f"{row.place}: {cause} them")
        sd, sides = self.cell(row, "sd", column), [each for each in (above, below) if each >= 0]
        if math.isnan(sd):
            sd = sum(sides) / len(sides) if sides else sd
        elif self._beside["sd", column.heading].unit == "%":
            sd *= (1 / math.log(column.log_base) if column.log_base else abs(value)) / 100
        if sd < 0 or math.isinf(sd):
            raise InputError(
                f"{row.place}: the standard deviation of {column.name} cannot be {sd:g}"
            )
        return float(f"{sd:.12g}")
