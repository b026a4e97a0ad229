"""Values beyond a detection limit, against closed forms. The model is y = k·t."""

import math

import numpy as np
import pandas as pd
import pytest
from drafts import assert_valid, drafted, viable
from pytest import approx
from scipy import integrate, optimize, stats

import toposieve
from toposieve.engine.distributions import penalty
from toposieve.problem.expression import ZERO, evaluate, symbol

LINE = "make: => y; k\ny = 0; k = 1"
DATA = "time,y,sd\n1,<1.5,0.5\n2,<1.5,0.5\n3,3.4,0.5\n4,3.9,0.5\n5,>5.5,0.5"


def line(folder, data=DATA, model=LINE, **options):
    return drafted(folder, {"m.ant": model, "d.csv": data}, **options)


def nllh(k, sd=0.5):
    """Of DATA."""
    below, seen = (
        stats.norm.logcdf(1.5, [k, 2 * k], sd),
        stats.norm.logpdf([3.4, 3.9], [3 * k, 4 * k], sd),
    )
    return -(below.sum() + seen.sum() + stats.norm.logsf(5.5, 5 * k, sd))


@pytest.mark.parametrize(("distribution", "side"), [("left-censored", 1), ("right-censored", -1)])
def test_the_formulas_match_scipy(distribution, side):
    z = np.r_[np.linspace(-36, 40, 2001), 300, 5e3]
    terms = penalty(distribution, symbol("r"), ZERO)
    cost, slope, curvature = (evaluate(each, {"r": side * z}) for each in terms)
    hazard = np.exp(stats.norm.logpdf(z) - stats.norm.logsf(z))
    assert cost == approx(-stats.norm.logsf(z), rel=1e-12, abs=1e-13)
    assert side * slope == approx(hazard, rel=1e-7)
    assert curvature[:-2] == approx((hazard * (hazard - z))[:-2], abs=1e-8)
    assert curvature[-2:] == approx(1, abs=1e-3)


def test_scores(tmp_path):
    problem, ks = line(tmp_path), np.array([0.01, 0.7, 1, 1.3, 8.4, 100])
    found = toposieve.load(problem).score(pd.DataFrame({"k": ks}), rtol=1e-10)
    assert found["nllh"].tolist() == approx(list(map(nllh, ks)), rel=1e-8)
    assert found["chi2"][2] == approx((0 + 0.5**2 + 0.4**2 + 0.1**2 + 0.5**2) / 0.25)
    kinds = problem.measurements["measurementType"].tolist()
    assert kinds == ["left-censored", "left-censored", "", "", "right-censored"]
    assert_valid(problem)


def test_a_limit_in_a_column_on_log_scale_with_nothing_there(tmp_path):
    problem = line(tmp_path, "time,y,LLOQ\n0,BLQ,2\n1,<LOD,2\n3,4,2", log="y")
    found = toposieve.load(problem).score(pd.DataFrame({"k": [1.5], "sd_y": [0.2]}))
    law = [stats.lognorm(0.2 * math.log(10), scale=1.5 * time) for time in (1, 3)]
    assert found["nllh"].item() == approx(-law[0].logcdf(2) - law[1].logpdf(4), rel=1e-6)
    assert viable(problem) == [{"make"}]


def best_fit(problem):
    toposieve.load(problem).fit(problem.path.with_name("fit"), workers=1)
    return pd.read_csv(problem.path.with_name("fit") / "fits.tsv", sep="\t").iloc[0]


def test_a_fit_reaches_the_censored_optimum(tmp_path):
    found, exact = best_fit(line(tmp_path)), optimize.minimize_scalar(nllh, (0.5, 1.5))
    assert (found["k"], found["nllh"]) == approx((exact.x, exact.fun), abs=2e-3)


def test_a_fit_of_scale_and_noise_reaches_it_too(tmp_path):
    data = DATA.replace(",sd", "").replace(",0.5", "")
    found = best_fit(line(tmp_path, data, fix="k", scaled="y", maybe="make"))
    exact = optimize.minimize(lambda x: nllh(*x), [1, 0.5], method="Nelder-Mead")
    assert found[["scale_y", "sd_y", "nllh"]].tolist() == approx([*exact.x, exact.fun], abs=0.02)


def test_evidence(tmp_path):
    problem = toposieve.load(line(tmp_path, span=10))
    likelihood = integrate.quad(lambda x: math.exp(-nllh(10**x)), -1, 1, points=[0])[0] / 2
    found = toposieve.evidence(problem, ["make"], workers=1)["log_evidence"].item()
    assert found == approx(math.log(likelihood), abs=0.1)


def test_what_was_never_detected_needs_no_source(tmp_path):
    problem = line(tmp_path, "time,y,sd\n1,<1,0.1\n2,<1,0.1", log="y", maybe="make")
    assert set() in viable(problem)


def test_the_true_model_stays_viable_with_many_values_at_their_limit(tmp_path):
    """Its nllh would exceed a perfect fit's by more than the limit allows for 200 points."""
    times, rng = np.linspace(1, 2, 200), np.random.default_rng(0)
    errors, limits = rng.normal(size=200), times - 0.05
    cells = [f"<{x}" if y < x else y for x, y in zip(limits, times + 0.1 * errors, strict=True)]
    data = "time,y,sd\n" + "".join(f"{t},{y},0.1\n" for t, y in zip(times, cells, strict=True))
    problem = line(tmp_path, data, fix="k", maybe="make")
    assert (
        np.where(errors < -0.5, -2 * stats.norm.logcdf(-0.5), errors**2).sum()
        > 234
        > errors @ errors
    )
    assert viable(problem) == [{"make"}]


@pytest.mark.parametrize("kind", ["interval-censored", "ordinal", "censored"])
def test_other_kinds_of_data_are_refused_by_name(tmp_path, kind):
    problem = line(tmp_path)
    table = problem.path.with_name("measurements.tsv")
    table.write_text(table.read_text().replace("right-censored", kind))
    with pytest.raises(toposieve.InputError, match=f"row 6: the measurementType '{kind}'"):
        toposieve.load(problem)


def test_a_difference_below_the_limit_is_not_worth_measuring(tmp_path):
    """Only the late plateau would show the source, and that lies far below the limit."""
    model = "loss: V => ; V\nsource: => V; s\nV = 1e4; s = 0.01"
    problem = line(tmp_path, "time,log10 V,sd\n1,3.57,0.1\n12,<2,0.1", model, maybe="source")
    toposieve.load(problem).rank(tmp_path / "run", workers=1, vary_bounds=False)
    assert toposieve.suggest(tmp_path / "run", workers=1)["bits"].max() < 0.05
