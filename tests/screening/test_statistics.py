from dataclasses import replace
from functools import cache

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from steady_models import EXAMPLES, SUPPORTS, derived, noisy, saved, simulated

import toposieve
from toposieve.problem.steady_states import SteadyStates, from_replicates
from toposieve.screening.verdict import RejectionRule, cone_test, coplanarity_error

PHOSPHORYLATION = [EXAMPLES / f"{name}.ant" for name in ("PP", "PD", "DP", "DD")]
CELL_DEATH = [EXAMPLES / "crosslinking.ant", EXAMPLES / "cluster.ant"]


@cache
def case(model):
    path, observed = EXAMPLES / f"{model}.ant", SUPPORTS[model]["observables"]
    return derived(path, observed), simulated(path, observed, 1000, np.random.default_rng(1))[1]


def measured(states, noise, rng, stated=None):
    level = stated or noise
    values = noisy(states.to_numpy(), noise, rng)
    return SteadyStates(tuple(states), values, np.full(values.shape, level), level)


def p_values(model, rows, noise, rule, trials, stated=None):
    (derivation, states), rng = case(model), np.random.default_rng(0)
    data = (measured(states[:rows], noise, rng, stated) for _ in range(trials))
    return np.array([cone_test(derivation, each, rule, verdict_only=True).p for each in data])


def test_without_a_margin_the_statistic_is_chi_squared():
    (derivation, states), rng = case("crosslinking"), np.random.default_rng(0)
    data = [measured(states[:20], 1e-4, rng) for _ in range(300)]
    found = [cone_test(derivation, each, RejectionRule(same_units=True)).statistic for each in data]
    assert stats.kstest(found, stats.chi2(19).cdf).pvalue > 0.01  # one ratio is fitted
    assert stats.kstest(found, stats.chi2(22).cdf).pvalue < 0.01


@pytest.mark.parametrize("same_units", [False, True])
@pytest.mark.parametrize(("rows", "noise"), [(20, 1e-6), (100, 1e-3), (1000, 0.1)])
@pytest.mark.parametrize("model", ["crosslinking", "cluster"])
def test_true_models_are_rarely_rejected(model, rows, noise, same_units):
    assert (p_values(model, rows, noise, RejectionRule(same_units), 60) < 0.05).sum() <= 3


def test_the_margin_covers_noise_understated_by_a_tenth():
    arguments = "crosslinking", 1000, 0.01
    assert (p_values(*arguments, RejectionRule(True), 100, stated=0.009) < 0.05).mean() < 0.1
    assert (
        p_values(*arguments, RejectionRule(True, margin=0), 100, stated=0.009) < 0.05
    ).mean() > 0.9


@pytest.mark.parametrize(
    ("truth", "model", "noise"),
    [("PP", "DD", 0.1), ("cluster", "crosslinking", 0.1), ("crosslinking", "cluster", 0.08)],
)
def test_a_smooth_misfit_is_seen_through_noise_that_hides_it_from_chi_squared(truth, model, noise):
    states, rng = case(truth)[1][:300], np.random.default_rng(0)
    found = cone_test(case(model)[0], measured(states, noise, rng), RejectionRule(True))
    assert found.verdict == "rejected" and stats.chi2(300).sf(0.81 * found.statistic) > 0.05


def test_small_misfits_of_many_invariants_add_up(tmp_path):
    pairs = range(24)
    path = saved(tmp_path, " | ".join(f"a{i} -> b{i}; k{i}*a{i} - r{i}*b{i}" for i in pairs))
    names, rng = [f"{x}{i}" for x in "ab" for i in pairs], np.random.default_rng(0)
    derivation, logs = derived(path, names), rng.normal(size=(40, 24))

    def p(bend, count=24):
        states = pd.DataFrame(np.exp(np.c_[logs, (1 + bend) * logs]), columns=names)
        few = replace(derivation, invariants=derivation.invariants[:count])
        return cone_test(few, measured(states, 0.05, rng), RejectionRule()).p

    assert p(0) > 0.05 and p(0.04) < 1e-4 * p(0.04, count=2)


@pytest.mark.parametrize("spread", [0, 0.1])
def test_rows_that_differ_by_little_more_than_their_noise_show_no_pattern(tmp_path, spread):
    path = saved(tmp_path, "a -> b; k1*a - r1*b | -> c; k2 - r2*c")
    derivation, rng = derived(path, "a b c"), np.random.default_rng(0)
    states = pd.DataFrame(np.exp(spread * rng.normal(size=(500, 1)) * [1, 1, 0]), columns=[*"abc"])
    found = [cone_test(derivation, measured(states, 0.1, rng), RejectionRule()) for _ in range(20)]
    assert found[0].invariants == 2 and sum(each.p < 0.05 for each in found) <= 1


def test_a_fit_that_follows_the_noise_leaves_no_false_pattern():
    # These rows hardly fix one coefficient, and the best fit lies far from the true one.
    derivation, rng = case("PD")[0], np.random.default_rng(29)
    states = simulated(EXAMPLES / "PD.ant", SUPPORTS["PD"]["observables"], 1000, rng)[1]
    few = replace(derivation, invariants=derivation.invariants[:4])
    assert cone_test(few, measured(states, 0.1, rng), RejectionRule(True)).p > 0.05


