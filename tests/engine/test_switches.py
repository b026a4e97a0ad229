"""Pulses, events and sharp bends, none of which a step may overlook."""

from itertools import pairwise
from math import acos, comb, exp, log, pi, sqrt

import numpy as np
import pandas as pd
import pytest
from written_models import course, model_file

import toposieve

PULSES = [
    "x' = piecewise(100, time >= 3 && time < 3.01, 0)",
    "x' = u; u = 0; at time >= 3: u = 100; at time >= 3.01: u = 0",
    "x' = piecewise(100, abs(time - 3.005) < 0.005, 0)",
    "x' = piecewise(100, floor(100 * time) == 300, 0)",
    "x' = piecewise(25, rem(time + 1, 3) < 0.04 / 3, 0)",
    "x' = piecewise(100, (time - 3) * (time - 3.01) < 0, 0)",
    "x' = piecewise(100, clock > 3 && clock < 3.01, 0); clock' = 1; clock = 0",
    "x' = 200 * max(0, 1 - 200 * abs(time - 3))",
    "x' = 50 * (tanh(1e4 * (time - 3)) - tanh(1e4 * (time - 3.01)))",
    "x' = 100 / (1 + exp(-1e3 * (time - 3))) - 100 / (1 + exp(-1e3 * (time - 3.01)))",
    "x' = exp(-((time - 3.3) / 0.01)^2) / (0.01 * sqrt(pi))",
]


@pytest.mark.parametrize("model", PULSES)
def test_a_brief_pulse_delivers_its_dose_whatever_the_output_times(tmp_path, model):
    for times in ([10], [3, 10], [2.9, 3.005, 3.01, 10], np.linspace(0, 10, 101)):
        assert course(tmp_path, f"{model}; x = 0", times)[-1] == pytest.approx(1, rel=1e-5)


@pytest.mark.parametrize("level", [0, 0.99, 0.999999])
def test_every_crest_of_a_wave_is_found(tmp_path, level):
    model = f"x' = piecewise(1, sin(time) > {level}, 0); x = 0"
    assert course(tmp_path, model, [32 * pi]) == pytest.approx(32 * acos(level), rel=1e-6)


def test_each_row_has_its_pulse_at_its_own_time(tmp_path):
    model = "x' = piecewise(1, time > on && time < on + 1e-3, 0) - x; x = 0; on = 1"
    on = np.linspace(0.1, 4.9, 19)
    x = toposieve.simulate(model_file(tmp_path, model), [5], pd.DataFrame({"on": on}), ["x"])
    np.testing.assert_allclose(x.ravel(), np.exp(on - 5) * np.expm1(1e-3), rtol=1e-5)


def test_a_hundred_doses_by_one_event(tmp_path):
    model = "x' = -x; x = 0; next = 1; at time >= next: x = x + 1, next = next + 1"
    assert course(tmp_path, model, [100.5]) == pytest.approx(exp(-0.5) / (1 - exp(-1)), rel=1e-5)


def test_resets_that_pile_up_end_where_they_no_longer_suffice(tmp_path):
    model = "x' = 1; x = 0; top' = -1; top = 2; at x > top: x = 0"
    assert course(tmp_path, model, [1.25, 5]) == pytest.approx([0.25, 3], rel=1e-6)


def test_a_state_event_is_located_every_time(tmp_path):
    model = "x' = x; x = 1; at x > 2: x = 1"
    assert course(tmp_path, model, [20.5 * log(2)]) == pytest.approx(sqrt(2), rel=1e-4)


def test_events_at_one_instant_fire_by_priority_and_set_each_other_off(tmp_path):
    model = """x = 1
    at time > 1, priority = 1, fromTrigger = false: x = 10 * x
    at time > 1, priority = 2, fromTrigger = false: x = x + 1
    at x > 15: x = -x"""
    assert course(tmp_path, model, [0.5, 2]).tolist() == [1, -20]


@pytest.mark.parametrize(
    "rate",
    [
        "piecewise(-1, x > 0, 0)",
        "piecewise(0, x <= 0, -1)",
        "-sqrt(x)",
        "-x^0.3",
        "-x / (1e-4 + x)",
        "-x / (1e-9 + x)",
        "-1 / (1 + 1e-6 / x)",
        "-x^2 / (1e-12 + x^2)",
        "-x^1.5 / (1e-9 + x^1.5)",
        "-tanh(1e4 * x)",
    ],
)
@pytest.mark.parametrize("rtol", [1e-3, 1e-6])
def test_a_drain_stops_when_nothing_is_left(tmp_path, rate, rtol):
    assert course(tmp_path, f"x' = {rate}; x = 1", [5], rtol=rtol) == pytest.approx(0, abs=1e-4)


