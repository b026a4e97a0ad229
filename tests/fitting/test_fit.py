"""`fit` on synthetic problems whose optima are known."""

import io
import math

import numpy as np
import pandas as pd
import pytest
from drafts import drafted
from scipy.optimize import minimize_scalar
from small_runs import EXAMPLES, WAVES, tables_in
from typer.testing import CliRunner
from written_models import problem_of

import toposieve
from toposieve.cli import app
from toposieve.runs.workers import OutOfTime, Threads

TIMES = np.sort(np.random.default_rng(0).uniform(0, 10, 30))
SWING = 3 * np.sin(7.3 * TIMES) + np.random.default_rng(1).normal(0, 0.3, len(TIMES))
DECAY = "x' = -k * x; x = 1; k = 1"
POINTS = [("y", time, math.exp(-0.5 * time)) for time in (1, 2, 3)]


@pytest.fixture(scope="module")
def oscillator(tmp_path_factory):
    """The likelihood has an optimum about every 0.7 in the frequency."""
    return problem_of(
        tmp_path_factory.mktemp("oscillator"),
        "x' = w * v; v' = -w * x; x = 0; v = 1; w = 1",
        ["w|lin|0.1|20|1|1", "s|lin|-10|10|1|1"],
        ["y|s * x|0.3"],
        [("y", *point) for point in zip(TIMES, SWING, strict=True)],
    )


@pytest.fixture(scope="module")
def fitted(oscillator, tmp_path_factory):
    run = tmp_path_factory.mktemp("fit")
    return oscillator.fit(run, workers=1), run


def chi2_at(frequency):
    wave = np.sin(frequency * TIMES)
    return (SWING @ SWING - (wave @ SWING) ** 2 / (wave @ wave)) / 0.3**2


def optimum_near(frequency):
    return minimize_scalar(chi2_at, bounds=(frequency - 0.1, frequency + 0.1))


def command(*arguments):
    return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)


@pytest.mark.parametrize("seed", range(1, 5))
def test_the_best_of_many_optima_is_found(oscillator, seed):
    found, best = oscillator.fit(seed=seed, workers=1), optimum_near(7.3)
    assert found.fits.w[0] == pytest.approx(best.x, abs=1e-3)
    assert found.fits.chi2[0] == pytest.approx(best.fun, abs=0.01)
    assert found.converged and found.complete and not found.at_bounds


def test_distinct_optima_are_listed_with_their_hits(fitted):
    found, fits = fitted[0], fitted[0].fits
    assert list(fits) == ["nllh", "chi2", "hits", "w", "s"]
    assert len(fits) > 2 and (np.diff(fits.nllh) > 0.1).all()
    inside = fits[fits.w.between(0.2, 19.9)]
    np.testing.assert_allclose(inside.chi2, [optimum_near(w).fun for w in inside.w], atol=0.1)
    assert fits.hits[0] == (found.ends < fits.nllh[0] + 0.3).sum() >= 4
    assert fits.hits.between(1, len(found.ends)).all()
    assert f"converged: {fits.hits[0]} of {len(found.ends)} independent" in found.summary
    assert "which the error bars explain" in found.summary


def test_searches_that_disagree_are_not_called_converged(tmp_path):
    """Data with no pattern, and a million frequencies that explain some of them by chance."""
    problem = problem_of(
        tmp_path,
        "x' = 1; x = 0",
        ["w|lin|1|1e6|1|1", "s|lin|-10|10|1|1"],
        ["y|s * sin(w * x)|0.3"],
        [("y", *point) for point in zip(TIMES, SWING[::-1], strict=True)],
    )
    found = problem.fit(effort=0.05, workers=1)
    assert found.complete and not found.converged
    assert "did not converge" in found.summary and "A better fit may exist" in found.summary
    assert "more than the error bars explain" in found.summary


def test_two_workers_give_the_same_table(oscillator, fitted, tmp_path):
    oscillator.fit(tmp_path, workers=2)
    assert tables_in(tmp_path) == tables_in(fitted[1]) != {}


def test_a_fit_that_is_cut_off_again_and_again_gives_the_same_table(
    oscillator, fitted, tmp_path, monkeypatch
):
    carry_out, rounds, cut = Threads.run, [], []

    def run(self, *arguments):
        rounds.append(self)
        if rounds.count(self) > 1:
            raise OutOfTime
        return carry_out(self, *arguments)

    monkeypatch.setattr(Threads, "run", run)
    while not (found := oscillator.fit(tmp_path, workers=1)).complete:
        cut.append(found)
    assert len(cut) > 1 and not any(each.converged for each in cut)
    assert all("the same command carries on" in each.summary for each in cut)
    assert (tables_in(tmp_path), found.summary) == (tables_in(fitted[1]), fitted[0].summary)


