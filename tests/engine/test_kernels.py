"""The generated code: its elementary functions, and its other shapes and targets."""

import llvmlite.binding as llvm
import numpy as np
import pytest
from scipy.special import gamma
from written_models import EXAMPLES, model_file

import toposieve
from toposieve.engine import sparse_lu
from toposieve.engine.elementary import power_in_rate
from toposieve.engine.evaluator import compile_study
from toposieve.engine.instructions import Lanes
from toposieve.engine.solver import Processor
from toposieve.engine.trajectories import Trajectories
from toposieve.formats.models import read_model
from toposieve.problem.box import Box
from toposieve.problem.calculus import gradients
from toposieve.problem.expression import FUNCTIONS, ONE, add, apply, evaluate, mul, symbol, where

X, Y = symbol("x"), symbol("y")
RNG = np.random.default_rng(0)
SPECIAL = [0, 1, -1, 2, 0.5, np.nan, 5e-324, 1e-310, 1.7e308, -1.7e308]
WIDE = np.concatenate([SPECIAL, RNG.choice([-1, 1], 3000) * 10 ** RNG.uniform(-300, 300, 3000)])
MODERATE = RNG.choice([-1, 1], 3000) * 10 ** RNG.uniform(-12, 3, 3000)


def compiled(folder, formula, x, y=0.0):
    network = read_model(model_file(folder, "x = 1; y = 1"))
    values = np.stack(np.broadcast_arrays(x, y), axis=1)
    return Trajectories(network, ["x", "y"], [formula])(values, np.zeros(1), rtol=1e-6)[0].ravel()


@pytest.mark.parametrize("name", ["exp", "log", "tanh", "atan", "asin", "acos", "abs", "floor"])
def test_functions_agree_with_numpy(tmp_path, name):
    x = np.concatenate([WIDE, MODERATE, 1 + MODERATE, [709.7, -708, -744]])
    x, factor = np.append(x, [1e308, -1e308]), np.append(np.ones(len(x)), [10, 10])  # infinities
    with np.errstate(all="ignore"):
        expected = FUNCTIONS[name](x * factor)
    actual = compiled(tmp_path, apply(name, X * Y), x, factor)
    np.testing.assert_allclose(actual, expected, 2e-14, 1e-99)


@pytest.mark.parametrize("name", ["sin", "cos"])
def test_waves_agree_with_numpy(tmp_path, name):
    x = np.concatenate([[0, np.nan], MODERATE, 1e4 * MODERATE, np.pi / 2 * np.arange(-9, 9)])
    actual = compiled(tmp_path, apply(name, X), x)
    np.testing.assert_allclose(actual, FUNCTIONS[name](x), 1e-14, 1e-16)


def test_powers_agree_with_numpy(tmp_path):
    bases = [0, 1, -1, 2, -2, 0.5, -0.5, 10, np.inf, np.nan, *MODERATE[:200]]
    x, y = (each.ravel() for each in np.meshgrid(bases, [0, 1, -1, 2, 3, -3, 0.5, 2.5, -2.5, 20]))
    with np.errstate(all="ignore"):
        np.testing.assert_allclose(compiled(tmp_path, X**Y, x, y), x**y, rtol=2e-13)
        for exponent in (2, -3, 0.5, 2.5, -1.5, 0.3):
            actual = compiled(tmp_path, X**exponent, bases)
            np.testing.assert_allclose(actual, np.power(bases, exponent), rtol=2e-13)


def test_the_cheaper_power_in_rates_agrees_with_numpy(tmp_path):
    bases = [0, 1, 2, 0.5, np.inf, np.nan, 1e-300, 1e300, *abs(MODERATE[:300])]
    x, y = (each.ravel() for each in np.meshgrid(bases, [0, 1, -1, 2, 3, 0.01, -0.3, 2.5, 20]))
    x = np.where((y % 1 == 0) & (x > 0) & (x < np.inf) & (np.arange(len(x)) % 3 == 1), -x, x)
    is_number = ~np.isnan(x)
    actual = compiled(tmp_path, power_in_rate(4 * X, Y), np.minimum(x / 4, 1e308), y)
    with np.errstate(all="ignore"):
        np.testing.assert_allclose(actual[is_number], (x**y)[is_number], 5e-13, 1e-307)
    assert np.isnan(actual[~is_number]).all()


