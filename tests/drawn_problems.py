"""Small nonlinear problems whose structure, parameters and data are drawn from their own priors."""

from dataclasses import replace

import numpy as np
from petab_files import write_problem
from scipy.integrate import solve_ivp

import toposieve
from toposieve import Problem

TIMES = np.array([0.5, 1, 2, 4, 8])
SIGMA = 0.1
PRIORS = {"back": 0.5, "loss": 0.3, "boost": 0.7, "leak": 0.5}  # `leak` requires `back`
BOUNDS = {
    "k": (0.1, 3),
    "back": (0.02, 2),
    "loss": (0.01, 1),
    "boost": (0.05, 5),
    "leak": (0.01, 1),
}
MODEL = """
A' = -k * A - boost * A * B^2 / (1 + B^2) + back * B
B' = k * A + boost * A * B^2 / (1 + B^2) - back * B - loss * B * B - leak * B
A = 2; B = 0; k = 1; back = 1; loss = 1; boost = 1; leak = 1
"""


def template(folder):
    parameters = [f"{name}|log10|{low}|{high}|{high}|1" for name, (low, high) in BOUNDS.items()]
    hypotheses = [f"{name}|{p}|{'back' * (name == 'leak')}" for name, p in PRIORS.items()]
    points = [f"{name}|c|{time}|1" for name in "ab" for time in TIMES]
    path = write_problem(
        folder,
        model=MODEL,
        hypotheses="\n".join(["parameterId|prior|requires", *hypotheses]),
        parameter="\n".join(
            ["parameterId|parameterScale|lowerBound|upperBound|nominalValue|estimate", *parameters]
        ),
        observable=f"observableId|observableFormula|noiseFormula\na|A|{SIGMA}\nb|B|{SIGMA}",
        measurement="\n".join(["observableId|simulationConditionId|time|measurement", *points]),
    )
    return toposieve.load(path)


def drawn(problem, rng):
    """The problem with new data, simulated by SciPy, and which hypotheses were on."""
    on = {name: rng.random() < chance for name, chance in PRIORS.items()}
    on["leak"] &= on["back"]
    k, back, loss, boost, leak = (
        np.exp(rng.uniform(*np.log(bounds))) * on.get(name, True) for name, bounds in BOUNDS.items()
    )

    def slope(_, state):
        a, b = state
        net = k * a + boost * a * b**2 / (1 + b**2) - back * b
        return -net, net - loss * b * b - leak * b

    course = solve_ivp(slope, (0, TIMES[-1]), [2, 0], t_eval=TIMES, rtol=1e-8, atol=1e-10).y.ravel()
    data = course + SIGMA * rng.standard_normal(len(course))
    points = [replace(m, value=v) for m, v in zip(problem.study.measurements, data, strict=True)]
    study = replace(problem.study, measurements=tuple(points))
    return Problem(replace(problem.files, study=study)), np.array(list(on.values()))


def miscalibration(probability, truth):
    """Two scores, each about standard normal if events happen as often as they are said to.

    One shows too much or too little support, the other too much or too little confidence.
    """
    weights = np.stack([np.ones(probability.size), probability.ravel() - 0.5])
    variances = (probability * (1 - probability)).ravel()
    return weights @ (truth - probability).ravel() / np.sqrt(weights**2 @ variances)


def with_odds(probability, factor):
    return factor * probability / (factor * probability + 1 - probability)
