"""Where to look for a minimal submodel that is not yet known."""

import numpy as np

from toposieve.problem.evaluator import Mask


def detour(known: Mask, needed: Mask, untested: Mask, rng: np.random.Generator) -> Mask | None:
    """Hypotheses to drop so that none of the `known` minimal submodels remains, if possible.

    A new minimal submodel lacks something of each known one. What they all keep is tried alone
    first, which shows whether it is `needed`.
    """
    dropped = np.zeros(known.shape[1], bool)
    if len(shared := np.flatnonzero(known.all(axis=0) & untested)):
        dropped[rng.choice(shared)] = True
        return dropped
    for kept in rng.permutation(known):
        if not (kept & dropped).any():
            if not len(options := np.flatnonzero(kept & ~needed)):
                return None
            dropped[rng.choice(options)] = True
    return dropped
