"""How loosely the solver may work."""

import numpy as np

from toposieve.problem.evaluator import WITNESS_RTOL, Evaluator, Floats

_RTOLS = (1e-2, 3e-3, 1e-3, 3e-4, 1e-4, 1e-5, 1e-6, 1e-7)


def loosest_rtol(samples: Floats, margin: float, evaluator: Evaluator) -> float:
    """The loosest tolerance at which the cost of nearly all samples is right to within `margin`."""
    exact = evaluator(samples, rtol=WITNESS_RTOL).cost
    samples, exact = samples[np.isfinite(exact)], exact[np.isfinite(exact)]
    for rtol in _RTOLS if len(exact) else (1e-4,):
        errors = abs(evaluator(samples, rtol=rtol).cost - exact)
        if (errors > margin).sum() <= len(exact) // 10 and (errors > margin / 4).sum() <= len(
            exact
        ) // 2:
            break
    return rtol
