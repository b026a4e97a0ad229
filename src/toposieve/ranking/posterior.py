"""Ranking by evidence: the search that anneals and samples the replicates.

A first attempt is short, which settles a small problem. If its errors are not small, a longer one
starts afresh, since replicates that disagree may be kept apart by barriers that only slower
annealing crosses.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np

from toposieve.errors import InputError
from toposieve.problem.evaluator import Floats
from toposieve.problem.space import Choices
from toposieve.ranking import replicate
from toposieve.ranking.anchors import Anchors, anchors_at, joined
from toposieve.ranking.estimate import Estimate, estimate, jumps_work, replicate_weights
from toposieve.ranking.joint import Chains, Joint
from toposieve.ranking.replicate import STEPS_PER_SWEEP, Replicate, Schedule
from toposieve.runs.search import Progress, Task, random_stream
from toposieve.sampling.smc import resample

_REPLICATES, _MOST_ANCHORS = 8, 128
_ANCHOR_NUMBERS = 250_000  # in the axes of all the shared anchors

# Standard errors that end the search: of support, and of the leading classes' log evidences.
_SUPPORT_ERROR, _LOG_EVIDENCE_ERROR = 0.01, 0.05
_LEADING, _RARE, _TOO_RARE = 10, 0.005, 0.0005  # a rare class may have twice the error


@dataclass
class State:
    planned: float  # rounds, for this attempt
    round: int = 0
    began: int = 0  # the round at which this attempt did
    annealed: int = 0  # the round by which all its replicates had reached the posterior
    replicates: list[Replicate] = field(default_factory=list)
    anchors: Anchors | None = None  # shared from then on
    earlier: list[Replicate] = field(default_factory=list)  # of the attempt before
    evaluations: int = 0
    failed_solves: int = 0
    is_done: bool = False


class PosteriorSearch:
    def __init__(
        self,
        joint: Joint,
        seed: int,
        effort: float = 1.0,
        *,
        known: tuple[Choices, Floats] | None = None,
        after: "PosteriorSearch | None" = None,
        stream: int = 0,
    ) -> None:
        """`known` has a few good fits, to which the chains can jump.

        `after` is a finished search under other bounds. If that was hard, this one starts there.
        """
        self.joint, self._known, self._effort = joint, known, effort
        self._stream = partial(random_stream, seed, 500 + stream)
        self._after = after if after and not jumps_work(after.replicates) else None
        size = len(joint.columns) + len(joint.space_prior.odds) / 8
        self._chains = 128 if size < 20 else 256  # in each replicate
        self._sweeps = int(np.clip(size / 2, 2, 12))  # in each round
        steps_per_round = _REPLICATES * self._chains * self._sweeps * STEPS_PER_SWEEP
        self._support_only = after is not None
        # A random walk's cost grows with the square of the dimension.
        self._budget = effort * np.clip(16_000 * size**2, 3e6, 32e6) / steps_per_round
        first = min(40_000 * size / steps_per_round, self._budget)
        self.state = State(float(self._budget if self._after else first))

    @property
    def replicates(self) -> list[Replicate]:
        """The latest that have been sampled; none until the posterior is reached."""
        is_ready = self.state.annealed and self.state.round > self._settled + 1
        return self.state.replicates if is_ready else self.state.earlier

    def estimate(self) -> Estimate | None:
        return estimate(self.replicates) if self.replicates else None

    def propose(self) -> Sequence[Task]:
        state, joint = self.state, self.joint
        streams = [self._stream(state.round, each) for each in range(_REPLICATES)]
        if state.is_done:
            return []
        if not state.replicates and self._after:
            pairs = zip(self._after.replicates, streams, strict=False)
            return [partial(replicate.reheat, joint, self._after.joint, *each) for each in pairs]
        if not state.replicates:
            return [partial(replicate.start, joint, self._chains, rng) for rng in streams]
        if not state.annealed:
            step = partial(replicate.anneal, joint, self._schedule(), self._sweeps)
        elif state.anchors:
            is_counted = state.round > self._settled
            step = partial(replicate.sample, joint, state.anchors, self._sweeps, is_counted)
        else:
            return [partial(anchors_at, joint, *each) for each in self._anchor_points()]
        return [partial(step, *each) for each in zip(state.replicates, streams, strict=False)]

    def absorb(self, results: Sequence[Any]) -> None:
        state = self.state
        if state.annealed and not state.anchors:
            state.anchors = joined(results)
            for each in state.replicates:
                each.anchors = None
        else:
            state.replicates = [each for each in results if each]
            state.evaluations += sum(each.evaluations for each in state.replicates)
            state.failed_solves += sum(each.failed_solves for each in state.replicates)
        if len(state.replicates) < 2:
            raise InputError(
                "hardly any parameter vector drawn from the priors could be simulated: "
                "check the model with `toposieve score`, and the bounds"
            )
        if not state.annealed and all(each.power == 1 for each in state.replicates):
            state.annealed = state.round
        elif state.annealed and state.round == state.annealed + 2:
            state.anchors = None  # the chains may have leapt to another mode: take new ones
        elif state.annealed and state.round >= self._settled + max(2, 0.1 * state.planned):
            self._take_stock()
        state.round += 1

    def progress(self) -> Progress:
        state = self.state
        done = state.round - state.began
        stage = "Sampling the posterior" if state.annealed else "Annealing"
        return Progress(stage, done, max(state.planned, done + 1))

    @property
    def _settled(self) -> int:
        """The last round whose visits do not count."""
        return self.state.annealed + 4 + int(0.02 * self.state.planned)

    def _schedule(self) -> Schedule:
        sweeps = self.state.planned * self._sweeps
        # The way down is about this many standard deviations of the log-likelihood long.
        length = 4 + 0.3 * len(self.joint.columns)
        return Schedule(pace=min(length / (0.3 * sweeps), 0.4), warm_sweeps=0.6 * sweeps)

    def _take_stock(self) -> None:
        """Stop, go on sampling, or try again for longer."""
        state = self.state
        left, shortfall = self._budget - state.round, self._shortfall(estimate(state.replicates))
        if shortfall <= 1 or left <= 0:
            state.is_done = True
        elif not jumps_work(state.replicates):
            state.is_done = bool(left < 3 * state.planned)
            if not state.is_done:
                state.planned = float(min(left, state.planned * max(3, shortfall**2)))
                state.earlier, state.replicates, state.anchors = state.replicates, [], None
                state.began, state.annealed = state.round + 1, 0

    def _shortfall(self, found: Estimate) -> float:
        """How many times too large the errors are."""
        shortfall = found.support_error.max() / _SUPPORT_ERROR
        if not self._support_only:
            shares = found.probability[:_LEADING]
            allowed = shares * _LOG_EVIDENCE_ERROR * np.where(shares > _RARE, 1, 2)
            leading = (found.probability_error[:_LEADING] / allowed)[shares > _TOO_RARE]
            # The errors are estimates too, and the largest of ten mostly an unlucky one.
            typical = np.sort(leading)[-1 - len(leading) // 4] if len(leading) else 0
            shortfall = max(shortfall, found.log_evidence_error / _LOG_EVIDENCE_ERROR, typical)
        return shortfall * self._effort**0.5

    def _anchor_points(self) -> list[tuple[Chains, float]]:
        """Chains of each replicate, as many as it deserves, and the known fits."""
        replicates, rng = self.state.replicates, self._stream(self.state.round)
        total = int(
            np.clip(_ANCHOR_NUMBERS // (len(self.joint.columns) + 1) ** 2, 16, _MOST_ANCHORS)
        )
        owners = resample(replicate_weights(replicates), total, rng)
        points = [
            (each.chains[rng.permutation(self._chains)[:count]], each.rtol)
            for each, count in zip(replicates, np.bincount(owners), strict=False)
            if count
        ]
        if self._known:
            choices, values = self._known
            fits = self.joint.chains(self.joint.unit(values), choices)
            points.append((fits, min(each.rtol for each in replicates)))
        return points
