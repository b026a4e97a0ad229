import pickle
from importlib.resources import files

import numpy as np
import pandas as pd
import pytest
from drawn_problems import drawn, miscalibration, template, with_odds
from petab_files import write_problem
from scipy import stats
from scipy.special import logsumexp
from written_models import problem_of

import toposieve
from toposieve.errors import InputError
from toposieve.ranking import posterior
from toposieve.ranking.posterior import PosteriorSearch
from toposieve.runs import workers
from toposieve.sampling.mcmc import Mover
from toposieve.sampling.non_centred import NonCentred
from toposieve.sampling.tuning import MOVES

EXAMPLES = files("toposieve") / "examples"
QUICK = {"effort": 0.1, "vary_bounds": False, "workers": 1}


def grid(low, high, count=600):
    return low + (high - low) * (np.arange(count) + 0.5) / count


def log_mean(logs):
    return logsumexp(logs) - np.log(np.size(logs))


@pytest.fixture(scope="module")
def ligand():
    return toposieve.load(EXAMPLES / "ligand/problem.yaml")


@pytest.fixture(scope="module")
def ligand_by_quadrature():
    def log_evidence(k1, k2):
        reporter = k2 + 10 * np.exp(-100 * k1) / (1 - k1)
        return log_mean(stats.norm.logpdf(10, reporter, 0.5))

    k1, k2 = np.exp(grid(*np.log([0.0117, 0.027]))), np.exp(grid(*np.log([1.3, 11.7])))
    points = {"": (0, 0), "k1": (k1, 0), "k2": (0, k2), "k1;k2": (k1[:, None], k2)}
    return pd.Series({kept: log_evidence(*each) for kept, each in points.items()})


def test_ligand_agrees_with_quadrature(ligand, ligand_by_quadrature):
    table = toposieve.rank(ligand, vary_bounds=False, workers=1).ranking.set_index("kept")
    exact = ligand_by_quadrature[table.index]
    assert list(table.index) == ["", "k1;k2", "k2"]
    assert (abs(table["log_evidence"] - exact) < [0.02, 0.1, 0.3]).all()
    assert (abs(table["log_evidence"] - exact) < 4 * table["log_evidence_error"]).all()
    assert table["probability"].to_numpy() == pytest.approx(
        np.exp(exact - logsumexp(exact)), abs=0.01
    )


def test_separate_evidences_agree_with_quadrature_by_both_routes(ligand, ligand_by_quadrature):
    table = toposieve.evidence(ligand, ["k1,k2", "k1", ""], by_volume=True, effort=0.1, workers=1)
    exact = ligand_by_quadrature[table["kept"]].to_numpy()
    assert (abs(table["log_evidence"] - exact) < 3 * table["error"] + 1e-3).all()
    assert table["error"].max() < 0.1
    viable = table.iloc[[0, 2]]
    whole = viable["by_volume"] - np.log(viable["viable_share"])
    assert whole.to_numpy() == pytest.approx(exact[[0, 2]], abs=0.05)
    assert table["by_volume"][1] == -np.inf


def test_waves_agree_with_the_closed_form_under_three_widths_of_bounds():
    exact = pd.read_csv(EXAMPLES / "waves/exact.tsv", sep="\t", keep_default_na=False)
    result = toposieve.rank(toposieve.load(EXAMPLES / "waves/problem.yaml"), effort=0.4, workers=1)
    found = result.ranking.set_index("kept")["log_evidence"]
    assert found[exact["kept"][:10]].to_numpy() == pytest.approx(
        exact["log_evidence"][:10], abs=0.2
    )
    kept = exact["kept"].str.get_dummies(";")[result.support["hypothesisId"]].to_numpy()
    for column, width in {"probability": 1, "narrower": 0.5, "wider": 2}.items():
        weights = exact["probability"].to_numpy() / width ** kept.sum(axis=1)
        assert result.support[column].to_numpy() == pytest.approx(
            weights @ kept / weights.sum(), abs=0.03
        )
    flipped = result.support.loc[result.support["flips"], "hypothesisId"]
    assert "k10" in set(flipped) and not {"k1", "k3", "k7"} & set(flipped)
    assert "k10 goes from" in result.summary and "uniform on lin scale (10)" in result.summary
    samples = result.samples
    assert samples["weight"] @ (samples["k9"] != 0) == pytest.approx(
        exact["probability"] @ kept[:, 8], abs=0.05
    )


