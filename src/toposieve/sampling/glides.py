"""Long steps along a ridge: one parameter changes, and a few others make up for it.

Which others can do so differs from place to place. It is read from the Gauss-Newton Hessian at
some anchors, by orthogonal matching pursuit (Pati et al. 1993). Few partners carry further than
all of them would, as each adds a way for the ridge to bend.
"""

from dataclasses import dataclass

import numpy as np

from toposieve.problem.evaluator import Floats, Mask, Rows

_PARTNERS = (1, 2, 2, 4, 8)  # the anchors take turns
_DAMPING = 300.0  # in the unit cube: a partner that would have to move far is of no use
_OF_CUBE = 12.0  # the inverse of a uniform coordinate's variance
_FREAK = 3.0  # no anchor counts as more than so many typical ones
_STRAIGHT = 1e-12  # as a bend
_NEAR = 1 / 32  # of the anchors, in the order of the parameter that changes


@dataclass(frozen=True)
class Glides:
    """Arrays go by the coordinate that changes, and then by the anchors in its order."""

    positions: Floats  # inf where it is not active
    partners: Rows
    origins: Floats  # the partners' positions
    shares: Floats  # of its step, that each partner makes
    root: Floats  # of the inverse of the mean Hessian, for steps in all coordinates at once

    @classmethod
    def at(cls, unit: Floats, active: Mask, hessians: Floats, follows: Mask) -> "Glides":
        """The coordinates marked in `follows` are at their best for the others by themselves."""
        size, among = unit.shape[1], hessians[:, follows][..., follows]
        among = among * (1 + 1e-9 * np.eye(follows.sum())) + np.eye(follows.sum())
        hessians = hessians - hessians[..., follows] @ np.linalg.solve(among, hessians[:, follows])
        most = min(max(_PARTNERS), size)
        partners, shares = np.zeros((*unit.shape, most), np.intp), np.zeros((*unit.shape, most))
        for turn, count in enumerate(np.minimum(_PARTNERS, max((~follows).sum() - 1, 0))):
            rows = slice(turn, None, len(_PARTNERS))
            found = _pursuit(hessians[rows] + _DAMPING * np.eye(size), follows, count)
            partners[rows, :, :count], shares[rows, :, :count] = found
        positions = np.where(active, unit, np.inf).T
        order, own = positions.argsort(axis=1, kind="stable"), np.arange(size)[:, None]
        return cls(
            positions[own, order],
            partners[order, own],
            unit[order[..., None], partners[order, own]],
            shares[order, own],
            _root(hessians, follows),
        )

    def followed(
        self, unit: Floats, columns: Rows, way: Floats, bends: Floats, rng: np.random.Generator
    ) -> Floats:
        """`unit`, once the partners have made up for one coordinate's change; NaN if they cannot.

        `way` has that coordinate's start, a place that is the same on the way back, and its end.
        The glide is straight in exp(bend × coordinate).
        """
        rows, positions, moved = np.arange(len(unit)), self.positions[columns], unit.copy()
        count = np.maximum((positions < np.inf).sum(axis=1), 1)
        place = (positions < way[1][:, None]).sum(axis=1)
        place = abs(place + _NEAR * count * rng.standard_normal(len(rows)))
        anchors = columns, np.clip(count - abs(count - place), 0, count - 1).astype(np.intp)
        bends, partners = np.maximum(bends, _STRAIGHT), (rows[:, None], self.partners[anchors])
        own, theirs = bends[columns], bends[partners[1]]
        with np.errstate(all="ignore"):
            start, end = np.expm1(own * (way[::2] - np.minimum(self.positions[anchors], 1))) / own
            ease = theirs * np.exp(theirs * (self.origins[anchors] - unit[partners]))
            shifts = np.log1p(ease * self.shares[anchors] * (end - start)[:, None]) / theirs
            np.add.at(moved, partners, shifts)
        return moved


def _root(hessians: Floats, barred: Mask) -> Floats:
    traces = hessians.trace(0, 1, 2) + 1
    weights = np.minimum(1, _FREAK * np.median(traces) / traces)
    curvatures, axes = np.linalg.eigh((hessians * weights[:, None, None]).mean(axis=0))
    return ~barred[:, None] * axes / np.sqrt(curvatures.clip(0) + _OF_CUBE)


def _pursuit(hessians: Floats, barred: Mask, count: int) -> tuple[Rows, Floats]:
    """For each anchor and coordinate, `count` partners and their shares."""
    anchors, own = np.indices(hessians.shape[:2])[..., None]
    partners, shares = (
        np.zeros((*hessians.shape[:2], 0), np.intp),
        np.zeros((*hessians.shape[:2], 0)),
    )
    directions = np.tile(np.eye(hessians.shape[1]), (len(hessians), 1, 1))
    is_taken = (directions > 0) | barred
    for _ in range(count):
        gains = (directions @ hessians) ** 2 / hessians.diagonal(0, 1, 2)[:, None]
        partners = np.dstack([partners, np.where(is_taken, -1, gains).argmax(axis=2)])
        among = hessians[anchors[..., None], partners[..., None], partners[..., None, :]]
        among *= 1 + 1e-9 * np.eye(partners.shape[2])
        shares = np.linalg.solve(among, -hessians[anchors, own, partners][..., None])[..., 0]
        directions[anchors, own, partners], is_taken[anchors, own, partners] = shares, True
    return partners, shares
