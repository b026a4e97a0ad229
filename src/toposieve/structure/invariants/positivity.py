"""Which variables cannot be zero at a steady state, and so may be divided out.

An enzyme is never absent while its conserved total is positive. A population that feeds on itself
can die out, and a relation that holds only while it lives is no invariant.
"""

from collections.abc import Mapping
from contextlib import suppress
from functools import cache

from flint import fmpq, fmpq_mat

from toposieve.structure.invariants.balances import Flows
from toposieve.structure.invariants.budget import Budget, TooLarge
from toposieve.structure.invariants.signs import Sign
from toposieve.structure.invariants.system import PolynomialSystem, exact

Zeros = frozenset[int]

_COST_PER_SIDE = 5


class ZeroPatterns:
    """Sets of variables that may be zero together: in each equation, the positive terms all
    vanish only if the negative ones do, and no conserved total of `flows` is zero."""

    def __init__(
        self, system: PolynomialSystem, flows: Mapping[str, Flows], budget: Budget
    ) -> None:
        ring = self._ring = system.ring
        self._flows, self._budget = flows, budget
        self._sides: list[tuple[set[Zeros], set[Zeros]]] = []
        self._empties_a_total = cache(self._holds_a_total)
        self._open = {i for i, sign in enumerate(ring.signs) if sign == Sign.NONNEGATIVE}
        self._open |= set(ring.observed)
        for equation in system.equations:
            used = ring.used(equation)
            if all(ring.signs[index] != Sign.ANY for index in used):
                sides: tuple[set[Zeros], set[Zeros]] = set(), set()
                for powers, number in equation.terms():
                    factors = frozenset(i for i in used if powers[i] and i in self._open)
                    sides[number > 0].add(factors)
                self._sides += [sides, sides[::-1]]

    def can_be_zero(self, zeros: Zeros, nonzero: Zeros) -> bool:
        """False is a proof; True only says that none was found."""
        cases = [zeros]
        with suppress(TooLarge):
            while cases:
                zeros, choices = self._implied(cases.pop(), nonzero)
                if not all(choices) or self._empties_a_total(zeros):
                    continue
                if not choices:
                    return True
                cases += [zeros | {index} for index in min(choices, key=len)]
            return False
        return True

    def _implied(self, zeros: Zeros, nonzero: Zeros) -> tuple[Zeros, list[Zeros]]:
        """`zeros` with all that follow, and sets in each of which one more must be zero."""
        while True:
            self._budget.charge(_COST_PER_SIDE * len(self._sides))
            choices = [
                term - nonzero
                for vanished, other in self._sides
                if not any(map(zeros.isdisjoint, vanished))
                for term in filter(zeros.isdisjoint, other)
            ]
            forced = [each for each in choices if len(each) == 1]
            if not forced or not all(choices):
                return zeros, choices
            zeros = zeros.union(*forced)

    def _holds_a_total(self, zeros: Zeros) -> bool:
        names = (self._ring.names[index] for index in sorted(zeros))
        sums = [self._flows[name] for name in names if self._flows.get(name)]
        row = {term: i for i, term in enumerate(dict.fromkeys(t for each in sums for t in each))}
        self._budget.charge(len(row) * len(sums))
        changes = fmpq_mat(len(row), len(sums))
        for column, each in enumerate(sums):
            for term, weight in each.items():
                changes[row[term], column] = fmpq(*exact(weight).as_integer_ratio())
        laws, count = changes.numer_denom()[0].nullspace()
        return any(min(law) >= 0 or max(law) <= 0 for law in laws.transpose().tolist()[:count])
