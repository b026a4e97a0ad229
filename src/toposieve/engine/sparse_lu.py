"""LU factors of J - I/(γh), in an order fixed ahead so that all lanes do the same work."""

from collections.abc import Iterable, Mapping, Sequence

from toposieve.engine.slots import Layout, Slot
from toposieve.engine.statements import Assign, Eliminate, Statement, Updates
from toposieve.problem.expression import Expr, add

_MOST_WRITTEN_OUT = 6000  # updates; longer code takes more to compile than it saves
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
        w, pivots, scalings = self.entries, [], []
        for k, below, right in self._order:
            column, row = [w[i, k] for i in below], [w[k, j] for j in right]
            pivots.append((w[k, k], column, row, [[w[i, j] for j in right] for i in below]))
            scalings += [(entry, _NOTHING, entry, w[k, k]) for entry in column + row]
        if sum(len(column) * len(row) for _, column, row, _ in pivots) > _MOST_WRITTEN_OUT:
            return [Assign(start), Eliminate(pivots), Updates(scalings)]
        sums = _Sums(start)
        for pivot, column, row, block in pivots:
            sums.terms[pivot] = [-1 / sums.value(pivot)]
            sums.update((entry, _NOTHING, entry, pivot) for entry in column)
            for a, targets in zip(column, block, strict=True):
                sums.update((d, d, a, b) for d, b in zip(targets, row, strict=True))
            sums.update((entry, _NOTHING, entry, pivot) for entry in row)
        return [sums.assigned()]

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
        start = dict(zip(x, right_side, strict=True))
        if len(updates) > _MOST_WRITTEN_OUT:
            return [Assign(start), Updates(updates)]
        sums = _Sums(start)
        sums.update(updates)
        return [sums.assigned()]


class _Sums:
    """Updates written out as formulas. A sum stays flat, so that its terms may be reordered."""

    def __init__(self, start: Mapping[Expr, Expr]) -> None:
        self.terms = {name: [value] for name, value in start.items()}

    def value(self, name: Expr) -> Expr:
        return add(*self.terms.get(name, [name]))

    def update(self, rows: Iterable[tuple[Expr, Expr, Expr, Expr]]) -> None:
        for d, c, a, b in rows:
            earlier = [] if c is _NOTHING else self.terms.get(c, [c])
            self.terms[d] = [*earlier, self.value(a) * self.value(b)]

    def assigned(self) -> Assign:
        return Assign({name: self.value(name) for name in self.terms})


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