def test_the_shortest_time_limit_still_gives_a_result(oscillator, tmp_path):
    found = oscillator.fit(tmp_path, time_limit=1e-9, workers=1)
    assert not found.complete and not found.converged and "carries on" in found.summary
    assert "carries on" in toposieve.write_report(tmp_path).read_text(encoding="utf-8")


def test_the_run_opens_and_its_table_scores_again(oscillator, fitted):
    found, run = fitted
    stored = toposieve.open_run(run).fit
    pd.testing.assert_frame_equal(stored.fits, found.fits)
    assert (stored.summary, stored.converged) == (found.summary, True)
    np.testing.assert_array_equal(stored.ends, found.ends)
    printed = command("score", oscillator.files.files[0], "--parameters", run / "fits.tsv").stdout
    scores = pd.read_csv(io.StringIO(printed), sep="\t")
    np.testing.assert_allclose(scores, found.fits[["nllh", "chi2"]], rtol=1e-4)


@pytest.mark.parametrize("kept", ["k1,k3", ""])
def test_a_submodel_reaches_its_closed_form(kept, tmp_path):
    result = command("fit", WAVES, "--out", tmp_path, "--kept", kept, "--workers", 1)
    assert f"the submodel that keeps {kept.replace(',', ', ') or 'nothing'}" in result.stdout
    problem, fits = toposieve.load(WAVES), pd.read_csv(tmp_path / "fits.tsv", sep="\t")
    off = [name for name in problem.space.ids if name not in kept.split(",")]
    assert len(fits) == 1 and (fits[off] == 0).all(axis=None)
    assert problem.score(fits).nllh[0] == pytest.approx(fits.nllh[0], rel=1e-5)
    exact = pd.read_csv(EXAMPLES / "waves" / "exact.tsv", sep="\t", keep_default_na=False)
    assert fits.chi2[0] == pytest.approx(exact.set_index("kept").chi2[kept.replace(",", ";")], 1e-4)


def test_kept_needs_hypotheses_and_their_names(oscillator):
    with pytest.raises(toposieve.InputError, match="no hypotheses"):
        oscillator.fit(kept="w")
    with pytest.raises(toposieve.InputError, match="k77"):
        toposieve.load(WAVES).fit(kept="k77")


@pytest.mark.parametrize("parameters", [["k|lin|0|1|0.5|0"], ["k|lin|0.5|0.5|0.5|1"], []])
def test_a_model_with_no_free_parameter_is_scored(tmp_path, parameters):
    model = DECAY if parameters else "x' = -x / 2; x = 1"
    found = problem_of(tmp_path, model, parameters, ["y|x|0.1"], POINTS).fit(tmp_path / "run")
    assert found.fits.nllh.tolist() == pytest.approx([1.5 * math.log(2 * math.pi * 0.01)])
    assert found.converged and "0 estimated parameters" in found.summary
    assert toposieve.write_report(tmp_path / "run").is_file()


def test_a_parameter_that_the_data_push_to_a_bound_is_named(tmp_path):
    found = problem_of(tmp_path, DECAY, ["k|log10|1|10|3|1"], ["y|x|0.1"], POINTS).fit()
    assert found.fits.k.tolist() == [1] and found.at_bounds == ["k"]
    assert "At a bound: k." in found.summary


@pytest.mark.parametrize(
    ("model", "observable", "cause"),
    [
        ("x' = k * x^2; x = 1; k = 1", "y|x|0.1", "blows up"),
        ("x' = -k * x; x = 0; k = 1", "y|x|0.1|log", "log"),
    ],
)
def test_a_model_that_never_simulates_is_refused_with_the_cause(tmp_path, model, observable, cause):
    problem = problem_of(tmp_path, model, ["k|lin|2|3|2|1"], [observable], POINTS)
    with pytest.raises(toposieve.InputError, match=f"no parameter values gave a finite.*{cause}"):
        problem.fit()


@pytest.mark.parametrize("seed", range(3))
def test_starts_that_overflow_harm_nothing(tmp_path, seed):
    model = "grow: -> X; (r - d)*X\nin_: -> X; s*(a - b)\nX=0;r=20;d=1;s=1;a=1;b=1\ny := 1 + X"
    files = {"model.ant": model, "d.csv": "time,y\n1,1\n2,1\n4,1\n8,1\n16,1\n24,1"}
    problem = toposieve.load(drafted(tmp_path, files, maybe=["s"], noise=0.1))
    assert problem.fit(seed=seed, workers=1).fits.chi2[0] < 0.01
    assert problem.filter(seed=seed, workers=1).minimal == [[]]
