"""Compiles a study's measurements: what to read when, and how to score it."""

import math
from collections import Counter, defaultdict
from collections.abc import Collection, Sequence
from itertools import groupby

import numpy as np

from toposieve.engine import schedule, tables
from toposieve.engine.kernels import Program, build_program
from toposieve.engine.observation_model import ObservationModel
from toposieve.engine.observation_terms import LOG_FACTORS
from toposieve.engine.signals import CompiledSignals, signal_plan, signal_readouts
from toposieve.engine.slots import Kernel
from toposieve.engine.small_quantities import smallest_peak
from toposieve.engine.solver import Device
from toposieve.engine.system import System
from toposieve.problem.equations import Dependence
from toposieve.problem.expression import TIME, ZERO, Expr, add, apply
from toposieve.problem.study import Study
from toposieve.structure.noise import normalising_term
from toposieve.structure.seen_part import seen_part

_PATIENCE = 1e6  # for a steady state, in lengths of the longest period
_REFILL = 0.01  # a search meets vectors that would use the whole step limit for every output


def study_legs(study: Study) -> list[schedule.Leg]:
    last: dict[str, float] = {}
    for each in study.measurements:
        last[each.experiment] = max(each.time, last.get(each.experiment, -math.inf))
    return schedule.legs_of(study.experiments, last)


class CompiledLikelihood:
    def __init__(
        self,
        study: Study,
        device: Device,
        misfit_only: bool,
        for_search: bool,
        unbounded: Collection[str],
    ) -> None:
        legs, self._data = study_legs(study), study.measurements
        names, self._misfit_only = schedule.changed_names(legs), misfit_only
        watched = [f for each in self._data for f in (each.formula, each.noise)]
        network = seen_part(study.network, [*watched, *schedule.change_values(legs)])
        signed = schedule.signed_names(legs, study.parameters)
        system = System(network, study.parameter_ids, names, unbounded, signed)
        self._signals = [system.formula(each.formula) for each in self._data]
        self._sigmas = [system.formula(each.noise) for each in self._data]
        self._varies = Dependence(TIME, *system.states, *system.jumping)
        # Otherwise a later term may be negative, and a partial cost proves nothing.
        self.can_exit_early = misfit_only or not any(map(self._varies, self._sigmas))
        on_estimates = Dependence(*(system.inputs[p.id] for p in study.parameters if p.estimated))
        self.fits_sigmas = not misfit_only and (
            not self.can_exit_early or any(map(on_estimates, self._sigmas))
        )

        groups = self._simultaneous(legs)
        kernels = {self._readout(group): 0 for own in groups for group in own}
        model = ObservationModel(study, misfit_only) if for_search else None
        reads = [signal_readouts(model, system, own) for own in groups] if model else []
        kernels |= {tuple(each): 0 for own in reads for each in own}
        changes = schedule.change_formulas(system, legs)
        self.program = program = build_program(
            system,
            device.lanes,
            change_values=schedule.computed(changes),
            readouts=list(kernels),
            base_cost=ZERO if misfit_only else self._base_cost(),
            equilibrates=any(leg.end == math.inf for leg in legs),
            faintest=self._faintest(),
            smallest_peak=smallest_peak(self._data, system),
        )
        kernels = {readout: Kernel.READOUT + index for index, readout in enumerate(kernels)}
        records: list[tuple] = []
        points = []
        for own in groups:
            rows = []
            for group in own:
                span = (len(records), len(records) + len(group))
                rows.append((self._data[group[0]].time, kernels[self._readout(group)], *span, 0))
                records += [self._record(index, program) for index in group]
            points.append(np.array(rows, tables.POINT))
        table = np.array(records, tables.RECORD)
        self.plan = schedule.make_plan(program, names, legs, changes, points, table, True)
        if for_search:
            longest = max((leg.end - leg.begin for leg in legs if leg.end < math.inf), default=0)
            self.plan = self.plan._replace(patience=float(_PATIENCE * longest), refill=_REFILL)
        self.run = device.load(program)
        self.signals = (
            None
            if model is None
            else CompiledSignals(
                model, self.run, signal_plan(self.plan, reads, kernels, program), legs, self._data
            )
        )

    def _simultaneous(self, legs: Sequence[schedule.Leg]) -> list[list[list[int]]]:
        """For each leg, its measurements grouped by time."""
        times = np.array([each.time for each in self._data])
        of_experiment: dict[str | None, list[int]] = defaultdict(list)
        observables = np.array([each.observable for each in self._data])
        for index in np.lexsort((observables, times)).tolist():
            of_experiment[self._data[index].experiment].append(index)
        groups = []
        for leg in legs:
            own = np.array(of_experiment[leg.experiment], int)
            covered = own[leg.covers(times[own])].tolist()
            groups.append([list(group) for _, group in groupby(covered, times.__getitem__)])
        return groups

    def _readout(self, group: list[int]) -> tuple[Expr, ...]:
        sigmas = [self._sigmas[index] for index in group if self._sigmas[index].op != "number"]
        return tuple(dict.fromkeys([*(self._signals[index] for index in group), *sigmas]))

    def _faintest(self) -> float:
        """A viral load on a log scale is measured as well at a billionth of its peak as at it."""
        levels = defaultdict(list)
        for data, sigma in zip(self._data, self._sigmas, strict=True):
            if data.scale != "lin" or self._varies(sigma):
                levels[data.observable].append(abs(data.value))
            elif sigma.op == "number":
                levels[data.observable].append(max(abs(data.value), sigma.value))
        shares = [min(filter(None, own)) / max(own) for own in levels.values() if any(own)]
        return min(shares, default=1.0)

    def _base_cost(self) -> Expr:
        """The part of the negative log-likelihood that needs no simulation."""
        pairs = zip(self._data, self._sigmas, strict=True)
        steady = Counter(x for data, x in pairs if not (data.side or self._varies(x)))
        spread = [count * apply("log", sigma) for sigma, count in steady.items()]
        return add(sum(map(normalising_term, self._data)), *spread)

    def _record(self, index: int, program: Program) -> tuple:
        data, sigma = self._data[index], self._sigmas[index]
        factor = LOG_FACTORS[data.scale]
        return (
            index,
            program.sources[self._signals[index]],
            -1 if sigma.op == "number" else program.sources[sigma],
            data.distribution == "laplace",
            self._varies(sigma) and self.fits_sigmas and not data.side,
            data.side,
            bool(data.side) and not self._misfit_only,
            sigma.value,
            factor,
            math.log(data.value) * factor if factor else data.value,
        )
