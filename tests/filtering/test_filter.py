"""The filter on problems whose viable submodels are known."""

from itertools import product

import numpy as np
import pandas as pd
import pytest
from scipy.stats import chi2
from written_models import EXAMPLES, problem_of

import toposieve


def kept(table):
    return {frozenset(filter(None, cell.split(";"))) for cell in table.kept.fillna("")}


def sets(*names):
    return {frozenset(each.split()) for each in names}


def levels(folder, data, noise="0.1", hypotheses=None, parameters=None, formulas=None):
    """Each parameter a, b, ... is measured directly; `data` has its replicates."""
    parameters = parameters or [f"{name}|lin|-5|5|0.5|1" for name in data]
    return problem_of(
        folder,
        "x' = 1 - x; x = 1",
        [*parameters, *(["s|log10|1e-3|10|1|1"] if noise == "s" else [])],
        [f"y_{name}|x * ({(formulas or {}).get(name, name)})|{noise}" for name in data],
        [(f"y_{name}", 1, value) for name in data for value in np.atleast_1d(data[name])],
        hypotheses or "\n".join(["parameterId", *(row.split("|")[0] for row in parameters)]),
    )


@pytest.fixture(scope="module")
def waves():
    problem = toposieve.load(EXAMPLES / "waves" / "problem.yaml")
    return problem, problem.filter(workers=1)


def test_waves_has_exactly_the_viable_submodels_of_the_closed_form(waves):
    problem, result = waves
    exact = pd.read_csv(EXAMPLES / "waves" / "exact.tsv", sep="\t")
    limit = chi2.ppf(0.95, len(problem.study.measurements))
    assert kept(result.viable) == kept(exact[exact.chi2 <= limit])
    assert (result.counts["viable"], len(result.submodels), result.complete) == (256, 1024, True)
    assert (problem.score(result.viable, rtol=1e-9).chi2 <= limit).all()
    np.testing.assert_allclose(problem.score(result.viable).nllh, result.viable.nllh, atol=1e-3)


def test_the_number_of_workers_changes_nothing(waves):
    problem, result = waves
    other = problem.filter(workers=3)
    assert other.viable.equals(result.viable) and other.submodels.equals(result.submodels)


def test_a_viable_submodel_is_found_though_no_parent_is():
    result = toposieve.load(EXAMPLES / "ligand" / "problem.yaml").filter(workers=1)
    assert kept(result.viable) == sets("", "k1 k2")


def test_a_submodel_without_parameters_and_a_hopeless_one_are_both_listed(tmp_path):
    result = levels(tmp_path, {"a": 0.05}, parameters=["a|lin|3|5|4|1"]).filter(workers=1)
    table = result.submodels.set_index("kept")
    assert table.status.to_dict() == {"": "viable", "a": "no fit found"}
    assert result.viable.chi2.tolist() == pytest.approx([0.25])
    assert table.evaluations["a"] > 0 and "870" in table.reason["a"]


def test_a_root_that_cannot_fit_is_explained(tmp_path):
    result = levels(tmp_path, {"a": [1, 2], "b": 1}).filter(workers=1)
    assert result.viable.empty and len(result.submodels) == 4
    assert (result.needed, result.excluded) == ([], [])
    for words in ("χ² = 50", "limit of 7.81", "worst: y_a", "try"):
        assert words in result.summary


def test_error_bars_that_let_everything_fit_are_pointed_out(tmp_path):
    result = levels(tmp_path, {"a": 1, "b": 2}, noise="30").filter(workers=1)
    assert result.counts["viable"] == 4
    assert "decide little" in result.summary and "χ² per data point" in result.summary


def test_an_off_value_may_be_infinite(tmp_path):
    problem = levels(
        tmp_path,
        {"K": 1, "J": 0.5},
        noise="0.01",
        hypotheses="parameterId|offValue\nK|inf\nJ|inf",
        parameters=["K|log10|0.1|2|1|1", "J|log10|0.1|2|1|1"],
        formulas={name: f"{name}^2 / ({name}^2 + x^2)" for name in "KJ"},
    )
    result = problem.filter(tmp_path / "run", workers=1)
    assert kept(result.viable) == sets("J") and result.viable.K[0] == np.inf
    assert problem.score(tmp_path / "run" / "viable.tsv").chi2[0] == pytest.approx(
        result.viable.chi2[0]
    )


def test_a_switch_off_that_splits_the_network(tmp_path):
    model = (
        "A -> B; A - B; B -> C; link * (B - C); C -> D; k * C - D; A=2; B=0; C=6; D=0; link=1; k=1"
    )
    parameters, points = (
        ["link|log10|0.1|10|1|1", "k|log10|0.1|10|2|1"],
        [("a", "inf", 1), ("c", "inf", 3)],
    )
    observables, hypotheses = ["a|A|0.05", "c|C|0.05"], "parameterId\nlink\nk"
    result = problem_of(tmp_path, model, parameters, observables, points, hypotheses).filter(
        workers=1
    )
    assert kept(result.viable) == sets("k")


def test_what_requires_another_is_never_on_without_it(tmp_path):
    hypotheses = "parameterId|requires\na|\nb|a\nc|"
    result = levels(tmp_path, {"a": 0, "b": 1, "c": 0}, hypotheses=hypotheses).filter(workers=1)
    assert kept(result.viable) == sets("a b", "a b c")
    assert sum(result.counts.values()) == 6 and result.needed == ["a", "b"]


def test_grouped_parameters_switch_together(tmp_path):
    hypotheses = "parameterId|hypothesisId\na|pair\nb|pair\nc|"
    result = levels(tmp_path, {"a": 0, "b": 1, "c": 0}, hypotheses=hypotheses).filter(workers=1)
    assert kept(result.viable) == sets("pair", "pair c")


