import math
from dataclasses import replace
from itertools import product

import numpy as np
import pytest
from petab_files import write_problem
from scipy import stats

import toposieve
from toposieve.errors import InputError
from toposieve.problem.space import Subspace
from toposieve.problem.study import Parameter, Prior
from toposieve.ranking.space_prior import SpacePrior
from toposieve.sampling.priors import Priors, bounded, narrower, wider

LAWS = [
    (Prior("uniform", (0.5, 4)), stats.uniform(0.5, 3.5)),
    (Prior("uniform", (-1, 0.5), "log10"), stats.loguniform(0.1, 10**0.5)),
    (Prior("normal", (1, 0.7)), stats.norm(1, 0.7)),
    (Prior("normal", (0.2, 0.5), "log"), stats.lognorm(0.5, 0, math.exp(0.2))),
    (Prior("laplace", (0, 0.2), "log10"), stats.loglaplace(1 / (0.2 * math.log(10)))),
    (Prior("cauchy", (2, 1)), stats.cauchy(2, 1)),
    (Prior("chisquare", (3,)), stats.chi2(3)),
    (Prior("exponential", (2,)), stats.expon(scale=2)),
    (Prior("gamma", (3, 0.5)), stats.gamma(3, scale=0.5)),
    (Prior("rayleigh", (2,)), stats.rayleigh(scale=2)),
]


@pytest.mark.parametrize("scale", ["lin", "log10"])
@pytest.mark.parametrize(("prior", "law"), LAWS)
def test_density_and_draws_follow_the_truncated_law(prior, law, scale):
    priors = Priors(bounded([Parameter("k", 1, 0.2, 5, scale, True, prior)]))
    edges = np.linspace(0, 1, 4001)[:, None]
    low, high = law.cdf([0.2, 5])
    expected = (law.cdf(priors.box.from_unit(edges)) - low) / (high - low)
    mass = np.exp(priors.log_density((edges[1:] + edges[:-1]) / 2)).cumsum() / 4000
    assert mass == pytest.approx(expected[1:, 0], abs=1e-4)
    assert priors.quantiles(expected.clip(0, 1)) == pytest.approx(edges, abs=1e-6)


@pytest.mark.parametrize(
    "parameter",
    [
        Parameter("k", 1, 0, math.inf, "lin", True),
        Parameter("k", 1, 0, 10, "log10", True),
        Parameter("k", 1, 0, math.inf, "lin", True, Prior("uniform", (0, math.inf))),
    ],
)
def test_an_unbounded_flat_prior_is_refused(parameter):
    with pytest.raises(InputError, match=r"'k'.*flat and unbounded"):
        bounded([parameter])


def test_a_proper_prior_needs_no_bounds():
    (k,) = bounded([Parameter("k", 1, estimated=True, prior=Prior("normal", (3, 2)))])
    assert (k.lower, k.upper) == pytest.approx((3 - 12, 3 + 12), abs=0.01)


def test_other_bounds_are_half_and_twice_as_wide_and_keep_their_sign():
    parameters = [
        Parameter("rate", 1, 0.01, 100, "log10", True),
        Parameter("amount", 1, 0, 4, "lin", True),
        Parameter("offset", 1, -4, 4, "lin", True),
        Parameter("fixed", 7),
    ]
    wide = [(each.lower, each.upper) for each in wider(parameters)]
    assert np.array(wide[:3]) == pytest.approx(np.array([(1e-4, 1e4), (0, 8), (-8, 8)]))
    narrow = narrower(parameters, np.array([100, 2, 0, 7.0]))
    bounds = np.array([(each.lower, each.upper) for each in narrow[:3]])
    assert bounds == pytest.approx(np.array([(1, 100), (1, 3), (-2, 2)]))
    assert narrow[3] == parameters[3]


@pytest.fixture(scope="module")
def binding(tmp_path_factory):
    model = "A -> B; on * A - off * B\nA -> ; loss * A + more * A\nA = 1; B = 0\n"
    path = write_problem(
        tmp_path_factory.mktemp("binding"),
        model=model + "on = 1; off = 1; loss = 1; more = 1; k = 1",
        hypotheses="parameterId|prior|requires\non|0.3|\noff|0.6|\nloss|0.8|\nmore|0.1|loss",
    )
    return toposieve.load(path)


def test_a_class_has_the_prior_probability_of_all_its_members(binding):
    prior = SpacePrior(binding.study, binding.space)
    switches = np.array(list(product((0, 1), repeat=4)), np.int8)
    chances = np.where(switches, [0.3, 0.6, 0.8, 0.1], [0.7, 0.4, 0.2, 0.9]).prod(axis=1)
    patterns, which = np.unique(prior.patterns(switches), axis=0, return_inverse=True)
    assert len(patterns) == 9
    assert np.exp(prior.log_mass(patterns)) == pytest.approx(np.bincount(which.ravel(), chances))


def test_submodels_of_overlapping_subspaces_are_equally_probable(binding):
    hypotheses = tuple(replace(each, prior=0.5, requires=()) for each in binding.space.hypotheses)
    both, on = (0, 1), (1,)
    subspaces = (Subspace("a", (on, both, both, on)), Subspace("b", (on, on, both, both)))
    space = replace(binding.space, hypotheses=hypotheses, subspaces=subspaces)
    prior, switches = SpacePrior(binding.study, space), np.array(list(product(both, repeat=4)))
    assert np.exp(prior.log_probability(switches)) == pytest.approx(space.contains(switches) / 6)
    counts = np.unique(prior.draw(6000, np.random.default_rng(0)), axis=0, return_counts=True)[1]
    assert len(counts) == 6 and stats.chisquare(counts).pvalue > 0.01
