"""Which variables cannot be zero at a steady state, and so may be divided out.

An enzyme is never absent while its conserved total is positive. A population that feeds on itself
can die out, and a relation that holds only while it lives is no invariant.
"""

from collections.abc import Mapping
from functools import cache

from flint import fmpq, fmpq_mat

from toposieve.structure.invariants.balances import Flows
from toposieve.structure.invariants.signs import Sign
from toposieve.structure.invariants.system import System, exact

Zeros = frozenset[int]

_MOST_CASES = 400


class ZeroPatterns:
    """Sets of variables that may be zero together: in each equation, the positive terms all
    vanish only if the negative ones do, and no conserved total of `flows` is zero."""

    def __init__(self, system: System, flows: Mapping[str, Flows]) -> None:
        ring = self._ring = system.ring
        self._flows = flows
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
        for _ in range(_MOST_CASES):
            if not cases:
                return False
            zeros = cases.pop()
            culprits = self._unbalanced(zeros, nonzero)
            if culprits is None and not self._empties_a_total(zeros):
                return True
            if culprits and (len(culprits) == 1 or not self._empties_a_total(zeros)):
                cases += [zeros | {index} for index in culprits]
        return True

    def _unbalanced(self, zeros: Zeros, nonzero: Zeros) -> Zeros | None:
        """The fewest variables of which one more must be zero; None if all equations balance."""
        alive = (
            term - nonzero
            for vanished, other in self._sides
            if all(term & zeros for term in vanished)
            for term in other
            if not term & zeros
        )
        return min(alive, key=len, default=None)

    def _holds_a_total(self, zeros: Zeros) -> bool:
        names = (self._ring.names[index] for index in sorted(zeros))
        sums = [self._flows[name] for name in names if self._flows.get(name)]
        row = {term: i for i, term in enumerate(dict.fromkeys(t for each in sums for t in each))}
        changes = fmpq_mat(len(row), len(sums))
        for column, each in enumerate(sums):
            for term, weight in each.items():
                changes[row[term], column] = fmpq(*exact(weight).as_integer_ratio())
        laws, count = changes.numer_denom()[0].nullspace()
        return any(min(law) >= 0 or max(law) <= 0 for law in laws.transpose().tolist()[:count])
