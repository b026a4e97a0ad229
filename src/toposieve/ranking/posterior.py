"""Ranking by evidence: the search that samples structure and parameters, from the fits outward.

Walkers first spread from the fits along the posterior's ridges. Then, generation by generation, a
reference is fitted to the samples so far, and independent replicates anneal from it to the
posterior. Each generation is longer than the last, until the errors are small.
"""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np

from toposieve.fitting.global_fits import fits_per_task, step_work
from toposieve.fitting.result import KnownFits
from toposieve.problem.evaluator import Evaluator, Floats
from toposieve.problem.space import Choices
from toposieve.ranking.estimate import Estimate, Tally, estimate, replicate_weights
from toposieve.ranking.joint import Joint
from toposieve.ranking.training import Sample, training_sets
from toposieve.runs.search import Progress, Task, random_stream
from toposieve.sampling.reference import Features, Reference
from toposieve.sampling.reference_fit import fit_reference
from toposieve.sampling.ridge_walk import Footholds, regroup, settled, walk
from toposieve.sampling.smc import Replicate, Schedule, advance
from toposieve.sampling.tolerance import loosest_rtol
from toposieve.structure.counting import distinct_rows

_TEAMS, _STEPS_PER_WALK = 4, 2
_WALKS = (4, 30)  # rounds; it ends once half of them have found no more mass
_FROM_PRIOR = 0.25  # of the walkers, for wide modes with poor fits
_REPLICATES, _REFERENCES = 8, 2
_GROWTH = (1.5, 3.0)  # of the steps, from one generation to the next; more where replicates scatter
_SOLVER_ERROR = 0.15  # in the cost

# Work is in seconds of a typical core, reckoned from the solver's steps.
_BUDGET = {32: 320.0, 16: 320.0, 8: 1400.0}  # by the fits to a task
_TASK = 0.5
# Standard errors that end the search: of support, of the log evidence, and of the leading classes'
# shares. The first hold where they come cheap; the last are enough after `_EXPENSIVE` seconds.
_GOALS, _EXPENSIVE = np.array([[0.004, 0.05, 0.05], [0.014, 0.2, 0.2]]), 60.0
_LEADING, _RARE = 10, 0.003
_log = logging.getLogger("toposieve")


@dataclass
class PosteriorState:
    round: int = 0
    walkers: Footholds | None = None
    heights: list[float] = field(default_factory=list)  # the leading log mass, after each walk
    way: list[Sample] = field(default_factory=list)  # points from each walk
    references: list[Reference] = field(default_factory=list)
    schedule: Schedule | None = None
    replicates: list[Replicate | None] = field(default_factory=list)
    generations: list[list[Tally]] = field(default_factory=list)
    count: int = 0  # of generations, as only the last few are kept
    steps: float = 0.0  # planned for annealing
    length: float = 8.0  # of the way, in standard deviations of the log weights
    price: float = 0.0  # of one particle's step
    work: float = 0.0
    evaluations: int = 0
    failed_solves: int = 0
    is_close: bool = False  # fresh draws from the reference often land in the posterior
    is_done: bool = False


