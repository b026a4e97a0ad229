"""Time courses of any formulas, with no data to score."""

import math
from collections.abc import Collection, Sequence
from functools import partial

import numpy as np
from numpy.typing import NDArray

from toposieve.engine import schedule, tables
from toposieve.engine.infinities import ByInfinities
from toposieve.engine.kernels import build_program
from toposieve.engine.slots import Kernel
from toposieve.engine.solver import Device, Processor, solve
from toposieve.engine.system import System
from toposieve.problem.evaluator import Floats
from toposieve.problem.expression import Expr
from toposieve.problem.network import Network
from toposieve.problem.study import Experiment, Period
from toposieve.structure.seen_part import seen_part

PLAIN_EXPERIMENT = Experiment("", (Period(0),))


class Trajectories:
    """Compiles once, for any times. With `only_seen`, what the formulas cannot see stands still."""

    def __init__(
        self,
        network: Network,
        inputs: Sequence[str],
        formulas: Sequence[Expr],
        experiments: Sequence[Experiment] = (PLAIN_EXPERIMENT,),
        device: Device | None = None,
        only_seen: bool = False,
    ) -> None:
        self._experiments, self.width = experiments, len(formulas)
        self._device = device or Processor()
        # Compiled for every period, since later calls may ask for later times.
        legs = schedule.legs_of(experiments, {each.id: np.inf for each in experiments})
        self._names = schedule.changed_names(legs)
        if only_seen:
            network = seen_part(network, [*formulas, *schedule.change_values(legs)])

        def build(unbounded: Collection[str], equilibrates: bool) -> tuple:
            system = System(network, inputs, self._names, unbounded, schedule.signed_names(legs))
            outputs = [system.formula(formula) for formula in formulas]
            program = build_program(
                system,
                self._device.lanes,
                change_values=schedule.computed(schedule.change_formulas(system, legs)),
                readouts=[outputs] if only_seen else [outputs, system.states],
                equilibrates=equilibrates,
            )
            records = np.zeros(len(outputs), tables.RECORD)
            records["column"] = range(len(outputs))
            records["source"] = [program.sources[output] for output in outputs]
            return system, program, records, self._device.load(program)

        self._compiled = {
            steady: ByInfinities(inputs, legs, partial(build, equilibrates=steady))
            for steady in (False, True)
        }

    def __call__(
        self,
        values: Floats,
        times: Floats,
        *,
        rtol: float,
        atol: float | None = None,
        out: Floats | None = None,
        only: str = "",
    ) -> tuple[Floats, NDArray[np.int8]]:
        """Values as (rows, experiments, times, formulas), NaN in failed rows; and each status.

        `only` names one experiment to solve alone.
        """
        order = np.argsort(times, kind="stable")
        ids = [each.id for each in self._experiments if only in ("", each.id)]
        legs = schedule.legs_of(self._experiments, dict.fromkeys(ids, times.max()))
        equilibrates = any(leg.end == np.inf for leg in legs)
        system, program, records, run = self._compiled[equilibrates].for_values(values)
        points = []
        for leg in legs:
            inside = order[leg.covers(times[order])]
            own = np.zeros(len(inside), tables.POINT)
            own["time"], own["kernel"], own["end_record"] = (
                times[inside],
                Kernel.READOUT,
                self.width,
            )
            if leg.experiment is not None:
                own["column"] = (ids.index(leg.experiment) * len(times) + inside) * self.width
            points.append(own)
        changes = schedule.change_formulas(system, legs)
        plan = schedule.make_plan(program, self._names, legs, changes, points, records, False)
        shape = (len(values), len(ids), len(times), self.width)
        out = np.empty(shape) if out is None else out
        details = out.reshape(1, len(values), math.prod(shape[1:]))
        results = solve(run, plan, values, details, rtol=rtol, atol=atol)
        return out, results[:, tables.STATUS].astype(np.int8)
