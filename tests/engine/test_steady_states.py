"""A steady state is the one that the dynamics reach."""

from math import inf

import numpy as np
import pandas as pd
import pytest
from petab_files import write_problem
from written_models import PARAMETERS, course, model_file

import toposieve

REACHED = [
    ("x' = x * (1 - x); x = 0.01", 1),
    ("x' = x * (1 - x); x = 1e-12", 1),
    ("x' = x * (1 - x); x = 0", 0),
    ("x' = 1e-9 * x * (1 - x); x = 1e-3", 1),
    ("x' = 1e9 * x * (1 - x / 1e-15); x = 1e-18", 1e-15),
    ("x' = x * (1 - x / 1e20); x = 1", 1e20),
    ("x' = 1e-5 * x * (1 - x); x = 1e-12; y' = 1e3 * (1 - y); y = 0", 1),
    ("x' = x * (1 - x); x = 1e-12; y' = y * (1 - y); y = 1e-12", 1),
    ("x' = x * (x - 1) * (2 - x); x = 1.000001", 2),
    ("x' = x * (x - 1) * (2 - x); x = 0.999999", 0),
    ("x' = y; y' = 1 - x - 0.01 * y; x = 0; y = 0", 1),
    ("x' = u - x; x = 0; u = 0; at time >= 10: u = 1", 1),
    ("x' = u - x; x = 0; u = 0; at time > 1e7: u = 1", 1),
    ("x' = piecewise(1, time > 10, 0) - x; x = 0", 1),
    ("x' = 1 / (1 + exp(1000 - time)) - x; x = 0", 1),
    ("x' = time^8 / (1e24 + time^8) - x; x = 0", 1),
    ("x' = u - x; x = 0; u = 0; c' = 1e-3 * (2 - c); c = 0; at c > 1: u = 1", 1),
    ("x' = exp(-time); x = 0", 1),
    ("x = 2", 2),
]
RESTLESS = [
    "x' = y; y' = -x; x = 1; y = 0",
    "x' = y; y' = 5 * (1 - x^2) * y - x; x = 1e-10; y = 0",
    "x' = 1 + x^2 * y - 4 * x; y' = 3 * x - x^2 * y; x = 1.000001; y = 3",
    "x' = 1; x = 0",
    "x' = x; x = 1",
    "x' = exp(-x); x = 1",
    "x' = 1e-9; x = 1; y' = 1 - y; y = 0",
    "x' = sin(time) - x; x = 0",
    "x' = 1 - x; x = 0; at x > 0.9: x = 0",
]


@pytest.mark.parametrize(("model", "expected"), REACHED)
def test_the_state_that_is_reached(tmp_path, model, expected):
    assert course(tmp_path, model, [inf]) == pytest.approx(expected, 1e-5, 1e-9 * (not expected))


@pytest.mark.parametrize("model", RESTLESS)
def test_a_system_that_never_rests_says_so(tmp_path, caplog, model):
    assert np.isnan(course(tmp_path, model, [inf])).all()
    assert "no steady state" in caplog.text


@pytest.mark.parametrize(
    ("model", "weights"),
    [
        ("A -> B; a*A - b*B; B -> C; c*B - d*C; C -> A; e*C - f*A", [1, 1, 1]),
        ("A -> B; a*A; B -> C; c*B; C -> A; e*C", [1, 1, 1]),
        ("A + B -> C; a*A*B - b*C; A -> B; c*A - d*B; C -> 2 A; e*C", [1, 1, 2]),
        ("A -> B; a*A/(0.1 + A); B -> C; c*B*B - d*C; C -> A; e*C*(1 + A)", [1, 1, 1]),
    ],
)
def test_totals_are_kept_to_rounding_when_rates_span_eight_decades(tmp_path, model, weights):
    path = model_file(tmp_path, f"{model}; A=1; B=2; C=0; a=1; b=1; c=1; d=1; e=1; f=1")
    rates = pd.DataFrame(10 ** np.random.default_rng(0).uniform(-4, 4, (200, 6)), None, [*"abcdef"])
    states = toposieve.simulate(path, [inf], rates, ["A", "B", "C"])[:, 0]
    np.testing.assert_allclose(states @ weights, 3, rtol=2e-10)