class PosteriorSearch:
    """`starts` come best first. With `leeway` above 1, errors may be so many times as large."""

    def __init__(
        self,
        joint: Joint,
        starts: KnownFits,
        stream: Sequence[int],
        effort: float = 1.0,
        leeway: float = 1.0,
    ) -> None:
        self.joint, self._starts, self._stream = joint, starts, partial(random_stream, *stream)
        self._batch = fits_per_task(joint.study)
        self._budget, self._leeway = (
            effort * _BUDGET[self._batch],
            leeway / effort**0.5 if leeway == 1 else leeway,
        )
        self._most_walks = int(np.clip(_WALKS[1] * effort**0.5, _WALKS[0], 4 * _WALKS[1]))
        self.state = PosteriorState(steps=12 + 6 * len(joint.columns))

    def estimate(self) -> Estimate | None:
        state = self.state
        is_mature = state.count >= (2 if state.is_close else 3)
        return estimate(state.generations, is_mature) if state.generations else None

    def samples(self) -> tuple[Floats, Choices, Floats]:
        """The last generation's particles, with their switches and weights."""
        tallies = self.state.generations[-1]
        weights = np.repeat(replicate_weights(tallies), [each.unit.shape[1] for each in tallies])
        unit, switches = (
            np.concatenate([getattr(t, n)[-1] for t in tallies]) for n in ("unit", "switches")
        )
        return unit, switches, weights / weights.sum()

    def propose(self) -> Sequence[Task]:
        state, joint = self.state, self.joint
        streams = [self._stream(state.round, each) for each in range(_REPLICATES)]
        if state.is_done:
            return []
        if state.walkers is None and not state.way:
            return [
                partial(settled, joint, *self._first(team, streams[team])) for team in range(_TEAMS)
            ]
        if state.walkers is not None:
            teams = [state.walkers[team::_TEAMS] for team in range(_TEAMS)]
            return [
                partial(walk, joint, team, _STEPS_PER_WALK, rng)
                for team, rng in zip(teams, streams, strict=False)
            ]
        if state.schedule is None:
            return [self._preparation(each, streams[each]) for each in range(_REFERENCES)]
        steps = int(np.clip(_TASK / (state.price * state.schedule.particles), 4, 400))
        return [
            partial(
                advance,
                joint,
                state.references[index % _REFERENCES],
                state.schedule,
                each,
                steps,
                streams[index],
            )
            for index, each in enumerate(state.replicates)
            if each is None or not each.is_done
        ]

    def absorb(self, results: Sequence[Any]) -> None:
        state = self.state
        if state.walkers is None and not state.way:
            state.walkers = Footholds.joined(list(results))
        elif state.walkers is not None:
            self._absorb_walks(results)
        elif state.schedule is None:
            self._begin_generation(results)
        else:
            new = iter(results)
            state.replicates = [r if r and r.is_done else next(new) for r in state.replicates]
            if all(each and each.is_done for each in state.replicates):
                self._end_generation([each for each in state.replicates if each])
        state.round += 1

    def progress(self) -> Progress:
        state = self.state
        if not state.count and state.schedule is None:
            return Progress("Spreading out from the fits", len(state.heights), self._most_walks)
        return Progress(
            f"Sampling the posterior (pass {state.count + 1})", state.work, self._budget
        )

    def _first(self, team: int, rng: np.random.Generator) -> tuple[Floats, Choices]:
        joint, starts, count = self.joint, self._starts, self._batch
        unit, switches = joint.priors.draw(count, rng), joint.space_prior.draw(count, rng)
        if len(starts):
            fitted = count - int(_FROM_PRIOR * count)
            rows = np.r_[
                team % len(starts), (len(starts) * rng.random(fitted - 1) ** 2).astype(int)
            ]
            unit[:fitted], switches[:fitted] = joint.unit(starts.values[rows]), starts.choices[rows]
        return unit, switches

    def _absorb_walks(self, results: Sequence[tuple[Footholds, Floats, Choices]]) -> None:
        state, (teams, *points) = self.state, zip(*results, strict=True)
        state.walkers = walkers = Footholds.joined(list(teams))
        regroup(walkers, self._stream(state.round))
        state.heights.append(float(np.quantile(walkers.log_mass, 0.75, method="higher")))
        done = len(state.heights)
        state.way = [*state.way, Sample(np.concatenate(points[0]), np.concatenate(points[1]))][
            -(done + 1) // 2 :
        ]
        # A ridge of many dimensions takes longer to fill, even once its height is known.
        fewest = np.clip(len(self.joint.columns) // 2, _WALKS[0], self._most_walks // 2)
        is_level = done >= fewest and not state.heights[-1] > state.heights[done // 2 - 1] + 0.5
        if is_level or done >= self._most_walks:
            state.walkers, state.is_done = None, not len(state.way[-1][0])

    @property
    def _scatter(self) -> float:
        return float(np.std([each.log_evidence for each in self.state.generations[-1]]))

    def _preparation(self, index: int, rng: np.random.Generator) -> Task:
        state = self.state
        tallies = [each for generation in state.generations for each in generation]
        # Replicates that scatter have each lost parts of the posterior, which the walk still has.
        share = min(0.03 + self._scatter / 4, 0.7) if tallies else 1
        return partial(_prepare, self.joint, *training_sets(state.way, share, tallies, index, rng))

    def _begin_generation(self, results: Sequence[tuple[Reference, float, float]]) -> None:
        state, (references, rtols, prices) = self.state, zip(*results, strict=True)
        state.references, state.price = list(references), float(np.mean(prices))
        particles = 256 if state.price < 8e-6 else 128 if state.price < 5e-5 else 64
        # The last generation takes what is left, as long as that is no less than the one before.
        affordable = (self._budget - state.work) / (1.5 * _REPLICATES * particles * state.price)
        if state.count >= 2:
            state.steps = affordable if affordable < state.steps * (1 + _GROWTH[0]) else state.steps
        else:
            state.steps = min(state.steps, max(affordable / 4, 12))
        pace = min(state.length / state.steps, 0.7)
        state.schedule = Schedule(particles, pace, max(int(state.steps / 2), 16), min(rtols))
        state.replicates = [None] * _REPLICATES

    def _end_generation(self, replicates: Sequence[Replicate]) -> None:
        state, schedule = self.state, self.state.schedule
        assert schedule
        state.evaluations += sum(each.evaluations for each in replicates)
        state.failed_solves += sum(each.failed_solves for each in replicates)
        spent = sum(each.steps for each in replicates) * schedule.particles * state.price
        tallies = [_tally(self.joint, each) for each in replicates if each.visits]
        state.work, state.count = state.work + spent, state.count + 1
        state.length = float(np.mean([each.annealing_steps for each in replicates])) * schedule.pace
        state.schedule, state.replicates, state.references = None, [], []
        if len(tallies) < 2:
            state.is_done = True
            return
        state.generations = [*state.generations, tallies][-3:]
        state.steps *= np.clip(1.2 + self._scatter, *_GROWTH)
        state.is_close = bool(np.mean([each.tuning.jump_rate for each in replicates]) > 0.1)
        is_precise = state.count >= (2 if state.is_close else 4) and self._shortfall() <= 1
        is_spent = self._budget - state.work < spent
        state.is_done = is_precise or (is_spent and state.count >= (2 if state.is_close else 3))
        _log.debug("Pass %d: log evidences %s", state.count, [t.log_evidence for t in tallies])

    def _shortfall(self) -> float:
        """How many times too large the errors are."""
        found = estimate(self.state.generations, is_mature=True)
        leading = found.probability[:_LEADING] > _RARE
        relative = np.sort((found.probability_error / found.probability)[:_LEADING][leading])
        # The errors are estimates too, and the largest of ten mostly an unlucky one.
        typical = relative[-1 - len(relative) // 4] if len(relative) else 0
        errors = np.array([found.support_error.max(initial=0), found.log_evidence_error, typical])
        share = min(self.state.work / _EXPENSIVE, 1) ** 0.5
        goals = (_GOALS[0] + share * (_GOALS[1] - _GOALS[0])) * self._leeway
        return float((errors / goals).max()) if found.is_converged else np.inf


def _prepare(
    joint: Joint,
    training: Sample,
    held_out: Sample,
    evaluator: Evaluator,
) -> tuple[Reference, float, float]:
    """A reference, the tolerance to solve at, and the work that one particle's step takes."""
    sets = [
        Features.of(unit, joint.structure(own)[0], own, joint.optional)
        for unit, own in (training, held_out)
    ]
    reference = fit_reference(sets[0], sets[1], joint.optional, joint.odds)
    rows = slice(None, None, -(-len(held_out.unit) // 32))
    values = joint.values(held_out.unit[rows], *joint.structure(held_out.switches[rows])[:2])
    rtol, size = loosest_rtol(values, _SOLVER_ERROR, evaluator), len(joint.columns)
    steps = np.quantile(np.asarray(evaluator(values, rtol=rtol).steps), 0.7)
    solving = steps * step_work(joint.study) + 0.02 * len(joint.study.measurements)
    return reference, rtol, 1e-6 * (solving + 2 + size * (0.1 + 1e-4 * size * len(reference)))


def _tally(joint: Joint, replicate: Replicate) -> Tally:
    switches = np.concatenate(replicate.visits)
    first, which = distinct_rows(switches)
    patterns = joint.space_prior.patterns(switches[first])
    classes, of_switches = distinct_rows(patterns)
    visits = np.bincount(of_switches[which]) / len(switches)
    unit, settings = map(np.array, zip(*replicate.snapshots, strict=True))
    return Tally(replicate.log_evidence, patterns[classes], visits, unit, settings)
