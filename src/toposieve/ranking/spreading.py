"""The first look at a posterior: walkers spread from the fits along its ridges."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np

from toposieve.fitting.global_fits import fits_per_task
from toposieve.fitting.result import KnownFits
from toposieve.problem.evaluator import Evaluator, Floats
from toposieve.problem.space import Choices
from toposieve.ranking.joint import Joint
from toposieve.runs.search import Progress, Task, random_stream
from toposieve.sampling.gaussian_ensemble import ceiling_over
from toposieve.sampling.non_centred import NonCentred
from toposieve.sampling.posterior import Sample
from toposieve.sampling.ridge_walk import Footholds, lead_of, regroup, settled, walk

_TEAMS, _STEPS_PER_WALK = 4, 2
_FEWEST_WALKS, _MOST_WALKS = 3, 20  # rounds
_CLIMB = 0.4  # in log mass, over each of the later rounds; slower gains are left to heated chains
_SCORED = 64  # points of the way, for the ceiling
_FROM_PRIOR = 0.25  # of the walkers, for wide modes with poor fits


@dataclass
class Spread:
    walkers: Footholds | None = None
    heights: list[float] = field(default_factory=list)  # the leading log mass, after each walk
    way: list[Sample] = field(default_factory=list)  # points from the later half of the walks
    is_level: bool = False
    coordinates: NonCentred | None = None  # chosen in the end; the way is then one sample in them
    ceiling: float = np.inf  # over the costs along it


class Spreading:
    """`starts` come best first."""

    def __init__(
        self, joint: Joint, starts: KnownFits, stream: Sequence[int], effort: float
    ) -> None:
        self._joint, self._starts, self._stream = joint, starts, partial(random_stream, *stream, 0)
        self._most_walks = int(np.clip(_MOST_WALKS * effort, 2, 4 * _MOST_WALKS))
        self.state = Spread()

    def propose(self) -> Sequence[Task]:
        state, joint = self.state, self._joint
        if state.is_level:
            is_due = state.coordinates is None and len(state.way[-1].unit)
            return [partial(_non_centred, joint, Sample.joined(state.way))] if is_due else []
        if state.walkers is None:
            return [partial(settled, joint, *self._first(team)) for team in range(_TEAMS)]
        return [
            partial(
                walk,
                joint,
                state.walkers[team::_TEAMS],
                _STEPS_PER_WALK,
                lead_of(state.walkers),
                self._stream(1 + len(state.heights), team),
            )
            for team in range(_TEAMS)
        ]

    def absorb(self, results: Sequence[Any]) -> None:
        state = self.state
        if state.is_level:
            state.coordinates, way, state.ceiling = results[0]
            state.way = [way]
        elif state.walkers is None:
            state.walkers = Footholds.joined(results)
        else:
            self._absorb_walks(*zip(*results, strict=True))

    def progress(self) -> Progress:
        return Progress("Spreading out from the fits", len(self.state.heights), self._most_walks)

    def _first(self, team: int) -> tuple[Floats, Choices]:
        joint, starts, rng = self._joint, self._starts, self._stream(0, team)
        count = fits_per_task(joint.study)
        unit, switches = joint.priors.draw(count, rng), joint.space_prior.draw(count, rng)
        if len(starts):
            fitted = count - int(_FROM_PRIOR * count)
            rows = np.r_[
                team % len(starts), (len(starts) * rng.random(fitted - 1) ** 2).astype(int)
            ]
            unit[:fitted], switches[:fitted] = joint.unit(starts.values[rows]), starts.choices[rows]
        return unit, switches

    def _absorb_walks(self, teams: Sequence[Footholds], points: Sequence[Sample]) -> None:
        state, walkers = self.state, Footholds.joined(teams)
        regroup(walkers, self._stream(1 + len(state.heights), _TEAMS))
        state.heights.append(float(np.quantile(walkers.log_mass, 0.75, method="higher")))
        done = len(state.heights)
        state.way = [*state.way, Sample.joined(points)][-(done + 1) // 2 :]
        climb = (state.heights[-1] - state.heights[done // 2 - 1]) / (done - done // 2)
        is_level = done >= _FEWEST_WALKS and not climb > _CLIMB
        state.is_level = bool(is_level or done >= self._most_walks)
        state.walkers = None if state.is_level else walkers


def _non_centred(
    joint: Joint, way: Sample, evaluator: Evaluator
) -> tuple[NonCentred, Sample, float]:
    coordinates, few = NonCentred.chosen(joint, way, evaluator), way.at_most(_SCORED)
    cost = evaluator(joint.values(few.unit, *joint.structure(few.switches)[:2])).cost
    shifted = coordinates.shifted(joint, way, evaluator)
    return coordinates, shifted, ceiling_over(cost, len(joint.columns))
