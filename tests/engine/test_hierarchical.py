"""The best scales, offsets and noise levels for a given solve, against closed forms and SciPy."""

import numpy as np
import pytest
from petab_files import write_problem
from scipy.optimize import least_squares, lsq_linear, minimize
from written_models import PARAMETERS, nominal

import toposieve
from toposieve.problem.box import Box
from toposieve.problem.evaluator import Accuracy

TIMES = np.linspace(0.25, 6, 25)
X = np.exp(-0.5 * TIMES)
NOISE = np.random.default_rng(0).standard_normal((2, len(TIMES)))
DATA = 40 * X + 3 + 0.5 * NOISE[0]
DESIGN = np.c_[X, np.ones(len(X))]
SCALE, OFFSET, SIGMA = "s|log10|1e-5|1e5", "b|lin|-100|100", "sd|log10|1e-5|1e5"


def inner_optima(folder, parameters, observable, data=(DATA,), cells=("|",), **tables):
    """Each parameter's optimum from 12 starts all over the bounds, and the costs there.

    `data` and `cells`, the observable's and the noise's parameters, are by experiment.
    """
    rows = [
        f"y|c{index}|{time}|{value}|{cell}"
        for index, (values, cell) in enumerate(zip(data, cells, strict=True))
        for time, value in zip(TIMES, values, strict=True)
    ]
    path = write_problem(
        folder,
        model="x' = -k * x; x = 1; k = 0.5; gain = 1; width = 1; seen := gain * x",
        parameter="\n".join([PARAMETERS, "k|log10|0.1|1|0.5|1", *(f"{p}|1|1" for p in parameters)]),
        observable="observableId|observableFormula|noiseFormula|observableTransformation|"
        f"noiseDistribution\ny|{observable}",
        measurement="observableId|simulationConditionId|time|measurement|observableParameters|"
        + "\n".join(["noiseParameters", *rows]),
        **{"condition": "conditionId\nc0\nc1", **tables},
    )
    problem = toposieve.load(path)
    box = Box.of(problem.study.parameters)
    starts = box.from_unit(np.random.default_rng(1).random((12, len(box.lower))))
    starts[:, 0] = nominal(problem)[0, 0]
    free = np.ones(starts.shape, bool)
    models = problem.evaluator.local_models(box, starts, free, Accuracy(1e-8))
    assert models.observational.tolist() == [False] + [True] * len(parameters)
    assert (models.evaluations == 1).all() and (models.values[:, 0] == 0.5).all()
    scored = problem.evaluator(models.values, rtol=1e-8).cost
    np.testing.assert_allclose(models.cost, scored, atol=1e-5)
    return models.values[:, 1:], models.cost


def assert_at(optima, expected, rtol=0.01):
    np.testing.assert_allclose(optima[0], np.broadcast_to(expected, optima[0].shape), rtol)


def spread(residuals):
    return np.sqrt(np.mean(np.square(residuals)))


def test_a_scale_alone(tmp_path):
    assert_at(inner_optima(tmp_path, [SCALE], "s * x|0.5|lin|normal"), X @ DATA / (X @ X), 1e-3)


def test_scale_offset_and_noise(tmp_path):
    line = np.linalg.lstsq(DESIGN, DATA)[0]
    optima = inner_optima(tmp_path, [SCALE, OFFSET, SIGMA], "s * x + b|sd|lin|normal")
    assert_at(optima, [*line, spread(DESIGN @ line - DATA)])


@pytest.mark.parametrize(("scale", "log"), [("log", np.log), ("log10", np.log10)])
def test_on_a_log_scale_it_is_the_geometric_mean(tmp_path, scale, log):
    data = 40 * X * np.exp(0.1 * NOISE[0])
    factor = np.exp(np.log(data / X).mean())
    optima = inner_optima(tmp_path, [SCALE, SIGMA], f"s * x|sd|{scale}|normal", [data])
    assert_at(optima, [factor, spread(log(data / X / factor))])


def test_laplace_noise_gives_the_median_and_the_mean_deviation(tmp_path):
    misses = DATA - 40 * X
    width = abs(misses - np.median(misses)).mean()
    optima = inner_optima(tmp_path, [OFFSET, SIGMA], "40 * x + b|sd|lin|laplace")
    assert_at(optima, [np.median(misses), width], 0.02)
    np.testing.assert_allclose(optima[1], len(X) * (np.log(2 * width) + 1), atol=0.03)


