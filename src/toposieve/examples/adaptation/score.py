"""Does the output respond to a step in the stimulus, and then return to where it was?

toposieve filter problem.yaml --score score.py:adaptation --threshold 1 --out run
toposieve volume run --score score.py:adaptation
"""

import numpy as np

from toposieve import Simulations

TIMES = [0, *np.geomspace(0.03, 100, 15), np.inf]  # inf is the new steady state
STEP = 0.2  # the stimulus rises by a fifth


def adaptation(batch: Simulations) -> np.ndarray:
    """At most 1 if C moves by half as much as the stimulus, and settles within a twentieth."""
    output = batch["C"]
    change = np.abs(output / output[:, :1] - 1) / STEP
    sensitivity, error = change.max(axis=1), change[:, -1]
    return np.max([0.5 / sensitivity, error / 0.05, 0.01 / output[:, 0]], axis=0)
