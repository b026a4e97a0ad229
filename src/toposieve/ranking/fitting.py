"""The tasks of ranking by a criterion. Each returns the fits that it made."""

from dataclasses import dataclass, replace

import numpy as np

from toposieve.fitting.findings import Findings
from toposieve.fitting.projection import Projection
from toposieve.optimize.local_fit import fit, random_starts
from toposieve.problem.batches import RowWise
from toposieve.problem.evaluator import SEARCH_RTOL, Evaluator, Floats
from toposieve.problem.space import Choices
from toposieve.ranking.criteria import Criterion
from toposieve.ranking.forecast import forecast
from toposieve.structure.counting import distinct_rows

_ROUGH, _FINE, _FINE_RTOL = 0.02, 1e-5, 1e-7  # the gain in nllh at which a fit stops
_EVALUATIONS_PER_TASK, _MOST_STEPS = 40_000, 60
_HEADROOM, _PATIENCE = 5, 60
_TRIED_PER_DESCENT = 3
_SECOND_OPINION = 0.05  # the chance that a known submodel is fitted again, from a new start


@dataclass
class Walkers(RowWise):
    switches: Choices
    values: Floats
    cost: Floats


def fit_from(
    projection: Projection,
    choices: Choices,
    starts: Floats,
    evaluator: Evaluator,
    fine: bool = False,
    best: float = -np.inf,
) -> Findings:
    """Fits are cut short if they stay far behind another of the same submodel.

    With the `best` cost of any submodel given, they are cut short if they stay far above that.
    """
    fits = fit(
        evaluator,
        projection.box,
        projection.project(starts, choices),
        projection.free(choices),
        target=best - _HEADROOM,
        groups=distinct_rows(choices)[1],
        patience=_PATIENCE if best > -np.inf else _PATIENCE / 3,
        tolerance=_FINE if fine else _ROUGH,
        rtol=_FINE_RTOL if fine else SEARCH_RTOL,
    )
    limit = np.inf if fine else -np.inf
    effort = fits.evaluations, fits.failed_solves
    return Findings.confirmed(evaluator, choices, fits.values, fits.cost, limit, *effort)


def overtake(
    criterion: Criterion,
    choices: Choices,
    starts: Floats,
    known: Floats,
    donors: Floats,
    rng: np.random.Generator,
    evaluator: Evaluator,
) -> Findings:
    """Fits from neighbours' optima, which are given up unless set to beat the `known` costs.

    What is switched on comes in at its nearest bound, where it changes least, or by `warm_starts`.
    """
    projection = criterion.projection
    warm = warm_starts(criterion, starts, choices, donors, rng)
    rows = np.r_[: len(starts), np.flatnonzero((warm != starts).any(axis=1))]
    choices, starts = choices[rows], np.concatenate([starts, warm[rows[len(starts) :]]])
    fits = fit(
        evaluator,
        projection.box,
        projection.project(starts, choices),
        projection.free(choices),
        goal=known[rows],
        patience=_PATIENCE / 3,
        tolerance=_ROUGH,
    )
    return Findings.confirmed(
        evaluator, choices, fits.values, fits.cost, -np.inf, fits.evaluations, fits.failed_solves
    )


def warm_starts(
    criterion: Criterion, values: Floats, choices: Choices, donors: Floats, rng: np.random.Generator
) -> Floats:
    """`values`, ready to be fitted in other submodels.

    A rate that came in at its lower bound would hardly be felt, and stay there. So what is
    switched on from outside the box takes its value in one of the `donors`, or a random one.
    """
    box, free = criterion.projection.box, criterion.projection.free(choices)
    offered = donors[rng.integers(len(donors), size=len(choices))]
    is_random = (offered < box.lower) | (offered > box.upper) | (rng.random((len(free), 1)) < 0.3)
    offered = random_starts(box, offered, free & is_random, rng)
    return np.where(free & ((values < box.lower) | (values > box.upper)), offered, values)


