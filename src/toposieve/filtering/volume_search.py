"""Measures the viable regions of several submodels, one to a task."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from toposieve.fitting.projection import Projection
from toposieve.problem.box import Box
from toposieve.problem.evaluator import Evaluator, Floats, Mask
from toposieve.problem.space import Choices
from toposieve.runs.search import Progress, Task, random_stream
from toposieve.sampling.samplers import SAMPLERS, SamplerName

COLUMNS = ("log_volume", "error", "evaluations", "failed_solves")

_EVALUATIONS_PER_ROUND, _FEWEST_TASKS = 1_000_000, 4
_STREAM = 302


def default_evaluations(dimension: int) -> int:
    """Sloppy regions take longer to cross, and need more walkers, as the dimension grows."""
    return max(50_000, 250 * dimension**2)


@dataclass
class VolumeState:
    measured: Floats  # a row of `COLUMNS` for each of the first submodels


class Volumes:
    """Takes the submodels in order. A result depends on the seed and its submodel alone."""

    def __init__(
        self,
        projection: Projection,
        choices: Choices,
        witnesses: Floats,
        limit: float,
        sampler: SamplerName,
        evaluations: int | None,
        seed: int,
    ) -> None:
        points, free = projection.project(witnesses, choices), projection.free(choices)
        self._budgets = [evaluations or default_evaluations(int(each.sum())) for each in free]
        common = (sampler, projection.box, limit)
        self._tasks = [
            partial(_measure, *common, point, estimated, budget, (seed, _STREAM, *own.tolist()))
            for point, estimated, budget, own in zip(
                points, free, self._budgets, choices, strict=True
            )
        ]
        self.state = VolumeState(np.empty((0, len(COLUMNS))))

    def propose(self) -> Sequence[Task]:
        done = len(self.state.measured)
        affordable = np.searchsorted(np.cumsum(self._budgets[done:]), _EVALUATIONS_PER_ROUND)
        return self._tasks[done : done + max(int(affordable), _FEWEST_TASKS)]

    def absorb(self, results: Sequence[tuple[float, ...]]) -> None:
        self.state.measured = np.concatenate([self.state.measured, results])

    def progress(self) -> Progress:
        return Progress("Measuring viable regions", len(self.state.measured), len(self._tasks))


def _measure(
    sampler: SamplerName,
    box: Box,
    limit: float,
    witness: Floats,
    free: Mask,
    evaluations: int,
    stream: tuple[int, ...],
    evaluator: Evaluator,
) -> tuple[float, ...]:
    measure, rng = SAMPLERS[sampler].volume, random_stream(*stream)
    found = measure(evaluator, box, witness[None], free, limit, evaluations=evaluations, rng=rng)
    return found.log, found.error, found.evaluations, found.failed_solves