def test_a_linear_cycle_shares_its_total_by_residence_time(tmp_path):
    path = model_file(tmp_path, "A -> B; a*A; B -> C; b*B; C -> A; c*C; A=1;B=0;C=0;a=1;b=1;c=1")
    rates = pd.DataFrame(10 ** np.random.default_rng(1).uniform(-4, 4, (200, 3)), None, [*"abc"])
    stay = 1 / rates.to_numpy()
    states = toposieve.simulate(path, [inf], rates, ["A", "B", "C"])[:, 0]
    np.testing.assert_allclose(states, stay / stay.sum(axis=1, keepdims=True), rtol=1e-6)


def test_transport_between_volumes_conserves_the_amount(tmp_path):
    model = """compartment small = 1, large = 10; species A in small = 11, B in large = 0
    A -> B; A - B"""
    path = model_file(tmp_path, model)
    a, b, amount = toposieve.simulate(path, [0, 0.5, 3, inf], None, ["[A]", "[B]", "B"])[0].T
    np.testing.assert_allclose([a + 10 * b, a + amount], 11, rtol=1e-12)
    assert (a[-1], b[-1]) == pytest.approx((1, 1))


@pytest.mark.parametrize("back", ["B", "B^2"])
def test_a_switch_off_that_splits_the_network_leaves_each_part_its_total(tmp_path, back):
    model = f"A -> B; A - {back}; B -> C; k*(B - C); C -> D; C - D; A=2; B=0; C=6; D=0; k=1"
    table = pd.DataFrame({"k": [0, 1]})
    split, whole = toposieve.simulate(model_file(tmp_path, model), [inf], table, [*"ABCD"])[:, 0]
    np.testing.assert_allclose(split, [1, 1, 3, 3], rtol=1e-6)
    assert (whole.sum(), whole[1]) == pytest.approx((8, whole[3]))


def after_resting(folder, model, condition, points):
    """The simulated (formula, time) `points` of the condition `after`, at rest in `before`."""
    observables = [f"o{index}|{formula}|1" for index, (formula, _) in enumerate(points)]
    rows = [f"o{index}|before|after|{time}|1" for index, (_, time) in enumerate(points)]
    head = "observableId|preequilibrationConditionId|simulationConditionId|time|measurement"
    path = write_problem(
        folder,
        model=model,
        condition=condition,
        parameter=f"{PARAMETERS}\nk|lin|0|2|1|1",
        observable="\n".join(["observableId|observableFormula|noiseFormula", *observables]),
        measurement="\n".join([head, *rows]),
    )
    return toposieve.load(path).simulate().simulation.tolist()


def test_resetting_a_species_changes_the_conserved_total(tmp_path):
    model = "A -> B; k * (A - B); A = 2; B = 0; k = 1"
    points = [("A", 0), ("B", 0), ("A", "inf"), ("B", "inf")]
    values = after_resting(tmp_path, model, "conditionId|A\nbefore|2\nafter|5", points)
    assert values == pytest.approx([5, 1, 3, 3])


def test_a_drug_arrives_while_the_rest_keeps_its_steady_value(tmp_path):
    model = "-> A; 2 * k - A; A + drug -> ; A * drug; A = 0; drug = 3; k = 1"
    condition = "conditionId|drug\nbefore|0\nafter|10"
    values = after_resting(tmp_path, model, condition, [("drug", 0), ("A", 0)])
    assert values == pytest.approx([10, 2])


def test_a_dose_time_set_after_resting_counts_from_the_new_start(tmp_path):
    model = "u := piecewise(1, time >= start, 0); -> A; k * u - A; A = 0; start = 0; k = 1"
    points = [("u", 0), ("u", 3.99), ("u", 4), ("A", 4), ("A", 5)]
    values = after_resting(tmp_path, model, "conditionId|start\nbefore|0\nafter|4", points)
    assert values == pytest.approx([0, 0, 1, np.exp(-4), 1 + np.exp(-5) - np.exp(-1)], rel=1e-5)
