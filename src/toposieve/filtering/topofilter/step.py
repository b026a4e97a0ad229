"""One step of the recursion: from a viable submodel and its samples to the next ones."""

from dataclasses import dataclass

import numpy as np

from toposieve.filtering.topofilter import lattice
from toposieve.filtering.topofilter.options import Enumeration
from toposieve.problem.evaluator import Floats, Mask
from toposieve.problem.space import OFF, Choices, ModelSpace
from toposieve.sampling.region import Indices


@dataclass
class Step:
    parent: Choices
    samples: Floats
    waiting: Choices  # candidates still to be tried
    first: Indices  # for each of them, the sample that suggested it
    tried: Choices  # all candidates so far, the waiting ones included
    unions: Choices  # for each sample, all its viable reductions at once
    reduced: Choices  # the viable ones among the reductions of low rank
    united: Choices  # the viable ones among the unions, and those found by backtracking or fitting

    @classmethod
    def opening(cls, space: ModelSpace, parent: Choices, samples: Floats, rank: int) -> "Step":
        waiting = lattice.reductions(space, parent, rank)
        first, unions = np.zeros(len(waiting), np.intp), np.tile(parent, (len(samples), 1))
        tried = np.concatenate([parent[None], waiting])
        return cls(parent, samples, waiting, first, tried, unions, waiting[:0], waiting[:0])

    def note_reductions(self, viable: Mask) -> None:
        """`viable` has a row for each of the first few waiting, and a column for each sample."""
        done = self._take(len(viable))
        self.unions[viable.T @ (done != self.parent)] = OFF
        self.reduced = np.concatenate([self.reduced, done[viable.any(axis=1)]])

    def turn_to_unions(self, space: ModelSpace) -> None:
        of_low_rank = np.ones(len(self.reduced), bool)
        of_low_rank[lattice.first_of_each(self.reduced, self.unions)] = False
        self.united = self.reduced[of_low_rank]
        inside = np.flatnonzero(space.contains(self.unions))
        self._add(self.unions[inside], inside)

    def note_unions(self, viable: Mask, space: ModelSpace, backtrack: bool) -> None:
        """`viable` has an entry for each of the first few waiting."""
        done = self._take(len(viable))
        self.united = np.concatenate([self.united, done[viable]])
        if backtrack:
            larger = lattice.skipped(space, self.parent, done[~viable])
            self._add(larger, np.zeros(len(larger), np.intp))

    def turn_to_refits(self) -> None:
        """At a dead end, every reduction is to be fitted."""
        if not len(self.reduced):
            self.waiting = self.tried[1:]
            self.first = np.zeros(len(self.waiting), np.intp)

    def pass_as_viable(self, known: Mask) -> None:
        """Spare the waiting candidates marked `known` their trial."""
        self.united = np.concatenate([self.united, self.waiting[known]])
        self.waiting, self.first = self.waiting[~known], self.first[~known]

    def children(self, enumeration: Enumeration) -> Choices:
        """The viable submodels that are to be reduced further."""
        if enumeration == "balanced":
            return self.united
        found = np.concatenate([self.reduced, self.united])
        return lattice.maximal(found) if enumeration == "conservative" else found

    def _take(self, count: int) -> Choices:
        done = self.waiting[:count]
        self.waiting, self.first = self.waiting[count:], self.first[count:]
        return done

    def _add(self, candidates: Choices, first: Indices) -> None:
        new = lattice.first_of_each(candidates, self.tried)
        self.waiting = np.concatenate([self.waiting, candidates[new]])
        self.first = np.concatenate([self.first, first[new]])
        self.tried = np.concatenate([self.tried, candidates[new]])
