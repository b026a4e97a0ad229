"""Noise and prior distributions, as formulas of the standardised residual."""

from typing import NamedTuple

from toposieve.engine.elementary import absolute, maximum
from toposieve.engine.normal_tail import normal_tail
from toposieve.problem.expression import ONE, ZERO, Expr, apply, where
from toposieve.problem.study import CENSORED_SIDES

MISFIT = " misfit"  # after a censored distribution: only a miss on the wrong side costs
_LAPLACE_CORE = 1e-2  # residuals below this are weighted as if the kink were round


class Penalty(NamedTuple):
    """The negative log density, less its constant and log σ."""

    cost: Expr
    slope: Expr
    curvature: Expr  # of a parabola that stands in for it; never negative


def penalty(distribution: str, r: Expr, shape: Expr) -> Penalty:
    """Only the gamma distribution has a `shape`."""
    if side := CENSORED_SIDES.get(distribution.removesuffix(MISFIT)):
        z, excess = side * r, maximum(side * r, 0)
        if distribution.endswith(MISFIT):
            return Penalty(0.5 * excess * excess, side * excess, where(z > 0, 1, 0))
        cost, hazard, curvature = normal_tail(z)
        return Penalty(cost, side * hazard, curvature)
    match distribution:
        case "uniform":
            return Penalty(ZERO, ZERO, ONE)
        case "normal":
            return Penalty(0.5 * r * r, r, ONE)
        case "laplace":
            weight = 1 / maximum(absolute(r), _LAPLACE_CORE)
            return Penalty(absolute(r), r * weight, weight)
        case "cauchy":
            return Penalty(apply("log", 1 + r * r), 2 * r / (1 + r * r), 2 / (1 + r * r))
        case "gamma":
            power, x = shape - 1, where(r > 0, r, 1e-150)
            return Penalty(r - power * apply("log", x), 1 - power / x, maximum(power, 0) / (x * x))
        case "rayleigh":
            return Penalty(0.5 * r * r - apply("log", r), r - 1 / r, 1 + 1 / (r * r))
    raise ValueError(distribution)