def test_a_saturated_enzyme_settles_at_its_michaelis_constant(tmp_path):
    path = model_file(tmp_path, "x' = 0.5 - x / (K + x); x = 1; K = 1")
    table = pd.DataFrame({"K": np.logspace(-8, -2, 25)})
    x = toposieve.simulate(path, [5], table, ["x"], rtol=1e-4)
    np.testing.assert_allclose(x.ravel(), table.K, rtol=1e-2)


def test_a_state_may_still_turn_negative_where_its_dynamics_say_so(tmp_path):
    path = model_file(tmp_path, "x' = y; y' = -x + 1e-9 * y / (1 + y^2); x = 0; y = 1")
    times = np.linspace(0, 20, 9)
    y = toposieve.simulate(path, times, None, ["y"]).ravel()
    np.testing.assert_allclose(y, np.cos(times), atol=1e-4)


@pytest.mark.parametrize(
    ("model", "reason"),
    [
        ("x' = -1; x = 1; n = 0; at x < 0: x = 1e-300, n = n + 1", "chatters"),
        ("x' = v; v' = -9.81; x = 1; v = 0; at x < 0: v = -0.7 * v", "without end"),
        ("x' = v; v' = -9.81; x = 1; v = 0; at x < 0: x = 0, v = -0.7 * v", "without end"),
        ("x' = v; v' = -9.81; x = 3; v = 0; at x < 1: v = -0.02 * v", "without end"),
        ("x = 0; at time > 1: x = 1; at x > 0.5: x = -1; at x < -0.5: x = 1", "without end"),
        ("x' = x^2; x = 1", "blows up"),
    ],
)
def test_what_cannot_be_followed_fails_with_its_reason(tmp_path, caplog, model, reason):
    assert np.isnan(course(tmp_path, model, [5])).all()
    assert reason in caplog.text


@pytest.mark.parametrize(
    ("model", "expected"),
    [
        ("x' = 0.2 - piecewise(1.2, x > 0, 0); x = 4", [3, 1, 0, 0]),
        ("x' = 0.25 * time - piecewise(1, x > 0, 0); x = 0", [0, 0, 0.125, 2]),
        ("x' = 1 - piecewise(2, x > 0, -2, x < 0, 0); x = 2", [1, 0, 0, 0]),
        ("x' = piecewise(2, x < 3, -1); x = 0", [2, 3, 3, 3]),
        ("x' = piecewise(3, x^2 < time + 1, 0); x = 0", np.sqrt([2, 4, 6, 9])),
        ("-> A; 1; A -> x; piecewise(3, A > 0, 0); A = 4; x = 0", [3, 7, 9, 12]),
        (
            "-> A; 1; A -> B; piecewise(3, A > 0, 0); B -> x; piecewise(2, B > 0, 0); "
            "A = 4; B = 0; x = 0",
            [2, 6, 9, 12],
        ),
        ("x' = time - 4; x = 2; at x < 0: x = 0", [0, 0, 0.5, 8]),
        ("x' = 2; x = 0; top = 3; at x > top: x = top", [2, 3, 3, 3]),
    ],
)
@pytest.mark.parametrize("rtol", [1e-3, 1e-6])
def test_a_state_stays_on_a_switch_while_it_is_pushed_there(tmp_path, model, expected, rtol):
    x = course(tmp_path, model, [1, 3, 5, 8], rtol=rtol)
    np.testing.assert_allclose(x, expected, atol=10 * rtol)


@pytest.mark.parametrize("end", [1, 100, 1e4])
def test_a_clamp_does_not_disturb_a_state_that_decays(tmp_path, end):
    model = "x' = y - 100 * x; y' = -3 * y; x = 1; y = 1; at x < 0: x = 0"
    assert course(tmp_path, model, [1, end])[0] == pytest.approx(exp(-3) / 97, rel=1e-5)


@pytest.mark.parametrize("rtol", [1e-4, 1e-6])
def test_a_wave_sharpened_into_pulses_is_followed(tmp_path, rtol):
    # Over each half period, sin^2n averages C(2n, n) / 4^n.
    end = 100 * np.pi
    reached = course(tmp_path, "x = 0; x' = sin(time)^100", [end], rtol=rtol)
    np.testing.assert_allclose(reached, end * comb(100, 50) / 4**50, rtol=50 * rtol)


def test_a_late_ramp_is_followed_as_far_as_the_rounding_of_time_allows(tmp_path):
    chain = "; ".join(f"{b} = 0; {b}' = 1e3 * ({a} - {b})" for a, b in pairwise("uabcde"))
    model = (
        f"u := piecewise(sin(100 * (time - 1799.99)), time > 1799.99, 0); {chain}; x = 0; x' = u"
    )
    reached = course(tmp_path, model, [1800], rtol=1e-12)
    np.testing.assert_allclose(reached, (1 - np.cos(1)) / 100, rtol=1e-8)
