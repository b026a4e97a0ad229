"""Ranking by evidence: the search that samples structure and parameters, from the fits outward.

Generation by generation, a reference is fitted to the samples so far, and independent replicates
anneal from it to the posterior. Each generation is longer than the last, until the errors are
small. Annealing soon forgets what a reference has too much of, but hardly finds what it lacks. So
heated chains roam beyond the posterior, first alone and then beside the replicates,
and each reference covers their way too.

No reference comes close to a posterior with dozens of loose parameters and many modes. If a trial
shows that its good fits can be reached from the prior, the replicates come from there instead.
"""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import chain
from typing import Any, Literal

import numpy as np

from toposieve.fitting.global_fits import fits_per_task
from toposieve.fitting.result import KnownFits
from toposieve.problem.evaluator import Floats
from toposieve.ranking.estimate import MOST_SCATTER, Estimate, Tally, estimate, replicate_weights
from toposieve.ranking.generations import (
    FEWEST_STEPS,
    HEATED_TEAMS,
    REPLICATES,
    Generation,
    Planner,
)
from toposieve.ranking.joint import Joint
from toposieve.ranking.preparation import Preparation, prepare
from toposieve.ranking.result import LIKELY
from toposieve.ranking.spreading import Spread, Spreading
from toposieve.ranking.training import training_sets
from toposieve.runs.search import Progress, Task, random_stream
from toposieve.sampling.gaussian_ensemble import ceiling_over
from toposieve.sampling.heated_chains import COLDNESS, has_spread, mixed
from toposieve.sampling.non_centred import NonCentred, Target
from toposieve.sampling.posterior import Sample
from toposieve.sampling.reference import Reference
from toposieve.sampling.smc import Replicate, advance
from toposieve.sampling.tuning import Tuning, odds_of_moves
from toposieve.structure.counting import distinct_rows

_REFERENCES, _MOST_WIDENING = 2, 8
_GROWTH = (1.5, 3.0)  # from one generation to the next; more where replicates scatter
_TRAINING = (250, 24000)  # samples for a reference: at least, for each coordinate, and at most
_HEATED_STEPS, _MOST_HEATINGS = 48, 6  # before any annealing
# Shares of the fresh draws from a reference that are accepted. Above the first, a few steps go a
# long way. Below the second, its blind spots may show late. Below the third, only a long way helps.
_CLOSE, _ROUGH, _FAR = 0.1, 0.02, 0.002
# From the prior: annealing steps for each coordinate, and the factor on the budget. Where the modes
# are many, a slower way finds the heavy ones better than more particles do.
_TRIAL_STEPS, _PRIOR_STEPS, _PRIOR_BUDGET = 25, 150, 2.0
_TRIALS = 4  # replicates

# Work is in seconds of a typical core, reckoned from the solver's steps.
_BUDGET = {32: 320.0, 16: 320.0, 8: 1400.0}  # by the fits to a task
_TASK = 0.5
# Standard errors that end the search: of support, of the log evidence, and of the shares of the
# leading classes above some probability. The first row holds where it comes cheap. They widen with
# the root of the work, and reach the last row after `_EXPENSIVE` seconds.
_GOALS, _EXPENSIVE = np.array([[0.004, 0.05, 0.05, 0.003], [0.014, 0.2, 0.25, 0.02]]), 60.0
_LEADING = 10
_log = logging.getLogger("toposieve")


@dataclass
class PosteriorState:
    spread: Spread
    round: int = 0
    growth: float = 1.0  # of the next generation's work over the first one's
    preparations: Sequence[Preparation] = ()
    current: Generation | None = None
    heatings: int = 0
    stage: Literal["heating", "reference", "trial", "prior"] = "heating"
    floor: float | None = None  # the log evidence that references had found, before the trial
    heated: list[list[Sample]] = field(default_factory=list)  # by team, the latest snapshots
    generations: list[list[Tally]] = field(default_factory=list)
    count: int = 0  # of generations, as only the last few are kept
    steps: float = 0.0  # for annealing, in the first generation
    length: float = 6.0  # of the way, in standard deviations of the log weights
    work: float = 0.0
    evaluations: int = 0
    failed_solves: int = 0
    tunings: list[Tuning] = field(default_factory=list)  # of the last generation
    is_done: bool = False

    @property
    def jump_rate(self) -> float:
        return float(np.mean([each.jump_rate for each in self.tunings] or [0]))

    @property
    def is_from_prior(self) -> bool:
        return self.stage in ("trial", "prior")

    @property
    def is_mature(self) -> bool:
        """Enough references have been tried for a blind spot to show."""
        return self.count >= (1 if self.stage == "prior" else 2 if self.jump_rate > _CLOSE else 3)


