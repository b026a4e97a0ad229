"""The best fit under each prior, against the mode that SciPy's densities give."""

import numpy as np
import pytest
from petab_files import write_problem
from scipy import stats

import toposieve

LN10 = np.log(10)
VERSION_1 = {
    "uniform|0.2;1.2": stats.uniform(0.2, 1).logpdf,
    "parameterScaleUniform|-1;0.1": lambda k: stats.uniform(-1, 1.1).logpdf(np.log10(k)),
    "normal|1;0.3": stats.norm(1, 0.3).logpdf,
    "laplace|1;0.5": stats.laplace(1, 0.5).logpdf,
    "logNormal|0;0.5": stats.lognorm(0.5).logpdf,
    "logLaplace|0;0.5": stats.loglaplace(2).logpdf,
    # The same distributions again, but as densities of the logarithm, whose mode is elsewhere.
    f"parameterScaleNormal|0;{0.5 / LN10}": lambda k: stats.norm(0, 0.5).logpdf(np.log(k)),
    f"parameterScaleLaplace|0;{0.5 / LN10}": lambda k: stats.laplace(0, 0.5).logpdf(np.log(k)),
}
VERSION_2 = {
    "cauchy|1;0.5": stats.cauchy(1, 0.5).logpdf,
    "chisquare|7": stats.chi2(7).logpdf,
    "exponential|0.5": stats.expon(0, 0.5).logpdf,
    "gamma|3;0.3": stats.gamma(3, 0, 0.3).logpdf,
    "gamma|0.5;1": stats.gamma(0.5, 0, 1).logpdf,
    "rayleigh|0.8": stats.rayleigh(0, 0.8).logpdf,
    "laplace|1.5;0.05": stats.laplace(1.5, 0.05).logpdf,  # the mode is at the kink
    "log-normal|0;0.5": stats.lognorm(0.5).logpdf,
    "log-laplace|0;0.5": stats.loglaplace(2).logpdf,
    "log-uniform|0.1;10": stats.loguniform(0.1, 10).logpdf,
}


def problem_with(folder, prior):
    """A rate and a scale with the same prior, each measured once as 2 ± 0.5."""
    version = 1 if prior in VERSION_1 else 2
    columns, scale, experiment = {
        1: ("objectivePriorType|objectivePriorParameters", "|log10", "c"),
        2: ("priorDistribution|priorParameters", "", ""),
    }[version]
    heading = f"parameterId{scale and '|parameterScale'}|lowerBound|upperBound|nominalValue"
    rows = [f"{name}{scale}|0.1|10|1|true|{prior}" for name in "ks"]
    path = write_problem(
        folder,
        version,
        model="x' = k; x = 0; k = 1; z' = 1; z = 0",
        parameter="\n".join([f"{heading}|estimate|{columns}", *rows]),
        observable="observableId|observableFormula|noiseFormula\na|x|0.5\nb|s * z|0.5",
        measurement=f"observableId|{'simulationConditionId' if scale else 'experimentId'}|time|"
        f"measurement\na|{experiment}|1|2\nb|{experiment}|1|2",
    )
    return toposieve.load(path)


@pytest.mark.parametrize("prior", VERSION_1 | VERSION_2)
def test_the_mode_of_the_posterior(tmp_path, prior):
    def objective(value):
        return -stats.norm(2, 0.5).logpdf(value) - (VERSION_1 | VERSION_2)[prior](value)

    grid = np.linspace(0.1, 10, 9901)
    mode = grid[objective(grid).argmin()]
    best = problem_with(tmp_path, prior).fit(workers=1).fits.iloc[0]
    assert [best.k, best.s] == pytest.approx([mode, mode], abs=0.02)
    assert best.nllh == pytest.approx(-stats.norm(2, 0.5).logpdf([best.k, best.s]).sum())


def test_priors_can_be_left_out(tmp_path):
    for prior, has_objective in (("normal|1;0.3", True), ("uniform|0.2;1.2", False)):
        problem = problem_with(tmp_path, prior)
        fits = problem.fit(priors=False, workers=1).fits
        assert [fits.k[0], fits.s[0]] == pytest.approx([2, 2], abs=0.01)
        assert "objective" not in fits
        assert ("objective" in problem.fit(workers=1).fits) == has_objective
