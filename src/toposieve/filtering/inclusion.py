"""What a set of viable submodels says about the hypotheses."""

from itertools import combinations

import numpy as np
from numpy.typing import NDArray

from toposieve.problem.evaluator import Mask
from toposieve.problem.space import OFF, Choices

_LARGEST_GROUP, _MOST_GROUPS = 4, 12
_MOST_COMBINATIONS = 200_000


def minimal_rows(choices: Choices) -> NDArray[np.intp]:
    """The rows that contain no other, smallest first."""
    options = np.arange(OFF + 1, int(choices.max(initial=1)) + 1)
    bits = np.packbits(
        (choices[:, :, None] == options).reshape(len(choices), choices.shape[1] * len(options)),
        axis=1,
    )
    left, found = np.argsort((choices != OFF).sum(axis=1), kind="stable"), []
    while len(left):
        found.append(left[0])
        left = left[((bits[left] & bits[left[0]]) != bits[left[0]]).any(axis=1)]
    return np.array(found, np.intp)


def alternatives(minimal: Mask) -> list[tuple[int, ...]]:
    """The smallest groups of which every row keeps a member, though not always the same one."""
    keepers = {
        index: int.from_bytes(np.packbits(column).tobytes())
        for index, column in enumerate(minimal.T)
        if column.any() and not column.all()
    }
    groups: list[tuple[int, ...]] = []
    for size in range(2, _LARGEST_GROUP + 1):
        for _, group in zip(range(_MOST_COMBINATIONS), combinations(keepers, size), strict=False):
            covered = 0
            for index in group:
                covered |= keepers[index]
            if covered.bit_count() == len(minimal) and not any(
                set(g) <= set(group) for g in groups
            ):
                groups.append(group)
    return groups[:_MOST_GROUPS]
