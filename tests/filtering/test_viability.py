"""The rule that says which fits are good enough."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.stats import chi2
from written_models import nominal, problem_of

from toposieve import InputError
from toposieve.engine.solver import Processor
from toposieve.filtering.inclusion import alternatives, minimal_rows
from toposieve.fitting.viability import likelihood_rule

PARAMETERS = ["k|lin|0|2|1|1", "gain|lin|0|2|1|1", "s|lin|0.01|2|0.2|1", "fixed|lin|0|1|0.2|0"]


def flat(folder, observable):
    """Twelve measurements of a level that is 1 for ever."""
    model = "x' = k * (1 - x); x = 1; k = 1; s = 1; relay := 2 * s"
    points = [("y", time, 1) for time in range(12)]
    return problem_of(folder, model, PARAMETERS, [observable], points, "parameterId\nk\ngain")


def rule_of(problem, **options):
    return likelihood_rule(problem.study, problem.space, **options)


@pytest.mark.parametrize(
    ("observable", "freedom", "is_relative"),
    [
        ("y|x|0.2", 12, False),
        ("y|x|fixed", 12, False),
        ("y|x|0.1 + 0.1 * x", 12, False),
        ("y|gain * x|0.2 * gain", 12, False),
        ("y|x|0.2|lin|laplace", 24, False),
        ("y|x|s", 2, True),
        ("y|gain * x|s * gain * x", 2, True),
        ("y|x|relay", 2, True),
    ],
)
def test_the_limit_follows_the_best_fit_only_if_noise_is_estimated(
    tmp_path, observable, freedom, is_relative
):
    rule = rule_of(flat(tmp_path, observable))
    assert rule.allowance == pytest.approx(chi2.ppf(0.95, freedom) / 2)
    assert (rule.limit(7) - rule.limit(0) == pytest.approx(7)) == is_relative


@pytest.mark.parametrize("distribution", ["normal", "laplace"])
@pytest.mark.parametrize("scale", ["lin", "log10"])
@pytest.mark.parametrize("noise", ["0.2", "0.2 * x"])
def test_the_truth_is_lost_once_in_twenty(tmp_path, noise, scale, distribution):
    """The model is shifted rather than the data, which comes to the same residuals."""
    names, rng = [f"e{index}" for index in range(6)], np.random.default_rng(0)
    shifted = "{} + 1" if scale == "lin" else "10^{}"
    problem = problem_of(
        tmp_path,
        "x' = 1 - x; x = 1",
        [f"{name}|lin|-9|9|0|1" for name in names],
        [f"y{name}|{shifted.format(name)}|{noise}|{scale}|{distribution}" for name in names],
        [(f"y{name}", 1, 1) for name in names],
        "parameterId\ne0",
    )
    rule = rule_of(problem)
    evaluator = problem.builder(rule.misfit_only)(Processor())
    errors = getattr(rng, distribution)(0, 0.2, (10_000, 6))
    lost, lost_if_noisier = ((evaluator(f * errors).cost > rule.limit(0)).mean() for f in (1, 1.2))
    assert lost == pytest.approx(0.05, abs=0.007)
    assert lost_if_noisier > 0.1


def test_other_thresholds(tmp_path):
    problem = flat(tmp_path, "y|x|0.2")
    perfect = problem.evaluator(nominal(problem)).cost[0]
    assert rule_of(problem, threshold="chi2=5").limit(0) == pytest.approx(perfect + 2.5)
    assert rule_of(problem, threshold="2SD").limit(0) == pytest.approx(perfect + 6 + 24**0.5)
    assert rule_of(problem, quantile=0.5).limit(0) == pytest.approx(perfect + chi2.median(12) / 2)
    assert rule_of(problem, threshold=-3).limit(0) == -3


@pytest.mark.parametrize(
    ("noise", "options", "message"),
    [
        ("0.2", {"quantile": 95}, "between 0 and 1"),
        ("0.2", {"threshold": "loose"}, "'loose'"),
        ("0.2", {"threshold": "nan"}, "'nan'"),
        ("s", {"threshold": "chi2=5"}, "noise is estimated"),
        ("fixed - 0.2", {}, "positive"),
    ],
)
def test_rules_that_make_no_sense_are_refused(tmp_path, noise, options, message):
    with pytest.raises(InputError, match=message):
        rule_of(flat(tmp_path, f"y|x|{noise}"), **options)


def test_no_rule_without_data(tmp_path):
    problem = flat(tmp_path, "y|x|1")
    with pytest.raises(InputError, match="no measurements"):
        likelihood_rule(replace(problem.study, measurements=()), problem.space)


@pytest.mark.parametrize("seed", range(10))
def test_minimal_rows_and_alternatives_against_brute_force(seed):
    rows = np.unique(np.random.default_rng(seed).random((12, 9)) < 0.6, axis=0)
    sets = [set(np.flatnonzero(row)) for row in rows]
    minimal = [index for index, each in enumerate(sets) if not any(s < each for s in sets)]
    assert sorted(minimal_rows(rows.astype(np.int8))) == minimal
    for group in map(set, alternatives(rows[minimal])):
        assert all(group & each for each in sets)
        assert not any(all((group - {spare}) & each for each in sets) for spare in group)