@pytest.fixture(scope="module")
def ridge(tmp_path_factory):
    """a + b·c is measured: a bent ridge, with declared priors and a requirement."""
    path = write_problem(
        tmp_path_factory.mktemp("ridge"),
        model="A' = a + b * c; A = 0; a = 1; b = 1; c = 1",
        hypotheses="parameterId|offValue|prior|requires\nb|0|0.4|\nc|1|0.7|b",
        parameter="""parameterId|parameterScale|lowerBound|upperBound|nominalValue|estimate|\
objectivePriorType|objectivePriorParameters
            a|log10|0.01|10|1|1|parameterScaleNormal|-0.5;0.5
            b|log10|0.1|4|1|1|uniform|0.1;4
            c|lin|0|3|1|1|laplace|1;0.5""",
    )
    a, b, c = 10 ** grid(-2, 1, 300), grid(0.1, 4, 150), grid(0, 3, 100)
    of_a, of_c = stats.norm.pdf(np.log10(a), -0.5, 0.5), stats.laplace.pdf(c, 1, 0.5)

    def evidence(rest):
        return stats.norm.pdf(1.5, np.add.outer(rest, a), 0.1) @ of_a / of_a.sum()

    with_c = evidence(np.outer(b, c)).mean(axis=0) @ of_c / of_c.sum()
    exact = pd.Series({"": evidence(0), "b": evidence(b).mean(), "b;c": with_c})
    return toposieve.load(path), exact, pd.Series({"": 0.6, "b": 0.4 * 0.3, "b;c": 0.4 * 0.7})


@pytest.mark.parametrize("moves", ["all", "local", "linear"])
def test_priors_of_both_kinds_are_honoured_by_any_moves(ridge, moves, monkeypatch):
    problem, evidence, prior = ridge
    if moves == "linear":
        odds = np.isin(MOVES, ["linear_glide", "slide", "switch_and_glide"]) / 3
        monkeypatch.setattr(posterior, "odds_of_moves", lambda *_: np.tile(odds, (2, 1)))
    if moves != "all":  # as in many dimensions, where they fail and the local moves do all the work
        monkeypatch.setattr(Mover, "_jump", lambda self, _: setattr(self._tuning, "jump_rate", 0))
    table = (
        toposieve.rank(problem, **QUICK | {"effort": 0.25})
        .ranking.set_index("kept")
        .loc[prior.index]
    )
    expected = evidence * prior / (evidence @ prior)
    assert table["probability"].to_numpy() == pytest.approx(expected, abs=0.025)
    assert table["log_evidence"].to_numpy() == pytest.approx(np.log(evidence), abs=0.15)


def test_the_way_from_the_prior_gives_the_same_evidence(ridge, monkeypatch):
    problem, evidence, prior = ridge
    for name, value in {
        "_FAR": 2,
        "MOST_SCATTER": 0,
        "_PRIOR_BUDGET": 0.7,
        "_GOALS": np.full((2, 4), 1e-9),
    }.items():
        monkeypatch.setattr(posterior, name, value)
    stages, planned = [], PosteriorSearch._planned
    spy = lambda self: stages.append(self.state.stage) or planned(self)  # noqa: E731
    monkeypatch.setattr(PosteriorSearch, "_planned", spy)
    result = toposieve.rank(problem, **QUICK | {"effort": 0.015})
    table = result.ranking.set_index("kept").loc[prior.index]
    assert stages[-1] == "prior" and result.converged
    assert table["log_evidence"].to_numpy() == pytest.approx(np.log(evidence), abs=0.15)


