"""Why a solve failed, in the model's own names. The vector is solved again, and looked into."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence

import numpy as np
from numpy.typing import NDArray

from toposieve.engine.kernels import Program
from toposieve.engine.solver import Processor
from toposieve.engine.system import System
from toposieve.engine.trajectories import PLAIN_EXPERIMENT, Trajectories
from toposieve.problem.calculus import gradients
from toposieve.problem.evaluator import Floats, Status
from toposieve.problem.expression import NAN, TIME, Expr, evaluate, symbol, symbols_in, walk
from toposieve.problem.network import Network
from toposieve.problem.study import Experiment, Study


class Autopsy:
    """Time courses of one vector, with the cause if there are none."""

    def __init__(
        self,
        network: Network,
        inputs: Sequence[str],
        formulas: Sequence[Expr],
        experiments: Sequence[Experiment] = (PLAIN_EXPERIMENT,),
        only_seen: bool = False,
    ) -> None:
        self._device = _KeepingWorkspace()
        self._solve = Trajectories(network, inputs, formulas, experiments, self._device, only_seen)

    def __call__(
        self, vector: Floats, times: Floats, rtol: float, experiment: str = ""
    ) -> tuple[Floats, str]:
        """Values as (times, formulas), and what went wrong with the solve, if anything."""
        courses, (status,) = self._solve(vector[None], times, rtol=rtol, only=experiment)
        lane = _Lane(self._device.program, self._device.memory[:, 0])
        return courses[0, 0], lane.cause(Status(status)) if status else ""


def failure_of_study(study: Study, vector: Floats, rtol: float, place: Callable[[int], str]) -> str:
    """Why this vector has no score; empty if it has one. `place` says where a measurement is."""
    data = study.measurements
    formulas = list(dict.fromkeys(f for each in data for f in (each.formula, each.noise)))
    autopsy = Autopsy(study.network, study.parameter_ids, formulas, study.experiments, True)
    rows_of: dict[str, list[int]] = defaultdict(list)
    for index, each in enumerate(data):
        rows_of[each.experiment].append(index)
    for experiment, rows in rows_of.items():
        values, cause = autopsy(vector, np.array([data[i].time for i in rows]), rtol, experiment)
        if cause:
            return f"{cause}, in '{experiment}'" if len(rows_of) > 1 else cause
        for index, at_time in zip(rows, values, strict=True):
            point = data[index]
            signal, noise = (at_time[formulas.index(f)] for f in (point.formula, point.noise))
            name = f"'{point.observable}' at time {point.time:g}"
            if not math.isfinite(signal):
                return f"{place(index)}: {name} is {signal:g}"
            if signal <= 0 and point.scale != "lin":
                return f"{place(index)}: {name} is {signal:g}, which has no logarithm"
            if not 0 < noise < math.inf:
                return f"{place(index)}: the noise of {name} is {noise:g}, and must be positive"
    return ""


def without_value(network: Network, formulas: Sequence[Expr], given: Sequence[str]) -> str:
    """Names whatever the `formulas` need, and neither the model nor `given` has a value for."""
    definitions = {**network.initial, **network.rules, **{r.id: r.rate for r in network.reactions}}
    needed, stack = set(given), symbols_in(*formulas)
    lacking = []
    while stack:
        if (name := stack.pop()) not in needed and name in definitions:
            needed.add(name)
            lacking += [name] if definitions[name] is NAN else []
            stack += symbols_in(definitions[name])
    return ", ".join(f"'{name}' has no value" for name in sorted(lacking))


class _KeepingWorkspace(Processor):
    program: Program
    memory: NDArray

    def workspace(self, program: Program, slots: int) -> NDArray:
        self.program, self.memory = program, super().workspace(program, slots)
        return self.memory


class _Lane:
    """What a lane held at the start of the step in which it failed."""

    def __init__(self, program: Program, memory: NDArray) -> None:
        self._system: System = program.system
        self._values = {name: memory[slot] for name, slot in program.at_start.items()}
        self._time = self._values[TIME.name]

    def cause(self, status: Status) -> str:
        system, when = self._system, f"at time {self._time:g}"
        for label, written, formula in self._parts():
            if not math.isfinite(self._value(formula)):
                given = [*system.inputs, *system.given]
                lacking = without_value(system.network, [written], given)
                return lacking or f"{label} is {self._value(formula):g} {when}"
        if status in (Status.ENDLESS_EVENTS, Status.CHATTERS, Status.TOO_MANY_STEPS):
            pauses = {e.id: self._values[f"@pause.{i}"] for i, e in enumerate(system.events)}
            fired = {e.id: self._values[f"@fired_at.{i}"] for i, e in enumerate(system.events)}
            if busy := [name for name, at in fired.items() if at >= self._time]:
                name = min(busy, key=lambda each: np.nan_to_num(pauses[each]))
                return f"the event '{name}' keeps firing {when}"
        if status == Status.CHATTERS:
            return f"{self._nearest_switch()} keeps flipping {when}"
        if status == Status.UNDERFLOW:
            fallen = (x for x in system.states if x in system.autocatalysis.states)
            x = min(
                fallen, key=lambda x: abs(self._values[x.name]) / self._peak(x) or -self._peak(x)
            )
            return f"'{_name(x)}' {when}"
        if not system.states:
            return ""
        speeds = {
            x: self._value(rate) for x, rate in zip(system.states, system.derivatives, strict=True)
        }
        x = max(speeds, key=lambda x: abs(speeds[x]) / self._peak(x))
        value = self._values[x.name]
        grows = (value > 0) == (speeds[x] > 0) and abs(value) >= self._peak(x)
        return f"'{_name(x)}' {'grows' if grows else 'changes'} fastest, and is {value:g} {when}"

    def _value(self, formula: Expr) -> float:
        return float(evaluate(formula, self._values))

    def _peak(self, x: Expr) -> float:
        return max(self._values[f"@peak.{x.name}"], abs(self._values[x.name]), 1e-300)

    def _parts(self) -> Iterator[tuple[str, Expr, Expr]]:
        """The states and then their rates: a label, the formula as written, and as solved."""
        system, network = self._system, self._system.network
        for x in system.states:
            yield f"'{_name(x)}'", symbol(_name(x)), x
        for reaction in (each for each in network.reactions if each.stoichiometry):
            yield f"the rate of '{reaction.id}'", reaction.rate, system.formula(reaction.rate)
        for name, rate in network.rates.items():
            yield f"the rate of '{name}'", rate, system.formula(rate)
        for x, rate in zip(system.states, system.derivatives, strict=True):
            yield f"the change of '{_name(x)}'", symbol(_name(x)), rate

    def _nearest_switch(self) -> str:
        system = self._system

        def distance(held: Expr) -> float:
            gap = system.switches.gap_of[held]
            slopes = gradients([gap], [TIME, *system.states])[0].items()
            reach = sum(
                abs(self._value(f)) * (self._time if x is TIME else self._peak(x))
                for x, f in slopes
            )
            return abs(self._value(gap)) / (reach + 1e-300)

        held = min(system.switches.gap_of, key=distance)
        parts = walk([system.switches.gap_of[held]])
        names = " and ".join(f"'{_name(x)}'" for x in parts if x in system.states) or "time"
        users = (label for label, _, f in self._parts() if held in walk([system.switches.hold(f)]))
        return f"the switch on {names} in {next(users, 'an event')}"


def _name(state: Expr) -> str:
    return state.name.removesuffix("@amount")
