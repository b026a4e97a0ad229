"""Reads a profile: its interval, its verdict, and the parameters that make up for this one.

A curve also rises where another parameter runs into its bound, which says nothing about the data.
The Fisher information along the curve knows no bounds, and so tells the two apart.
"""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from toposieve.optimize.memetic import Landscape
from toposieve.optimize.profile_likelihood import THRESHOLD, Curve
from toposieve.problem.box import Box
from toposieve.problem.evaluator import Accuracy, Evaluator, Floats, Mask

IDENTIFIABLE, UNDECIDED = "identifiable", "undecided"
ONE_SIDED, FLAT = "bounded on one side", "flat"
# Changes are relative, so that units and the widths of the bounds do not count.
_UNKNOWN = 5.0  # the standard error of a logarithm, beyond which the data say next to nothing
_FARTHEST = 100.0  # the same for what the data never see, which keeps the information invertible
_FELT = 1.0  # the same with all others fixed, below which a change needs making up for
_PARTNER, _OFTEN = 0.2, 0.4  # its effect as a share of this one's, at this share of the points
_NEAR_ZERO, _AT_BOUND = 1e-3, 1e-6  # in widths of the box


@dataclass(frozen=True)
class End:
    """What ends an interval: the data, its own bound, a partner's bound, or failed solves."""

    cause: Literal["data", "bound", "partner", "failure"]
    value: float = np.nan


@dataclass(frozen=True)
class Interval:
    parameter: int
    lower: End
    upper: End
    partners: list[int]  # that can make up for a change in it

    @classmethod
    def unknown(cls, parameter: int) -> "Interval":
        return cls(parameter, End("failure"), End("failure"), [])

    @property
    def verdict(self) -> str:
        causes = [self.lower.cause, self.upper.cause]
        known = (FLAT, ONE_SIDED, IDENTIFIABLE)[causes.count("data")]
        return UNDECIDED if "failure" in causes else known


def interval_of(
    landscape: Landscape, curve: Curve, best: float, rtol: float, evaluator: Evaluator
) -> Interval:
    box, inside = landscape.box, curve.cost <= best + THRESHOLD
    moves = np.zeros(curve.values.shape)
    moves[inside] = _compensation(landscape, curve.parameter, curve.values[inside], rtol, evaluator)
    # A cost is also infinite where a requirement is broken, and that does end an interval.
    failed = np.isinf(curve.cost)
    failed[failed] = evaluator(curve.values[failed], rtol=rtol).failed if failed.any() else []
    lower, upper = (_end(curve, best, box, side, moves, failed) for side in (-1, 1))
    counts = (moves != 0).sum(axis=0)
    partners = np.flatnonzero(counts > _OFTEN * moves.any(axis=1).sum()).tolist()
    return Interval(curve.parameter, lower, upper, partners)


def groups_of(intervals: list[Interval], count: int) -> list[list[int]]:
    """The parameters that are not identifiable apart, among `count` in all."""
    links, is_profiled = np.zeros((count, count), bool), np.zeros(count, bool)
    for each in intervals:
        links[each.parameter, each.partners] = each.verdict != IDENTIFIABLE
        is_profiled[each.parameter] = True
    # Each must move with the other, as far as the other's profile is known.
    if not (links := links & (links.T | ~is_profiled)).any():
        return []
    from scipy.sparse.csgraph import connected_components

    labels = connected_components(links, directed=False)[1]
    groups = (np.flatnonzero(labels == each).tolist() for each in np.unique(labels))
    return [each for each in groups if len(each) > 1]


def _compensation(
    landscape: Landscape, parameter: int, values: Floats, rtol: float, evaluator: Evaluator
) -> Floats:
    """At each point, the direction in which others must go to hide a rise in `parameter`."""
    box, rows = landscape.box, np.arange(len(values))
    free = np.broadcast_to(landscape.free, values.shape)
    models = evaluator.local_models(
        box, values, free, Accuracy(rtol), priors=landscape.priors, hierarchical=False
    )
    models.differentiate(rows)
    sizes = np.where(box.logarithmic, 1, np.maximum(abs(values), _NEAR_ZERO * box.widths))
    scales = np.divide(sizes, box.widths, out=np.zeros(values.shape), where=free)
    information = np.nan_to_num(models.quadratic(rows)[1]) * scales[:, None] * scales[..., None]
    curvatures, axes = np.linalg.eigh(information)
    variances = 1 / (np.maximum(curvatures, 0) + _FARTHEST**-2)
    covariance = np.einsum("rij,rj->ri", axes, variances * axes[:, parameter])
    steepness = np.sqrt(np.diagonal(information, axis1=1, axis2=2))
    effects, is_other = abs(covariance) * steepness, np.arange(values.shape[1]) != parameter
    is_hidden = (covariance[:, [parameter]] > _UNKNOWN**2) & (steepness[:, [parameter]] > 1 / _FELT)
    return np.sign(covariance) * (
        is_hidden & is_other & (effects > _PARTNER * effects[:, [parameter]])
    )


def _end(curve: Curve, best: float, box: Box, side: int, moves: Floats, failed: Mask) -> End:
    inside, outside = curve.bracket(side, best)
    if outside is None:
        return End("bound")
    if failed[outside]:
        return End("failure")
    value = box.from_unit(np.full(len(box.lower), curve.end(side, best)))[curve.parameter]
    unit, outwards = box.to_unit(curve.values[outside]), side * moves[inside]
    is_held = (np.where(outwards > 0, 1 - unit, unit) < _AT_BOUND) & (outwards != 0)
    return End("partner" if is_held.any() else "data", float(value))
