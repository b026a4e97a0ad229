"""The kinds of generation that the sampler makes, and how long each is."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from toposieve.problem.evaluator import Accuracy, Floats
from toposieve.ranking.preparation import Preparation
from toposieve.sampling.mcmc import Proposals
from toposieve.sampling.posterior import Sample
from toposieve.sampling.reference import Reference
from toposieve.sampling.smc import Replicate, Schedule

REPLICATES, HEATED_TEAMS, FEWEST_STEPS = 8, 4, 16
_STEEPEST = 2.0  # times the mean rise in temperature; what a reference lacks shows only late
_DWELLING = (0.25, 0.8)  # the share of a replicate's steps that it takes at the posterior


@dataclass
class Generation:
    """The first `replicates` populations anneal, and the others are heated."""

    proposals: list[Proposals]  # the populations take turns
    accuracy: Accuracy
    price: float  # of one particle's step
    annealing: Schedule
    heating: Schedule
    replicates: int
    populations: list[Replicate | Sample | None]


class Planner:
    def __init__(self, preparations: Sequence[Preparation]) -> None:
        self._preparations, accuracies = preparations, [each.accuracy for each in preparations]
        self.accuracy = Accuracy(
            min(each.rtol for each in accuracies), max(each.step_share for each in accuracies)
        )
        self.price = float(np.mean([each.price for each in preparations]))
        self.particles = 256 if self.price < 8e-6 else 128 if self.price < 1e-4 else 64

    def affordable(self, work: float) -> float:
        """A replicate's steps in an ordinary generation that takes so much work in all."""
        return work / (1.35 * REPLICATES * self.particles * self.price)

    def from_references(
        self,
        odds: Floats,
        length: float,
        steps: float,
        replicates: int,
        heated: Sequence[Sample],
        heated_steps: float,
        jump_rate: float,
    ) -> Generation:
        """`length` is that of the way. Replicates have as many particles as the `heated` teams."""
        particles = len(heated[0].unit)
        # Where fresh draws link all parts of the posterior, the time is better spent there.
        dwelling = min(_DWELLING[0] + 2 * jump_rate, _DWELLING[1])
        annealing, at_posterior = (1 - dwelling) * steps, dwelling * steps
        return Generation(
            [Proposals(each.reference, each.glides, odds) for each in self._preparations],
            self.accuracy,
            self.price,
            Schedule(
                particles,
                min(length / annealing, 0.7),
                _STEEPEST / annealing,
                *_stay(at_posterior, jump_rate),
            ),
            Schedule(particles, 0.0, 0.0, *_stay(heated_steps)),
            replicates,
            [*[None] * replicates, *heated],
        )

    def from_prior(
        self,
        prior: Reference,
        odds: Floats,
        length: float,
        steps: float,
        replicates: int,
    ) -> Generation:
        schedule = Schedule(
            self.particles, length / steps, 2 * _STEEPEST / steps, *_stay(steps / 8)
        )
        return Generation(
            [Proposals(prior, None, odds)],
            self.accuracy,
            self.price,
            schedule,
            schedule,
            replicates,
            [None] * replicates,
        )


def _stay(steps: float, jump_rate: float = 0.0) -> tuple[int, int]:
    """The steps at the posterior, and those that count once copies of a particle have parted."""
    whole = max(int(steps), FEWEST_STEPS)
    return whole, whole - int(whole / max(4, whole * jump_rate / 2))