@pytest.mark.parametrize(("most", "least"), [(30, -100), (1e5, 5), (30, 8)])
def test_at_a_bound_the_others_adjust(tmp_path, most, least):
    line = lsq_linear(DESIGN, DATA, ([1e-5, least], [most, 100]), "bvls").x
    parameters = [f"s|log10|1e-5|{most}", f"b|lin|{least}|100", SIGMA]
    optima = inner_optima(tmp_path, parameters, "s * x + b|sd|lin|normal")
    assert_at(optima, [*line, spread(DESIGN @ line - DATA)])
    assert (optima[0][:, 0] <= most).all() and (optima[0][:, 1] >= least).all()


def test_noise_stops_at_its_bound_when_the_fit_is_perfect(tmp_path):
    optima = inner_optima(tmp_path, [SCALE, "sd|log10|1e-3|1"], "s * x|sd|lin|normal", [7 * X])
    assert_at(optima, [7, 1e-3], 1e-4)


def test_a_scale_shared_by_experiments_with_their_own_noise(tmp_path):
    data = 40 * X + np.array([[0.2], [4]]) * NOISE
    weights = np.ones(2)
    for _ in range(50):  # each closed form needs the other
        scale = weights @ data @ X / (weights.sum() * X @ X)
        weights = 1 / np.mean((data - scale * X) ** 2, axis=1)
    parameters = [SCALE, SIGMA, "sd2|log10|1e-5|1e5"]
    formulas = "observableParameter1_y * x|noiseParameter1_y|lin|normal"
    optima = inner_optima(tmp_path, parameters, formulas, data, ["s|sd", "s|sd2"])
    assert_at(optima, [scale, *weights**-0.5])


@pytest.mark.parametrize("signal", ["gain * x", "seen"])
def test_scales_and_noise_that_a_condition_table_passes_on(tmp_path, signal):
    data = np.array([[40], [0.3]]) * X + 0.05 * NOISE
    scales = data @ X / (X @ X)
    optima = inner_optima(
        tmp_path,
        [SCALE, "s2|log10|1e-5|1e5", SIGMA],
        f"{signal}|width|lin|normal",
        data,
        ["|"] * 2,
        condition="conditionId|gain|width\nc0|s|sd\nc1|s2|sd",
    )
    assert_at(optima, [*scales, spread(data - scales[:, None] * X)])


@pytest.mark.parametrize(
    ("formula", "scale", "function"),
    [
        ("s * x / (h + x)", "lin", lambda s, h: s * X / (h + X)),
        ("s * x^h", "lin", lambda s, h: s * X**h),
        ("s * x + h", "log", lambda s, h: s * X + h),
        ("s * (x + h)", "log", lambda s, h: s * (X + h)),
        ("x / s + h^2", "lin", lambda s, h: X / s + h**2),
    ],
)
def test_nonlinear_formulas(tmp_path, formula, scale, function):
    onto = np.log if scale == "log" else np.asarray
    data = function(2, 0.4) * (1 + 0.03 * NOISE[0])
    best = least_squares(lambda p: onto(function(*p)) - onto(data), [2, 0.4])
    parameters = ["s|log10|1e-2|1e2", "h|log10|0.03|3", SIGMA]
    optima = inner_optima(tmp_path, parameters, f"{formula}|sd|{scale}|normal", [data])
    assert_at(optima, [*best.x, spread(best.fun)])


def test_noise_that_grows_with_the_signal(tmp_path):
    data = 40 * X + (0.3 + 4 * X) * NOISE[0]

    def nllh(logs):
        scale, floor, share = np.exp(logs)
        sigma = floor + share * scale * X
        return np.sum(((scale * X - data) / sigma) ** 2 + np.log(2 * np.pi * sigma**2)) / 2

    parameters = ["s|log10|1|1e3", "sd|log10|1e-2|10", "share|log10|1e-2|1"]
    _, cost = inner_optima(tmp_path, parameters, "s * x|sd + share * s * x|lin|normal", [data])
    np.testing.assert_allclose(cost, minimize(nllh, np.log([40, 0.3, 0.1])).fun, atol=0.01)