def test_signs_and_the_order_of_operations_change_no_formula(tmp_path):
    rng, parts = np.random.default_rng(0), [X, Y, ONE * 3, ONE * -0.5]
    for _ in range(300):
        a, b, c = (parts[i] * rng.choice([-1, 1]) for i in rng.integers(len(parts), size=3))
        choices = [a + b, add(a, b, c), a * b + c, mul(a, b, c), a / b, where(X < Y, a, b)]
        part = [*choices, apply("abs", a)][rng.integers(7)]
        if 0.1 < abs(evaluate(part, {"x": 0.7, "y": -1.3})) < 10:
            parts.append(part)
    network = read_model(model_file(tmp_path, "x = 0.7; y = -1.3"))
    solve = Trajectories(network, ["x", "y"], parts)
    actual = solve(np.array([[0.7, -1.3]]), np.zeros(1), rtol=1e-6)[0].ravel()
    expected = [evaluate(part, {"x": 0.7, "y": -1.3}) for part in parts]
    assert len(parts) > 150
    np.testing.assert_allclose(actual, expected, rtol=1e-11)


def test_factorials_agree_with_the_gamma_function(tmp_path):
    x = np.arange(0, 100, 0.25)
    actual = compiled(tmp_path, apply("factorial", X), x)
    np.testing.assert_allclose(actual, gamma(x + 1), rtol=1e-12)
    assert actual[40] == 3628800


@pytest.mark.parametrize(
    "name",
    ["exp", "log", "sin", "cos", "tanh", "asin", "acos", "atan", "abs", "pow", "div", "min", "max"],
)
def test_derivatives_agree_with_differences(name):
    inner = X * Y / (1 + X)
    formula = (
        apply(name, inner, X * X) if name in ("pow", "div", "min", "max") else apply(name, inner)
    )
    at = {"x": np.linspace(0.1, 2, 7), "y": 0.7}
    for variable, slope in gradients([formula], [X, Y])[0].items():
        high, low = (
            evaluate(formula, at | {variable.name: at[variable.name] + h}) for h in (1e-6, -1e-6)
        )
        np.testing.assert_allclose(evaluate(slope, at), (high - low) / 2e-6, 1e-6, 1e-8)


@pytest.fixture(scope="module")
def tor():
    """A study with a pre-equilibration, vectors from all over its bounds, and their costs."""
    study = toposieve.load(EXAMPLES / "tor_core" / "problem.yaml").study
    values = Box.of(study.parameters).from_unit(RNG.random((21, len(study.parameters))))
    cost = compile_study(study)(values, rtol=1e-6).cost
    assert np.isfinite(cost).mean() > 0.8
    return study, values, cost


@pytest.mark.parametrize("width", [1, 4, 8])
def test_the_lane_width_changes_nothing(tor, width):
    study, values, cost = tor
    evaluator = compile_study(study, Processor(Lanes(width, width)))
    np.testing.assert_allclose(evaluator(values, rtol=1e-6).cost, cost, rtol=1e-7)


def test_elimination_by_table_equals_the_written_out_one(tor, monkeypatch):
    study, values, cost = tor
    monkeypatch.setattr(sparse_lu, "_MOST_WRITTEN_OUT", 0)
    np.testing.assert_allclose(compile_study(study)(values, rtol=1e-6).cost, cost, rtol=1e-7)


def test_kernels_compile_for_arm_and_call_no_library(tmp_path):
    class Arm(Processor):
        def load(self, program):
            llvm.initialize_all_targets()
            llvm.initialize_all_asmprinters()
            machine = llvm.Target.from_triple("aarch64-linux-gnu").create_target_machine(opt=1)
            assembly.append(machine.emit_assembly(llvm.parse_assembly(program.text)))
            return super().load(program)

    assembly = []
    model = "x' = sin(time) - x^n / (1 + exp(x)); x = 1; n = 2; at x < 0.5: x = 1"
    network = read_model(model_file(tmp_path, model))
    Trajectories(network, ["n"], [X], device=Arm(Lanes(4, 4)))(
        np.ones((1, 1)), np.ones(1), rtol=1e-3
    )
    lines = [line.split() for line in assembly[0].splitlines() if line.strip()]
    assert any(words[0] == "fmla" for words in lines)
    assert all(words[1][1:].isdigit() for words in lines if words[0] == "bl")
