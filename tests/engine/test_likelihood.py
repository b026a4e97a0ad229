"""Scores and their slopes against closed forms."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from written_models import EXAMPLES, gradients, nominal, problem_of

import toposieve
from toposieve.engine.evaluator import compile_study
from toposieve.problem.box import Box
from toposieve.problem.evaluator import Status
from toposieve.problem.expression import number
from toposieve.problem.study import Experiment, Period

TIMES, DATA = np.array([0.5, 1, 2, 3]), np.array([1.7, 1.1, 0.8, 0.4])
PARAMETERS = ["k|log10|0.01|10|0.4|1", "a|lin|0|5|2.2|1", "s|log10|0.01|10|0.3|1"]
NOISES = {"0.3": lambda s, x: 0.3, "s": lambda s, x: s, "s * x + 0.1": lambda s, x: s * x + 0.1}


def decay(folder, noise="0.3", scale="lin", distribution="normal"):
    observable = f"y|x|{noise}|{scale}|{distribution}"
    points = [("y", *point) for point in zip(TIMES, DATA, strict=True)]
    return problem_of(folder, "x' = -k * x; x = a; a = 1; k = 1", PARAMETERS, [observable], points)


def exact_nllh(k, a, s, noise, scale, distribution):
    """From SciPy's densities of the untransformed measurements."""
    x = a * np.exp(-k * TIMES)
    sigma = NOISES[noise](s, x) * (np.log(10) if scale == "log10" else 1)
    if scale == "lin":
        return (
            -{"normal": stats.norm, "laplace": stats.laplace}[distribution]
            .logpdf(DATA, x, sigma)
            .sum()
        )
    if distribution == "normal":
        return -stats.lognorm.logpdf(DATA, sigma, scale=x).sum()
    return -stats.loglaplace.logpdf(DATA, 1 / sigma, scale=x).sum()


@pytest.mark.parametrize("distribution", ["normal", "laplace"])
@pytest.mark.parametrize("scale", ["lin", "log", "log10"])
@pytest.mark.parametrize("noise", NOISES)
def test_the_cost_and_its_gradient(tmp_path, noise, scale, distribution):
    problem = decay(tmp_path, noise, scale, distribution)
    (values,) = nominal(problem)

    def exact(step):
        moved = np.where([True, False, True], values * np.exp(step), values + step)
        return exact_nllh(*moved, noise, scale, distribution)

    assert problem.score().nllh[0] == pytest.approx(exact(0), abs=1e-5)
    expected = [(exact(step) - exact(-step)) / 2e-6 for step in 1e-6 * np.eye(3)]
    np.testing.assert_allclose(gradients(problem, values[None])[0], expected, 2e-3, 2e-3)


def test_gradients_are_zero_where_not_free_or_failed(tmp_path):
    problem = decay(tmp_path)
    values = np.array([[0.4, 2, 1], [np.nan, 2, 1], [0.4, 2, 1]])
    free = np.array([[1, 0, 0], [1, 1, 0], [0, 1, 0]], bool)
    found = gradients(problem, values, free)
    assert ((found != 0) == free & [[True], [False], [True]]).all()


@pytest.mark.parametrize(
    ("model", "slope"),
    [
        ("x' = piecewise(1, time > p, 0) - x; x = 0", lambda p: -np.exp(p - 3)),
        ("x' = -x; x = 0; at time > p: x = 1", lambda p: np.exp(p - 3)),
        ("x' = -x; x = 0; c' = c; c = 1; at c > exp(p): x = 1", lambda p: np.exp(p - 3)),
    ],
)
def test_the_slope_by_the_moment_of_a_switch(tmp_path, model, slope):
    problem = problem_of(tmp_path, f"{model}; p = 1", ["p|lin|0|3|1|1"], ["y|x|1"], [("y", 3, 0)])
    moments = np.arange(0.25, 3, 0.125)[:, None]
    jacobian = gradients(problem, moments) / problem.evaluator(moments, details=True).residuals
    np.testing.assert_allclose(jacobian.ravel(), slope(moments.ravel()), rtol=3e-2)


def test_the_slope_of_a_small_value_within_very_wide_linear_bounds(tmp_path):
    model, parameters = "x' = -k * x; x = 1; k = 1", ["k|lin|0|1e6|1e-3|1"]
    problem = problem_of(tmp_path, model, parameters, ["y|x|1"], [("y", 1000, 0)])
    jacobian = gradients(problem, nominal(problem)) * np.e
    assert jacobian.item() == pytest.approx(-1000 / np.e, rel=1e-2)


