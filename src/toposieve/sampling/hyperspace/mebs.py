"""Multiple ellipsoid-based sampling: grow ellipsoids from viable points to the region's edge."""

import numpy as np

from toposieve.problem.evaluator import Floats, Mask
from toposieve.sampling.hyperspace.ellipsoid import Ellipsoid
from toposieve.sampling.region import Region, folded

_BISECTIONS = 8
_SETTLED = 0.05  # growth in volume
_MOST_FITTED = 300  # points that an ellipsoid is fitted to, beside two for each dimension

Found = list[tuple[Floats, Floats]]


def mebs(
    region: Region, known: Floats, evaluations: int, rng: np.random.Generator
) -> tuple[Floats, Floats]:
    """New viable points and their costs. Each ellipsoid starts far from the earlier ones."""
    until = region.spent + evaluations
    batch = int(np.clip(evaluations // 40, 32, 256))
    found: Found = [(known[:0], np.empty(0))]
    distance = np.full(len(known), np.inf)
    start = known[rng.integers(len(known))]
    while until - region.spent >= _BISECTIONS:
        distance = np.minimum(distance, np.linalg.norm(known - start, axis=1))
        edge = _edge_points(region, start, (until - region.spent) // _BISECTIONS, found, rng)
        _grow(region, edge, batch, until, found, rng)
        newest = np.concatenate([unit for unit, _ in found])
        start = known[distance.argmax()] if distance.any() else rng.choice([start, *newest])
    unit, cost = map(np.concatenate, zip(*found, strict=True))
    return unit, cost


def _edge_points(
    region: Region, start: Floats, most: int, found: Found, rng: np.random.Generator
) -> Floats:
    """Bisect from `start` towards each face of the cube, or towards `most` of them."""
    faces = rng.permutation(2 * region.dimension)[:most]
    inner = np.tile(start, (len(faces), 1))
    outer = inner.copy()
    outer[np.arange(len(faces)), faces // 2] = faces % 2
    for _ in range(_BISECTIONS):
        middle = (inner + outer) / 2
        viable = _try(region, middle, found)
        inner[viable], outer[~viable] = middle[viable], middle[~viable]
    # The edge lies between the two, and the middle keeps the first ellipsoid from being flat.
    return (inner + outer) / 2


def _grow(
    region: Region, points: Floats, batch: int, until: int, found: Found, rng: np.random.Generator
) -> None:
    previous = -np.inf
    while region.spent < until:
        ellipsoid = Ellipsoid.around(points)
        if ellipsoid.log_volume - previous < _SETTLED:
            return
        previous = ellipsoid.log_volume
        outermost = np.argsort(-ellipsoid.squared_radii(points))
        shell = folded(ellipsoid.doubled().draw(min(batch, until - region.spent), rng, hollow=0.5))
        kept = points[outermost[: _MOST_FITTED + 2 * region.dimension]]
        points = np.concatenate([kept, shell[_try(region, shell, found)]])


def _try(region: Region, unit: Floats, found: Found) -> Mask:
    cost = region.cost(unit)
    viable = cost <= region.limit
    found.append((unit[viable], cost[viable]))
    return viable
