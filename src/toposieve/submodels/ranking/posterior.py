"""Ranking by evidence: the search that anneals and samples the replicates."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np

from toposieve.errors import InputError
from toposieve.parameters.evidence import resample
from toposieve.problem.evaluator import Evaluator, Floats
from toposieve.problem.space import Choices
from toposieve.submodels.ranking import replicate
from toposieve.submodels.ranking.anchors import Anchors, anchors_at, joined
from toposieve.submodels.ranking.estimate import Estimate, estimate, replicate_weights
from toposieve.submodels.ranking.joint import Chains, Joint
from toposieve.submodels.ranking.replicate import STEPS_PER_SWEEP, Replicate
from toposieve.submodels.search import Progress, Task, random_stream

_REPLICATES = 8
_STEPS_PER_TASK = 8192
_STEPS_PER_PARAMETER = 120_000  # the budget, at an effort of 1
_SUPPORT_ERROR = 0.0075  # sampling stops early at these standard errors
_LOG_EVIDENCE_ERROR = 0.05  # of each leading class
_LEADING, _LEAST_LEADING = 10, 0.005
_FEWEST_ROUNDS = 3
_ANCHOR_NUMBERS = 250_000  # the size of the shared anchors' axes, together


@dataclass
class State:
    round: int = 0
    replicates: list[Replicate] = field(default_factory=list)
    annealed: int = 0  # the round by which every replicate had reached the posterior
    anchors: Anchors | None = None  # shared from then on
    counted: int = 0  # rounds
    is_done: bool = False


class PosteriorSearch:
    def __init__(
        self,
        joint: Joint,
        seed: int,
        effort: float = 1.0,
        known: tuple[Choices, Floats] | None = None,
    ) -> None:
        """`known` has good fits, best first, to which the chains can then jump."""
        self.joint, self.state = joint, State()
        self._seed, self._effort, self._known = seed, effort, known
        dimension = len(joint.columns)
        self._size = 64 if dimension > 16 else 128
        self._sweeps = _STEPS_PER_TASK // (self._size * STEPS_PER_SWEEP)
        self._pace = min(0.4, 3.5 / max(dimension, 1) / effort)
        steps = (
            effort
            * _STEPS_PER_PARAMETER
            * np.clip(dimension + len(joint.space_prior.odds) / 4, 6, 60)
        )
        self._most_rounds = int(steps / (_STEPS_PER_TASK * _REPLICATES))
        self._anchors = int(np.clip(_ANCHOR_NUMBERS // (dimension + 1) ** 2, 16, 128))

    def propose(self) -> Sequence[Task]:
        state, joint = self.state, self.joint
        streams = [random_stream(self._seed, state.round, each) for each in range(_REPLICATES)]
        pairs = list(zip(state.replicates, streams, strict=False))
        if state.is_done:
            return []
        if not state.round:
            return [partial(replicate.start, joint, self._size, rng) for rng in streams]
        if not state.annealed:
            return [
                partial(replicate.anneal, joint, r, self._sweeps, self._pace, rng)
                for r, rng in pairs
            ]
        if not state.anchors:
            return [
                partial(_anchors, joint, chains, rtol) for chains, rtol in self._anchor_points()
            ]
        is_counted = state.round > self._settled
        return [
            partial(replicate.sample, joint, r, state.anchors, self._sweeps, is_counted, rng)
            for r, rng in pairs
        ]

    def absorb(self, results: Sequence[Any]) -> None:
        state = self.state
        if state.annealed and not state.anchors:
            state.anchors = joined(results)
            for each in state.replicates:
                each.anchors = None
        else:
            state.replicates = [each for each in results if each]
        if len(state.replicates) < 2:
            raise InputError(
                "hardly any parameter vector drawn from the priors could be simulated: "
                "check the model with `toposieve score`, and the bounds"
            )
        if not state.annealed and all(each.power == 1 for each in state.replicates):
            state.annealed = state.round
        elif state.annealed and state.round > self._settled:
            state.counted += 1
            state.is_done = self._is_enough()
        state.round += 1

    def progress(self) -> Progress:
        state = self.state
        if state.annealed:
            return Progress("sampling", state.round, max(self._most_rounds, self._earliest_end))
        return Progress("annealing", state.round)

    def estimate(self) -> Estimate | None:
        """None until the posterior has been reached and sampled."""
        return estimate(self.state.replicates) if self.state.counted else None

    @property
    def _settled(self) -> int:
        """The last round whose visits do not count."""
        return self.state.annealed + 2 + self.state.annealed // 5

    @property
    def _earliest_end(self) -> int:
        return self._settled + max(_FEWEST_ROUNDS, self.state.annealed // 2)

    def _is_enough(self) -> bool:
        if not self._earliest_end <= self.state.round < self._most_rounds:
            return self.state.round >= self._earliest_end
        found, loosening = estimate(self.state.replicates), 1 / np.sqrt(self._effort)
        relative = (found.probability_error / found.probability)[found.probability > _LEAST_LEADING]
        return bool(
            found.support_error.max(initial=0) < _SUPPORT_ERROR * loosening
            and relative[:_LEADING].max(initial=0) < _LOG_EVIDENCE_ERROR * loosening
        )

    def _anchor_points(self) -> list[tuple[Chains, float]]:
        """Chains of each replicate, as many as it deserves, and the known fits."""
        replicates, rng = self.state.replicates, random_stream(self._seed, self.state.round)
        owners = resample(replicate_weights(replicates), self._anchors, rng)
        points = [
            (each.chains[rng.permutation(self._size)[:count]], each.rtol)
            for each, count in zip(replicates, np.bincount(owners), strict=False)
            if count
        ]
        if self._known:
            choices, values = self._known
            possible = np.isfinite(self.joint.space_prior.log_mass(choices))
            rows = np.flatnonzero(possible)[: self._anchors // 8]
            unit = self.joint.box.to_unit(values[rows][:, self.joint.columns])
            points += [(self.joint.chains(unit, choices[rows]), points[0][1])] * bool(len(rows))
        return points


def _anchors(joint: Joint, chains: Chains, rtol: float, evaluator: Evaluator) -> Anchors:
    return anchors_at(evaluator, joint, chains, rtol)
