"""Fits the root model from many starts, so that the user need supply no viable point."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from toposieve.fitting.findings import Findings
from toposieve.fitting.projection import Projection
from toposieve.fitting.viability import Rule
from toposieve.optimize.box import Box
from toposieve.optimize.local_fit import fit, random_starts
from toposieve.problem.evaluator import Evaluator, Floats, Mask
from toposieve.problem.space import Choices
from toposieve.runs.search import Progress, Task, random_stream

_STARTS_PER_WAVE, _MOST_WAVES = 64, 4
_STARTS_PER_TASK = 8
_ITERATIONS_PER_ROUND, _MOST_ROUNDS_PER_WAVE = 20, 15
_SAME_OPTIMUM, _AGREEING_FITS = 0.05, 3
_STREAM = 101


@dataclass
class MultistartState:
    fits: Findings  # a row for each start
    moving: Mask
    waves: int = 0
    rounds: int = 0  # of the current wave


class Multistart:
    """Waves of starts, until some are viable or, with a relative rule, agree on the best fit."""

    def __init__(
        self, projection: Projection, roots: Choices, nominal: Floats, rule: Rule, seed: int
    ) -> None:
        self._projection, self._roots, self._rule, self._seed = projection, roots, rule, seed
        self._nominal = nominal
        self.state = MultistartState(Findings.untried(roots[:0], len(nominal)), np.zeros(0, bool))
        self._start_wave()

    def propose(self) -> Sequence[Task]:
        fits, rows = self.state.fits, np.flatnonzero(self.state.moving)
        # A fixed limit only has to be met, with room to spare; a relative one needs the optimum.
        limit = np.inf if self._rule.base is None else self._rule.limit(np.inf)
        target = -np.inf if self._rule.base is None else limit - 0.5 * abs(self._rule.allowance)
        return [
            partial(
                _descend,
                self._projection.box,
                fits.choices[part],
                fits.values[part],
                self._projection.free(fits.choices[part]),
                target,
                min(limit, self._rule.limit(fits.best)),
            )
            for part in np.split(rows, range(_STARTS_PER_TASK, len(rows), _STARTS_PER_TASK))
            if len(part)
        ]

    def absorb(self, results: Sequence[tuple[Findings, Floats]]) -> None:
        state, fits = self.state, self.state.fits
        rows, new = np.flatnonzero(state.moving), Findings.joined([each for each, _ in results])
        gain = np.concatenate([each for _, each in results])
        fits.values[rows], fits.cost[rows], fits.chi2[rows] = new.values, new.cost, new.chi2
        fits.evaluations[rows] += new.evaluations
        fits.failed_solves[rows] += new.failed_solves
        state.rounds += 1
        goal = fits.best if self._rule.base is None else self._rule.limit(np.inf)
        with np.errstate(invalid="ignore"):
            state.moving[rows] = (gain > 1e-3) & (3 * gain > new.cost - goal)
        if state.rounds == _MOST_ROUNDS_PER_WAVE or (
            self._rule.base is not None and self._is_enough()
        ):
            state.moving[:] = False
        if not state.moving.any() and not self._is_enough() and state.waves < _MOST_WAVES:
            self._start_wave()

    def progress(self) -> Progress:
        moving = self.state.moving
        return Progress("Fitting the root model", len(moving) - int(moving.sum()), len(moving))

    def _is_enough(self) -> bool:
        fits = self.state.fits
        bar = fits.best + _SAME_OPTIMUM if self._rule.base is None else self._rule.limit(np.inf)
        return bool((np.isfinite(fits.cost) & (fits.cost <= bar)).sum() >= _AGREEING_FITS)

    def _start_wave(self) -> None:
        state, projection, box = self.state, self._projection, self._projection.box
        rng = random_stream(self._seed, _STREAM, state.waves)
        choices = self._roots[np.arange(_STARTS_PER_WAVE) % len(self._roots)]
        centre = box.from_unit(np.full(len(self._nominal), 0.5))
        guess = np.where(np.isnan(self._nominal), centre, self._nominal)
        if np.isfinite(state.fits.best):
            guess = state.fits.values[state.fits.cost.argmin()]
        guess, free = projection.project(guess, choices), projection.free(choices)
        # Every other start lies between the guess and a random point; the first is the guess.
        reach = np.ones((len(choices), 1))
        reach[::2, 0] = np.linspace(0, 0.5, len(reach[::2]))
        unit = box.to_unit(guess)
        unit += reach * (box.to_unit(random_starts(box, guess, free, rng)) - unit)
        wave = Findings.untried(choices, guess.shape[1])
        wave.values[:] = np.where(free, box.from_unit(unit), guess)
        state.fits = Findings.joined([state.fits, wave])
        state.moving = np.concatenate([state.moving, np.ones(len(wave), bool)])
        state.waves, state.rounds = state.waves + 1, 0


def _descend(
    box: Box,
    choices: Choices,
    starts: Floats,
    free: Mask,
    target: float,
    limit: float,
    evaluator: Evaluator,
) -> tuple[Findings, Floats]:
    """The fits, and what each gained in the second half of the round."""
    half = partial(
        fit, evaluator, box, free=free, target=target, iterations=_ITERATIONS_PER_ROUND // 2
    )
    early = half(starts=starts)
    late = half(starts=early.values)
    effort = early.evaluations + late.evaluations, early.failed_solves + late.failed_solves
    found = Findings.confirmed(evaluator, choices, late.values, late.cost, limit, *effort)
    with np.errstate(invalid="ignore"):
        return found, 2 * (early.cost - late.cost)
