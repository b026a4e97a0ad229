from importlib.resources import files

import numpy as np
import pandas as pd
import pytest
from petab_files import write_problem, write_tsv
from typer.testing import CliRunner

import toposieve
from toposieve.cli import app
from toposieve.errors import InputError
from toposieve.ranking import selection, standing

EXAMPLES = files("toposieve") / "examples"
HEADER = "parameterId|parameterScale|lowerBound|upperBound|nominalValue|estimate\n"


@pytest.fixture(scope="module")
def waves():
    """The problem, and every submodel's AIC and weight in closed form."""
    problem = toposieve.load(EXAMPLES / "waves/problem.yaml")
    exact = pd.read_csv(EXAMPLES / "waves/exact.tsv", sep="\t", keep_default_na=False)
    kept = exact["kept"].str.get_dummies(";")[problem.space.ids].set_index(exact["kept"])
    constant = len(problem.study.measurements) * np.log(2 * np.pi * 0.3**2)
    aic = exact["chi2"].to_numpy() + constant + 2 * kept.sum(axis=1)
    weights = np.exp(-aic / 2) / np.exp(-aic / 2).sum()
    return problem, aic.sort_values(), weights @ kept


def test_a_small_space_is_fitted_whole(waves):
    problem, aic, support = waves
    result = toposieve.rank(problem, by="aic", workers=1)
    found = result.ranking.set_index("kept")["aic"]
    assert len(found) == 1024 and list(found.index[:20]) == list(aic.index[:20])
    assert found[aic.index[:256]].to_numpy() == pytest.approx(aic[:256], abs=0.05)
    assert result.support["probability"].to_numpy() == pytest.approx(support, abs=1e-3)
    assert not result.support["error"].any()


def test_a_search_finds_the_best_and_the_support_of_the_whole_space(waves, monkeypatch):
    problem, aic, support = waves
    monkeypatch.setattr(selection, "_MOST_FITTED_WHOLE", 0)
    monkeypatch.setattr(standing, "_WEIGHED_EXACTLY", 4)  # so that the walkers' counts matter
    result = toposieve.rank(problem, by="aic", workers=1)
    assert list(result.ranking["kept"][:5]) == list(aic.index[:5]) and len(result.ranking) < 1024
    misses = abs(result.support["probability"] - support.to_numpy())
    assert (misses < 4 * result.support["error"] + 1e-6).all() and misses.max() < 0.06


def binding(folder, noise=0.1, fixed=0):
    """Six data points. `off` is irrelevant unless `on` is on."""
    constants = [f"c{index}" for index in range(fixed)]
    data = "\n".join(f"y|c|{t}|{1 + np.exp(-t):.3f}" for t in (0.1, 0.3, 0.6, 1, 2, 4))
    path = write_problem(
        folder,
        model="A -> B; on * A - off * B\nA = 2; B = 0; on = 1; off = 1\n"
        + "".join(f"{name} = 1\n" for name in constants),
        hypotheses="parameterId\non\noff",
        parameter=HEADER
        + "on|log10|0.01|10|1|1\noff|log10|0.01|10|1|1\n"
        + "\n".join(f"{name}|lin|0|2|1|0" for name in constants),
        observable=f"observableId|observableFormula|noiseFormula\ny|A|{noise}",
        measurement=f"observableId|simulationConditionId|time|measurement\n{data}",
    )
    return toposieve.load(path)


@pytest.mark.parametrize("fixed", [0, 5])
def test_aicc_exceeds_aic_by_four_for_six_points_and_two_parameters(tmp_path, fixed):
    problem = binding(tmp_path, fixed=fixed)
    aic, aicc, bic = (
        toposieve.rank(problem, by=by, workers=1).ranking for by in ("aic", "aicc", "bic")
    )
    assert aic["kept"][0] == aicc["kept"][0] == "on;off"
    assert aicc["aicc"][0] - aic["aic"][0] == pytest.approx(4)
    assert bic["bic"][0] - aic["aic"][0] == pytest.approx(2 * np.log(6) - 4)


def test_a_class_with_no_free_parameter_is_scored_and_weighs_as_all_its_members(tmp_path):
    problem = binding(tmp_path, noise=30)
    result = toposieve.rank(problem, by="aic", workers=1)
    table = result.ranking.set_index("kept")
    score = problem.score(pd.DataFrame({"on": [0], "off": [0]}))["nllh"][0]
    assert (table.loc["", "irrelevant"], table.loc["", "aic"]) == ("off", pytest.approx(2 * score))
    weights = np.array([2, np.exp(-1), np.exp(-2)])
    assert table["probability"].to_numpy() == pytest.approx(weights / weights.sum(), abs=1e-3)
    assert "far less than the error bars lead one to expect" in result.summary


@pytest.mark.parametrize("by", ["aic", "evidence"])
def test_priors_of_zero_and_one_hold_whatever_the_filter_found(tmp_path, by):
    binding(tmp_path, noise=1)
    write_tsv(tmp_path / "hypotheses.tsv", "parameterId|prior\non|0\noff|1")
    arguments = [str(tmp_path / "problem.yaml"), "--out", str(tmp_path / "run"), "--workers", "1"]
    assert CliRunner().invoke(app, ["filter", *arguments]).exit_code == 0
    result = toposieve.rank(toposieve.load(arguments[0]), arguments[2], by=by, effort=0.1)
    assert result.ranking[["kept", "irrelevant", "probability"]].values.tolist() == [["", "off", 1]]


def test_a_leader_that_does_not_fit_is_said_not_to(tmp_path):
    result = toposieve.rank(binding(tmp_path, noise=1e-5), by="bic", workers=1)
    assert "more than the error bars explain" in result.summary


def test_aicc_is_refused_without_enough_data_and_nothing_is_written(tmp_path):
    problem = toposieve.load(EXAMPLES / "tor_core/problem.yaml")
    with pytest.raises(
        InputError, match="AICc is undefined for 42 estimated parameters and 20 data"
    ):
        toposieve.rank(problem, tmp_path / "run", by="aicc")
    assert not (tmp_path / "run").exists()


def test_the_command_writes_both_tables_and_starts_from_a_filtered_run(tmp_path):
    arguments = [str(EXAMPLES / "ligand/problem.yaml"), "--out", str(tmp_path), "--workers", "1"]
    assert CliRunner().invoke(app, ["filter", *arguments]).exit_code == 0
    for by, column in {"AIC": "aic", "evidence": "log_evidence"}.items():
        result = CliRunner().invoke(app, ["rank", *arguments, "--by", by, "--effort", "0.1"])
        assert result.exit_code == 0 and "keeps no hypothesis" in result.stdout
        ranking = pd.read_csv(tmp_path / "ranking.tsv", sep="\t")
        assert list(ranking.columns[:4]) == ["kept", "irrelevant", column, "probability"]
        assert ranking["probability"].sum() == pytest.approx(1)
        support = pd.read_csv(tmp_path / "support.tsv", sep="\t")
        assert list(support.columns[:3]) == ["hypothesisId", "probability", "error"]
