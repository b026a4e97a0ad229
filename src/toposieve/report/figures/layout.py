"""Places the boxes of a graph so that distances on the page follow distances along its edges."""

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import shortest_path

from toposieve.problem.evaluator import Floats

_STARTS, _STEPS = 6, 120
_SHORTEST, _LONGEST = (95, 70), (260, 190)  # pixels across and down, for an edge of length 1
_TALLEST = 680


def arrange(sizes: Floats, edges: dict[tuple[int, int], float], width: float) -> Floats:
    """The centre of each box. None overlap, and all lie right of and below the origin."""
    count = len(sizes)
    pairs = np.array(list(edges), np.int32).reshape(-1, 2).T
    crowding = np.bincount(pairs.ravel(), minlength=count)[pairs].max(axis=0, initial=1)
    stretched = np.array(list(edges.values())) * np.sqrt(crowding / 4)  # hubs need room
    lengths = coo_array((stretched, tuple(pairs)), (count, count))
    distances = shortest_path(lengths.tocsr(), directed=False)
    linked = np.isfinite(distances)
    distances[~linked] = distances[linked].max() / 2 + 1
    places = _least_stress(distances)
    places -= places.mean(axis=0)
    places = places @ np.linalg.eigh(places.T @ places)[1][:, ::-1]  # the long way across
    page = np.array([width - sizes[:, 0].max(), min(140 + 14 * count, _TALLEST)])
    edge = np.clip(page / np.maximum(np.ptp(places, axis=0), 1e-9), _SHORTEST, _LONGEST)
    places = _apart(places * edge, sizes)
    return places - (places - sizes / 2).min(axis=0)


def _least_stress(distances: Floats) -> Floats:
    """Stress majorisation (Gansner, Koren and North), from several fixed starts at once."""
    weights = np.divide(1, distances**2, out=np.zeros_like(distances), where=distances > 0)
    inverse = np.linalg.pinv(np.diag(weights.sum(axis=1)) - weights, hermitian=True)
    rng = np.random.default_rng(0)
    places = rng.normal(size=(_STARTS, len(distances))) + 1j * rng.normal(
        size=(_STARTS, len(distances))
    )
    for _ in range(_STEPS):
        offsets = places[:, :, None] - places[:, None]
        gaps = abs(offsets)
        places = (weights * distances / np.maximum(gaps, 1e-9) * offsets).sum(axis=2) @ inverse
    best = places[(weights * (gaps - distances) ** 2).sum(axis=(1, 2)).argmin()]
    return np.c_[best.real, best.imag]


def _apart(places: Floats, sizes: Floats) -> Floats:
    needed = (sizes[:, None] + sizes) / 2 + 12
    places = places + np.random.default_rng(0).normal(size=places.shape) / 100
    for _ in range(400):
        offsets = places[:, None] - places
        overlap = needed - abs(offsets)
        clash = (overlap > 1).all(axis=2) & ~np.eye(len(places), dtype=bool)
        if not clash.any():
            break
        shortest = overlap == overlap.min(axis=2, keepdims=True)
        places += 0.4 * (np.sign(offsets) * overlap * shortest * clash[..., None]).sum(axis=1)
    return places
