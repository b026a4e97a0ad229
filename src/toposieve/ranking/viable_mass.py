"""The evidence as Rybiński et al. take it: the viable volume times the mean likelihood in it."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial

import numpy as np

from toposieve.problem.evaluator import Evaluator, Floats
from toposieve.problem.space import Choices
from toposieve.ranking.joint import Joint
from toposieve.runs.search import Progress, Task, random_stream
from toposieve.sampling.volume import volume
from toposieve.sampling.weights import log_mean_exp

_REPLICATES = 8


@dataclass
class MassState:
    logs: list[float] = field(default_factory=list)  # an independent estimate each


class ViableMass:
    """It leaves out the part of the evidence that lies past `limit`."""

    def __init__(
        self, joint: Joint, choices: Choices, points: Floats, limit: float, seed: int
    ) -> None:
        self._task, self._seed = partial(_log_mass, joint, choices, points, limit), seed
        self.state = MassState()

    def propose(self) -> Sequence[Task]:
        streams = [random_stream(self._seed, 520, each) for each in range(_REPLICATES)]
        return [] if self.state.logs else [partial(self._task, rng) for rng in streams]

    def absorb(self, results: Sequence[float]) -> None:
        self.state.logs = list(results)

    def progress(self) -> Progress:
        return Progress("Measuring the viable volume", 0)


def _log_mass(
    joint: Joint,
    choices: Choices,
    points: Floats,
    limit: float,
    rng: np.random.Generator,
    evaluator: Evaluator,
) -> float:
    box, free = joint.projection.box, joint.projection.free(choices)
    evaluations = max(20_000, 250 * int(free.sum()) ** 2)
    region = volume(evaluator, box, points, free, limit, evaluations=evaluations, rng=rng)
    if not len(region.samples.cost):
        return -np.inf
    log_prior = joint.priors.log_density(joint.unit(region.samples.values))
    return region.log + log_mean_exp(
        log_prior[:, free[joint.columns]].sum(axis=1) - region.samples.cost
    )
