"""Measurements that could be made next: a user's table of them, or a grid."""

import copy
import math
from collections import defaultdict
from pathlib import Path

import numpy as np
import pandas as pd

from toposieve.errors import InputError
from toposieve.formats.models import open_model
from toposieve.formats.problems import ProblemFiles, read_candidates
from toposieve.formats.sbml_labels import stated_units
from toposieve.formats.sheets import cells
from toposieve.formats.sheets.headings import Column, role_of, time_heading
from toposieve.formats.sheets.units import converted, is_unit
from toposieve.formats.tables import Row, Table, read_table

_CONDITION = {1: "simulationConditionId", 2: "experimentId"}
_BEFORE = "preequilibrationConditionId"
DESIGN_COLUMNS = ["observableId", _BEFORE, *_CONDITION.values(), "time"]
_PLACEHOLDERS = ("observableParameters", "noiseParameters")
_ROLES = {"observableId": "quantity", "condition": "label", _BEFORE: "rested_in", "noise": "sd"}
# What `suggest` itself writes, what else a PEtab measurement table has, and notes.
_UNUSED = (
    "measurement",
    "bits",
    "separates",
    "if_on",
    "if_off",
    "datasetId",
    "replicateId",
    "measurementType",
    "censoringBounds",
)
_MOST_CANDIDATES = 10_000
_GRID_SIZE = 1500
_MOST_STEPS = 20


def read_planned(problem: ProblemFiles, path: Path) -> ProblemFiles:
    """The problem with the candidates as its measurements. Blanks follow the existing data."""
    expected = [*_ROLES, *DESIGN_COLUMNS, *_PLACEHOLDERS, *_UNUSED, "observable"]
    table, habits = read_table(path, expected=expected), _Habits(problem)
    time = next(filter(None, map(time_heading, table.columns)), Column("time", "time"))
    headings = {name: _heading(table, name, habits.condition) for name in _ROLES}
    headings |= {"time": time.heading, **{name: name for name in _PLACEHOLDERS}}
    table.require(headings["observableId"], headings["time"])
    if not 0 < len(table.rows) <= _MOST_CANDIDATES:
        raise InputError(f"{table.place}: there must be 1 to {_MOST_CANDIDATES:,} candidates")
    if len(habits.before) > 1:
        table.require(headings["condition"])
    for heading in (x for x in table.columns if x not in (*headings.values(), *_UNUSED)):
        if role_of(heading) not in ("label", "note"):
            raise InputError(
                f"{table.place}: column '{heading}' means nothing for a candidate. Delete it; "
                "for a new dose, first define its condition in the problem"
            )
    is_timed = time.unit or any(cells.is_clock(row, time) for row in table.rows)
    own_unit = _time_unit(problem) if is_timed else ""
    filled = copy.copy(table)
    filled.header = filled.columns = [habits.condition if x == "condition" else x for x in headings]
    filled.positions = {name: index for index, name in enumerate(filled.columns)}
    filled.rows = []
    for row in table.rows:
        texts = {name: row.text(heading) for name, heading in headings.items()}
        if is_timed:
            texts["time"] = f"{converted(*cells.time(row, time), own_unit):.16e}"
        habits.fill(texts, row, sets_before=headings[_BEFORE] in table.positions)
        filled.rows.append(Row(filled, row.line, list(texts.values())))
    return read_candidates(problem, filled)


def _time_unit(problem: ProblemFiles) -> str:
    """A problem does not keep the unit of its data, so only the model can say what a time means."""
    unit = stated_units(open_model(problem.index.model).document.getModel()).get("time", "")
    if not is_unit(unit):
        raise InputError(
            "the model states no unit of time: head the candidates' column 'time', and give "
            "numbers in the unit of the problem's measurements"
        )
    return unit


def time_grid(problem: ProblemFiles) -> pd.DataFrame:
    """Each measured observable under each condition, at times up to the last one measured."""
    study = problem.study
    names = [
        x for x in (_BEFORE, _CONDITION[problem.index.version]) if x in problem.measurement_table
    ]
    designs = problem.measurement_table[names].to_dict("records")
    design = {each.experiment: designs[index] for index, each in enumerate(study.measurements)}
    pairs = dict.fromkeys((each.observable, each.experiment) for each in study.measurements)
    observables = dict.fromkeys(name for name, _ in pairs)
    if len(observables) * len(design) <= _GRID_SIZE // 3:
        pairs = {(name, experiment): None for name in observables for experiment in design}
    measured: dict[str, set[float]] = defaultdict(set)
    for each in study.measurements:
        measured[each.experiment].add(each.time)
    steps = min(max(_GRID_SIZE // len(pairs) - 4, 1), _MOST_STEPS)
    times = {
        each.id: _times(
            next(p.start for p in each.periods if p.start > -math.inf), measured[each.id], steps
        )
        for each in study.experiments
    }
    return pd.DataFrame(
        {"observableId": name, **design[experiment], "time": time}
        for name, experiment in pairs
        for time in times[experiment]
    )


def _times(start: float, measured: set[float], steps: int) -> list[float]:
    span = max(measured - {math.inf}, default=start) - start
    early = [0.1, 0.25, 0.5] if steps > 1 else []
    delays = [float(f"{span * k / steps:.2g}") for k in (*early, *range(steps))]
    finite = {start + delay for delay in [*delays, span]} if measured != {math.inf} else set()
    return sorted(finite | (measured & {math.inf}))


def _heading(table: Table, name: str, own: str) -> str:
    """`own` is PEtab's name for the condition column. Beside it, the others are only labels."""
    found = [
        each
        for each in table.columns
        if role_of(each) == _ROLES[name] and each not in _PLACEHOLDERS
    ]
    if own in found:
        return own
    if len(found) > 1:
        raise InputError(f"{table.place}: '{found[0]}' and '{found[1]}' mean the same; keep one")
    return found[0] if found else name


class _Habits:
    """How each condition was prepared, and each observable read, in the existing data."""

    def __init__(self, problem: ProblemFiles) -> None:
        self.condition = _CONDITION[problem.index.version]
        self.before: dict[str, set[str]] = defaultdict(set)
        self._rows: dict[tuple[str, ...], list[dict]] = defaultdict(list)
        rows = problem.measurement_table.to_dict("records")
        for index in np.argsort([each.noise.value for each in problem.study.measurements]):
            row = rows[index]
            self.before[row[self.condition]].add(row.get(_BEFORE, ""))
            self._rows[row["observableId"],].append(row)
            self._rows[row["observableId"], row[self.condition]].append(row)

    def fill(self, texts: dict[str, str], row: Row, sets_before: bool) -> None:
        if not texts["condition"] and len(self.before) == 1:
            (texts["condition"],) = self.before
        if not sets_before:
            usual = self.before.get(texts["condition"]) or set().union(*self.before.values())
            if len(usual) > 1:
                raise InputError(
                    f"{row.place}: '{texts['condition']}' could follow several "
                    f"pre-equilibrations; add a column {_BEFORE}"
                )
            texts[_BEFORE] = min(usual, default="")
        name = texts["observableId"]
        if alike := self._rows.get((name, texts["condition"])) or self._rows.get((name,)):
            for column in _PLACEHOLDERS:  # from the row with the median noise
                texts[column] = texts[column] or alike[len(alike) // 2].get(column, "")
