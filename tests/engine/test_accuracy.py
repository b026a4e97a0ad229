"""The integrator against exact solutions and SciPy."""

from math import exp, log, pi, tanh

import numpy as np
import pandas as pd
import pytest
from scipy.integrate import solve_ivp
from written_models import course, model_file, problem_of

import toposieve
from toposieve.engine import stepping
from toposieve.problem.expression import ZERO

# Nonlinear and forced, with the solution x = 2 + sin t, y = exp(cos t).
COUPLED = """x' = ln(y) + (2 + sin(time))^2 - x^2; y' = (2 - x) * y; x = 2; y = exp(1)"""


def test_steps_are_of_fifth_order_and_the_interpolant_of_fourth(tmp_path, monkeypatch):
    """With error control off, the fewest steps allowed across a forced period fix their size."""
    monkeypatch.setattr(stepping.Stepper, "_log2_error", lambda _: ZERO - 100)
    at_end, between = [], []
    for steps in (32, 64, 128):
        monkeypatch.setattr(stepping, "_FEWEST_STEPS", steps)
        times = np.linspace(0, 4, 1001)
        y = course(tmp_path, f"{COUPLED}; steps = {steps}", times, "y", rtol=0.1)
        errors = y - np.exp(np.cos(times))
        at_end.append(abs(errors[::125]).max())
        between.append(abs(errors).max())
    assert np.log2(np.divide(at_end[:-1], at_end[1:])) == pytest.approx([5, 5], abs=0.5)
    assert (np.log2(np.divide(between[:-1], between[1:])) > 4.5).all()  # its local error


@pytest.mark.parametrize("rtol", [1e-3, 1e-6, 1e-9, 1e-12])
def test_the_error_follows_the_tolerance(tmp_path, rtol):
    times = np.linspace(0, 10, 200)
    y = course(tmp_path, COUPLED, times, "y", rtol=rtol)
    np.testing.assert_allclose(y, np.exp(np.cos(times)), rtol=10 * rtol)


@pytest.mark.parametrize("stiffness", [1, 1e3, 1e6, 1e9])
def test_a_stiff_forced_state_is_right_between_steps(tmp_path, stiffness):
    model = "x' = -k * (x - 2 - sin(time)) + cos(time); x = 2; k = 1"
    times, table = np.linspace(0, 200, 777), pd.DataFrame({"k": [stiffness]})
    x = toposieve.simulate(model_file(tmp_path, model), times, table, ["x"]).ravel()
    np.testing.assert_allclose(x, 2 + np.sin(times), rtol=3e-5)


@pytest.mark.parametrize(
    ("model", "time", "expected"),
    [
        ("x' = x; x = 1e-12", 40, 1e-12 * exp(40)),
        ("x' = -x; x = 1", 15, exp(-15)),
        ("x' = 1e-12 - 1e12 * x^2; x = 0", 1, 1e-12 * tanh(1)),
        ("x' = 1e20 - 1e-20 * x^2; x = 0", 1, 1e20 * tanh(1)),
        ("x' = 1e-8 * (1 - x); x = 0", 1e8, 1 - exp(-1)),
        ("x' = 1e12 * (1 - x); x = 0", 1e-12, 1 - exp(-1)),
        ("x' = 1e-9 - 1e9 * x^2; x = 0; cells' = 1e-3 * cells; cells = 1e9", 3, 1e-9 * tanh(3)),
        ("x' = -x; x = 0; cells' = 1; cells = 1e9; at time > 1: x = 1e-9", 2, 1e-9 * exp(-1)),
    ],
)
def test_units_do_not_matter(tmp_path, model, time, expected):
    assert course(tmp_path, model, [time]) == pytest.approx(expected, rel=2e-4, abs=0)


@pytest.mark.parametrize(
    ("rate", "expected"),
    [
        ("y^n / (1 + y^n)", 2 * log(2) - 1),
        ("1 / (1 + (1 / y)^n)", 2 * log(2) - 1),
        ("1 / (1 + (1 / y)^2)", 1 - pi / 4),
        ("1 / (1 + 1 / y)", 1 - log(2)),
        ("(1 + y^-2)^-1", 1 - pi / 4),
        ("sqrt(y^2 + time^2)", 2**-0.5),
        ("time^0.2", 1 / 1.2),
        ("exp(-1 / y) / (y + 1e-30)^2", exp(-1)),
        ("1 / (1 + exp(-1e4 * (y - 0.25)))", 0.75),
        ("piecewise(y / (2 * time), time > 0, 0)", 0.5),
    ],
)
def test_a_rate_with_no_derivative_at_the_start(tmp_path, rate, expected):
    model = f"x' = {rate}; y' = 1; x = 0; y = 0; n = 0.5"
    assert course(tmp_path, model, [1]) == pytest.approx(expected, rel=2e-5)


def test_a_decaying_dose_forces_no_steps(tmp_path):
    model = "x' = exp(-k * time) - 0.5 * x; x = 1; k = 0.1"
    exact = 2.5 * exp(-0.2) - 1.5 * exp(-1)
    problem = problem_of(tmp_path, model, ["k|lin|0|1|0.1|1"], ["y|x|1"], [("y", 2, exact)])
    scores = problem.evaluator(np.array([[0.1]]), rtol=1e-3)
    assert scores.chi2.item() < 1e-4**2
    assert scores.steps.item() < 8


def test_a_hill_term_stays_off_once_its_activator_has_decayed(tmp_path):
    model = "y' = -50 * y; x' = 1 / (1 + (0.5 / y)^2.5) - x; y = 1; x = 0"
    assert course(tmp_path, model, [30, 100]) == pytest.approx([0, 0], abs=1e-9)


def random_network(rng, size=6):
    """Mass action and saturating conversions, as Antimony and as a function for SciPy."""
    start, lines, reactions = rng.choice([0, 0.1, 1, 10], size), [], []
    for index in range(2 * size):
        a, b, c = rng.choice(size, 3, replace=False)
        k, half, kind = 10 ** rng.uniform(-2, 2), 10 ** rng.uniform(-4, 1), rng.integers(4)
        left, rate, flux = [
            ([a], f"S{a}", lambda x, a=a: x[a]),
            ([a, b], f"S{a} * S{b}", lambda x, a=a, b=b: x[a] * x[b]),
            ([a], f"S{a} / ({half} + S{a})", lambda x, a=a, K=half: x[a] / (K + abs(x[a]))),
            ([a], f"S{a} / (1 + S{b}^2.5)", lambda x, a=a, b=b: x[a] / (1 + abs(x[b]) ** 2.5)),
        ][kind]
        lines.append(f"R{index}: {' + '.join(f'S{i}' for i in left)} -> S{c}; {k} * {rate}")
        reactions.append((k * (np.eye(size)[c] - np.eye(size)[left].sum(axis=0)), flux))
    lines += [f"species S{index} = {value}" for index, value in enumerate(start)]
    return "\n".join(lines), start, lambda _, x: sum(v * flux(x) for v, flux in reactions)


@pytest.mark.parametrize("seed", range(12))
def test_random_networks_agree_with_scipy(tmp_path, seed):
    text, start, slope = random_network(np.random.default_rng(seed))
    times, names = np.geomspace(1e-3, 100, 20), [f"S{index}" for index in range(len(start))]
    expected = solve_ivp(slope, (0, 100), start, "LSODA", times, rtol=1e-10, atol=1e-14).y.T
    for rtol in (1e-3, 1e-6):
        (actual,) = toposieve.simulate(model_file(tmp_path, text), times, None, names, rtol)
        assert (abs(actual - expected) <= 30 * rtol * expected.max(axis=0) + 1e-9).all()
