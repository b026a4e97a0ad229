"""Random walks that leave the uniform distribution on a viable region as it is, many in step.

Two moves need no knowledge of the region. Steps along one axis cross the many directions in
which a sloppy model hardly changes. Steps along the difference between two other walkers follow
thin, tilted ridges.
"""

from collections.abc import Callable, Iterator, Sequence

import numpy as np

from toposieve.problem.box import Box
from toposieve.problem.evaluator import Evaluator, Floats, Mask
from toposieve.sampling.region import Indices, Samples, folded, in_cube

_ACCEPTANCE = 0.3
_LEAST_GAIN = 0.02


class UniformWalkers:
    """Points in the unit cube. Rows with the same label in `groups` share a region.

    `score(unit, rows, limit)` gives the costs of new positions for those rows.
    """

    def __init__(
        self,
        score: Callable[[Floats, Indices, Floats], Floats],
        unit: Floats,
        cost: Floats,
        free: Mask,
        groups: Indices,
        rng: np.random.Generator,
    ) -> None:
        self.unit, self.cost = unit.copy(), cost.copy()
        self._score, self._free, self._rng = score, free, rng
        _, self._group, sizes = np.unique(groups, return_inverse=True, return_counts=True)
        self._by_group = np.argsort(self._group, kind="stable")
        self._first = (np.cumsum(sizes) - sizes)[self._group]
        self._size = sizes[self._group]
        self._parity = (np.argsort(self._by_group) - self._first) % 2
        self._axes = np.argsort(~free, axis=1, kind="stable")  # the free ones first
        self._dimension = np.maximum(free.sum(axis=1), 1)
        self._reach = _Scales(2 * len(sizes), start=0.5)  # by group and move
        self._stretch = _Scales(len(sizes) * unit.shape[1], start=1)  # by group and axis
        self._turn = 0

    def step(self, limit: Floats | float) -> Mask:
        """Offer each walker one move, and return which ones moved."""
        # Half of each group follows differences within the other half, which does not look back.
        self._turn = 1 - self._turn
        difference = self._differences()
        follows = (self._parity == self._turn) & (self._size >= 4) & difference.any(axis=1)
        move = 2 * self._group + follows
        reach = self._reach[move] * self._rng.lognormal(sigma=0.7, size=len(move))
        proposal = self.unit + (follows * reach / np.sqrt(self._dimension))[:, None] * difference

        rows = np.flatnonzero(~follows)
        axes = self._axes[rows, self._rng.integers(self._dimension[rows])]
        slots = self._group[rows] * self.unit.shape[1] + axes
        step = np.minimum(reach[rows] * self._stretch[slots], 1) * self._rng.normal(size=len(rows))
        proposal[rows, axes] = folded(proposal[rows, axes] + step)

        moved = self.offer(proposal, in_cube(proposal) & self._free.any(axis=1), limit)
        self._reach.learn(move, moved)
        self._stretch.learn(slots, moved[rows])
        return moved

    def offer(self, proposal: Floats, worth_trying: Mask, limit: Floats | float) -> Mask:
        """Move the walkers whose proposal is worth trying and viable."""
        rows = np.flatnonzero(worth_trying)
        moved = np.zeros(len(proposal), bool)
        if len(rows):
            limits = np.broadcast_to(limit, len(proposal))[rows]
            cost = self._score(proposal[rows], rows, limits)
            moved[rows] = viable = cost <= limits
            self.unit[moved], self.cost[moved] = proposal[moved], cost[viable]
        return moved

    def _differences(self) -> Floats:
        others = np.maximum((self._size + self._parity) // 2, 1)
        one = self._rng.integers(others)
        two = (one + 1 + self._rng.integers(np.maximum(others - 1, 1))) % others
        place = np.minimum(2 * np.stack([one, two]) + 1 - self._parity, self._size - 1)
        one, two = self._by_group[self._first + place]
        return (self.unit[one] - self.unit[two]) * self._free


class _Scales:
    """Step sizes that steer their acceptance rates, ever more gently, so as to bias nothing."""

    def __init__(self, count: int, start: float) -> None:
        self._log = np.full(count, np.log(start))
        self._trials = np.zeros(count)

    def __getitem__(self, slots: Indices) -> Floats:
        return np.exp(self._log[slots])

    def learn(self, slots: Indices, moved: Mask) -> None:
        trials = np.bincount(slots, minlength=len(self._log))
        surplus = np.bincount(slots, moved - _ACCEPTANCE, len(self._log))
        self._trials += trials
        gain = np.minimum(2 / np.sqrt(1 + self._trials) + _LEAST_GAIN, 2 / np.maximum(trials, 1))
        self._log = np.clip(self._log + gain * surplus, -25, 2)


def spread(
    evaluator: Evaluator,
    box: Box,
    points: Floats,
    free: Mask,
    limit: Floats | float,
    *,
    evaluations: int,
    rng: np.random.Generator,
    groups: Indices | None = None,
) -> Samples:
    """Walk each viable row of `points` through its region, and return where each ends up.

    Repeat a row to get more samples from it. Rows with the same label in `groups` (by default,
    with the same `free`) learn the region's shape from each other. The rows share `evaluations`
    equally; about five for each row and free parameter make it forget its start.
    """
    values, cost = points.copy(), evaluator(points).cost.copy()
    budget = evaluations - len(points)
    for rows, moved in walk(evaluator, box, points, free, limit, budget, rng, groups):
        values[rows], cost[rows] = moved.values, moved.cost
    return Samples(values, cost)


def explore(
    evaluator: Evaluator,
    box: Box,
    points: Sequence[Floats],
    free: Mask,
    limit: float,
    *,
    evaluations: int,
    rng: np.random.Generator,
) -> list[Samples]:
    """Every new viable point that walkers visit in several submodels, with `evaluations` each."""
    # Fewer walkers get further from their starts; more of them fill the solver's batches.
    size = int(np.clip(evaluations // 60, 4, 64))
    starts = np.concatenate([np.resize(rng.permutation(p), (size, p.shape[1])) for p in points])
    groups = np.repeat(np.arange(len(points)), size)
    budget = evaluations * int(free.any(axis=1).sum())
    steps = [(groups[:0], Samples(starts[:0], np.empty(0)))]
    steps += walk(evaluator, box, starts, free[groups], limit, budget, rng, groups)
    owners = groups[np.concatenate([rows for rows, _ in steps])]
    values = np.concatenate([moved.values for _, moved in steps])
    cost = np.concatenate([moved.cost for _, moved in steps])
    return [Samples(values[owners == each], cost[owners == each]) for each in range(len(points))]


def walk(
    evaluator: Evaluator,
    box: Box,
    points: Floats,
    free: Mask,
    limit: Floats | float,
    evaluations: int,
    rng: np.random.Generator,
    groups: Indices | None = None,
) -> Iterator[tuple[Indices, Samples]]:
    """Step by step, the rows that moved and where to. The arguments are those of `spread`."""
    free = np.broadcast_to(free, points.shape)
    if not free.any():
        return
    if groups is None:
        groups = np.unique(np.packbits(free, axis=1), axis=0, return_inverse=True)[1].ravel()
    spent = 0

    def to_values(unit: Floats, rows: Indices) -> Floats:
        return np.where(free[rows], box.from_unit(unit), points[rows])

    def score(unit: Floats, rows: Indices, limits: Floats) -> Floats:
        nonlocal spent
        spent += len(rows)
        return evaluator(to_values(unit, rows), limit=limits).cost

    walkers = UniformWalkers(
        score, box.to_unit(points), np.full(len(points), np.nan), free, groups, rng
    )
    while spent + len(points) <= evaluations:
        rows = np.flatnonzero(walkers.step(limit))
        yield rows, Samples(to_values(walkers.unit[rows], rows), walkers.cost[rows])
