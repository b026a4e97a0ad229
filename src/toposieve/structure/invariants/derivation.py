"""From a network to its invariants."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import permutations

from toposieve.problem.expression import Expr, symbols_in
from toposieve.structure.invariants.balances import Balances
from toposieve.structure.invariants.budget import Budget, TooLarge
from toposieve.structure.invariants.groebner import eliminating, groebner_basis, lexicographic
from toposieve.structure.invariants.invariant import Invariant
from toposieve.structure.invariants.positivity import ZeroPatterns, Zeros
from toposieve.structure.invariants.resultants import (
    low_degree_invariants,
    substituted,
    without_intermediates,
)
from toposieve.structure.invariants.ring import Polynomial, Ring
from toposieve.structure.invariants.signs import Sign
from toposieve.structure.invariants.system import PolynomialSystem, numerators, polynomial_system

SECONDS = 4.0

_MOST_INVARIANTS = 48
_MOST_MONOMIALS = 120
_MOST_TERMS = 4000


@dataclass(frozen=True)
class Derivation:
    """The invariants hold wherever the observables in `needed` are positive."""

    invariants: tuple[Invariant, ...] = ()  # simplest first
    needed: tuple[str, ...] = ()
    is_complete: bool = True  # False if elimination ran out of budget
    could_vanish: int = 0  # relations left out: some positive rate constants might make them 0 = 0
    constants: int = 0  # how many rate constants the observables depend on


def derive(
    balances: Balances,
    *,
    pooled: bool = True,
    seconds: float = SECONDS,
    root: Balances | None = None,
) -> Derivation:
    """The reduced lexicographic basis for `balances.observed`, or if `pooled` those of many orders.

    A submodel may conserve more than its `root` does, but only the root's totals are positive.
    """
    try:
        system = polynomial_system(balances, Budget(seconds / 8))
    except TooLarge:
        return Derivation(is_complete=False)
    ring = system.ring
    flows = {name: (root or balances).flows[name] for name in balances.pooled}
    patterns = ZeroPatterns(system, flows, Budget(seconds / 4))
    is_possible = _mark_positive(ring, patterns)
    needed = [ring.names[i] for i in ring.observed if patterns.can_be_zero(Zeros([i]), Zeros())]
    found, is_complete = _eliminated(system, seconds) if is_possible else ([ring.one], True)
    small = [each for each in found if len(each) <= _MOST_TERMS]
    is_complete &= len(small) == len(found)
    found = [ring.one] if ring.one in small else _arranged(small, ring, pooled, Budget(seconds / 4))
    sound = [each for each in found if _never_trivial(each, ring)]
    invariants = [Invariant.of(each, ring) for each in sound]
    if pooled:
        invariants.sort(key=lambda each: (len(each.exponents), each.weights.size))
    invariants = [each for each in invariants if len(each.exponents) <= _MOST_MONOMIALS]
    return Derivation(
        tuple(invariants[:_MOST_INVARIANTS]),
        tuple(needed),
        is_complete and len(invariants) == len(sound),
        could_vanish=len(found) - len(sound),
        constants=len(ring.constants),
    )


def supplied(formulas: Sequence[Expr], balances: Balances) -> Derivation:
    """Invariants taken on trust. A name that is not the model's stands for any real constant."""
    constants = [name for name in symbols_in(*formulas) if name not in balances.observed]
    names = [*balances.observed, *constants]
    signs = [balances.signs.get(name, Sign.ANY) for name in names]
    ring = Ring(names, signs, hidden=range(0), observed=range(len(balances.observed)))
    polynomials = numerators(formulas, ring, Budget(SECONDS))
    invariants = tuple(Invariant.of(each, ring) for each in polynomials if not each.is_zero())
    return Derivation(invariants, constants=len(constants))


def _mark_positive(ring: Ring, patterns: ZeroPatterns) -> bool:
    """Record which hidden variables are positive if the observed ones are. Can these all be?"""
    seen = Zeros(ring.observed)
    for index in ring.hidden:
        if ring.signs[index] == Sign.NONNEGATIVE and not patterns.can_be_zero(Zeros([index]), seen):
            ring.signs[index] = Sign.POSITIVE
    return patterns.can_be_zero(Zeros(), seen)


def _eliminated(system: PolynomialSystem, seconds: float) -> tuple[list[Polynomial], bool]:
    ring, budget = system.ring, Budget(seconds / 2)
    equations = []
    for each in system.equations:
        with suppress(TooLarge):
            equations += [] if each.is_zero() else [ring.stripped(each, budget)]
    equations = without_intermediates(equations, ring, budget)
    is_whole = not (budget.has_refused or budget.is_spent)
    found = low_degree_invariants(equations, ring, budget)
    budget = Budget(seconds / 4)
    try:
        basis = groebner_basis(
            substituted(equations, ring, budget), ring, eliminating(ring), budget
        )
    except TooLarge:
        return found, False
    return _distinct([*found, *basis]), is_whole and not budget.has_refused


def _arranged(
    found: list[Polynomial], ring: Ring, pooled: bool, budget: Budget
) -> list[Polynomial]:
    """Each order of the observables gives other invariants, which other data can contradict."""
    if len(found) <= 1:
        return found
    generators = [each for each in found if _never_trivial(each, ring)] or found
    degree = max(sum(m) for each in generators for m in ring.split(each))
    bases: list[Polynomial] = []
    with suppress(TooLarge):
        for order in _orders(list(ring.observed)) if pooled else [ring.observed]:
            limit = degree if pooled else float("inf")
            bases += groebner_basis(generators, ring, lexicographic(order), budget, limit)
        if any(_never_trivial(each, ring) for each in bases) and not pooled:
            return bases
    return _distinct([*bases, *found])


def _orders(variables: list[int]) -> Iterator[Sequence[int]]:
    if len(variables) <= 4:
        yield from permutations(variables)
        return
    for start in range(len(variables)):
        rotated = variables[start:] + variables[:start]
        yield from (rotated, rotated[::-1])


def _never_trivial(polynomial: Polynomial, ring: Ring) -> bool:
    return any(map(ring.is_nonzero, ring.split(polynomial).values()))


def _distinct(polynomials: list[Polynomial]) -> list[Polynomial]:
    return [each for count, each in enumerate(polynomials) if each not in polynomials[:count]]
