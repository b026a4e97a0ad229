"""PEtab's observables, and the measurements that fill in their placeholders."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass
from graphlib import CycleError, TopologicalSorter
from typing import Any

from toposieve.errors import Faults, InputError
from toposieve.formats.petab import cells
from toposieve.formats.petab.parameters import SCALES
from toposieve.formats.tables import Row, Table
from toposieve.problem.expression import Expr, number, substitution, symbols_in
from toposieve.problem.study import CENSORED_SIDES, Experiment, Measurement, Scale

_KINDS = ("observable", "noise")
# Version 2 writes the scale here, where version 1 has a column for it.
_DISTRIBUTIONS = {
    "": ("normal", None),
    **{family: (family, None) for family in ("normal", "laplace")},
    **{f"{x}-{family}": (family, x) for x in ("log", "log10") for family in ("normal", "laplace")},
}


@dataclass
class _Observable:
    formula: Expr
    noise: Expr
    placeholders: dict[str, list[str]]  # by each of _KINDS
    scale: Scale
    distribution: Any


def _censoring(row: Row) -> Any:
    """From pyPESTO's column. Its other kinds of data must not pass for plain values."""
    kind = cells.text(row, "measurementType").lower()
    if kind in ("interval-censored", "ordinal", "semiquantitative") or (
        "censor" in kind and kind not in CENSORED_SIDES
    ):
        raise InputError(f"{row.place}: the measurementType '{kind}' is not supported")
    return kind if kind in CENSORED_SIDES else None


class Observables:
    def __init__(
        self, tables: Sequence[Table], version: int, scope: cells.Scope, faults: Faults
    ) -> None:
        self._version, self._scope = version, scope
        self._rows = cells.rows_by_id(tables, "observableId", faults)
        self._referable = {name for name in self._rows if name not in scope}
        self._sound: dict[str, _Observable] = {}
        self._filled: dict[tuple[str, ...], Expr] = {}
        for name, row in self._rows.items():
            with faults.at():
                self._sound[name] = self._read(name, row)
        with faults.at():
            self._expand_references()

    def measurement(self, row: Row, experiment: Experiment, planned: bool) -> Measurement | None:
        """None if the observable has a fault of its own, which is already reported.

        A `planned` measurement has no value, and may state its noise outright.
        """
        name = cells.reference(row, "observableId", self._rows, "the observable table")
        censoring = None if planned else _censoring(row)
        time, column = row.number("time"), "censoringBounds" if censoring else "measurement"
        value = math.nan if planned else row.number(column)
        start = next(period.start for period in experiment.periods if period.start > -math.inf)
        if time < start:
            raise InputError(f"{row.place}: time {time:g} is before the start, at {start:g}")
        if (observable := self._sound.get(name)) is None:
            return None
        scale = observable.scale
        if math.isinf(value):
            raise InputError(f"{row.place}: the measurement must be finite")
        if value <= 0 and scale != "lin":
            raise InputError(f"{row.place}: '{name}' is on {scale} scale, so it must be positive")
        formula = self._fill(row, name, observable.formula, _KINDS[:1])
        if planned and cells.text(row, "noise"):
            noise = number(row.number("noise"))
        else:
            noise = self._fill(row, name, observable.noise, _KINDS)
        if noise.op == "number" and not 0 < noise.value < math.inf:
            raise InputError(f"{row.place}: the noise must be positive, not {noise.value:g}")
        if censoring and observable.distribution != "normal":
            raise InputError(f"{row.place}: censoring is supported only with normal noise")
        distribution = censoring or observable.distribution
        return Measurement(experiment.id, name, time, value, formula, noise, scale, distribution)

    def _read(self, name: str, row: Row) -> _Observable:
        placeholders = {kind: self._placeholders(name, row, kind) for kind in _KINDS}
        distribution, scale = cells.choice(row, "noiseDistribution", _DISTRIBUTIONS)
        column = cells.choice(row, "observableTransformation", {"": "lin", **SCALES})
        if self._version == 2 and column not in ("lin", scale):
            raise InputError(
                f"{row.place}: PEtab 2 has no observableTransformation; remove that column, and "
                f"for {column} scale write {column}-{distribution} as the noiseDistribution"
            )
        scale = scale or column
        local = {*placeholders["observable"], *self._referable}
        faults = Faults()
        with faults.at():
            formula = self._scope.formula(row, "observableFormula", local=local)
        with faults.at():
            noise = self._scope.formula(row, "noiseFormula", local={*local, *placeholders["noise"]})
        faults.raise_any()
        return _Observable(formula, noise, placeholders, scale, distribution)

    def _placeholders(self, name: str, row: Row, kind: str) -> list[str]:
        """Version 2 lists them; version 1 knows them by their numbered names."""
        if self._version == 2 and (listed := cells.parts(row, f"{kind}Placeholders")):
            if taken := [each for each in listed if each in self._scope]:
                raise InputError(f"{row.place}: the placeholder '{taken[0]}' is already defined")
            return listed
        formulas = f"{row.text('observableFormula')} {row.text('noiseFormula')}"
        found = set(re.findall(rf"\b{kind}Parameter\d+_{name}\b", formulas))
        numbered = [f"{kind}Parameter{n}_{name}" for n in range(1, len(found) + 1)]
        if found != set(numbered):
            raise InputError(f"{row.place}: {kind} placeholders must count from 1 without gaps")
        return numbered

    def _expand_references(self) -> None:
        """Formulas may name other observables, and noise formulas their own too."""
        sound = self._sound

        def named(formula: Expr) -> list[str]:
            return [x for x in symbols_in(formula) if x in self._referable and x in sound]

        def expanded(formula: Expr) -> Expr:
            return substitution({x: sound[x].formula for x in named(formula)})(formula)

        graph = {name: named(each.formula) for name, each in sound.items()}
        try:
            order = list(TopologicalSorter(graph).static_order())
        except CycleError as error:
            name = error.args[1][0]
            raise InputError(f"{self._rows[name].place}: '{name}' depends on itself") from None
        for name in order:
            sound[name].formula = expanded(sound[name].formula)
        for name, each in sound.items():
            each.noise = expanded(each.noise)
            own = {*self._referable, *each.placeholders["observable"], *each.placeholders["noise"]}
            for used in symbols_in(each.formula, each.noise):
                if used not in self._scope and used not in own:
                    place = self._rows[name].place
                    raise InputError(f"{place}: '{used}' is a placeholder of another observable")

    def _fill(self, row: Row, name: str, formula: Expr, kinds: Sequence[str]) -> Expr:
        key = (name, *(row.text(f"{kind}Parameters") for kind in kinds))
        if key not in self._filled:
            values = {}
            for kind in kinds:
                column, placeholders = f"{kind}Parameters", self._sound[name].placeholders[kind]
                given = cells.parts(row, column)
                if len(given) != len(placeholders) or not all(given):
                    raise InputError(
                        f"{row.place}: {column} has {sum(map(bool, given))} value(s), but "
                        f"'{name}' has {len(placeholders)} {kind} placeholder(s)"
                    )
                for placeholder, cell in zip(placeholders, given, strict=True):
                    values[placeholder] = self._scope.formula(row, column, cell)
            self._filled[key] = substitution(values)(formula)
        return self._filled[key]
