"""What a fit found."""

from dataclasses import dataclass

import pandas as pd

from toposieve.problem.evaluator import Floats
from toposieve.problem.space import Choices
from toposieve.runs.results import Result


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class Fit(Result):
    """The best parameter values of one model. It prints as its `summary`."""

    tag = "fit"
    tables = ("fits",)

    fits: pd.DataFrame
    """A row for each distinct optimum, best first: `nllh`, `chi2`, `hits` and the estimates."""
    converged: bool
    """Whether enough independent searches agreed on the best."""
    complete: bool
    """Whether the search ended before the time limit."""
    kept: list[str]
    """The hypotheses that are on."""
    at_bounds: list[str]
    """The estimated parameters that lie at a bound in the best fit."""
    ends: Floats
    """The objective that each independent search ended at, lowest first."""
    choices: Choices  # of the submodel
    values: Floats  # a whole parameter vector for each row of `fits`