def test_invariants_that_fail_together_cost_each_other_nothing(tmp_path):
    path = saved(tmp_path, "a -> b; k1*a - r1*b | a -> c; k2*a - r2*c")
    derivation, rng = derived(path, "a b c", pooled=False), np.random.default_rng(0)
    logs = rng.normal(size=60)
    data = measured(pd.DataFrame({"a": np.exp(logs), "c": np.exp(1.07 * logs)}), 0.05, rng)
    twice = replace(data.columns("aac"), names=("a", "b", "c"))
    alone = cone_test(derived(path, "a c"), data, RejectionRule())
    both = cone_test(derivation, twice, RejectionRule())
    assert both.invariants == 2 and alone.p < 0.01 and both.p == pytest.approx(alone.p)


def test_noise_from_few_replicates_widens_the_test():
    (derivation, states), rng = case("crosslinking"), np.random.default_rng(0)
    rows = np.r_[np.arange(200), 0, 1, 2]
    estimated = [
        from_replicates(tuple(states), noisy(states.to_numpy()[rows], 0.01, rng), rows)
        for _ in range(100)
    ]
    as_if_known = [SteadyStates(x.names, x.values, x.errors, x.level) for x in estimated]
    counts = [
        sum(cone_test(derivation, each, RejectionRule(True)).verdict == "rejected" for each in data)
        for data in (estimated, as_if_known)
    ]
    assert counts[0] <= 5 < 15 < counts[1]


@pytest.mark.parametrize(
    ("models", "data", "noise", "same_units", "rejected"),
    [
        (PHOSPHORYLATION, "PP", 0.03, False, ["DP", "DD"]),
        (PHOSPHORYLATION, "DD", 0.03, True, []),
        (CELL_DEATH, "cluster", 0.03, False, ["crosslinking"]),
        (CELL_DEATH, "crosslinking", 0.01, True, ["cluster"]),
    ],
)
def test_the_examples(models, data, noise, same_units, rejected):
    found = toposieve.screen(models, EXAMPLES / f"data_{data}.csv", noise, same_units=same_units)
    assert found.model[found.verdict == "rejected"].tolist() == rejected
    assert "does not mean correct" in found.attrs["summary"][-1]


def test_units_and_the_order_of_columns_change_nothing():
    data = pd.read_csv(EXAMPLES / "data_cluster.csv")
    rescaled = (data * [1e-9, 37, 1e6]).iloc[:, ::-1]
    before, after = (toposieve.screen(CELL_DEATH, each, 0.03) for each in (data, rescaled))
    pd.testing.assert_frame_equal(before, after, rtol=1e-3)


def test_one_unit_is_a_stronger_claim():
    data = pd.read_csv(EXAMPLES / "data_crosslinking.csv") * [1, 1, 1.05]
    found = [toposieve.screen(CELL_DEATH[0], data, 0.01, same_units=x) for x in (False, True)]
    assert [each.verdict.item() for each in found] == ["not rejected", "rejected"]


@pytest.mark.parametrize("test", ["cone", "paper"])
def test_the_verdict_flips_at_the_noise_limit(test):
    def at(noise):
        return toposieve.screen(CELL_DEATH[0], EXAMPLES / "data_cluster.csv", noise, test=test)

    limit = at(0.03).noise_limit.item()
    assert at(0.999 * limit).verdict.item() == "rejected"
    assert at(1.001 * limit).verdict.item() == "not rejected"


def test_the_papers_error_by_hand(tmp_path):
    (invariant,) = derived(saved(tmp_path, "a -> b; k1*a - k2*b"), "a b").invariants
    data = SteadyStates(("a", "b"), np.array([[2.0, 1], [2, 4]]), np.full((2, 2), 0.1), 0.1)
    assert coplanarity_error(invariant, data) == pytest.approx(5)  # of [[10, 5], [5, 10]]


def test_a_model_with_no_positive_steady_state_is_rejected(tmp_path):
    data = pd.DataFrame({"a": [1.0, 2], "b": [3.0, 1]})
    for test in ("cone", "paper"):
        row = toposieve.screen(saved(tmp_path, "a -> b; k*a"), data, 0.1, test=test).iloc[0]
        assert (row.verdict, row.p, row.noise_limit) == ("rejected", 0, np.inf)


@pytest.mark.parametrize(
    ("models", "truth", "noise", "independent"),
    [(PHOSPHORYLATION, "PD", 1e-5, 2), (CELL_DEATH, "cluster", 1e-2, 1)],
)
def test_minimisation_finds_the_generating_model(models, truth, noise, independent):
    data = noisy(case(truth)[1][:100], noise, np.random.default_rng(0))
    found = toposieve.screen(models, data, noise, same_units=True, minimise=True).set_index("model")
    assert found.aic.idxmin() == truth
    assert 0.001 < stats.chi2(100 * independent - 6).cdf(found.chi2[truth]) < 0.999
