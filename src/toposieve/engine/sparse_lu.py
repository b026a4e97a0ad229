"""LU factors of J - I/(γh), in an order fixed ahead so that all lanes do the same work."""

from collections.abc import Iterable, Mapping, Sequence

from toposieve.engine.slots import Layout, Slot
from toposieve.engine.statements import Assign, Eliminate, Statement
from toposieve.problem.expression import ZERO, Expr, add

_MOST_WRITTEN_OUT = 6000  # updates; longer code takes more to compile than it saves
Update = tuple[Expr, Expr, Expr, Expr]
_NOTHING = Slot.ZERO.symbol


class SparseLU:
    """Once factored as L D U, `entries` hold -L below the diagonal, -U above it and -1/D on it.

    With ones on the diagonals of both L and U, a solve has only sums of products to wait for.
    """

    def __init__(self, size: int, pattern: Iterable[tuple[int, int]], layout: Layout) -> None:
        self._order = _markowitz_order(size, pattern)
        self.entries: dict[tuple[int, int], Expr] = {}
        for k, below, right in self._order:
            for place in [(k, k), *((i, k) for i in below), *((k, j) for j in right)]:
                self.entries[place] = layout.scalar("lu")

    def blocks(self) -> list[list[int]]:
        """The sets of states that all act on each other. Each has a determinant of its own."""
        # Elimination closes every loop, until it runs through a pivot and one later state.
        block = {k: [k] for k, _, _ in self._order}
        for k, below, right in self._order:
            for other in set(below).intersection(right):
                if block[other] is not block[k]:
                    block[k] += block[other]
                    block |= dict.fromkeys(block[other], block[k])
        return list({id(each): each for each in block.values()}.values())

    def factor(self, start: Mapping[Expr, Expr]) -> list[Statement]:
        """`start` has formulas for the entries that are not in their slots yet."""
        w = self.entries
        pivots: list[tuple[Expr | None, Sequence[Update]]] = []
        for k, below, right in self._order:
            updates = [(w[i, k], _NOTHING, w[i, k], w[k, k]) for i in below]
            updates += [(w[i, j], w[i, j], w[i, k], w[k, j]) for i in below for j in right]
            updates += [(w[k, j], _NOTHING, w[k, j], w[k, k]) for j in right]
            pivots.append((w[k, k], updates or [(_NOTHING,) * 4]))
        return _cheapest(Eliminate(pivots), start)

    def solve(self, x: Sequence[Expr], right_side: Sequence[Expr]) -> list[Statement]:
        """For the negative of the matrix."""
        w = self.entries
        updates = [(x[i], x[i], w[i, k], x[k]) for k, below, _ in self._order for i in below]
        updates += [(x[k], _NOTHING, x[k], w[k, k]) for k, _, _ in self._order]
        above: dict[int, list[int]] = {k: [] for k, _, _ in self._order}
        for k, _, right in self._order:
            for j in right:
                above[j].append(k)
        for k, _, _ in reversed(self._order):
            updates += [(x[i], x[i], w[i, k], x[k]) for i in reversed(above[k])]
        return _cheapest(Eliminate([(None, updates)]), dict(zip(x, right_side, strict=True)))


def _cheapest(table: Eliminate, start: Mapping[Expr, Expr]) -> list[Statement]:
    """The table written out as formulas, unless it is too long."""
    if sum(len(updates) for _, updates in table.pivots) > _MOST_WRITTEN_OUT:
        return [Assign(start), table]
    terms = {name: [value] for name, value in start.items()} | {_NOTHING: [ZERO]}

    def value(name: Expr) -> Expr:
        return add(*terms.get(name, [name]))

    for pivot, updates in table.pivots:
        if pivot is not None:
            terms[pivot] = [-1 / value(pivot)]
        for target, c, a, b in updates:
            terms[target] = [*terms.get(c, [c]), value(a) * value(b)]
    return [Assign({name: value(name) for name in terms if name is not _NOTHING})]


def _markowitz_order(
    size: int, pattern: Iterable[tuple[int, int]]
) -> list[tuple[int, list[int], list[int]]]:
    """Diagonal pivots, least fill first, each with the rows below and the columns to its right."""
    columns_of: dict[int, set[int]] = {k: set() for k in range(size)}
    rows_of: dict[int, set[int]] = {k: set() for k in range(size)}
    for i, j in pattern:
        if i != j:
            columns_of[i].add(j)
            rows_of[j].add(i)
    order, depth = [], dict.fromkeys(range(size), 0)  # of the pivots that each has to wait for
    while rows_of:
        k = min(rows_of, key=lambda k: (len(rows_of[k]) * len(columns_of[k]), depth[k]))
        below, right = rows_of.pop(k), columns_of.pop(k)
        for i in below:
            columns_of[i] |= right
            columns_of[i] -= {i, k}
        for j in right:
            rows_of[j] |= below
            rows_of[j] -= {j, k}
        depth |= {i: max(depth[i], depth[k] + 1) for i in below | right}
        order.append((k, sorted(below), sorted(right)))
    return order
