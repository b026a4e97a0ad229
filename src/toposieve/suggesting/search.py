"""Weighs every candidate by itself, and then picks a set by greedy selection."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np

from toposieve.runs.search import Progress, Task
from toposieve.suggesting.information import Forecast, Gain, Information

_CANDIDATES_PER_TASK, _CANDIDATES_PER_ROUND = 8, 128
_SHORTLIST = 200  # candidates that are weighed again after each pick


class Scales:
    """Weighs candidates. The tasks of a `CandidateSearch` get it in place of an evaluator."""

    def __init__(self, information: Information, forecasts: Sequence[Forecast]) -> None:
        self._forecasts = forecasts
        self._given: dict[tuple[int, ...], Information] = {(): information}

    def gains(self, planned: tuple[int, ...], candidates: Sequence[int]) -> list[Gain]:
        """What each candidate adds to those that are planned."""
        information = self._after(planned)
        return [information.gain(self._forecasts[each]) for each in candidates]

    def _after(self, planned: tuple[int, ...]) -> Information:
        known = self._given  # the first and the latest only, as each is large
        count = max(len(each) for each in known if each == planned[: len(each)])
        information = known[planned[:count]]
        for each in planned[count:]:
            information = information.after(self._forecasts[each])
        self._given = {(): known[()], planned: information}
        return information


@dataclass
class CandidateState:
    alone: list[Gain] = field(default_factory=list)  # of the first candidates
    picked: list[tuple[int, Gain]] = field(default_factory=list)


class CandidateSearch:
    """With `best`, picks that many one by one, each adding the most to those before it."""

    def __init__(self, candidates: int, best: int | None) -> None:
        self._candidates, self._picks = candidates, min(best or 0, candidates)
        self.state = CandidateState()

    def propose(self) -> Sequence[Task]:
        planned, waiting = tuple(index for index, _ in self.state.picked), self._waiting()
        return [
            partial(_gains, planned, waiting[first : first + _CANDIDATES_PER_TASK])
            for first in range(0, len(waiting), _CANDIDATES_PER_TASK)
        ]

    def absorb(self, results: Sequence[list[Gain]]) -> None:
        state, gains = self.state, [gain for part in results for gain in part]
        if state.picked:
            weighed = list(zip(self._waiting(), gains, strict=True))
        else:
            state.alone += gains
            weighed = list(enumerate(state.alone))
        if self._picks and len(state.alone) == self._candidates:
            state.picked.append(max(weighed, key=lambda pair: pair[1].bits))

    def progress(self) -> Progress:
        if self.state.picked:
            return Progress("Picking measurements", len(self.state.picked), self._picks)
        return Progress("Weighing measurements", len(self.state.alone), self._candidates)

    def ranked(self) -> list[tuple[int, Gain]]:
        """The set so far; or without one, the candidates that were weighed, the best first."""
        by_bits = sorted(enumerate(self.state.alone), key=lambda pair: -pair[1].bits)
        return (self.state.picked or by_bits[:1]) if self._picks else by_bits

    def _waiting(self) -> list[int]:
        state = self.state
        if len(state.alone) < self._candidates:
            return list(range(len(state.alone), self._candidates)[:_CANDIDATES_PER_ROUND])
        if len(state.picked) >= self._picks:
            return []
        bits = np.array([[each.bits, *each.by_hypothesis] for each in state.alone])
        # The best for each hypothesis come first, or near copies of the winner would fill the list.
        places = np.argsort(np.argsort(-bits, axis=0), axis=0).min(axis=1)
        order, picked = np.lexsort((-bits[:, 0], places)).tolist(), dict(state.picked)
        return [each for each in order if each not in picked][:_SHORTLIST]


def _gains(planned: tuple[int, ...], candidates: list[int], scales: Any) -> list[Gain]:
    return scales.gains(planned, candidates)