def test_a_scale_and_a_noise_level_are_sampled_about_their_best_values(tmp_path, monkeypatch):
    """The scale is tied to the rate, and meets its bound where that is high."""
    times, data = np.array([1, 1.2, 1.4, 1.6, 1.8, 2]), np.array([2.1, 1.7, 1.9, 1.5, 1.6, 1.2])
    parameters = ["k|log10|0.01|3|1|1", "s|log10|0.01|5|1|1", "sd|log10|1e-5|1e3|1|1"]
    points = [("o", time, value) for time, value in zip(times, data, strict=True)]
    model = "x' = -k * x; x = 1; k = 1"
    problem = problem_of(tmp_path, model, parameters, ["o|s * x|sd"], points, "parameterId\nk")
    s, sd = np.exp(grid(*np.log([0.01, 5]), 500)), np.exp(grid(*np.log([1e-5, 1e3]), 120))

    def log_evidence(rates):
        squares = ((s[:, None, None] * np.exp(-np.outer(rates, times)) - data) ** 2).sum(axis=2)
        return log_mean(
            -squares[..., None] / 2 / sd**2 - len(data) * np.log(sd * (2 * np.pi) ** 0.5)
        )

    chosen, choose = [], NonCentred.chosen
    monkeypatch.setattr("toposieve.sampling.non_centred._WORTH_IT", 2)
    monkeypatch.setattr(NonCentred, "chosen", lambda *x: chosen.append(choose(*x)) or chosen[-1])
    result = toposieve.rank(problem, **QUICK)
    exact = [log_evidence(np.exp(grid(*np.log([0.01, 3]), 100))), log_evidence([0])]
    assert chosen[0].relative.tolist() == [False, True, True]
    found = result.ranking.set_index("kept").loc[["k", ""], "log_evidence"]
    assert found.to_numpy() == pytest.approx(exact, abs=0.15)
    assert np.median(result.samples.query("k == 0")["s"]) == pytest.approx(data.mean(), rel=0.05)


def test_heated_chains_stay_among_the_good_fits_where_the_noise_is_estimated(tmp_path, monkeypatch):
    """Half of the misfit of 16 points cannot hold 12 parameters: a large noise level takes over."""
    count, twice, gap = 12, 4, 2e-4
    names = [f"p{each}" for each in range(count)]
    points = [(f"o{name}", 1, 0.1 + gap / 2) for name in names]
    points += [(f"o{name}", 2, 0.1 - gap / 2) for name in names[:twice]]
    problem = problem_of(
        tmp_path,
        "x' = 0; x = 1; " + "; ".join(f"{name} = 0" for name in names),
        [*(f"{name}|lin|-1|1|0|1" for name in names), "sd|log10|1e-6|10|1|1"],
        [f"o{name}|{name} * x|sd" for name in names],
        points,
    )
    sd = np.exp(grid(*np.log([1e-6, 10])))
    exact = log_mean(twice * stats.norm.logpdf(gap, 0, sd * 2**0.5)) - count * np.log(2)
    heated, end = [], PosteriorSearch._end

    def spy(self, generation, populations):
        heated.append(1e-6 * 1e7 ** np.median(populations[-1].particles.absolute[:, -1]))
        end(self, generation, populations)

    monkeypatch.setattr(PosteriorSearch, "_end", spy)
    found = toposieve.rank(problem, **QUICK | {"effort": 0.02}).ranking["log_evidence"].item()
    assert found == pytest.approx(exact, abs=0.3) and (held := heated[-1]) < 3 * gap
    monkeypatch.setattr("toposieve.sampling.gaussian_ensemble._DOUBLING", 1e100)
    toposieve.rank(problem, **QUICK | {"effort": 0.02})
    assert heated[-1] > 1.5 * held


def test_probabilities_are_calibrated_and_biased_ones_would_not_be(tmp_path):
    empty, rng, said, truth = template(tmp_path), np.random.default_rng(1), [], []
    for seed in range(12):
        problem, on = drawn(empty, rng)
        said.append(
            toposieve.rank(problem, **QUICK | {"effort": 0.02}, seed=seed).support["probability"]
        )
        truth.append(on)
    said, truth = np.array(said), np.array(truth)
    assert abs(miscalibration(said, truth)).max() < 2.5
    assert abs(miscalibration(with_odds(said, 20), truth)).max() > 2.5


