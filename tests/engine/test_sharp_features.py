"""Bursts, thresholds and poles of states. `python benchmarks/drawn_models.py` draws 5,000."""

import sys
from math import pi, sqrt
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.integrate import solve_ivp
from written_models import course

import toposieve

sys.path.append(str(Path(__file__).parents[2] / "benchmarks"))
import drawn_models

FAULTS = Path(__file__).parent / "faults"
RTOLS = [1e-2, 1e-3, 1e-4, 1e-6, 1e-8]


@pytest.mark.parametrize("seed", range(25))
def test_drawn_models_agree_with_scipy(tmp_path, seed):
    drawn = drawn_models.draw(np.random.default_rng([1, seed]), 3)
    errors = drawn_models.errors(drawn, tmp_path, list(drawn_models.ALLOWED))
    assert (list(drawn_models.ALLOWED.values()) >= errors.T).all()


@pytest.mark.parametrize("rtol", RTOLS)
def test_a_burst_at_some_size_is_not_stepped_over(rtol):
    problem = toposieve.load(FAULTS / "burst_of_state" / "problem.yaml")
    table = problem.simulate(pd.DataFrame({"k_leak": [0]}), rtol=rtol)
    np.testing.assert_allclose(table.simulation[:3], 2 * sqrt(pi), rtol=5 * rtol)


@pytest.mark.parametrize("rtol", RTOLS)
def test_growth_starts_after_any_lag_on_a_clock_that_is_a_state(rtol):
    lags = pd.DataFrame({"lag": np.linspace(20, 90, 29)})
    path = FAULTS / "clock_as_state" / "model.ant"
    n = toposieve.simulate(path, [10, 120], lags, ["N"], rtol)[..., 0]
    np.testing.assert_allclose(n, np.tile([1, 4], (29, 1)), rtol=max(5 * rtol, 1e-5))


@pytest.mark.parametrize("rtol", RTOLS)
def test_a_state_comes_to_rest_just_short_of_a_pole(rtol):
    x = toposieve.simulate(FAULTS / "pole" / "model.ant", [5], None, ["x"], rtol)
    assert x == pytest.approx(1.0010001, abs=max(rtol / 10, 1e-7))


@pytest.mark.parametrize("rate", ["1e-9 / (c - 2)", "1e-9 / (time - 2)", "1e-9 / (1 - exp(c - 2))"])
def test_a_pole_that_cannot_be_avoided_is_a_failure(tmp_path, caplog, rate):
    assert np.isnan(course(tmp_path, f"x' = 1 + {rate}; x = 0; c' = 1; c = 0", [5])).all()
    assert "pole" in caplog.text


@pytest.mark.parametrize("rate", ["v / (1 - exp(-v))", "sin(v) / v", "(2 * v) / (3 * v)"])
def test_a_zero_over_zero_that_has_a_limit_is_passed(tmp_path, rate):
    function = eval(f"lambda _, y: [1, {rate.replace('v', 'y[0]')}]", vars(np))
    expected = solve_ivp(function, (0, 5), [-2.1, 0], rtol=1e-10, atol=1e-12).y[1, -1]
    x = course(tmp_path, f"x' = {rate}; x = 0; v' = 1; v = -2.1", [5])
    assert x == pytest.approx(expected, rel=1e-5)


@pytest.mark.parametrize("rate", ["1 + tanh(k * (y - top))", "2 / (1 + exp(-2 * k * (y - top)))"])
@pytest.mark.parametrize("rtol", [1e-4, 1e-6])
def test_a_threshold_that_only_the_crest_of_a_response_reaches(tmp_path, rate, rtol):
    """y = t exp(-t) is above 0.367 from t = 0.93241 to 1.07078."""
    model = f"x' = 1 + {rate}; y' = exp(-time) - y; x = 0; y = 0; k = 1e6; top = 0.367"
    assert course(tmp_path, model, [3], rtol=rtol) - 3 == pytest.approx(2 * 0.13837, rel=0.02)


def test_a_fast_wave_that_is_switched_off_costs_no_steps(tmp_path):
    model = "x' = 1 + k * sin(1e9 * time) + piecewise(cos(1e9 * time), time > 9, 0); x = 0; k = 0"
    assert course(tmp_path, model, [5]) == pytest.approx(5)
