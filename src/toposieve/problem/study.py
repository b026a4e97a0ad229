"""A root model with its experiments, measurements and parameters."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np

from toposieve.problem.expression import Expr
from toposieve.problem.network import Network

Scale = Literal["lin", "log", "log10"]
# With normal noise, the reading lay below, or above, the value given. The words are pyPESTO's.
Censoring = Literal["left-censored", "right-censored"]
CENSORED_SIDES = {"left-censored": 1, "right-censored": -1}


@dataclass(frozen=True)
class Period:
    """From `start` on, `changes` apply. A start of -inf is a pre-equilibration.

    In an experiment's first period the changes replace initial values, and initial values that
    depend on them follow. Later they are all computed first, from the current state, and then
    applied; whatever is not named keeps its value (a species its concentration).
    """

    start: float
    changes: Mapping[str, Expr] = field(default_factory=dict)


@dataclass(frozen=True)
class Experiment:
    id: str
    periods: tuple[Period, ...]  # at least one, by increasing start


@dataclass(frozen=True)
class Measurement:
    """One data point. The formulas have their placeholders filled in."""

    experiment: str
    observable: str
    time: float  # inf: at steady state
    value: float  # on linear scale
    formula: Expr
    noise: Expr  # standard deviation, or Laplace scale, on `scale`
    scale: Scale = "lin"
    distribution: Literal["normal", "laplace"] | Censoring = "normal"

    @property
    def side(self) -> int:
        """If it is censored, the sign of a residual that contradicts it; otherwise 0."""
        return CENSORED_SIDES.get(self.distribution, 0)


@dataclass(frozen=True)
class Prior:
    """A density on `scale` of the parameter, cut off at its bounds.

    `family` and `arguments` are PEtab's; "log-normal" is "normal" on scale "log".
    """

    family: Literal[
        "uniform", "normal", "laplace", "cauchy", "chisquare", "exponential", "gamma", "rayleigh"
    ]
    arguments: tuple[float, ...]
    scale: Scale = "lin"
    is_of_linear_value: bool = True  # a fit maximises the value's density, and not its log's

    @property
    def is_flat(self) -> bool:
        """So that it adds nothing to the objective of a fit."""
        return self.family == "uniform" and (self.scale == "lin" or not self.is_of_linear_value)


@dataclass(frozen=True)
class Parameter:
    """Values are on linear scale; `scale` is the one to search on."""

    id: str
    nominal: float  # NaN if none is given
    lower: float = -math.inf
    upper: float = math.inf
    scale: Scale = "lin"
    estimated: bool = False
    prior: Prior | None = None  # None: uniform on `scale` within the bounds


Relation = Literal[
    "stay above", "stay below", "reach", "fall to", "peak before", "peak after", "rise", "fall"
]


@dataclass(frozen=True)
class Course:
    """A formula over time, in an experiment that need not be among the study's."""

    formula: Expr
    experiment: Experiment


@dataclass(frozen=True)
class Requirement:
    """What a course must do from `start` to `end`. If both are inf, at steady state."""

    course: Course
    relation: Relation
    bound: Course | None  # the level, the other course, or the time of a peak
    start: float
    end: float
    words: str

    @property
    def courses(self) -> list[Course]:
        return [self.course, *filter(None, [self.bound])]


@dataclass(frozen=True)
class CustomScore:
    """A user's function of simulated time courses."""

    obtain: Callable[[], Callable[..., Any]]  # called on each worker
    times: tuple[float, ...]
    name: str
    fingerprint: str  # changes with the function, so that a run is never resumed with another

    @property
    def identity(self) -> dict[str, Any]:
        return {"name": self.name, "fingerprint": self.fingerprint, "times": np.array(self.times)}


class Shared:
    """Large, never changed, and part of many tasks: another process opens it only once."""


@dataclass(frozen=True)
class Study(Shared):
    """A parameter vector has an entry for each of `parameters`, in order, on linear scale.

    A parameter that is also in the network replaces its initial value there.
    """

    network: Network
    parameters: tuple[Parameter, ...]
    experiments: tuple[Experiment, ...]
    measurements: tuple[Measurement, ...]
    requirements: tuple[Requirement, ...] = ()
    required_score: CustomScore | None = None  # none of whose results may be above 0

    @property
    def requirement_words(self) -> list[str]:
        """Each requirement once; empty if any parameter values will do."""
        own = [self.required_score.name] if self.required_score else []
        return [*dict.fromkeys(each.words for each in self.requirements), *own]

    @property
    def parameter_ids(self) -> list[str]:
        return [parameter.id for parameter in self.parameters]
