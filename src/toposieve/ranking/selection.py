"""Ranking by a criterion: the search for the best fits of the submodels that carry weight.

A small space is fitted whole, and each class again from its neighbours' optima, for as long as
those improve. In a large one, walkers sample the submodels by weight, which gives
each hypothesis's support, and descents from them find the best. Last, the leaders are fitted
again from each other's optima, along with all their neighbours.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np

from toposieve.fitting.findings import Findings
from toposieve.optimize.local_fit import random_starts
from toposieve.problem.evaluator import Floats
from toposieve.problem.space import Choices
from toposieve.ranking.criteria import Criterion
from toposieve.ranking.fitting import Walkers, descend, fit_from, overtake, wander, warm_starts
from toposieve.ranking.space_prior import Indices
from toposieve.runs.search import Progress, Task, random_stream

_MOST_LISTED, _MOST_FITTED_WHOLE = 2**18, 2048  # submodels, and classes
_TEAMS, _WALKERS, _DESCENTS = 2, 48, 16
_STEPS_PER_HYPOTHESIS, _BURN_IN = 4, 0.4
_LEADERS, _MOST_POLISHED, _CONFIRMED = 8, 64, 32
_STARTS = 12  # for each leader, and at most for each class of a small space
_REMEMBERED = 4096  # fits that travel with a task
_PARAMETERS_PER_TASK = 512
_TASKS_PER_ROUND = 16
_NEWS, _HEADROOM = 0.1, 3.0  # in nllh
_DONORS, _PROMISING = 64, 25.0  # the best classes, and all so near the best, refit their neighbours


@dataclass
class SelectionState:
    fits: Findings
    stage: str
    round: int = 0
    listed: int = 0  # classes of a small space that have been fitted
    teams: list[Walkers] = field(default_factory=list)
    descents: list[Walkers] = field(default_factory=list)
    steps: list[int] = field(default_factory=list)  # taken by each team
    visits: list[list[Indices]] = field(default_factory=list)  # by team: (steps, walkers) in `fits`
    improved: list[int] = field(default_factory=list)  # rows whose neighbours have yet to hear
    polished: list[int] = field(default_factory=list)  # rows of `fits`


class SelectionSearch:
    def __init__(
        self, criterion: Criterion, first: Findings, nominal: Floats, seed: int, effort: float = 1.0
    ) -> None:
        """`first` has fits to start from: of the root model, and any witnesses."""
        self.criterion, self._effort = criterion, effort
        self._stream = partial(random_stream, seed, 510)
        fits = first[np.arange(0)]
        fits.record(first)
        best = np.argsort(first.cost, kind="stable")[:_STARTS]
        best = best[first.cost[best] <= first.best + 2]
        self._donors = first.values[best]
        self._nominal = nominal
        prior = criterion.space_prior
        listed = prior.equivalence.classes(_MOST_LISTED)
        is_small = listed is not None and len(listed[0]) <= _MOST_FITTED_WHOLE * effort
        self._classes = None
        if listed and is_small:
            self._classes = listed[0][prior.allows(listed[0])]
        self._steps = int(effort * _STEPS_PER_HYPOTHESIS * max(len(prior.odds), 32))
        self.state = SelectionState(fits, "listing" if is_small else "walking")
        if not is_small:
            rows = np.resize(best, _WALKERS)
            team = Walkers(first.choices[rows], first.values[rows], first.cost[rows])
            self.state.teams, self.state.descents = [team] * _TEAMS, [_part(team, 0)] * _TEAMS
            self.state.steps, self.state.visits = [0] * _TEAMS, [[] for _ in range(_TEAMS)]

    @property
    def is_whole(self) -> bool:
        """Whether every class has been fitted."""
        return self._classes is not None and self.state.listed >= len(self._classes)

    def ranked(self) -> Indices:
        """The rows of `state.fits`, best first."""
        fits = self.state.fits
        return np.argsort(self.criterion(fits.choices, fits.cost), kind="stable")

    def propose(self) -> Sequence[Task]:
        state, rng = self.state, self._stream(self.state.round)
        match state.stage:
            case "listing":
                return self._tasks(*self._next_listed(rng))
            case "spreading":
                return self._from_neighbours(rng)
            case "walking":
                return self._walks()
            case "polishing":
                parts = [self._around(row, rng) for row in self._unpolished()]
                choices, starts = map(np.concatenate, zip(*parts, strict=True))
                return self._tasks(choices, starts)
            case "confirming":
                best = state.fits[self.ranked()[:_CONFIRMED]]
                return self._tasks(best.choices, best.values, fine=True)
        return []

    def absorb(self, results: Sequence[Any]) -> None:
        state = self.state
        if state.stage == "walking":
            self._absorb_walks(results[:_TEAMS], results[_TEAMS:])
        else:
            new = Findings.joined(results)
            if state.stage == "listing":
                state.listed += self._listed_per_round
            elif state.stage == "spreading":
                state.improved = state.improved[self._spread_per_round :]
            elif state.stage == "polishing":
                state.polished += self._unpolished()
            else:  # the tight solve counts, even if a loose one flattered the fit
                state.fits.cost[state.fits.rows_of(new.choices)] = np.inf
                state.stage = "done"
            self._record(new)
        if state.stage == "listing" and self.is_whole:
            state.stage, state.improved = "spreading", list(range(len(state.fits)))
        if state.improved:
            cost = state.fits.cost
            worst = max(np.sort(cost)[:_DONORS][-1], state.fits.best + _PROMISING)
            state.improved = [row for row in state.improved if cost[row] <= worst]
        if state.stage == "polishing" and state.improved:
            state.stage = "spreading"
        if (state.stage == "spreading" and not state.improved) or (
            state.stage == "walking" and min(state.steps) >= self._steps
        ):
            state.stage = "polishing"
        if state.stage == "polishing" and not self._unpolished():
            state.stage = "confirming"
        state.round += 1

    def take_in(self, found: Findings) -> bool:
        """Record fits from elsewhere; returns whether they call for more searching."""
        state, rows = self.state, self._record(found)
        if len(rows):
            state.polished = [row for row in state.polished if row not in rows]
            state.stage = "spreading" if state.improved else "polishing"
        return bool(len(rows))

    def _record(self, new: Findings) -> list[int]:
        """Returns the rows that improved by enough to matter."""
        state, before = self.state, self.state.fits.cost.copy()
        rows = state.fits.record(new)
        rows = rows[rows < len(before)]
        rows = rows[state.fits.cost[rows] < before[rows] - _NEWS].tolist()
        if self.is_whole and np.isfinite(before[rows]).any():
            state.improved = list(dict.fromkeys([*state.improved, *rows]))
        return rows

    @property
    def _spread_per_round(self) -> int:
        return max(self._listed_per_round, 8)

    def _from_neighbours(self, rng: np.random.Generator) -> list[Task]:
        state, criterion = self.state, self.criterion
        donors = state.fits[np.array(state.improved[: self._spread_per_round])]
        around = [criterion.neighbours(each, rng, swaps=False) for each in donors.choices]
        choices = np.concatenate(around)
        starts = np.repeat(donors.values, [len(each) for each in around], axis=0)
        known, usable = state.fits.cost[state.fits.rows_of(choices)], ~np.isnan(starts).any(axis=1)
        # A submodel may beat the one that it came from, but hardly by much.
        usable &= known > np.repeat(donors.cost, [len(each) for each in around]) - _HEADROOM
        rows = np.flatnonzero(usable)
        count = max(-(-len(rows) // 64), min(len(rows) // 4, 4), 1)
        return [
            partial(
                overtake, criterion, choices[part], starts[part], known[part], self._donors, stream
            )
            for part, stream in zip(np.array_split(rows, count), rng.spawn(count), strict=True)
        ]

    def progress(self) -> Progress:
        state = self.state
        if state.stage == "walking":
            return Progress("Searching the submodels", min(state.steps), self._steps)
        if state.stage == "listing" and self._classes is not None:
            return Progress("Fitting every submodel", state.listed, len(self._classes))
        if state.stage == "spreading":
            return Progress("Refitting from neighbours", 0)
        return Progress("Refitting the leaders", len(state.polished))

    def _tasks(self, choices: Choices, starts: Floats, fine: bool = False) -> list[Task]:
        work = (1 + 3 * fine) * self.criterion.projection.free(choices).sum()
        count = int(
            np.clip(work // _PARAMETERS_PER_TASK, min(8, -(-len(choices) // 16)), len(choices))
        )
        return [
            partial(fit_from, self.criterion.projection, choices[rows], starts[rows], fine=fine)
            for rows in np.array_split(np.arange(len(choices)), count)
        ]

    @property
    def _starts_per_class(self) -> int:
        assert self._classes is not None
        return int(
            np.clip(_MOST_FITTED_WHOLE * self._effort // (2 * len(self._classes)), 3, _STARTS)
        )

    @property
    def _listed_per_round(self) -> int:
        size = (1 + self.criterion.projection.box.estimated.sum()) * self._starts_per_class
        return int(max(_TASKS_PER_ROUND * _PARAMETERS_PER_TASK // size, 1))

    def _next_listed(self, rng: np.random.Generator) -> tuple[Choices, Floats]:
        assert self._classes is not None
        classes = self._classes[self.state.listed :][: self._listed_per_round]
        return self._from_several(classes, self._starts_per_class, self._donors, rng)

    def _from_several(
        self, classes: Choices, count: int, donors: Floats, rng: np.random.Generator
    ) -> tuple[Choices, Floats]:
        """Starts for each class: a donor's, the nominal values, then by turns random or donated."""
        projection = self.criterion.projection
        choices, turn = np.repeat(classes, count, axis=0), np.tile(np.arange(count), len(classes))
        starts = warm_starts(
            self.criterion, donors[turn // 2 % len(donors)], choices, self._donors, rng
        )
        starts[turn == 1] = self._nominal
        is_random = projection.free(choices) & ((turn > 1) & (turn % 2 == 0))[:, None]
        return choices, random_starts(projection.box, starts, is_random, rng)

    def _unpolished(self) -> list[int]:
        done = self.state.polished
        leaders = self.ranked()[: int(np.ceil(_LEADERS * self._effort))].tolist()
        rows = [row for row in leaders if row not in done][:_LEADERS]
        return rows if len(done) < _MOST_POLISHED * self._effort else []

    def _around(self, row: int, rng: np.random.Generator) -> tuple[Choices, Floats]:
        fits, criterion = self.state.fits, self.criterion
        leaders = fits.values[self.ranked()[:_STARTS]]
        own, own_starts = self._from_several(fits.choices[[row]], _STARTS, leaders, rng)
        around = criterion.neighbours(fits.choices[row], rng)
        is_swap = (around != fits.choices[row]).sum(axis=1) > 1
        around = around[~is_swap | (fits.rows_of(around) < 0)]
        starts = warm_starts(criterion, fits.values[row], around, self._donors, rng)
        return np.concatenate([own, around]), np.concatenate([own_starts, starts])

    def _walks(self) -> list[Task]:
        state = self.state
        known = state.fits[self.ranked()[:_REMEMBERED]]
        known.rows_of(known.choices[:1])  # builds its index now, as the tasks share it
        is_settled = min(state.steps) >= _BURN_IN * self._steps
        descents = [
            Walkers.joined(
                [left, _part(team, (_DESCENTS - len(left)) * is_settled, state.round * _DESCENTS)]
            )
            for team, left in zip(state.teams, state.descents, strict=True)
        ]
        jobs = [(wander, each) for each in state.teams] + [(descend, each) for each in descents]
        return [
            partial(
                job, self.criterion, known, self._donors, walkers, self._stream(state.round, index)
            )
            for index, (job, walkers) in enumerate(jobs)
        ]

    def _absorb_walks(self, walks: Sequence[Any], descents: Sequence[Any]) -> None:
        state = self.state
        state.fits.record(Findings.joined([each[0] for each in (*walks, *descents)]))
        state.teams, state.descents = [w[1] for w in walks], [d[1] for d in descents]
        for team, (_, _, visited) in enumerate(walks):
            if state.steps[team] >= _BURN_IN * self._steps:
                rows = state.fits.rows_of(np.concatenate(visited))
                state.visits[team].append(rows.reshape(len(visited), -1))
            state.steps[team] += len(visited)


def _part(walkers: Walkers, count: int, first: int = 0) -> Walkers:
    return walkers[(first + np.arange(count)) % len(walkers)]
