"""What is tiny now can matter later, and what no measurement sees cannot matter at all."""

from math import exp, inf, log
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from written_models import course, gradients, model_file, nominal, problem_of

import toposieve
from toposieve.engine.system import System
from toposieve.formats.models import read_model

FAULTS = Path(__file__).parent / "faults"
RTOLS = [1e-3, 1e-4, 1e-6, 1e-8]


@pytest.mark.parametrize("rtol", RTOLS)
def test_a_virus_rebounds_on_time(rtol):
    expected = [9.94e-8, 41.17, 4.357e6, 2877]  # SciPy's LSODA with atol 1e-200
    path, times = FAULTS / "rebound" / "model.ant", [126, 140, 154, 168]
    for count in (1, 4):
        v = toposieve.simulate(path, times[:count], None, ["V"], rtol).ravel()
        np.testing.assert_allclose(v, expected[:count], rtol=max(100 * rtol, 1e-3))


@pytest.mark.parametrize("rtol", RTOLS)
@pytest.mark.parametrize("time", [200, inf])
def test_two_seeds_both_grow(rtol, time):
    values = toposieve.simulate(FAULTS / "two_modes" / "m.ant", [time], None, ["A", "B"], rtol)
    np.testing.assert_allclose(values, 1, rtol=10 * rtol)


def test_two_unstable_states_are_both_left(tmp_path):
    model = "; ".join(f"{x}' = {x} * ({x} - 1) * (2 - {x}); {x} = 1 + 1e-9" for x in "xy")
    assert course(tmp_path, model, [inf]) == pytest.approx(2)


@pytest.mark.parametrize(
    ("model", "expected"),
    [
        ("x' = piecewise(-5, time < 50, 5) * x; x = 1", 1),
        ("x' = piecewise(-12, time < 50, 12) * x; x = 1", 1),
        ("x' = y; y' = piecewise(-100, time < 50, 1) * y; x = 0; y = 1", 0.01),
        ("x' = -k * x; x = 1; k = 5; at time > 50: k = -5", 1),
        ("x -> 2 x; time * x / 10; x -> ; 5 * x; x = 1", 1),
        ("x' = a / (a + b); a' = -a; b' = -b; a = 1; b = 3; x = 0", 25),
        ("x' = -ln(a); a' = -a; a = 1; x = 0", 5000),
        ("x' = a / (1e-30 + a); a' = -a; a = 1; x = 0", 30 * log(10)),
        ("x' = piecewise(1, a < 1e-30, 0); a' = -a; a = 1; x = 0", 100 - 30 * log(10)),
        ("x' = 1e-20 * sin(c); c' = 1; c = 1e6; x = 0", 1e-20 * (np.cos(1e6) - np.cos(1e6 + 100))),
    ],
)
@pytest.mark.parametrize("rtol", [1e-4, 1e-6])
def test_a_tiny_value_that_matters_is_followed(tmp_path, model, expected, rtol):
    x = course(tmp_path, model, [100], rtol=rtol)
    assert x == pytest.approx(expected, rel=1000 * rtol, abs=0)


@pytest.mark.parametrize(
    ("model", "expected"),
    [
        ("S + I -> 2 I; S * I; I -> ; I; S = 1; I = 1", {"I"}),
        ("-> V; I; T -> I; T * V; V -> ; V; T = 1; I = 1; V = 1", {"I", "V"}),
        ("E + S -> C; E * S - C; C -> E + P; C; P -> S; P; E = 1; S = 1; C = 0; P = 0", set()),
        ("2 A -> B; A^2 - B; A = 1; B = 0", set()),
        ("-> M; 1 / (1 + P^2); -> P; M; M -> ; M; P -> ; P; M = 0; P = 0", set()),
    ],
)
def test_which_states_can_multiply(tmp_path, model, expected):
    system = System(read_model(model_file(tmp_path, model)), [], [])
    assert {x.name for x in system.autocatalysis.states} == expected


def test_slopes_hold_where_an_experiment_is_solved_again(tmp_path):
    model = "x' = piecewise(-a, time < 10, b) * x; x = 1; a = 4; b = 4.1"
    parameters = ["a|lin|1|9|4|1", "b|lin|1|9|4.1|1"]
    problem = problem_of(tmp_path, model, parameters, ["o|x|1|lin|normal"], [("o", 20, 0)])
    np.testing.assert_allclose(
        gradients(problem, nominal(problem))[0] / exp(1), [-10 * exp(1), 10 * exp(1)], rtol=0.01
    )


@pytest.mark.parametrize("rate", ["V * A / (A + B)", "A / (A + B) * V / 2", "V * (ln(B) + 1)"])
def test_a_reaction_that_is_off_has_rate_zero(tmp_path, rate):
    model = f"-> A; 1 - A; A -> ; {rate}; -> B; 0.1; A = 0; B = 0; V = 0"
    assert course(tmp_path, model, [1], "A") == pytest.approx(1 - exp(-1), rel=1e-5)


@pytest.mark.parametrize("signal", ["A", "A + seen * W"])
def test_a_sink_that_is_not_measured_need_not_come_to_rest(tmp_path, signal):
    model = "-> A; 1; A -> W; 0.5 * A; W -> ; kw * W; A = 0; W = 0; kw = 0"
    parameters = ["kw|lin|0|1|0|1", "seen|lin|0|1|0|1"]
    points = [("o", "inf", 2)]
    problem = problem_of(tmp_path, model, parameters, [f"o|{signal}|1|lin|normal"], points)
    assert problem.score().chi2[0] == pytest.approx(0, abs=1e-10)


def test_what_blows_up_unseen_fails_nothing():
    problem = toposieve.load(FAULTS / "member_blows_up" / "problem.yaml")
    assert problem.score(pd.DataFrame({"k2": [0], "kc": [0]})).chi2[0] < 1e-6


@pytest.mark.parametrize("rtol", RTOLS)
def test_what_blows_up_fails_only_the_vectors_that_see_it(tmp_path, rtol):
    model = "A' = -A + k * Y; Y' = X - Y; X' = X^2; A = 1; X = 1; Y = 0; k = 1"
    points = [("o", 0.5, exp(-0.5)), ("o", 2, exp(-2))]
    problem = problem_of(tmp_path, model, ["k|lin|0|1|1|1"], ["o|A|1|lin|normal"], points)
    chi2 = problem.score(pd.DataFrame({"k": [1, 0, 1e-9, 0] * 5}), rtol=rtol).chi2
    np.testing.assert_allclose(chi2, [np.nan, 0, np.nan, 0] * 5, atol=1e-6)
