"""Topological filtering as a search in rounds.

A wave of viable submodels goes through the stages together: each gets its samples, tries every
reduction of low rank with each sample, tries each sample's union of viable reductions, and at a
dead end fits the reductions. The newest submodels form the next wave, so few samples are held.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from math import comb
from typing import Any

import numpy as np

from toposieve.errors import InputError
from toposieve.filtering.topofilter import lattice, tasks
from toposieve.filtering.topofilter.options import TopoFilterOptions
from toposieve.filtering.topofilter.pairs import Trial
from toposieve.filtering.topofilter.step import Step
from toposieve.fitting.findings import Findings, by_class
from toposieve.fitting.projection import Projection
from toposieve.problem.evaluator import Floats, Mask
from toposieve.problem.space import Choices
from toposieve.runs.search import Progress, Task
from toposieve.sampling.region import Samples
from toposieve.structure.equivalence import Equivalence

# Receives a round's number, and the submodels sampled in it with all their viable samples.
SampleSink = Callable[[int, Choices, list[Samples]], None]

_TASK_SIZE, _TASKS_PER_ROUND = 8000, 32  # in evaluations at most
_FIT_SIZE = 400
_MOST_REDUCTIONS = 100_000
_STREAM = 301


@dataclass
class Brood:
    """Viable submodels that wait their turn, and the samples that they inherit."""

    waiting: Choices
    samples: Floats


@dataclass
class TopoFilterState:
    findings: Findings
    queued: Mask  # by row of `findings`, in this repeat
    broods: list[Brood] = field(default_factory=list)
    steps: list[Step] = field(default_factory=list)
    stage: str = "sample"
    rounds: int = 0
    repeats: int = 0  # begun so far
    at_root: bool = True
    expanded: int = 0
    samplings: int = 0


class TopoFilter:
    """`fits` holds fits of the root model, any number of them viable.

    With `equivalence`, submodels that are the same model are reduced only once.
    """

    def __init__(
        self,
        projection: Projection,
        limit: float,
        fits: Findings,
        options: TopoFilterOptions,
        seed: int,
        keep: SampleSink | None = None,
        equivalence: Equivalence | None = None,
    ) -> None:
        count = len(projection.space.hypotheses)
        if sum(comb(count, k + 1) for k in range(min(options.rank, count))) > _MOST_REDUCTIONS:
            raise InputError(
                f"rank {options.rank} with {count} hypotheses means over {_MOST_REDUCTIONS:,} "
                "reductions for every sample; lower the rank, or use the default method"
            )
        self._projection, self._limit, self._options, self._seed = projection, limit, options, seed
        self._roots, self._keep = fits[fits.cost <= limit], keep
        self._equivalence = equivalence
        self.state = TopoFilterState(fits[np.arange(0)], np.zeros(0, bool))
        self._record(fits)
        self._advance()

    def propose(self) -> Sequence[Task]:
        state, common = self.state, (self._projection, self._limit)
        packs = [[trial for _, trial in pack] for pack in self._packs()]
        if state.stage == "refit":
            return [partial(tasks.refit, *common, pack) for pack in packs]
        if state.stage != "sample":
            return [partial(tasks.try_out, *common, pack, state.stage == "unite") for pack in packs]
        proposed: list[Task] = []
        for index, pack in enumerate(packs):
            rows = state.findings.rows_of(np.concatenate([trial.candidates for trial in pack]))
            witnesses = Samples(state.findings.values[rows], state.findings.cost[rows])
            stream = (self._seed, _STREAM, state.rounds, index)
            proposed.append(
                partial(
                    tasks.sample, *common, self._options, stream, pack, witnesses, state.at_root
                )
            )
        return proposed

    def absorb(self, results: Sequence[tuple[list[Any], Findings]]) -> None:
        state, space, options = self.state, self._projection.space, self._options
        work = [each for pack in self._packs() for each in pack]
        outcomes = [outcome for own, _ in results for outcome in own]
        self._record(Findings.joined([findings for _, findings in results]))
        for (owner, trial), outcome in zip(work, outcomes, strict=True):
            if isinstance(owner, Brood):
                owner.waiting = owner.waiting[1:]
                state.steps.append(
                    Step.opening(space, trial.candidates[0], outcome.chosen, options.rank)
                )
                state.expanded += 1
                state.samplings += outcome.resampled
            elif state.stage == "reduce":
                owner.note_reductions(outcome & self._is_viable(trial.candidates)[:, None])
            else:
                viable = outcome.any(axis=1) & self._is_viable(trial.candidates)
                owner.note_unions(viable, space, options.backtrack and state.stage == "unite")
        if state.stage == "sample":
            if self._keep:
                parents = np.array([step.parent for step in state.steps])
                self._keep(state.rounds, parents, [each.samples for each in outcomes])
            state.broods, state.stage = [b for b in state.broods if len(b.waiting)], "reduce"
        state.rounds += 1
        self._advance()

    def progress(self) -> Progress:
        state = self.state
        waiting = sum(len(brood.waiting) for brood in state.broods)
        viable = int((state.findings.cost <= self._limit).sum())
        return Progress(f"Filtering: {viable:,} viable", state.expanded, state.expanded + waiting)

    def _advance(self) -> None:
        """Pass through the stages that have nothing left to do."""
        state = self.state
        if state.stage == "reduce" and self._is_idle():
            state.stage = "unite"
            for step in state.steps:
                step.turn_to_unions(self._projection.space)
                step.pass_as_viable(self._at(state.queued, step.waiting))
        if state.stage == "unite" and self._is_idle():
            state.stage = "refit"
            for step in state.steps if self._options.refit else ():
                step.turn_to_refits()
                step.pass_as_viable(self._is_viable(step.waiting))
        if state.stage == "refit" and self._is_idle():
            if self._options.recursive and state.steps:
                children = [step.children(self._options.enumeration) for step in state.steps]
                for step, own in zip(state.steps, self._as_classes(children), strict=True):
                    self._enqueue(own, step.samples)
            state.stage, state.steps, state.at_root = "sample", [], False
        if state.stage == "sample" and not state.broods and state.repeats < self._options.repeats:
            state.repeats, state.at_root, state.queued[:] = state.repeats + 1, True, False
            roots = self._roots
            for root in roots.choices[lattice.first_of_each(roots.choices)]:
                self._enqueue(root[None], roots.values[(roots.choices == root).all(axis=1)])

    def _is_idle(self) -> bool:
        return not any(len(step.waiting) for step in self.state.steps)

    def _as_classes(self, groups: list[Choices]) -> list[Choices]:
        """Viable submodels with what is irrelevant switched off, which keeps their witnesses."""
        if self._equivalence is None:
            return groups
        members = self.state.findings[self.state.findings.rows_of(np.concatenate(groups))]
        members.evaluations[:] = members.failed_solves[:] = 0
        classes = by_class(members, self._equivalence, self._projection)
        self._record(classes)
        return np.split(classes.choices, np.cumsum([len(each) for each in groups])[:-1])

    def _enqueue(self, choices: Choices, samples: Floats) -> None:
        state = self.state
        rows = np.unique(state.findings.rows_of(choices))
        if len(rows := rows[~state.queued[rows]]):
            state.queued[rows] = True
            state.broods.append(Brood(state.findings.choices[rows], samples))

    def _packs(self) -> list[list[tuple[Brood | Step, Trial]]]:
        """The trials of the coming round, task by task."""
        packs: list[list[tuple[Brood | Step, Trial]]] = []
        room = 0
        for owner, trial, size in self._trials():
            if size > room:
                if len(packs) == _TASKS_PER_ROUND:
                    break
                packs.append([])
                room = _TASK_SIZE
            packs[-1].append((owner, trial))
            room -= size
        return packs

    def _trials(self) -> Iterator[tuple[Brood | Step, Trial, int]]:
        known, first = np.ones(1, bool), np.zeros(1, np.intp)
        for brood in reversed(self.state.broods) if self.state.stage == "sample" else ():
            for child in brood.waiting:
                size = len(brood.samples) + self._options.evaluations
                yield brood, Trial(child[None], brood.samples, known, first), size
        for step in self.state.steps:
            each = len(step.samples) + _FIT_SIZE * (self.state.stage == "refit")
            most = max(_TASK_SIZE // each, 1)
            for start in range(0, len(step.waiting), most):
                part, first = step.waiting[start : start + most], step.first[start : start + most]
                trial = Trial(part, step.samples, self._is_viable(part), first)
                yield step, trial, len(part) * each

    def _record(self, new: Findings) -> None:
        state = self.state
        state.findings.record(new)
        state.queued = np.pad(state.queued, (0, len(state.findings) - len(state.queued)))

    def _is_viable(self, choices: Choices) -> Mask:
        return self._at(self.state.findings.cost, choices, np.inf) <= self._limit

    def _at(self, column: np.ndarray, choices: Choices, untried: Any = False) -> np.ndarray:
        rows = self.state.findings.rows_of(choices)
        return np.where(rows >= 0, column[rows], untried)
