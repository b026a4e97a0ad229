"""The global optimiser: a multistart of whole searches, until enough of them agree on the best."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np

from toposieve.optimize.memetic import Generation, Landscape, Points, Population, generation
from toposieve.problem.evaluator import Counts, Evaluator, Floats

_FITS_PER_GENERATION = 32
_MOST_OTHERS = 256
_MISSES_PER_HIT = 4  # where searches disagree the landscape is rugged, and more must agree
_FEWEST_TASKS = 2  # in a round, where no other searches keep the workers busy
_UNITS_IN_MARGIN = 20
_INSIDE = 0.15  # fits aim so far below the target, as it is judged at a tighter tolerance
SAME_OPTIMUM = 0.3  # in the landscape's unit


@dataclass(frozen=True)
class Demands:
    """When to stop: at the `target`, when `hits` searches agree, or after `most_searches`."""

    hits: int
    most_searches: int
    target: float = -np.inf
    leeway: float = 0.0  # searches also agree if within this share of their margin over the target
    patience: float = 1.0  # scales how long each search goes on without news
    least_evaluations: float = 0.0  # before which agreement does not end the searching


@dataclass
class MultistartState:
    running: list[Population] = field(default_factory=list)
    optima: list[Points] = field(default_factory=list)  # of each search that has ended
    unfinished: list[Points] = field(default_factory=list)  # the leaders of those called off
    elites: list[Points] = field(default_factory=list)
    rounds: int = 0
    evaluations: int = 0
    failed_solves: int = 0


@dataclass(frozen=True)
class Optima:
    """Distinct optima, best first, with the number of searches that reached each."""

    values: Floats
    cost: Floats
    hits: Counts
    others: Floats  # the values of further good fits, not all converged
    ends: Floats  # the best cost of each search that ran to its end
    is_converged: bool  # enough of them agree on the best
    evaluations: int
    failed_solves: int

    @property
    def best(self) -> float:
        return float(self.cost.min(initial=np.inf))


class Multistart:
    """Only the first search starts from the `guesses`, so that the others are independent of it."""

    def __init__(
        self,
        landscape: Landscape,
        guesses: Floats,
        demands: Demands,
        stream: Sequence[int],
        is_alone: bool = True,
    ) -> None:
        self.landscape, self.demands, self._stream = landscape, demands, tuple(stream)
        self._parts = max(_FITS_PER_GENERATION // landscape.batch, 1)
        self._fewest = _FEWEST_TASKS // self._parts * is_alone
        self._guesses = np.where(landscape.free, guesses, landscape.point)
        # Dear models cannot afford to wait as long.
        self._patience = demands.patience * (3 + landscape.batch / 8)
        self.state = MultistartState([Population.starting(self._guesses)])
        self._start_searches()

    def propose(self) -> list[Callable[[Evaluator], Generation]]:
        state, tasks = self.state, list[Callable[[Evaluator], Generation]]()
        for population in state.running:
            landscape = self._seen_by(population)
            for moving in self._shares(population):
                key = (*self._stream[1:], state.rounds, len(tasks))
                rng = np.random.default_rng(np.random.SeedSequence(self._stream[0], spawn_key=key))
                tasks.append(partial(generation, landscape, population, moving, rng))
        return tasks

    def absorb(self, results: Sequence[Generation]) -> None:
        state, left = self.state, list(results)
        # Once searches have missed the best, the next ones wait longer for it.
        misses = min(len(state.optima) - self.hits, 4)
        size = np.clip(self.landscape.free.sum(), 6, 24) * (1 + misses / 2)
        state.rounds += 1
        state.evaluations += sum(each.evaluations for each in results)
        state.failed_solves += sum(each.failed_solves for each in results)
        for population in state.running:
            count = len(self._shares(population))
            population.absorb(self._seen_by(population), left[:count], self._patience * size)
            del left[:count]
        state.optima += [each.confirmed for each in state.running if each.is_done]
        state.elites += [each.elite for each in state.running if each.is_done]
        state.running = [each for each in state.running if not each.is_done]
        self._start_searches()

    @property
    def hits(self) -> int:
        """The searches that ended at the best cost known."""
        ends = self._ends()
        return int((np.isfinite(ends) & (ends <= self.best + self._same())).sum())

    @property
    def best(self) -> float:
        return float(min(each.cost.min(initial=np.inf) for each in self._confirmed()))

    def optima(self) -> Optima:
        state, same, every = self.state, self._same(), Points.joined(self._confirmed())
        # Of the searches that have not ended, only a point that leads them all counts.
        every = Points.joined([every.distinct(0, 1), *state.optima])
        distinct = every.distinct(same, len(every))
        hits = [
            max(
                sum(
                    (abs(own.cost - cost - same / 2) <= same / 2 + 1e-9).any()
                    for own in state.optima
                ),
                1,
            )
            for cost in distinct.cost
        ]
        return Optima(
            distinct.values,
            distinct.cost,
            np.array(hits, np.int64),
            self._others(),
            self._ends(),
            not self._hits_lacking(),
            state.evaluations,
            state.failed_solves,
        )

    def _seen_by(self, population: Population) -> Landscape:
        """With leeway, a search that is far above the target overlooks small differences."""
        landscape, target = self.landscape, self.demands.target
        margin = population.best - target if self.demands.leeway else 0
        unit = max(landscape.unit, margin / _UNITS_IN_MARGIN if margin < np.inf else 0)
        return replace(landscape, unit=unit, target=target - _INSIDE * landscape.unit)

    def _confirmed(self) -> list[Points]:
        state = self.state
        return [*state.optima, *state.unfinished, *(each.confirmed for each in state.running)]

    def _others(self) -> Floats:
        elites = [*self.state.elites, *(each.elite for each in self.state.running)]
        every = Points.joined([*self._confirmed(), *elites])
        return every.distinct(-1e-9, _MOST_OTHERS).values

    def _ends(self) -> Floats:
        return np.array([each.cost.min(initial=np.inf) for each in self.state.optima])

    def _same(self) -> float:
        margin = self.best - self.demands.target if self.demands.leeway else 0.0
        return max(SAME_OPTIMUM * self.landscape.unit, self.demands.leeway * min(margin, 1e300))

    def _hits_lacking(self) -> int:
        misses = len(self.state.optima) - self.hits
        return max(self.demands.hits + misses // _MISSES_PER_HIT - self.hits, 0)

    def _start_searches(self) -> None:
        state = self.state
        is_early = state.evaluations < self.demands.least_evaluations
        wanted = max(self._hits_lacking(), self.demands.hits * is_early)
        if self.best <= self.demands.target or not wanted:
            state.unfinished = [each.confirmed for each in state.running]
            state.elites += [each.elite for each in state.running]
            state.running = []
            return
        room = self.demands.most_searches - len(state.optima)
        if self.best == np.inf:  # nothing can be simulated
            room = min(room, self.demands.hits - len(state.optima))
        while len(state.running) < min(max(wanted, self._fewest), room):
            state.running.append(Population.starting(self._guesses[:0]))

    def _shares(self, population: Population) -> list[Points]:
        """The moving fits of each of a search's tasks."""
        parts = min(self._parts, len(population.moving)) if population.polishing else self._parts
        return [population.moving[part::parts] for part in range(parts)]
