"""Local fits against closed forms."""

import numpy as np
import pytest
from scipy.optimize import lsq_linear
from written_models import problem_of

from toposieve.optimize.bounded_step import BoundedProblem, bounded_step
from toposieve.optimize.local_fit import fit, random_starts
from toposieve.problem.box import Box
from toposieve.sampling.counting import Counting

TIMES = np.linspace(0, 2, 15)
DATA = 1 + 2 * TIMES + np.random.default_rng(0).normal(0, 0.2, len(TIMES))
DESIGN = np.vander(TIMES, 2, increasing=True)
LINE = np.linalg.lstsq(DESIGN, DATA, rcond=None)[0]


def line(folder, noise="0.2|lin|normal", slope="lin|-10|10"):
    parameters = ["a|lin|-10|10|0|1", f"b|{slope}|1|1", f"s|log10|1e-3|1e3|1|{int('s' in noise)}"]
    points = [("y", *point) for point in zip(TIMES, DATA, strict=True)]
    return problem_of(folder, "x' = b; x = a; a = 0; b = 1", parameters, [f"y|x|{noise}"], points)


def fitted(problem, free=None, evaluator=None, **options):
    box = Box.of(problem.study.parameters)
    free = np.broadcast_to(box.estimated if free is None else free, (8, len(box.lower)))
    starts = random_starts(box, np.ones(free.shape), free, np.random.default_rng(1))
    return fit(evaluator or problem.evaluator, box, starts, free, **options)


@pytest.mark.parametrize("slope", ["lin|-10|10", "log10|1e-2|1e4", "lin|-1e6|1e6"])
def test_every_start_reaches_the_least_squares_line(tmp_path, slope):
    values = fitted(line(tmp_path, slope=slope)).values
    np.testing.assert_allclose(values[:, :2], np.tile(LINE, (8, 1)), atol=2e-3)


def test_a_bound_holds_while_the_rest_adjusts(tmp_path):
    expected = lsq_linear(DESIGN, DATA, ([-10, 0], [10, 1.5])).x
    values = fitted(line(tmp_path, slope="lin|0|1.5")).values
    np.testing.assert_allclose(values[:, :2], np.tile(expected, (8, 1)), atol=1e-3)
    assert (values[:, 1] <= 1.5).all()


def test_rows_free_different_parameters(tmp_path):
    free = np.tile(
        [[True, False, False], [False, True, False], [False] * 3, [True] * 2 + [False]], (2, 1)
    )
    values = fitted(line(tmp_path), free).values[:4, :2]
    expected = [[(DATA - TIMES).mean(), 1], [1, TIMES @ (DATA - 1) / (TIMES @ TIMES)], [1, 1], LINE]
    np.testing.assert_allclose(values, expected, atol=1e-3)


def test_estimated_noise_is_the_root_mean_square(tmp_path):
    spread = np.sqrt(np.mean((DESIGN @ LINE - DATA) ** 2))
    values = fitted(line(tmp_path, "s|lin|normal")).values
    np.testing.assert_allclose(values, np.tile([*LINE, spread], (8, 1)), atol=3e-3)


@pytest.mark.parametrize("noise", ["0.2", "s"])
def test_laplace_noise_gives_the_median(tmp_path, noise):
    fits = fitted(line(tmp_path, f"{noise}|lin|laplace"), [True, False, noise == "s"])
    deviations = abs(DATA - TIMES - np.median(DATA - TIMES))
    scale = deviations.mean() if noise == "s" else 0.2
    np.testing.assert_allclose(fits.cost, (np.log(2 * scale) + deviations / scale).sum(), atol=0.02)


def test_without_residuals_the_same_line_is_found_and_every_solve_counted(tmp_path):
    problem = line(tmp_path)
    evaluator = Counting(problem.evaluator)
    evaluator.has_residuals = False
    fits = fitted(problem, evaluator=evaluator)
    assert np.median(abs(fits.values[:, :2] - LINE)) < 5e-3
    assert fits.evaluations.sum() == evaluator.evaluations


def test_a_group_stops_once_one_of_it_is_at_the_target(tmp_path):
    problem = line(tmp_path)
    whole = fitted(problem)
    target = whole.cost.min() + 50
    alone, together = (fitted(problem, target=target, groups=g) for g in (None, np.zeros(8, int)))
    assert (alone.cost <= target).all() and together.cost.min() <= target
    assert together.evaluations.sum() < alone.evaluations.sum() < whole.evaluations.sum()


def test_a_fit_steps_round_failed_solves_and_counts_them(tmp_path):
    model, points = "x' = k * x^2; x = 1; k = 1", [("y", 1, 10)]
    problem = problem_of(tmp_path, model, ["k|lin|0|3|1|1"], ["y|x|0.1"], points)
    box, starts = Box.of(problem.study.parameters), np.array([[0.1], [2]])
    fits = fit(problem.evaluator, box, starts, np.ones(1, bool))
    assert fits.values[0, 0] == pytest.approx(0.9, abs=1e-3)
    assert (fits.cost[1], fits.failed_solves[1]) == (np.inf, 1)


def test_bounded_steps_stay_within_bounds_and_come_close_to_the_best_there():
    rng, problem, shares = np.random.default_rng(2), BoundedProblem.sized(6), []
    problem.movable[:] = np.arange(6)
    for _ in range(300):
        jacobian, residuals = rng.normal(size=(9, 6)), rng.normal(size=9)
        problem.low[:], problem.high[:] = -rng.random(6), rng.random(6)
        gain = bounded_step(residuals @ jacobian, jacobian.T @ jacobian, problem, 6)
        assert (problem.low <= problem.step).all() and (problem.step <= problem.high).all()
        reached = ((residuals + jacobian @ problem.step) ** 2).sum() / 2
        assert gain == pytest.approx(residuals @ residuals / 2 - reached)
        best = lsq_linear(jacobian, -residuals, (problem.low, problem.high), "bvls").cost
        shares.append(gain / (residuals @ residuals / 2 - best))
    assert np.mean(np.array(shares) > 1 - 1e-9) > 0.95 and min(shares) > 0.8
