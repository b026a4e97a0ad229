"""The likelihood of a censored value (Tobin 1958), in arithmetic that runs on whole vectors.

With x ≥ 0 and t = 2 / (2 + x), erfc(x) = t·exp(f(t) − x²) for a smooth f, which a short Chebyshev
series gives to nearly full precision.
"""

import math
from functools import cache
from typing import Any

import numpy as np

from toposieve.engine.elementary import absolute, clip, maximum
from toposieve.problem.expression import ZERO, Expr, apply, where

_DEGREE = 24
_CERTAIN = -37.0  # below this, the chance is 1 to within the smallest double
_STRAIGHT = 1e4  # above this, the curvature is 1, and its formula cancels


def normal_tail(z: Expr) -> tuple[Expr, Expr, Expr]:
    """-log P(Z > z) for a standard normal Z, with its first and second derivative."""
    z = where(z < _CERTAIN, _CERTAIN, z)
    t = 2 / (2 + absolute(z) / math.sqrt(2))
    scaled_tail = 0.5 * t * apply("exp", _series(2 * t - 1))  # P(Z > |z|) · exp(z² / 2)
    bell = apply("exp", -0.5 * z * z)
    is_far = z > 0
    chance = where(is_far, scaled_tail, 1 - scaled_tail * bell)
    hazard = where(is_far, 1, bell) / (math.sqrt(2 * math.pi) * chance)
    curvature = where(z > _STRAIGHT, 1, clip(hazard * (hazard - z), 0, 1))
    return 0.5 * maximum(z, 0) * z - apply("log", chance), hazard, curvature


def _series(u: Expr) -> Expr:
    """By Clenshaw's recurrence."""
    first, *others = _coefficients()
    current = previous = ZERO
    for coefficient in reversed(others):
        current, previous = 2 * u * current - previous + coefficient, current
    return u * current - previous + first


@cache
def _coefficients() -> list[float]:
    from scipy.special import erfcx

    def f(u: Any) -> Any:
        t = (u + 1) / 2
        return np.log(erfcx(2 / t - 2) / t)

    return np.polynomial.chebyshev.chebinterpolate(f, _DEGREE).tolist()
