"""Searches go in deterministic rounds, so that resuming and any number of workers change nothing.

From its state a search proposes tasks. They run anywhere, their results come back in order, and
the new state is saved.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Any, Protocol

import numpy as np

from toposieve.problem.evaluator import Evaluator

# A `functools.partial` of a module-level function, so that it can travel to a worker. Its
# result is made of what a state may hold, as it is saved if the time limit cuts its round off.
Task = Callable[[Evaluator], Any]


@dataclass(frozen=True)
class Progress:
    stage: str
    done: float
    total: float | None = None


class Search(Protocol):
    # All that changes between rounds: a dataclass of arrays, numbers, strings, None, lists,
    # tuples, dicts and further such dataclasses. Resuming assigns a saved one to a new search.
    state: Any

    def propose(self) -> Sequence[Task]:
        """The next round, a few seconds at most; empty when done. Leaves `state` as it is."""

    def absorb(self, results: Sequence[Any]) -> None:
        """Update `state` with the results of the round just proposed."""

    def progress(self) -> Progress: ...


class OneRound:
    """Tasks that need no state. Once it has been driven, `results` has theirs."""

    def __init__(self, title: str, tasks: Sequence[Task]) -> None:
        self._title, self._tasks, self.state = title, tasks, list[Any]()

    @property
    def results(self) -> list[Any]:
        return self.state

    def propose(self) -> Sequence[Task]:
        return [] if self.state else self._tasks

    def absorb(self, results: Sequence[Any]) -> None:
        self.state = list(results)

    def progress(self) -> Progress:
        return Progress(self._title, 0)


class Together:
    """Several searches that advance in the same rounds, and so keep more workers busy."""

    def __init__(self, searches: Sequence[Any], title: str) -> None:
        self.searches, self._title = searches, title

    @property
    def state(self) -> list[Any]:
        return [each.state for each in self.searches]

    @state.setter
    def state(self, states: list[Any]) -> None:
        for each, state in zip(self.searches, states, strict=True):
            each.state = state

    def propose(self) -> Sequence[Task]:
        self._proposed = [each.propose() for each in self.searches]
        return [task for tasks in self._proposed for task in tasks]

    def absorb(self, results: Sequence[Any]) -> None:
        left = iter(results)
        for each, tasks in zip(self.searches, self._proposed, strict=True):
            if tasks:
                each.absorb(list(islice(left, len(tasks))))

    def progress(self) -> Progress:
        return Progress(self._title, sum(not tasks for tasks in self._proposed), len(self.searches))


def random_stream(seed: int, *task: int) -> np.random.Generator:
    """Random numbers that belong to one task, named by its round and position."""
    return np.random.default_rng(np.random.SeedSequence(seed, spawn_key=task))
