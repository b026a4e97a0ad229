import math

import numpy as np
import pytest

from toposieve.problem.expression import ZERO, add, apply, evaluate, symbol, walk, where
from toposieve.structure.limits import with_limits

K, J, n, x, y = map(symbol, "KJnxy")
INF, NAN = math.inf, math.nan
TIGHT = (x + y + K - ((x + y + K) ** 2 - 4 * x * y) ** 0.5) / 2


def at(formula, **values):
    values = {"K": INF, "J": 1.5, "n": 2.5, "x": 3.0, "y": 2.0} | values
    return float(evaluate(with_limits(formula, ["K", "J"]), values))


@pytest.mark.parametrize(
    ("formula", "values", "limit"),
    [
        (x / (K + x), {}, 0),
        (K / (K + x), {"x": 0}, 1),
        (K**n / (K**n + x**n), {}, 1),
        (K**n / (K**n + x**n), {"x": 0}, 1),
        (K**n / (K**n + x**n), {"n": -1}, 0),
        (K**n / (K**n + x**n), {"n": 0}, 0.5),
        (x**n / (K**n + x**n), {"x": 0}, 0),
        (1 / (1 + (x / K) ** n), {}, 1),
        (K * x / (1 + K * x), {}, 1),
        (K * x / (1 + K * x), {"x": 0}, 0),
        (K * (x / (K + x)), {}, 3),
        ((x / K) / (y / K), {}, 1.5),
        (K * (1 - apply("exp", -x / K)), {}, 3),
        (K * (K * x / (1 + K * x) - 1), {}, -1 / 3),
        (TIGHT, {}, 0),
        (TIGHT, {"x": 0}, 0),
        (K * TIGHT, {}, 6),
        (1 / (1 + apply("exp", K - x)), {}, 0),
        (apply("exp", -K * x), {"x": 0}, 1),
        (apply("tanh", K * x), {"x": -1}, -1),
        (apply("min", K * x, y), {}, 2),
        (where(x < K, y, 0), {}, 2),
        (where(x / K > 0, y, 0), {}, 2),
        (apply("floor", x / K), {}, 0),
        (K * x, {"x": -1}, -INF),
        (K * x, {"x": 0}, 0),
        (x / (K * (1 + y / J) + x), {"J": INF}, 0),
        (x / (K * (1 + y / J) + x), {"K": 1, "J": INF}, 0.75),
        (K / (K + x) * J / (J + y), {"J": INF}, 1),
        (K / (K + J), {}, 1),
        (K / (K + J), {"J": INF}, NAN),
        (apply("sin", K), {}, NAN),
        (apply("floor", 1 - x / K), {}, NAN),
    ],
    ids=str,
)
def test_limit(formula, values, limit):
    assert at(formula, **values) == pytest.approx(limit, nan_ok=True)
    finite = {"K": 0.7, "J": 1.5, "n": 2.5, "x": 3.0, "y": 2.0}
    assert at(formula, **finite) == pytest.approx(evaluate(formula, finite))


def test_branches_stay_local():
    terms = [symbol(f"x{i}") / (K + symbol(f"x{i}")) for i in range(300)]
    limited = with_limits(add(y, *terms), ["K"])
    assert limited.args[0] is y
    assert [each.args[1:] for each in limited.args[1:]] == [(ZERO, term) for term in terms]
    assert with_limits(x / (y + x), ["K"]) is x / (y + x)


def test_random_formulas_approach_their_limits():
    rng = np.random.default_rng(1)

    def formula(depth):
        if depth == 0:
            return [K, K, x, y][rng.integers(4)]
        a, b = formula(depth - 1), formula(rng.integers(depth))
        return [a + b, a * b, a / b, a / (1 + b), a**n, apply("max", a, b)][rng.integers(6)]

    checked = 0
    for _ in range(300):
        each = formula(3)
        values = {"x": rng.choice([0, 0.4]), "y": 1.3, "n": rng.choice([-1, 0, 2])}
        far = evaluate(each, {name: np.float64(v) for name, v in (values | {"K": 1e9}).items()})
        if K in walk([each]) and np.isfinite(far) and np.isfinite(limit := at(each, **values)):
            assert limit == pytest.approx(far, abs=1e-6, rel=1e-6), (each, values)
            checked += 1
    assert checked > 100
