"""Decides every class. Witnesses spread from neighbour to neighbour, and sweeps retry the rest.

Nothing is inferred from a neighbour's failure, since viability is not monotone.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
from numpy.typing import NDArray

from toposieve.filtering.mapping.repair import Effort, Start
from toposieve.filtering.mapping.survey import Survey
from toposieve.fitting.findings import Findings
from toposieve.problem.evaluator import Floats, Mask, Rows
from toposieve.problem.space import Choices
from toposieve.runs.search import Progress, Task, random_stream
from toposieve.structure.equivalence import Equivalence

_TASKS_PER_ROUND, _STREAM = 32, 103
_DONORS_NEARBY, _DONORS_FROM_AFAR = 8, 12
_MOST_SWEEPS = 12
_DRIED_UP = 0.003  # share of a sweep's failures overturned
_FITS_AFTER_NEWS = 2
_FITS_PER_SWEEP, _MOST_FITS_EACH = 2000, 12  # a small space can afford more for each class
_NEAR_MISS_BONUS = 3
_NEAREST_MISSES = 1500  # fits in a round of a later sweep
_POLISHED = 16


@dataclass
class CompleteState:
    findings: Findings  # a row for each class
    witnessed: NDArray[np.int64]  # the round in which each got its witness; 0 for none
    tried: NDArray[np.int64]  # the last round in which each was repaired
    sweeps: NDArray[np.int64]  # that each has been through
    rounds: int = 1
    sweep: int = 1  # the current one
    failures_before: int = 0  # the current sweep
    polished: float = np.inf  # the best cost when the leaders were last fitted to the end
    is_done: bool = False


class CompleteMap:
    """`is_open` marks the classes that no proof or screen has settled."""

    def __init__(
        self,
        survey: Survey,
        equivalence: Equivalence,
        classes: tuple[Choices, Mask],
        is_open: Mask,
        effort: float,
        batch: int,
    ) -> None:
        self._survey, self._is_open, self._effort, self._batch = survey, is_open, effort, batch
        findings = Findings.untried(classes[0], survey.fits.values.shape[1])
        self._is_large = len(findings) > _FITS_PER_SWEEP
        self._neighbours = _neighbours(equivalence, survey, findings, classes[1])
        findings.record(survey.fits_by_class(equivalence))
        self.state = CompleteState(findings, *np.zeros((3, len(findings)), np.int64))
        self.state.witnessed[findings.cost <= survey.rule.limit(findings.best)] = 1
        self.state.failures_before = int(self._failures().sum())

    def propose(self) -> Sequence[Task]:
        state = self.state
        shop = self._survey.workshop(state.findings.best)
        if self._needs_polish():
            leaders = np.argsort(state.findings.cost, kind="stable")[:_POLISHED]
            leaders = leaders[np.isfinite(state.findings.cost[leaders])]
            parts = np.array_split(leaders, min(len(leaders), 4))
            return [partial(shop.polish, state.findings[part]) for part in parts]
        rows, is_sweep = self._next_rows()
        # Few rows are still cut into several tasks, so that every core has work.
        fits = self._fits(rows, is_sweep)
        count = max(-(-int(fits.sum()) // self._batch), min(len(rows) // 8, 4))
        starts = np.roll(list(Start), 1 - state.sweep) if is_sweep else [Start.PROJECTED]
        # The first pass over a large space is hasty, as its nearest misses are tried again.
        window, tasks = 1 if self._is_large and state.sweep == 1 else 2, []
        for index in range(count := min(max(count, 1), len(rows))):
            rng = random_stream(self._survey.seed, _STREAM, state.rounds, index)
            part, effort = (
                rows[index::count],
                Effort(tuple(starts), fits[index::count], window=window),
            )
            donors = self._donors(part, is_sweep, rng)
            tasks.append(partial(shop.repair, state.findings.choices[part], donors, effort, rng))
        return tasks

    def absorb(self, results: Sequence[Findings]) -> None:
        state, findings = self.state, self.state.findings
        polishing = self._needs_polish()
        if not polishing:
            rows, is_sweep = self._next_rows()
            state.tried[rows] = state.rounds
            state.sweeps[rows] += is_sweep
            if self._is_large:  # the first sweep would only repeat this one fit
                state.sweeps[rows] = np.maximum(state.sweeps[rows], 1)
        state.rounds += 1
        findings.record(Findings.joined(results))
        if polishing:
            state.polished = findings.best
        if not self._mark_witnesses() and not polishing and is_sweep and self._is_sparing():
            # The nearest misses come first. Where all those stand, the rest are left.
            state.sweeps[self._failures()] = state.sweep
        if not len(self._next_rows()[0]):
            self._end_sweep()

    def take_in(self, found: Findings) -> bool:
        """Record fits from elsewhere; returns whether they call for more searching."""
        state = self.state
        state.findings.record(found)
        state.rounds += 1
        if has_changed := self._mark_witnesses() or self._needs_polish():
            state.sweep -= state.is_done
            state.is_done, state.failures_before = False, int(self._failures().sum())
        return has_changed

    def _mark_witnesses(self) -> bool:
        state, findings = self.state, self.state.findings
        viable, was_viable = (
            findings.cost <= self._survey.rule.limit(findings.best),
            state.witnessed > 0,
        )
        state.sweeps[~viable & was_viable] = 0  # the limit fell below their witness
        state.witnessed[viable & ~was_viable] = state.rounds
        state.witnessed[~viable] = 0
        return bool((viable != was_viable).any())

    def progress(self) -> Progress:
        state = self.state
        done = ~self._failures() | (state.sweeps >= state.sweep)
        stage = (
            "Deciding submodels" if state.sweep == 1 else f"Retrying failures (pass {state.sweep})"
        )
        return Progress(stage, int(done.sum()), len(done))

    def _failures(self) -> Mask:
        return self._is_open & (self.state.witnessed == 0)

    def _is_sparing(self) -> bool:
        return self.state.sweep > 1 and self._is_large

    def _needs_polish(self) -> bool:
        state = self.state
        return self._survey.rule.base is None and state.findings.best < state.polished - 0.01

    def _next_rows(self) -> tuple[Rows, bool]:
        """Failures whose neighbours have news come first; then those not yet swept."""
        state, most = self.state, self._batch * _TASKS_PER_ROUND
        failures = np.flatnonzero(self._failures() & (not state.is_done))
        news = (
            state.witnessed[self._neighbours[failures]].max(axis=1, initial=0)
            > state.tried[failures]
        )
        unswept = failures[state.sweeps[failures] < state.sweep]
        # A handful waits for company, which also spares it a retry for every single neighbour.
        is_sweep = not news.any() or news.sum() < min(len(unswept), most) / 16
        rows = unswept if is_sweep else failures[news]
        if is_sweep and self._is_sparing():
            most = min(most, math.ceil(self._effort * _NEAREST_MISSES))
        rows = rows[
            np.argsort((state.findings.cost if is_sweep else state.tried)[rows], kind="stable")
        ]
        return rows[: np.searchsorted(np.cumsum(self._fits(rows, is_sweep)), most) + 1], is_sweep

    def _fits(self, rows: Rows, is_sweep: bool) -> NDArray[np.int64]:
        findings, rule = self.state.findings, self._survey.rule
        most = _MOST_FITS_EACH if is_sweep else _FITS_AFTER_NEWS
        each = self._effort * np.clip(_FITS_PER_SWEEP / len(findings), 1, most)
        is_near = findings.cost[rows] < rule.limit(findings.best) + 0.25 * abs(rule.allowance)
        return np.ceil(each * np.where(is_near, _NEAR_MISS_BONUS, 1)).astype(np.int64)

    def _end_sweep(self) -> None:
        state, left = self.state, int(self._failures().sum())
        is_dry = state.sweep >= len(Start) and state.failures_before - left <= _DRIED_UP * left
        state.is_done = is_dry or not left or state.sweep == _MOST_SWEEPS
        state.sweep, state.failures_before = state.sweep + 1, left

    def _donors(self, rows: Rows, is_sweep: bool, rng: np.random.Generator) -> Floats:
        state, findings = self.state, self.state.findings
        near = self._neighbours[rows]
        if is_sweep:  # a neighbour's near miss is a good start too
            useful = np.isfinite(findings.cost[near]) & (near != rows[:, None])
        else:
            useful = state.witnessed[near] > state.tried[rows, None]
        order = np.argsort(rng.random(near.shape) - useful, axis=1)[:, :_DONORS_NEARBY]
        donors = findings.values[np.take_along_axis(near, order, axis=1)]
        donors[~np.take_along_axis(useful, order, axis=1)] = np.nan
        if not is_sweep:
            return donors
        witnesses = np.flatnonzero(state.witnessed)
        pool = findings.values[rng.choice(witnesses, min(len(witnesses), 256))]
        pool = np.concatenate(
            [self._survey.samples, pool, np.full_like(findings.values[:1], np.nan)]
        )
        afar = pool[rng.integers(len(pool), size=(len(rows), _DONORS_FROM_AFAR))]
        return np.concatenate([donors, afar], axis=1)


def _neighbours(
    equivalence: Equivalence, survey: Survey, findings: Findings, irrelevant: Mask
) -> NDArray[np.int32]:
    """For each class, those one switch away from its least and its fullest member; else itself."""
    space, own = survey.projection.space, np.arange(len(findings), dtype=np.int32)
    members = [findings.choices, *([findings.choices + irrelevant] if irrelevant.any() else [])]
    columns = [] if space.hypotheses else [own]
    for choices in members:
        for index in range(choices.shape[1]):
            flipped = space.toggled(choices, index)
            inside = space.contains(flipped)
            columns.append(own.copy())
            columns[-1][inside] = findings.rows_of(equivalence.classify(flipped[inside])[0])
    near = np.sort(np.stack(columns, axis=1), axis=1)
    near[:, 1:] = np.where(near[:, 1:] == near[:, :-1], own[:, None], near[:, 1:])
    return near