class PosteriorSearch:
    """`starts` come best first. `leeway` has a factor on each kind of error in `_GOALS`."""

    def __init__(
        self,
        joint: Joint,
        starts: KnownFits,
        stream: Sequence[int],
        effort: float = 1.0,
        leeway: Sequence[float] | None = None,
    ) -> None:
        self.joint, self._stream = joint, partial(random_stream, *stream, 1)
        self._spreading = Spreading(joint, starts, stream, effort)
        self._usual_budget = effort * _BUDGET[fits_per_task(joint.study)]
        self._leeway = np.array(leeway or effort**-0.5)
        self._haste = min(leeway or [1]) ** 2  # errors fall with the root of the steps
        self.state = PosteriorState(self._spreading.state)

    def estimate(self) -> Estimate | None:
        state = self.state
        if state.stage == "prior" and not state.count:
            return estimate(state.generations, is_mature=False)
        floor = state.floor if state.stage == "prior" else None
        return estimate(state.generations, state.is_mature, floor) if state.generations else None

    def samples(self) -> tuple[Sample, Floats]:
        """The last generation's particles, and their weights."""
        tallies = self.state.generations[-1]
        weights = np.repeat(replicate_weights(tallies), [len(each.last.unit) for each in tallies])
        return Sample.joined(each.last for each in tallies), weights / weights.sum()

    def propose(self) -> Sequence[Task]:
        state, current = self.state, self.state.current
        self._spreading.state = state.spread
        if state.is_done or (coordinates := state.spread.coordinates) is None:
            return self._spreading.propose()
        if current is None:
            return [self._preparation(coordinates, each) for each in range(_REFERENCES)]
        cold, tasks = Target(self.joint, coordinates, current.accuracy, self._ceiling()), []
        steps = int(np.clip(_TASK / (current.price * current.annealing.particles), 4, 400))
        for index, each in enumerate(current.populations):
            if not _is_done(each):
                anneals = index < current.replicates
                tasks.append(
                    partial(
                        advance,
                        cold if anneals else replace(cold, coldness=COLDNESS),
                        current.proposals[index % len(current.proposals)],
                        current.annealing if anneals else current.heating,
                        each,
                        steps,
                        self._stream(state.round, index),
                    )
                )
        return tasks

    def absorb(self, results: Sequence[Any]) -> None:
        state, current = self.state, self.state.current
        if state.spread.coordinates is None:
            self._spreading.absorb(results)
        elif current is None:
            state.preparations = list(results)
            state.current = self._planned()
        else:
            new = iter(results)
            populations: list[Any] = [p if _is_done(p) else next(new) for p in current.populations]
            current.populations = populations
            if all(map(_is_done, populations)):
                self._end(current, populations)
                # The way from the prior learns nothing from the samples so far.
                is_ready = state.is_from_prior and not state.is_done
                state.current = self._planned() if is_ready else None
        state.round += 1

    def progress(self) -> Progress:
        state = self.state
        if state.spread.coordinates is None:
            return self._spreading.progress()
        return Progress(
            f"Sampling the posterior (pass {state.count + 1})", state.work, self._budget
        )

    @property
    def _budget(self) -> float:
        return self._usual_budget * (_PRIOR_BUDGET if self.state.stage == "prior" else 1)

    def _ceiling(self) -> float:
        if not (generations := self.state.generations):
            return self.state.spread.ceiling
        leading = max(generations[-1], key=lambda each: each.log_evidence)
        return ceiling_over(leading.cost, len(self.joint.columns))

    def _preparation(self, coordinates: NonCentred, index: int) -> Task:
        state = self.state
        tallies = [each for generation in state.generations for each in generation]
        least = min(_TRAINING[0] * (len(self.joint.columns) + 2), _TRAINING[1] // 4)
        size = int(np.clip(state.evaluations / 100, least, _TRAINING[1]))
        rng = self._stream(state.round, index)
        sets = training_sets(state.spread.way[0], state.heated, tallies, size, index, rng)
        return partial(prepare, self.joint, coordinates, *sets)

    def _planned(self) -> Generation:
        state, planner = self.state, Planner(self.state.preparations)
        assert state.spread.coordinates
        target = Target(self.joint, state.spread.coordinates, planner.accuracy)
        if state.is_from_prior:
            prior = state.preparations[0].reference.flattened(
                target.coordinates.relative, self.joint.odds
            )
            return self._from_prior(planner, prior, odds_of_moves(target, (), from_prior=True))
        odds = odds_of_moves(target, state.tunings)
        if state.stage == "reference":
            return self._from_references(planner, odds)
        teams, steps = self._heated_teams(planner.particles), _HEATED_STEPS * self._farness()
        return planner.from_references(odds, state.length, 1, 0, teams, steps, 0)

    def _from_references(self, planner: Planner, odds: Floats) -> Generation:
        state, is_far = self.state, self.state.jump_rate < _FAR
        self._afford(planner.affordable(self._budget - state.work))
        # A long generation is also wider, which gives the next reference more to learn from.
        widening = 1 if is_far else int(np.clip(state.growth**0.5, 1, _MOST_WIDENING))
        doubled = 2 if widening > 1 and planner.particles < 256 else 1
        replicates = REPLICATES * max(widening // doubled, 1)
        steps = state.steps * state.growth * REPLICATES / doubled
        teams = self._heated_teams(planner.particles * doubled)
        heated_steps = steps / HEATED_TEAMS / (10 if is_far or state.jump_rate > _CLOSE else 4)
        return planner.from_references(
            odds, state.length, steps / replicates, replicates, teams, heated_steps, state.jump_rate
        )

    def _from_prior(self, planner: Planner, prior: Reference, odds: Floats) -> Generation:
        state, size = self.state, len(self.joint.columns)
        if state.stage == "trial":
            return planner.from_prior(prior, odds, 2 * size, _TRIAL_STEPS * size, _TRIALS)
        # Later generations are no longer, as nothing is learnt between them, but may be smaller.
        affordable = planner.affordable(self._budget - state.work)
        if not state.count:
            state.steps = min(_PRIOR_STEPS * size, affordable)
        replicates = int(np.clip(REPLICATES * affordable / state.steps, _TRIALS, REPLICATES))
        return planner.from_prior(prior, odds, state.length, state.steps, replicates)

    def _farness(self) -> float:
        return _CLOSE / max(self.state.jump_rate, _CLOSE)

    def _afford(self, steps: float) -> None:
        """The last generation takes the `steps` that are left, if no fewer than the one before."""
        state = self.state
        if not state.count:
            usual = (16 + 5 * len(self.joint.columns)) * self._farness() / self._haste
            state.steps = max(min(usual, steps / 4), FEWEST_STEPS)
        elif state.count < 2:
            state.growth = max(min(state.growth, steps / 2 / state.steps), 1)
        elif steps < state.steps * state.growth * (1 + _GROWTH[0]):
            state.growth = max(steps / state.steps, 1)

    def _heated_teams(self, particles: int) -> list[Sample]:
        """Half of each starts afresh in the posterior, so that this is not left behind."""
        state, rng, teams = self.state, self._stream(self.state.round), []
        for team in range(HEATED_TEAMS):
            parts = [state.heated[team][-1] if state.heated else state.spread.way[0]]
            for tallies in state.generations[-1:]:
                chosen = rng.choice(len(tallies), p=replicate_weights(tallies))
                parts.append(tallies[chosen].snapshots[-1])
            teams.append(mixed(parts, particles, rng))
        return teams

    def _end(self, generation: Generation, populations: Sequence[Replicate]) -> None:
        state, count = self.state, generation.replicates
        state.evaluations += sum(each.evaluations for each in populations)
        state.failed_solves += sum(each.failed_solves for each in populations)
        spent = sum(each.steps * len(each.particles) for each in populations) * generation.price
        state.work += spent
        tallies = [_tally(self.joint, each) for each in populations[:count] if each.visits]
        length = float(np.mean([each.length for each in populations[:count]] or [0]))
        if state.stage == "trial":
            self._judge_trial(tallies, length)
            return
        state.tunings = [each.tuning for each in populations[: count or None]]
        before, after = state.heated, [each.snapshots for each in populations[count:]]
        state.heated = after if all(after) else []
        if count:
            state.length = length
            self._end_annealing(tallies, spent, generation)
            return
        state.heatings += 1
        goes_on = state.heatings < _MOST_HEATINGS and state.work < self._budget / 10
        if before and state.heated and goes_on:
            goes_on = has_spread(*(Sample.joined(chain(*each)) for each in (before, after)))
        state.stage = "heating" if goes_on else "reference"

    def _judge_trial(self, tallies: Sequence[Tally], length: float) -> None:
        """So short a way loses much evidence, but shows whether the good fits can be reached."""
        state = self.state
        usual = np.quantile(np.concatenate([each.cost for each in state.generations[-1]]), 0.9)
        if sum(np.median(each.cost) <= usual for each in tallies) >= _TRIALS / 2:
            state.stage, state.count, state.length = "prior", 0, length
        else:
            state.stage = "reference"

    def _end_annealing(self, tallies: list[Tally], spent: float, generation: Generation) -> None:
        state = self.state
        state.generations = state.generations if state.count else []
        state.count += 1
        if len(tallies) < 2:
            state.is_done = True
            return
        state.generations = [*state.generations, tallies][-3:]
        _log.debug("Pass %d: log evidences %s", state.count, [t.log_evidence for t in tallies])
        found, left = self.estimate(), self._budget - state.work
        assert found
        scatter, shortfall = np.std([each.log_evidence for each in tallies]), self._shortfall(found)
        # A close reference has little more to learn, so errors fall only with the work.
        wanted = 1.5 * shortfall**2 - 1 if state.jump_rate > _CLOSE else 0
        state.growth *= float(np.clip(max(_GROWTH[0] + scatter / 2, wanted), *_GROWTH))
        is_tried = state.count >= 4 or state.jump_rate > _ROUGH or state.stage == "prior"
        is_spent = state.is_mature and left < spent * (0.5 if state.stage == "prior" else 1)
        state.is_done = is_spent or (is_tried and shortfall <= 1)
        is_lost = state.jump_rate < _FAR and scatter > MOST_SCATTER and state.floor is None
        steps = _TRIAL_STEPS * len(self.joint.columns) * _TRIALS * generation.annealing.particles
        if is_lost and not state.is_done and steps * generation.price < left / 6:
            state.stage, state.floor = "trial", found.log_evidence

    def _shortfall(self, found: Estimate) -> float:
        """How many times too large the errors are."""
        share = (self.state.work / _EXPENSIVE) ** 0.5
        *goals, rare = _GOALS[0] + share * (_GOALS[1] - _GOALS[0])
        leading = found.probability[:_LEADING] > rare
        relative = np.sort((found.probability_error / found.probability)[:_LEADING][leading])
        # The errors are estimates too, and the largest of ten mostly an unlucky one.
        typical = relative[-1 - len(relative) // 4] if len(relative) else 0
        # A support that is clear of all doubt may be half as precise.
        is_clear = abs(found.support - 0.5) - 2 * found.support_error > LIKELY - 0.5
        of_support = (found.support_error / (1 + is_clear * min(share, 1))).max(initial=0)
        errors = np.array([of_support, found.log_evidence_error, typical])
        return float((errors / goals / self._leeway).max()) if found.is_converged else np.inf


def _is_done(population: Replicate | Sample | None) -> bool:
    return isinstance(population, Replicate) and population.is_done


def _tally(joint: Joint, replicate: Replicate) -> Tally:
    switches = np.concatenate(replicate.visits)
    first, which = distinct_rows(switches)
    patterns = joint.space_prior.patterns(switches[first])
    classes, of_switches = distinct_rows(patterns)
    visits = np.bincount(of_switches[which]) / len(switches)
    last = Sample(replicate.particles.absolute, replicate.particles.switches)
    return Tally(
        replicate.log_evidence,
        patterns[classes],
        visits,
        replicate.snapshots,
        last,
        replicate.particles.cost,
    )
