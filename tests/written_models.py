"""Small models and problems, written on the spot."""

from hashlib import sha1
from pathlib import Path

import numpy as np
from petab_files import write_problem

import toposieve
from toposieve.problem.box import Box
from toposieve.problem.evaluator import Accuracy

EXAMPLES = Path(toposieve.__file__).parent / "examples"
PARAMETERS = "parameterId|parameterScale|lowerBound|upperBound|nominalValue|estimate"
OBSERVABLES = (
    "observableId|observableFormula|noiseFormula|observableTransformation|noiseDistribution"
)
MEASUREMENTS = "observableId|simulationConditionId|time|measurement"


def model_file(folder, text):
    path = folder / f"{sha1(text.encode()).hexdigest()}.ant"
    path.write_text(text)
    return path


def course(folder, text, times, variable="x", **options):
    """One variable of an Antimony model, at its own parameter values."""
    return toposieve.simulate(model_file(folder, text), times, None, [variable], **options)[0, :, 0]


def problem_of(folder, model, parameters, observables, points, hypotheses=None, **tables):
    """A problem with one condition. `points` are (observable, time, value)."""
    rows = [f"{name}|c|{time}|{float(value)!r}" for name, time, value in points]
    path = write_problem(
        folder,
        model=model,
        hypotheses=hypotheses,
        parameter="\n".join([PARAMETERS, *parameters]),
        observable="\n".join([OBSERVABLES, *observables]),
        measurement="\n".join([MEASUREMENTS, *rows]),
        **tables,
    )
    return toposieve.load(path)


def gradients(problem, values, free=True, rtol=1e-5, priors=False):
    """Of the cost, by the log of logarithmic parameters and the value of the others."""
    box = Box.of(problem.study.parameters)
    free = np.broadcast_to(free, values.shape) & box.estimated
    models = problem.evaluator.local_models(
        box, values, free, Accuracy(rtol / 3), priors=priors, hierarchical=False
    )
    rows, found = np.flatnonzero(np.isfinite(models.cost)), np.zeros(values.shape)
    models.differentiate(rows)
    found[rows] = models.quadratic(rows)[0] / np.where(box.estimated, box.widths, 1)
    return found


def nominal(problem):
    return np.array([[each.nominal for each in problem.study.parameters]])