class _Memory:
    """What is known to a task: the best fits of earlier rounds, and its own."""

    def __init__(
        self,
        criterion: Criterion,
        known: Findings,
        donors: Floats,
        rng: np.random.Generator,
        evaluator: Evaluator,
    ) -> None:
        self._criterion, self._donors, self._rng, self._evaluator = (
            criterion,
            donors,
            rng,
            evaluator,
        )
        self._known, self.own = known, known[np.arange(0)]

    @property
    def is_spent(self) -> bool:
        return bool(self.own.evaluations.sum() >= _EVALUATIONS_PER_TASK)

    def recall(self, choices: Choices) -> tuple[Floats, Floats]:
        """Values and costs; NaN for what was never fitted."""
        values = np.full((len(choices), self.own.values.shape[1]), np.nan)
        cost = np.full(len(choices), np.nan)
        for fits in (self._known, self.own):
            places = np.flatnonzero((rows := fits.rows_of(choices)) >= 0)
            places = places[~(cost[places] <= fits.cost[rows[places]])]
            values[places], cost[places] = fits.values[rows[places]], fits.cost[rows[places]]
        return values, cost

    def fitted(self, choices: Choices, near: Floats) -> tuple[Floats, Floats]:
        """Values and costs, fitting from `near` whatever is new."""
        is_new = np.isnan(self.recall(choices)[1])
        if len(rows := np.flatnonzero(is_new | (self._rng.random(len(near)) < _SECOND_OPINION))):
            starts = warm_starts(
                self._criterion, near[rows], choices[rows], self._donors, self._rng
            )
            best = min(self._known.best, self.own.best)
            self.own.record(
                fit_from(
                    self._criterion.projection, choices[rows], starts, self._evaluator, best=best
                )
            )
        return self.recall(choices)


def wander(
    criterion: Criterion,
    known: Findings,
    donors: Floats,
    walkers: Walkers,
    rng: np.random.Generator,
    evaluator: Evaluator,
) -> tuple[Findings, Walkers, Choices]:
    """Metropolis steps, which visit each submodel as often as its weight says.

    Also returns the classes visited: (steps, walkers, hypotheses).
    """
    memory, prior = _Memory(criterion, known, donors, rng, evaluator), criterion.space_prior
    switches, values, cost = walkers.switches.copy(), walkers.values.copy(), walkers.cost.copy()
    choices, visited = criterion.classes(switches), list[Choices]()
    while not memory.is_spent and len(visited) < _MOST_STEPS:
        new = prior.flipped(switches, rng.geometric(0.8, len(switches)), rng)
        log_ratio = prior.log_probability(new) - prior.log_probability(switches)
        if len(prior.space.subspaces) > 1:  # single changes may not lead from one to another
            afresh = rng.random(len(new)) < 0.2
            new[afresh], log_ratio[afresh] = prior.draw(int(afresh.sum()), rng), 0
        rows = np.flatnonzero(np.isfinite(log_ratio))
        new_choices = criterion.classes(new[rows])
        new_values, new_cost = memory.fitted(new_choices, values[rows])
        with np.errstate(invalid="ignore"):
            rise = criterion(new_choices, new_cost) - criterion(choices[rows], cost[rows])
        taken = ~(rise / 2 - log_ratio[rows] > rng.exponential(size=len(rows)))
        rows = rows[taken]
        switches[rows], choices[rows] = new[rows], new_choices[taken]
        values[rows], cost[rows] = new_values[taken], new_cost[taken]
        visited.append(choices.copy())
    return memory.own, Walkers(switches, values, cost), np.array(visited)


def descend(
    criterion: Criterion,
    known: Findings,
    donors: Floats,
    walkers: Walkers,
    rng: np.random.Generator,
    evaluator: Evaluator,
) -> tuple[Findings, Walkers]:
    """Go downhill, fitting only the neighbours that are forecast to do best.

    Also returns those that have not reached the bottom yet.
    """
    memory = _Memory(criterion, known, donors, rng, evaluator)
    choices, values, cost = criterion.classes(walkers.switches), walkers.values, walkers.cost
    while len(choices) and not memory.is_spent:
        around = [criterion.neighbours(each, rng) for each in choices]
        expected = forecast(evaluator, criterion.projection, values, cost, around)
        tried = []
        for options, guess in zip(around, expected, strict=True):
            remembered = memory.recall(options)[1]
            merit = criterion(options, np.where(np.isnan(remembered), guess, remembered))
            tried.append(
                options[np.argsort(merit + 0.1 * rng.random(len(merit)))[:_TRIED_PER_DESCENT]]
            )
        owners = np.repeat(np.arange(len(tried)), [len(each) for each in tried])
        options = np.concatenate(tried)
        new_values, new_cost = memory.fitted(options, values[owners])
        merit = criterion(options, new_cost)
        better = np.flatnonzero(merit < criterion(choices, cost)[owners] - 1e-6)
        better = better[np.argsort(merit[better], kind="stable")]
        better = better[np.unique(owners[better], return_index=True)[1]]
        better = better[distinct_rows(options[better])[0]]
        choices, values, cost = options[better], new_values[better], new_cost[better]
    return memory.own, replace(walkers, switches=choices, values=values, cost=cost)