@pytest.mark.parametrize("by", ["evidence", "aic"])
def test_neither_interruptions_nor_workers_change_the_result(ligand, by, tmp_path, monkeypatch):
    whole = toposieve.rank(ligand, **QUICK, by=by)
    run, rounds = workers.Threads.run, iter(range(1000))

    def interrupted(self, tasks, *when):
        if next(rounds) % 3 == 2:
            raise workers.OutOfTime
        return run(self, pickle.loads(pickle.dumps(tasks)), *when)  # as by Dask

    monkeypatch.setattr(workers.Threads, "run", interrupted)
    attempts = [toposieve.rank(ligand, tmp_path, **QUICK | {"workers": 2}, by=by)]
    while not attempts[-1].complete:
        assert "the same command carries on" in attempts[-1].summary
        attempts.append(toposieve.rank(ligand, tmp_path, **QUICK | {"workers": 2}, by=by))
    assert len(attempts) > 1
    pd.testing.assert_frame_equal(attempts[-1].ranking, whole.ranking)


def test_a_posterior_that_fills_a_billionth_of_the_prior_is_measured(tmp_path):
    model, width = "x' = 0; x = a; y' = 0; y = b + c; a = 1; b = 1; c = 1", 1e-4
    parameters = ["a|lin|-5|5|0|1", "b|lin|-5|5|0|1", "c|log10|1e-3|1|1|1"]
    points, observables = [("ox", 1, 1.3), ("oy", 1, 2)], [f"ox|x|{width}", f"oy|y|{width}"]
    problem = problem_of(tmp_path, model, parameters, observables, points, "parameterId\nc")
    result = toposieve.rank(problem, **QUICK)
    assert result.ranking["log_evidence"].to_numpy() == pytest.approx(np.log(0.01), abs=0.2)
    assert result.support["probability"][0] == pytest.approx(0.5, abs=0.02)


def test_what_has_not_converged_is_no_finding(ligand, tmp_path, monkeypatch):
    monkeypatch.setattr("toposieve.ranking.estimate._MOST_ERROR", 0)
    results = ligand.run(tmp_path, effort=0.02, workers=1)
    assert not results.ranking.converged and not results.ranking.support["converged"].any()
    page = results.report.read_text(encoding="utf-8")
    for text in (results.summary, page):
        assert "has not converged" in text
        assert not any(word in text for word in ("Supported", "Unlikely", "most probable"))


def test_errors_that_are_not_small_are_called_so(ligand, monkeypatch):
    assert "not small" not in toposieve.rank(ligand, **QUICK).summary
    monkeypatch.setattr("toposieve.ranking.standing.SMALL_ERROR", 1e-5)
    summary = toposieve.rank(ligand, **QUICK).summary
    assert "The errors are not small" in summary and summary.count("Raise --effort") == 1


def test_no_time_gives_no_answer_and_says_so(ligand, tmp_path):
    result = toposieve.rank(ligand, tmp_path, time_limit=0)
    assert result.ranking.empty and "before there was any ranking" in result.summary
    assert (tmp_path / "support.tsv").read_text() == "hypothesisId\tprobability\terror\n"


def test_failed_simulations_are_counted_and_carry_no_evidence(tmp_path):
    path = write_problem(
        tmp_path,
        model="A' = sqrt(k) + b; A = 0; k = 1; b = 1",
        hypotheses="parameterId\nb",
        parameter="parameterId|parameterScale|lowerBound|upperBound|nominalValue|estimate\nk|lin|-4|4|1|1",
    )
    result = toposieve.rank(toposieve.load(path), **QUICK)
    exact = [
        log_mean(stats.norm.logpdf(1.5, np.sqrt(grid(0, 4)) + b, 0.1)) - np.log(2) for b in (0, 1)
    ]
    assert result.ranking["log_evidence"].to_numpy() == pytest.approx(exact, abs=0.15)
    assert "simulations failed" in result.summary


@pytest.mark.parametrize(
    ("options", "message"), [({"by": "aicx"}, "did you mean"), ({"effort": 0}, "effort must")]
)
def test_bad_options_are_refused(ligand, options, message):
    with pytest.raises(InputError, match=message):
        toposieve.rank(ligand, **options)
