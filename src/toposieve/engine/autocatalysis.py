"""Which states can multiply themselves while they are scarce, as a virus or a cell type does.

That takes a fork, at which one molecule leads to two, and a way back from each of the two. No step
may need a second scarce partner, which tells such a loop from an enzyme that binds and releases
its substrate. In doubt, a state counts as multiplying.
"""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from itertools import combinations_with_replacement
from typing import NamedTuple

from toposieve.problem.calculus import gradients
from toposieve.problem.expression import ZERO, Expr, walk

Flux = tuple[Expr, Mapping[Expr, Expr]]  # a rate, and how far it changes each state
_PLUS, _EITHER = frozenset({1}), frozenset({-1, 1})


class Link(NamedTuple):
    """What a little more of `source` makes, if there is enough of its `partners`."""

    source: Expr
    products: Mapping[Expr, float]  # with the source itself, if it is not used up
    partners: frozenset[Expr]


class Autocatalysis:
    """`signed` are the symbols that may be negative."""

    def __init__(
        self, fluxes: Sequence[Flux], states: Sequence[Expr], signed: Collection[Expr]
    ) -> None:
        links = list(_links(fluxes, states, signed))
        self._into: dict[Expr, list[Link]] = defaultdict(list)
        self._out_of: dict[Expr, list[Link]] = defaultdict(list)
        for link in links:
            self._out_of[link.source].append(link)
            for product in link.products:
                self._into[product].append(link)
        self.states: set[Expr] = set()
        for link in links:
            for a, b in combinations_with_replacement(link.products, 2):
                scarce = {link.source, a, b}
                is_fork = (a is not b or link.products[a] > 1) and link.source not in link.partners
                is_fork &= not scarce <= self.states
                if is_fork and scarce <= (back := self.with_sources([link.source], scarce)):
                    self.states |= back & self._with_products(scarce)

    def with_sources(self, states: Iterable[Expr], scarce: Collection[Expr] = ()) -> set[Expr]:
        """These states and all that feed them, but not with the help of a `scarce` partner."""
        found = set(states)
        stack = list(found)
        while stack:
            for link in self._into[stack.pop()]:
                if link.source not in found and link.partners.isdisjoint(scarce):
                    found.add(link.source)
                    stack.append(link.source)
        return found

    def _with_products(self, scarce: set[Expr]) -> set[Expr]:
        found, stack = set(scarce), list(scarce)
        while stack:
            for link in self._out_of[stack.pop()]:
                if link.partners.isdisjoint(scarce):
                    stack += link.products.keys() - found
                    found.update(link.products)
        return found


def _links(
    fluxes: Sequence[Flux], states: Sequence[Expr], signed: Collection[Expr]
) -> Iterator[Link]:
    slopes = gradients([rate for rate, _ in fluxes], states)
    formulas = [slope for own in slopes for slope in own.values()]
    signs, factors = signs_of(formulas, signed), _factors(formulas, frozenset(states))
    for (_, changes), own in zip(fluxes, slopes, strict=True):
        for source, slope in own.items():
            for direction in signs[slope]:
                made = {
                    x: direction * n.value if n.op == "number" else 2 for x, n in changes.items()
                }
                made[source] = made.get(source, 0) + 1
                products = {x: n for x, n in made.items() if n > 0 and x not in factors[slope]}
                yield Link(source, products, factors[slope])


def signs_of(formulas: Iterable[Expr], signed: Collection[Expr]) -> dict[Expr, frozenset[int]]:
    """The signs that each part may have, if only the `signed` symbols can be negative."""
    signs: dict[Expr, frozenset[int]] = {}
    for part in walk(formulas):
        inner = [signs[arg] for arg in part.args]
        if part.op in ("mul", "div"):
            own = _PLUS
            for factor in inner:
                own = frozenset(a * b for a in own for b in factor)
        elif part.op in ("add", "where", "min", "max", "tanh", "atan", "floor"):
            own = frozenset().union(*inner[part.op == "where" :])
        elif part.op == "pow":
            own = inner[0] if part.args[1].value % 2 == 1 else _PLUS
        elif part.op in ("log", "sin", "cos", "asin") or part in signed:
            own = _EITHER
        else:
            own = frozenset(() if part is ZERO else {-1 if part.value < 0 else 1})
        signs[part] = own
    return signs


def _factors(formulas: Iterable[Expr], states: frozenset[Expr]) -> dict[Expr, frozenset[Expr]]:
    """For each part, the states without any one of which it is 0."""
    factors: dict[Expr, frozenset[Expr]] = {}
    for part in walk(formulas):
        inner = [factors[arg] for arg in part.args[part.op == "where" :] if arg is not ZERO]
        if part.op == "mul":
            factors[part] = frozenset().union(*inner)
        elif part.op in ("add", "where"):
            factors[part] = frozenset.intersection(*inner)
        elif part.op == "div" or (part.op == "pow" and part.args[1].value >= 1):
            factors[part] = inner[0] - inner[-1]
        else:
            factors[part] = states & {part}
    return factors
