"""What the page shows of a fit."""

from typing import Any

import numpy as np
import pandas as pd

from toposieve.fitting.fit import searched_study
from toposieve.fitting.result import Fit
from toposieve.optimize.multistart import SAME_OPTIMUM
from toposieve.predicting.ensemble import Ensemble
from toposieve.problem.evaluator import WITNESS_RTOL
from toposieve.problem.space import ModelSpace
from toposieve.report.figures import parameters
from toposieve.report.figures.fit import residual_rows, waterfall
from toposieve.scoring.problem import CompiledProblem

_MOST_OPTIMA = 12


def fit_headline(fit: Fit) -> str:
    if fit.fits.empty:
        return "So far, no fit was found."
    if fit.converged:
        return "Independent searches agree on the best fit."
    return "This is the best fit found, and a better one may exist."


def best_fit(fit: Fit) -> Ensemble:
    return Ensemble(fit.values[:1], fit.choices[None], np.ones(1), "best fits")


def fit_section(fit: Fit, problem: CompiledProblem) -> dict[str, Any]:
    optima = fit.fits.filter(["nllh", "chi2", "hits", "objective"])
    objective = optima.get("objective", optima["nllh"]).to_numpy()
    return {
        "optima": {
            "figure": waterfall(fit.ends, objective, SAME_OPTIMUM),
            "table": optima.head(_MOST_OPTIMA),
        },
        "residuals": _residuals(fit, problem),
        "estimates": _estimates(fit, problem),
    }


def _residuals(fit: Fit, problem: CompiledProblem) -> dict[str, Any]:
    scores = problem.evaluator(fit.values[:1], rtol=WITNESS_RTOL, details=True)
    names = pd.Index([each.observable for each in problem.study.measurements], name="observableId")
    residuals = pd.Series(-np.asarray(scores.residuals)[0], names)
    table = residuals.groupby(level=0, sort=False).agg(
        points="size", mean="mean", chi2=lambda own: own @ own.to_numpy()
    )
    return {"figure": residual_rows(residuals), "table": table.reset_index()}


def _estimates(fit: Fit, problem: CompiledProblem) -> dict[str, Any] | None:
    study = searched_study(problem, fit.settings["priors"])
    rows = [
        row._replace(presses=row.presses * (row.name in fit.at_bounds))
        for row in parameters.spreads(study, problem.space or ModelSpace(()), best_fit(fit))
    ]
    cells = [(row.name, row.bounds[0], row.values[0], row.bounds[1], row.presses) for row in rows]
    columns = ["parameterId", "lower bound", "estimate", "upper bound", "at bound"]
    table = pd.DataFrame(cells, columns=columns)
    return {"figure": parameters.parameter_ranges(rows), "table": table} if rows else None
