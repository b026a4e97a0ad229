"""Which parameters reach which measurements, held against solves of random sparse models."""

import re

import numpy as np
import pytest
from petab_files import write_problem
from written_models import PARAMETERS, gradients, problem_of

import toposieve
from toposieve.problem.box import Box
from toposieve.problem.evaluator import Accuracy
from toposieve.structure.sparsity import members, sparsity_of

STATES, EXPERIMENTS = 5, 4


def random_problem(folder, rng):
    """Every state decays and every input saturates, so that there is always a steady state."""
    names, lines = [], ["dose = 0; drug = 0; local = 1; gain = 1"]

    def new(kind):
        """Sometimes one that has a part already, so that a scale may be a rate as well."""
        if names and rng.random() < 0.2:
            return rng.choice(names)
        names.append(f"{kind}{len(names)}")
        return names[-1]

    def state():
        return f"x{rng.integers(STATES)}"

    for index in range(STATES):
        source = f"x{rng.integers(index)}" if index else "dose"
        inputs = [
            f"{new('k')} * dose",
            f"{new('k')} * {source} / ({new('K')} + {source})",
            f"{new('k')} * drug * {source}^2 / (1 + {source}^2)",
            f"{new('k')} * local / (1 + {source})",
            f"{new('k')} * tanh({source}) * exp(-drug * {new('k')})",
        ]
        chosen = " + ".join(rng.choice(inputs, rng.integers(1, 3), replace=False))
        start = rng.choice(["0", "0", "1", new("start")])
        lines.append(f"x{index}' = {chosen} - {new('d')} * x{index}; x{index} = {start}")
    lines += [
        rng.choice(
            [
                f"at time > 1 + {new('when')} / 3: {state()} = {new('jump')}",
                f"at time > 1.3 && dose > 0: local = local * {new('fold')}",
                f"at time > 0.7 && drug > 0: gain = {new('fold')}",
                "",
            ]
        )
    ]
    lines += [f"{name} = 1" for name in names if name in re.findall(r"\w+", " ".join(lines))]

    conditions = ["conditionId|dose|drug|local|gain"]
    for index in range(EXPERIMENTS):
        cells = (
            rng.choice(["0", "2", new("dose")]),
            rng.choice(["0", "0", "1"]),
            rng.choice(["0", "1", new("local")]),
            rng.choice(["1", new("gain")]),
        )
        conditions.append("|".join([f"c{index}", *cells]))
    observables = ["observableId|observableFormula|noiseFormula|observableTransformation"]
    for index in range(3):
        formula, scale = rng.permutation(
            [
                (f"{new('s')} * {state()} + {new('b')}", "log"),
                (f"gain * {state()} + {state()}", "lin"),
                (f"{state()} / ({new('h')} + {state()}) + local", "lin"),
            ]
        )[0]
        noise = rng.choice(["0.5", new("sd"), f"{new('sd')} + 0.1 * {state()}"])
        observables.append(f"y{index}|{formula}|{noise}|{scale}")
    rows = ["observableId|preequilibrationConditionId|simulationConditionId|time|measurement"]
    for index in range(EXPERIMENTS):
        before = rng.choice(["", "", "c0", "c1"])
        for observable in rng.choice(3, rng.integers(1, 3), replace=False):
            times = [0.5, 2.1, 4, *(["inf"] if rng.random() < 0.15 else [])]
            rows += [f"y{observable}|{before}|c{index}|{t}|{rng.uniform(0.5, 3)}" for t in times]
    used = sorted({*names} & {*re.findall(r"\w+", " ".join(lines + conditions + observables))})
    path = write_problem(
        folder,
        model="\n".join(lines),
        parameter="\n".join([PARAMETERS, *(f"{name}|log|0.3|3|1|1" for name in used)]),
        condition="\n".join(conditions),
        observable="\n".join(observables),
        measurement="\n".join(rows),
    )
    return toposieve.load(path)


@pytest.mark.parametrize("seed", range(12))
def test_random_sparse_models(tmp_path, seed):
    rng = np.random.default_rng(seed)
    problem = random_problem(tmp_path, rng)
    box, sparsity = Box.of(problem.study.parameters), sparsity_of(problem.study)
    count, step = len(box.lower), 1e-3
    point = box.from_unit(rng.random((1, count)))
    up, down = (
        problem.evaluator(point * np.exp(sign * step * np.eye(count)), rtol=1e-11, details=True)
        for sign in (1, -1)
    )
    assert not (up.failed | down.failed).any()

    # Whatever moves a measurement is said to reach it, or to need no solve.
    moves = abs(up.simulations - down.simulations) + abs(up.sigmas - down.sigmas) > 1e-7
    for measurement, dynamic in enumerate(sparsity.dynamic):
        claimed = members(dynamic | sparsity.observational)
        assert set(np.flatnonzero(moves[:, measurement])) <= set(claimed)

    # What is said to need no solve can be moved far after it, as the inner fit does.
    free = np.ones(point.shape, bool)
    models = problem.evaluator.local_models(box, point, free, Accuracy(1e-9))
    assert (models.values != point).any() and (models.evaluations == 1).all()
    assert models.cost == pytest.approx(problem.evaluator(models.values, rtol=1e-9).cost, abs=1e-5)

    assert models.price[0] < count - len(members(sparsity.observational))  # solves are shared
    expected = (up.cost - down.cost) / (2 * step)
    found = gradients(problem, point, rtol=1e-8)[0]
    np.testing.assert_allclose(found, expected, rtol=1e-3, atol=1e-4 * abs(expected).max())


@pytest.mark.parametrize(
    ("use", "needs_a_solve"),
    [
        ("x' = -x; x = 1", False),
        ("x' = -x; x = 1; unseen' = s - unseen; unseen = 0", True),
        ("x' = -s * x; x = 1", True),
        ("x' = -x; x = s", True),
        ("x' = -rate * x; x = 1; rate = 2 * s", True),
        ("x' = -rate * x; x = 1; rate := 2 * s", True),
        ("x' = -x; x = 1; at time > s: x = 1", True),
        ("x' = -x; x = 1; at time > 1: x = s", True),
        ("x' = -x; x = 1; at z > 1: x = 1; z' = s; z = 0", True),
        ("x' = -x; x = 1; at time > 1: s = 2 * s", True),
        ("x' = piecewise(1, time > s, 0); x = 0", True),
        ("compartment v = s; species x in v = 1; -> x; 1", True),
    ],
)
def test_a_scale_that_a_solve_also_depends_on_is_not_observational(tmp_path, use, needs_a_solve):
    points = [("y", 2, 1)]
    problem = problem_of(tmp_path, f"s = 1; {use}", ["s|lin|0.5|1.5|1|1"], ["y|s * x|1"], points)
    sparsity = sparsity_of(problem.study)
    assert (sparsity.dynamic, sparsity.observational) == ([needs_a_solve], not needs_a_solve)
