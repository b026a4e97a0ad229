"""The one interface between whatever scores parameter vectors and whatever searches them."""

from dataclasses import dataclass
from enum import IntEnum
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Mask = NDArray[np.bool_]

SEARCH_RTOL = 1e-4  # far below any measurement noise
WITNESS_RTOL = 1e-8


class Status(IntEnum):
    OK = 0
    OVER_LIMIT = 1  # not a failure: the cost is known to be above the limit
    NOT_A_NUMBER = 2
    STEP_TOO_SMALL = 3
    TOO_MANY_STEPS = 4
    NO_STEADY_STATE = 5
    ENDLESS_EVENTS = 6
    TOO_SLOW = 7
    CHATTERS = 8

    @property
    def reason(self) -> str:
        return _REASONS[self]


_REASONS = {
    Status.OK: "solved",
    Status.OVER_LIMIT: "over the limit",
    Status.NOT_A_NUMBER: "a formula gave no number (0/0, or a root or log of a negative value)",
    Status.STEP_TOO_SMALL: "the solution blows up, or runs into a pole",
    Status.TOO_MANY_STEPS: "too many steps (as in a fast oscillation)",
    Status.NO_STEADY_STATE: "no steady state (the system oscillates or grows without bound)",
    Status.ENDLESS_EVENTS: "events fire without end",
    Status.TOO_SLOW: "still drifting long after any experiment could wait for a steady state",
    Status.CHATTERS: "a switch chatters",
}


@dataclass(frozen=True)
class Scores:
    """A row for each parameter vector. Where the status is not OK, `cost` and `chi2` are inf."""

    cost: Floats  # the negative log-likelihood, or a custom score
    chi2: Floats
    status: NDArray[np.int8]
    simulations: Floats | None = None  # (rows, measurements), on linear scale
    sigmas: Floats | None = None
    residuals: Floats | None = None  # (simulation - measurement) / sigma, on the noise's scale

    @property
    def failed(self) -> Mask:
        return self.status > Status.OVER_LIMIT


@dataclass(frozen=True)
class Slopes:
    """A local model for each row: cost(step) ≈ constant + |residuals + jacobian @ step|² / 2.

    With known normal noise these are the plain residuals. Otherwise they are weighted so that the
    gradient is still exact. Steps are in the natural log of logarithmic parameters and in linear
    units for the rest. Columns that are not free, or whose solve failed, are zero.
    """

    residuals: Floats  # (rows, terms)
    jacobian: Floats  # (rows, terms, parameters)
    is_plain: bool = False  # the residuals are those of `Scores`


class Evaluator(Protocol):
    """Scores batches on the calling thread. A row's result never depends on the other rows."""

    has_slopes: bool  # false for custom scores

    def __call__(
        self,
        values: Floats,
        *,
        limit: Floats | float = np.inf,
        rtol: float = SEARCH_RTOL,
        details: bool = False,
    ) -> Scores:
        """Score the rows of `values`, giving up on any whose cost passes its `limit`."""

    def slopes(self, values: Floats, free: Mask, *, rtol: float = SEARCH_RTOL) -> Slopes:
        """Derivatives by the entries marked `free`. Each costs about one evaluation."""
