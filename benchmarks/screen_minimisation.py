"""How often invariant minimisation picks the model that made the data, from random starts.

python benchmarks/screen_minimisation.py [SETS]
"""

import sys
from collections import Counter

import numpy as np
from screen_data import CELL_DEATH, PHOSPHORYLATION, derivation, draw, measured

from toposieve.screening.minimisation import minimise

# The highest noise at which the paper reports success, and its lowest.
CASES = [(PHOSPHORYLATION, 1e-5), (PHOSPHORYLATION, 1e-9), (CELL_DEATH, 1e-2), (CELL_DEATH, 1e-9)]


def preferred(models, data, rng):
    return min(models, key=lambda m: minimise(derivation(m, pooled=False), data, True, rng).aic)


def main(sets=20):
    rng = np.random.default_rng(0)
    for models, noise in CASES:
        for truth in models:
            data = [measured(truth, draw(truth, 100, rng)[1][0], noise, rng) for _ in range(sets)]
            picks = Counter(preferred(models, each, rng) for each in data)
            print(
                f"noise {noise:g}, data from {truth}: {picks[truth]}/{sets} right",
                dict(picks),
                flush=True,
            )


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