def test_a_row_does_not_depend_on_its_neighbours(tmp_path):
    model = "x' = k * x^2 - sqrt(a) * x; x = 1; k = 1; a = 1; at x < 0.2: x = 0.5"
    problem = problem_of(tmp_path, model, PARAMETERS[:2], ["y|x|1"], [("y", 1, 1), ("y", 9, 1)])
    kinds = np.array([[0.1, 1], [0.5, 4], [50, 1], [0.1, -1], [np.nan, 1]])
    alone = [problem.evaluator(row[None]) for row in kinds]
    assert [each.failed[0] for each in alone] == [False, False, True, True, True]
    order = np.random.default_rng(0).integers(len(kinds), size=200)
    together = problem.evaluator(kinds[order])
    assert together.cost.tolist() == [alone[kind].cost[0] for kind in order]
    assert together.status.tolist() == [alone[kind].status[0] for kind in order]


@pytest.mark.parametrize("case", ["tor_core", "s", "s * x + 0.1"])
def test_giving_up_early_never_changes_a_verdict(tmp_path, case):
    is_decay = case in NOISES
    problem = (
        decay(tmp_path, case) if is_decay else toposieve.load(EXAMPLES / case / "problem.yaml")
    )
    box, rng = Box.of(problem.study.parameters), np.random.default_rng(0)
    values = box.from_unit(rng.random((300, len(box.lower))))
    cost = problem.evaluator(values).cost
    values, cost = values[np.isfinite(cost)], cost[np.isfinite(cost)]
    limit = np.where(rng.random(len(cost)) < 0.2, cost, cost + rng.normal(0, 2, len(cost)))
    limited = problem.evaluator(values, limit=limit)
    assert limited.cost.tolist() == np.where(cost <= limit, cost, np.inf).tolist()
    assert (limited.status == np.where(cost <= limit, Status.OK, Status.OVER_LIMIT)).all()


@pytest.mark.parametrize(
    ("term", "limit", "at_zero"),
    [
        ("x / (K + x)", 0, 0),
        ("K^n / (K^n + x^n)", 1, 1),
        ("x^n / (K^n + x^n)", 0, 0),
        ("1 / (1 + (x / K)^n)", 1, 1),
        ("K * x / (K + x)", 2, 0),
    ],
)
def test_an_infinite_constant_gives_the_limit(tmp_path, term, limit, at_zero):
    parameters = ["K|log10|0.1|10|1|1", "n|lin|0.1|4|2.5|1", "x0|lin|0|2|2|0"]
    model = f"z' = {term}; x' = -1e-12 * x; x = x0; z = 0; K = 1; n = 2; x0 = 1"
    points = [("rate", 1, 0), ("dose", 1, 0)]
    problem = problem_of(tmp_path, model, parameters, [f"rate|{term}|1", "dose|z|1"], points)
    table = pd.DataFrame({"K": [np.inf, 1, 1], "n": [2.5, 2.5, 0.5], "x0": [2, 0, 0]})
    simulated = problem.simulate(table).simulation.tolist()
    assert simulated == pytest.approx([limit, limit, *[at_zero] * 4])
    free = np.isfinite(table.to_numpy()) & [1, 1, 0] > 0
    assert np.isfinite(gradients(problem, table.to_numpy(), free)).all()


def test_names_that_are_special_elsewhere_are_plain_parameters(tmp_path):
    model = "x' = t + E * I + N + S - -time^2; x = 0; t = 1; E = 1; I = 1; N = 1; S = 1"
    parameters = [f"{name}|lin|0|9|{value}|1" for value, name in enumerate("tEINS", 2)]
    problem = problem_of(tmp_path, model, parameters, ["y|x + t * time|1"], [("y", 3, 0)])
    assert problem.simulate().simulation[0] == pytest.approx(3 * (2 + 12 + 5 + 6) + 9 + 6)


def test_experiments_that_differ_only_in_name_are_solved_once(tmp_path):
    study = decay(tmp_path).study
    fast = (Period(0), Period(1, {"k": number(2)}))
    periods = {"a": (Period(0),), "b": fast, "c": (Period(0),), "d": fast}
    periods["e"] = (Period(0), Period(1, {"k": number(3)}))
    points = [("c", 3), ("d", 1), ("a", 2), ("b", 2), ("d", 3), ("e", 2)]
    data = [replace(study.measurements[0], experiment=name, time=time) for name, time in points]
    experiments = tuple(Experiment(*each) for each in periods.items())

    def scores(measurements):
        own = replace(study, experiments=experiments, measurements=tuple(measurements))
        return compile_study(own)(np.array([[0.4, 2, 1]]), rtol=1e-7, details=True)

    expected = 2 * np.exp(-np.array([1.2, 0.4, 0.8, 2.4, 4.4, 3.4]))
    np.testing.assert_allclose(scores(data).simulations[0], expected, rtol=1e-6)
    assert scores(data).steps == scores([data[0], *data[4:]]).steps
