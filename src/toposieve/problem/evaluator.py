"""The one interface between whatever scores parameter vectors and whatever searches them."""

from dataclasses import dataclass
from enum import IntEnum
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from toposieve.problem.box import Box
from toposieve.problem.box import Floats as Floats
from toposieve.problem.box import Mask as Mask

Rows = NDArray[np.intp]
Counts = NDArray[np.int64]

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
    UNDERFLOW = 9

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
    Status.UNDERFLOW: "a quantity falls below 1e-290, too low to follow, and may grow back",
}


@dataclass(frozen=True)
class Scores:
    """A row for each parameter vector. Where the status is not OK, `cost` and `chi2` are inf."""

    cost: Floats  # the negative log-likelihood, or a custom score
    chi2: Floats
    status: NDArray[np.int8]
    steps: Floats | None = None  # that the solver took
    simulations: Floats | None = None  # (rows, measurements), on linear scale
    sigmas: Floats | None = None
    residuals: Floats | None = None  # (simulation - measurement) / sigma, on the noise's scale

    @property
    def failed(self) -> Mask:
        return self.status > Status.OVER_LIMIT.value


@dataclass(frozen=True)
class Accuracy:
    """How the solves of a fit are made."""

    rtol: float = SEARCH_RTOL
    step_share: float = 1.0  # of the usual limit on steps

    @property
    def jacobian_rtol(self) -> float:
        """A direction needs less accuracy than a cost."""
        return min(30 * self.rtol, max(1e-2, self.rtol))


class LocalModels(Protocol):
    """Points under fit, each with a quadratic model of the cost in unit coordinates.

    Free `observational` parameters take no solve, and are always at their best for the others.
    """

    values: Floats
    cost: Floats
    observational: Mask
    price: Counts  # of each row's Jacobian, in solves
    evaluations: Counts
    failed_solves: Counts

    def differentiate(self, rows: Rows) -> None:
        """Take a new Jacobian. Every row needs one before it has a quadratic."""

    def quadratic(self, rows: Rows) -> tuple[Floats, Floats]:
        """Gradients and Gauss-Newton Hessians; 0 for what is not free."""

    def observed(self, values: Floats) -> Floats:
        """The costs of `values` that differ only in observational entries. It takes no solve."""

    def offer(self, rows: Rows, values: Floats, steps: Floats, tolerable: Floats) -> Floats:
        """Move to those `values`, `steps` away, that are better. Returns the gains, or losses.

        Any that loses less than `tolerable` also corrects the Jacobian.
        """


class Evaluator(Protocol):
    """Scores batches on the calling thread. A row's result never depends on the other rows."""

    has_residuals: bool  # and so local models; false for custom scores

    def __call__(
        self,
        values: Floats,
        *,
        limit: Floats | float = np.inf,
        rtol: float = SEARCH_RTOL,
        details: bool = False,
    ) -> Scores:
        """Score the rows of `values`, giving up on any whose cost passes its `limit`."""

    def reach(self) -> tuple[Rows, Mask]:
        """A cell for each measurement, and as (parameters, cells), whose solves reach each."""

    def local_models(
        self,
        box: Box,
        values: Floats,
        free: Mask,
        accuracy: Accuracy,
        *,
        priors: bool = False,
        hierarchical: bool = True,
    ) -> LocalModels:
        """With `priors`, those of the free parameters join the cost, less their constants."""
