"""Lays experiments out as the segments, changes and points that a lane goes through."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from toposieve.engine import tables
from toposieve.engine.autocatalysis import signs_of
from toposieve.engine.kernels import Program
from toposieve.engine.system import System
from toposieve.problem.expression import Expr, symbol
from toposieve.problem.study import Experiment, Parameter, Period


@dataclass(frozen=True)
class Leg:
    """One period of one experiment, or a pre-equilibration that several share."""

    experiment: str | None
    begin: float
    end: float
    origin: int
    changes: Mapping[str, Expr]
    is_followed: bool = False  # by another period of its experiment

    def covers(self, times: NDArray) -> NDArray:
        """A new period owns the instant at which it starts."""
        inside = (times >= self.begin) & ((times < self.end) | (not self.is_followed))
        return inside & (self.experiment is not None)


def legs_of(experiments: Sequence[Experiment], last_times: Mapping[str, float]) -> list[Leg]:
    """The legs up to each experiment's last output, with shared pre-equilibrations done once."""
    families: dict[frozenset[tuple[str, Expr]] | None, list[Experiment]] = {}
    for experiment in experiments:
        first = experiment.periods[0]
        if experiment.id in last_times:
            key = frozenset(first.changes.items()) if first.start == -math.inf else None
            families.setdefault(key, []).append(experiment)
    legs = []
    for key, family in families.items():
        if key is not None:
            legs.append(Leg(None, 0, math.inf, tables.FRESH, family[0].periods[0].changes))
        for experiment in family:
            last = last_times[experiment.id]
            periods = [each for each in experiment.periods if -math.inf < each.start <= last]
            periods = periods or [Period(min(0, last))]
            origin = tables.FRESH if key is None else tables.FROM_SAVED
            for period, end in zip(periods, [*(p.start for p in periods[1:]), last], strict=True):
                followed = period is not periods[-1]
                legs.append(Leg(experiment.id, period.start, end, origin, period.changes, followed))
                origin = tables.ONWARDS
    return legs


def changed_names(legs: Sequence[Leg]) -> list[str]:
    return list(dict.fromkeys(name for leg in legs for name in leg.changes))


def change_values(legs: Sequence[Leg]) -> list[Expr]:
    return [value for leg in legs for value in leg.changes.values()]


def signed_names(legs: Sequence[Leg], parameters: Sequence[Parameter] = ()) -> set[str]:
    """The parameters that may be negative, and what the legs may make so."""
    names = {p.id for p in parameters if (p.lower if p.estimated else p.nominal) < 0}
    signs = signs_of(change_values(legs), set(map(symbol, names)))
    return names | {name for leg in legs for name, f in leg.changes.items() if -1 in signs[f]}


def change_formulas(system: System, legs: Sequence[Leg]) -> list[dict[str, Expr]]:
    """Each leg's changes in terms of what a lane holds."""
    return [
        {
            name: system.before_start(value)
            if leg.origin == tables.FRESH
            else system.formula(value)
            for name, value in leg.changes.items()
        }
        for leg in legs
    ]


def computed(changes: Sequence[Mapping[str, Expr]]) -> list[Expr]:
    return [value for each in changes for value in each.values() if value.op != "number"]


def make_plan(
    program: Program,
    names: Sequence[str],
    legs: Sequence[Leg],
    changes: Sequence[Mapping[str, Expr]],
    points: Sequence[NDArray],
    records: NDArray,
    is_scored: bool,
) -> tables.Plan:
    """`changes` and `points` have an entry for each leg."""
    target = {name: index for index, name in enumerate(names)}
    rows: list[tuple[int, int, float]] = []
    segments, first_point = [], 0
    for leg, changed, own_points in zip(legs, changes, points, strict=True):
        first_change, end_point = len(rows), first_point + len(own_points)
        for name, value in changed.items():
            source = -1 if value.op == "number" else program.sources[value]
            rows.append((target[name], source, value.value))
        spans = (first_change, len(rows), first_point, end_point)
        segments.append((leg.begin, leg.end, leg.origin, leg.experiment is None, *spans))
        first_point = end_point
    return tables.Plan(
        np.array(segments, tables.SEGMENT),
        np.array(rows, tables.CHANGE),
        np.concatenate([np.zeros(0, tables.POINT), *points]),
        records,
        program.inputs,
        program.state.start,
        len(program.state),
        program.flags.start,
        len(program.flags),
        is_scored,
    )
