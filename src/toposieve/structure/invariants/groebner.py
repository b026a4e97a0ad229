"""Buchberger's algorithm, free of fractions, with the rate constants as symbols."""

import heapq
from collections.abc import Callable, Sequence
from functools import cache
from operator import add, le, sub
from typing import Any, NamedTuple

from toposieve.structure.invariants.budget import Budget
from toposieve.structure.invariants.ring import Monomial, Polynomial, Ring, Split

Order = Callable[[Monomial], Any]  # a sort key; the leading monomial has the largest


def lexicographic(variables: Sequence[int]) -> Order:
    return cache(lambda monomial: [monomial[index] for index in variables])


def eliminating(ring: Ring) -> Order:
    """Hidden variables outrank observed ones; within each block, graded reverse lex."""

    def graded(block: Monomial) -> tuple[int, ...]:
        return sum(block), *(-power for power in reversed(block))

    border = ring.hidden.stop
    return cache(lambda monomial: graded(monomial[:border]) + graded(monomial[border:]))


class _Element(NamedTuple):
    lead: Monomial
    parts: Split


def groebner_basis(
    polynomials: Sequence[Polynomial],
    ring: Ring,
    order: Order,
    budget: Budget,
    highest_degree: float = float("inf"),
) -> list[Polynomial]:
    """The members without hidden variables of a reduced basis, smallest first.

    Factors that cannot be zero are divided out as they turn up.
    """
    builder = _Builder(ring, order, budget)
    for parts in sorted(
        (ring.split(p, budget) for p in polynomials), key=lambda each: max(map(order, each))
    ):
        builder.insert(parts)
    while builder.pairs and builder.pairs[0][0] <= highest_degree:
        builder.take_pair()
    return builder.observed_members()


class _Builder:
    def __init__(self, ring: Ring, order: Order, budget: Budget) -> None:
        self._ring, self._order, self._budget = ring, order, budget
        self._elements: list[_Element] = []
        self._minimal: list[int] = []  # those whose lead no other lead divides
        self.pairs: list[tuple[int, Any, Monomial, int, int]] = []

    def insert(self, parts: Split) -> None:
        while parts := self._reduced(parts, self._minimal):
            lead = max(parts, key=self._order)
            parts = self._ring.split(
                self._ring.stripped(self._ring.joined(parts), self._budget), self._budget
            )
            if lead in parts:  # otherwise it lost a factor, and may reduce further
                self._add(_Element(lead, parts))
                return

    def take_pair(self) -> None:
        _, _, common, i, j = heapq.heappop(self.pairs)
        self._budget.charge(10 * len(self._elements))
        if not any(self._bridges(k, common, i, j) for k in range(len(self._elements))):
            first, shift = self._elements[i], tuple(map(sub, common, self._elements[i].lead))
            raised = {tuple(map(add, m, shift)): c for m, c in first.parts.items()}
            self.insert(self._cancelled(raised, common, self._elements[j]))

    def observed_members(self) -> list[Polynomial]:
        border = self._ring.hidden.stop
        members = [i for i in self._minimal if not any(self._elements[i].lead[:border])]
        members.sort(key=lambda i: self._order(self._elements[i].lead))
        tails = (self._reduced(self._elements[i].parts, members[:n]) for n, i in enumerate(members))
        return [self._ring.stripped(self._ring.joined(each), self._budget) for each in tails]

    def _add(self, new: _Element) -> None:
        j = len(self._elements)
        for i in self._minimal:
            lead = self._elements[i].lead
            common = tuple(map(max, lead, new.lead))
            if sum(common) < sum(lead) + sum(new.lead):  # coprime leads give nothing new
                degree = 0 if common == lead else sum(common)  # a replaced member comes first
                heapq.heappush(self.pairs, (degree, self._order(common), common, i, j))
        self._elements.append(new)
        self._minimal = [i for i in self._minimal if not _divides(new.lead, self._elements[i].lead)]
        self._minimal.append(j)

    def _bridges(self, k: int, common: Monomial, i: int, j: int) -> bool:
        """Buchberger's chain criterion, in the strict form that needs no record of past pairs."""
        lead = self._elements[k].lead
        return _divides(lead, common) and all(
            tuple(map(max, lead, self._elements[end].lead)) != common for end in (i, j)
        )

    def _reduced(self, parts: Split, by: list[int]) -> Split:
        divisors = [self._elements[i] for i in by]
        settled: set[Monomial] = set()
        while open_terms := parts.keys() - settled:
            self._budget.charge(2 * len(parts) + 5 * len(divisors))
            monomial = max(open_terms, key=self._order)
            divisor = next((each for each in divisors if _divides(each.lead, monomial)), None)
            if divisor is None:
                settled.add(monomial)
            else:
                parts = self._cancelled(parts, monomial, divisor)
        return parts

    def _cancelled(self, parts: Split, monomial: Monomial, divisor: _Element) -> Split:
        scale, factor = divisor.parts[divisor.lead], parts[monomial]
        self._budget.charge(20 * (len(scale) + len(factor)))
        common = scale.gcd(factor)
        scale, factor = scale / common, factor / common
        self._budget.charge(len(scale) * _size(parts) + len(factor) * _size(divisor.parts))
        result = {each: scale * part for each, part in parts.items()}
        shift = tuple(map(sub, monomial, divisor.lead))
        for each, part in divisor.parts.items():
            target = tuple(map(add, each, shift))
            result[target] = result.get(target, 0) - factor * part
        return {each: part for each, part in result.items() if not part.is_zero()}


def _divides(a: Monomial, b: Monomial) -> bool:
    return all(map(le, a, b))


def _size(parts: Split) -> int:
    return sum(len(part) + 10 for part in parts.values())
