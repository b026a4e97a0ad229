"""Solves a study for its signals alone, which the observation model then turns into a cost."""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from functools import cache

import numpy as np

from toposieve.engine import tables
from toposieve.engine.kernels import Program
from toposieve.engine.observation_model import ObservationModel
from toposieve.engine.schedule import Leg
from toposieve.engine.solver import solve
from toposieve.engine.system import System
from toposieve.problem.evaluator import Floats, Mask
from toposieve.problem.expression import Expr
from toposieve.problem.study import Measurement

Readout = dict[Expr, list[int]]  # what is read at one time, and the columns that each goes to


def signal_readouts(
    model: ObservationModel, system: System, groups: Sequence[Sequence[int]]
) -> list[Readout]:
    """For each group of simultaneous measurements."""
    readouts: list[Readout] = [defaultdict(list) for _ in groups]
    in_lane = cache(system.formula)
    for readout, group in zip(readouts, groups, strict=True):
        for index in group:
            for signal, column in model.readouts[index]:
                readout[in_lane(signal)].append(column)
    return readouts


def signal_plan(
    scored: tables.Plan,
    readouts: Sequence[Sequence[Readout]],
    kernels: Mapping[tuple[Expr, ...], int],
    program: Program,
) -> tables.Plan:
    """The likelihood's plan, with other things read at the same times."""
    points, records, spans = scored.points.copy(), list[tuple[int, int]](), []
    for readout in (each for own in readouts for each in own):
        first = len(records)
        records += [(c, program.sources[f]) for f, columns in readout.items() for c in columns]
        spans.append((kernels[tuple(readout)], first, len(records)))
    points["kernel"], points["first_record"], points["end_record"] = np.reshape(spans, (-1, 3)).T
    table = np.zeros(len(records), tables.RECORD)
    table["column"], table["source"] = np.reshape(records, (-1, 2)).T
    return scored._replace(points=points, records=table, is_scored=False)


class CompiledSignals:
    """`palette` marks each parameter's colour, and `segments` those that each colour needs.

    The last row of `segments` has them all.
    """

    def __init__(
        self,
        model: ObservationModel,
        run: Callable[[tables.Plan, tables.Batch], None],
        plan: tables.Plan,
        legs: Sequence[Leg],
        data: Sequence[Measurement],
    ) -> None:
        self.model, self._run, self._plan = model, run, plan
        self.palette: Mask = model.colours[:, None] == np.arange(model.colours.max(initial=-1) + 1)
        cells: dict[str | None, set[int]] = defaultdict(set)
        for each, cell in zip(data, model.cells.tolist(), strict=True):
            cells[each.experiment].add(cell)
        self.segments: Mask = np.zeros((self.palette.shape[1] + 1, len(legs)), bool)
        self.segments[-1] = True
        for place, leg in enumerate(legs):
            colours = model.colours[model.reach[:, list(cells[leg.experiment])].any(axis=1)]
            self.segments[colours, place] = True
            if leg.experiment is None:
                shared = place  # a pre-equilibration comes before all that start from it
            elif leg.origin == tables.FROM_SAVED:
                self.segments[colours, shared] = True

    def solve(
        self, values: Floats, rtol: float, step_share: float, wanted: Mask | None = None
    ) -> tuple[Floats, Floats]:
        """The driver's results, and the signals."""
        signals = np.empty((1, len(values), self.model.columns))
        results = solve(
            self._run, self._plan, values, signals, rtol=rtol, wanted=wanted, step_share=step_share
        )
        return results, signals[0]