def test_a_fixed_parameter_can_be_switched(tmp_path):
    parameters = ["a|lin|0|5|2|0", "b|lin|0|5|2|0"]
    problem = levels(tmp_path, {"a": 2, "b": 0}, parameters=parameters)
    result = problem.filter(workers=1)
    assert kept(result.viable) == sets("a") and result.excluded == ["b"]
    assert problem.score(result.viable).chi2.tolist() == [0]


def test_what_changes_nothing_is_irrelevant_and_counts_twice(tmp_path):
    parameters = [f"{name}|log10|0.1|10|1|1" for name in ("on", "off")]
    model, points = "A -> B; on * A; B -> A; off * B; A=1; B=0; on=1; off=1", [("y", 1, 1)]
    problem = problem_of(tmp_path, model, parameters, ["y|A|0.001"], points, "parameterId\non\noff")
    result = problem.filter(workers=1)
    assert result.viable[["kept", "irrelevant"]].to_numpy().tolist() == [["", "off"]]
    assert result.counts["viable"] == 2


@pytest.mark.parametrize("seed", range(4))
def test_estimated_noise_against_the_closed_form(tmp_path, seed):
    rng = np.random.default_rng(seed)
    data = dict(
        zip("abcde", rng.normal([[0], [0.1], [0.15], [0.2], [1]], 0.1, (5, 4)), strict=True)
    )
    nllh = {}
    for on in product([0, 1], repeat=5):
        misfit = np.mean(
            [(y - y.mean() * is_on) ** 2 for y, is_on in zip(data.values(), on, strict=True)]
        )
        nllh[frozenset(np.array([*data])[np.flatnonzero(on)])] = 10 * np.log(misfit)
    limit = min(nllh.values()) + chi2.ppf(0.95, 5) / 2
    result = levels(tmp_path, data, noise="s").filter(workers=1, seed=seed)
    assert kept(result.viable) == {each for each, value in nllh.items() if value <= limit}


def test_a_better_fit_by_a_submodel_revises_the_verdict_on_the_root(tmp_path):
    data = {"a": [0.01, -0.01, 0.02, -0.02], "b": [1.01, 0.99]}
    parameters = ["a|lin|1|5|2|1", "b|lin|0.5|5|2|1"]
    result = levels(tmp_path, data, noise="s", parameters=parameters).filter(workers=1)
    assert kept(result.viable) == sets("b")


def test_failed_solves_are_counted_and_shown(tmp_path):
    model, parameters = (
        "x' = k * x^2 - d * x; x = 1; k = 1; d = 1",
        ["k|lin|2|3|2|1", "d|lin|1|5|4|1"],
    )
    problem = problem_of(tmp_path, model, parameters, ["y|x|0.1"], [("y", 2, 0)], "parameterId\nd")
    result = problem.filter(workers=1)
    row = result.submodels.set_index("kept").loc[""]
    assert row.status == "could not simulate" and not result.needed
    assert "It is open whether d is required" in result.summary
    assert row.failed_solves > 0 and "solves failed" in result.summary


def test_a_space_too_large_to_list_gives_its_minimal_submodels(tmp_path):
    names = [f"p{index}" for index in range(26)]
    data = dict.fromkeys(names[:24], 0) | {"p0": 2, "p1": 2, "p2": 2}
    formulas = {"p1": "p1 + p24", "p2": "p2 + p25"}
    parameters = [f"{name}|lin|-5|5|0.5|1" for name in names]
    result = levels(tmp_path, data, parameters=parameters, formulas=formulas).filter(workers=1)
    expected = sets("p0 p1 p2", "p0 p24 p2", "p0 p1 p25", "p0 p24 p25")
    assert set(map(frozenset, result.minimal)) == expected
    assert (result.needed, result.complete) == (["p0"], False)
    assert result.either == []
    assert sum(result.counts.values()) == 2**26


@pytest.mark.parametrize("noise", ["0.1|log10|normal", "0.2 * x"])
def test_a_decay_measured_over_thirteen_decades(tmp_path, noise):
    parameters = ["k|log10|1e-3|1|1|1", "d|log10|0.01|100|2|1"]
    points = [("y", time, np.exp(-time)) for time in (1, 10, 20, 30)]
    model, hypotheses = "x' = k - d * x; x = 1; k = 1; d = 1", "parameterId\nk\nd"
    problem = problem_of(tmp_path, model, parameters, [f"y|x|{noise}"], points, hypotheses)
    assert problem.score(pd.DataFrame({"k": [0], "d": [1]})).chi2[0] < 1e-6
    assert kept(problem.filter(workers=1).viable) == sets("d")


def test_submodels_are_tried_though_the_root_never_solves(tmp_path):
    parameters, points = ["k|lin|2|3|2|1", "s|lin|0.1|1|1|1"], [("y", 2, 0.9), ("y", 3, 1.1)]
    model = "x' = k * x^2; x = 1; k = 1"
    problem = problem_of(tmp_path, model, parameters, ["y|x|s"], points, "parameterId\nk")
    assert kept(problem.filter(workers=1).viable) == sets("")


def test_a_parameter_named_like_a_result_column_is_refused(tmp_path):
    with pytest.raises(toposieve.InputError, match="rename the parameter chi2"):
        levels(tmp_path, {"chi1": 1, "chi2": 1}).filter()


def test_hypotheses_that_can_stand_in_for_each_other(tmp_path):
    parameters, formulas = [f"{name}|lin|-5|5|1|1" for name in "abc"], {"a": "a + c"}
    problem = levels(tmp_path, {"a": 2, "b": 2}, parameters=parameters, formulas=formulas)
    result = problem.filter(workers=1)
    assert (result.needed, result.either) == (["b"], [["a", "c"]])
    assert "a or c" in result.summary
