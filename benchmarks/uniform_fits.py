"""Local fits from all over the bounds, with the settings that a search gives its fresh starts."""

import numpy as np

from toposieve.optimize.local_fit import fit, random_starts
from toposieve.optimize.memetic import _FIRST_RTOL, _PATIENCE, _STEP_SHARE, _TOLERANCE


def uniform_fits(evaluator, box, count, rng, best, target=-np.inf):
    """A fit is given up if, at its pace, it will not reach the `best` cost so far."""
    return fit(
        evaluator,
        box,
        random_starts(box, np.tile(box.lower, (count, 1)), box.estimated, rng),
        box.estimated,
        tolerance=_TOLERANCE,
        target=target,
        goal=best,
        patience=_PATIENCE,
        rtol=_FIRST_RTOL,
        step_share=_STEP_SHARE,
    )
