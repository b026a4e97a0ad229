import numpy as np
import pytest
from scipy.stats import kstest
from shapes import bananas, ellipsoid, shells

from toposieve.problem.box import Box
from toposieve.sampling.counting import Counting
from toposieve.sampling.samplers import SAMPLERS
from toposieve.sampling.volume import volume
from toposieve.sampling.walkers import spread

each_sampler = pytest.mark.parametrize("sampler", SAMPLERS.values(), ids=SAMPLERS)


def looks_uniform(shape, values):
    """Thinned, since the test takes its points to be independent."""
    few = np.random.default_rng(0).permutation(values)[:400]
    return min(kstest(column, "uniform").pvalue for column in shape.quantiles(few).T) > 0.001


def spread_from_one_point(shape, steps, count=400):
    points, free = np.tile(shape.point, (count, 1)), np.ones(len(shape.point), bool)
    rng = np.random.default_rng(1)
    return spread(shape, shape.box, points, free, 1.0, evaluations=steps * count, rng=rng)


@each_sampler
@pytest.mark.parametrize("count", [1, 2])
@pytest.mark.parametrize("dimension", [2, 4])
def test_shells_are_measured_and_sampled_uniformly(sampler, dimension, count):
    shape = shells(dimension, count)
    found = shape.measure(sampler.volume, 50_000, seed=0)
    assert np.exp(found.log - shape.log_volume) == pytest.approx(1, abs=0.05)
    assert found.evaluations < 52_000
    assert np.allclose(shape.cost(found.samples.values), found.samples.cost)
    assert found.samples.cost.max() <= 1
    assert looks_uniform(shape, found.samples.values)


@pytest.mark.parametrize("shape", [shells(3), ellipsoid(5), bananas(6, 1)])
def test_walkers_spread_from_one_point(shape):
    assert looks_uniform(shape, spread_from_one_point(shape, steps=1000).values)


def test_the_distribution_test_notices_walkers_that_have_not_spread_or_prefer_good_fits():
    shape = ellipsoid(5)
    assert not looks_uniform(shape, spread_from_one_point(shape, steps=30).values)
    samples = shape.measure(volume, 20_000, seed=0).samples
    assert not looks_uniform(shape, samples.values[samples.cost < 0.9])


def test_a_second_shell_is_found_in_twenty_dimensions():
    shape = shells(20, count=2)
    found = shape.measure(volume, 200_000, seed=0)
    assert np.exp(found.log - shape.log_volume) == pytest.approx(1, abs=0.1)


@pytest.mark.parametrize(
    "shape", [ellipsoid(6), bananas(8, 3), bananas(8, 1)], ids=["bridge", "descent", "hit or miss"]
)
def test_errors_are_neither_too_small_nor_too_large(shape):
    found = [shape.measure(volume, 20_000, seed) for seed in range(20)]
    scores = np.array([(each.log - shape.log_volume) / each.error for each in found])
    assert 0.5 < np.sqrt(np.mean(scores**2)) < 1.5


def test_too_small_a_budget_gives_no_error_bar():
    assert shells(20).measure(volume, 5000, seed=0).error == np.inf


@each_sampler
def test_submodels_keep_their_fixed_values_and_their_budget(sampler):
    shape = ellipsoid(3, thinnest=1)
    counting = Counting(shape)
    free = np.array([[1, 1, 1], [1, 0, 1], [0, 0, 0]], bool)
    starts, rng = [shape.point[None]] * 3, np.random.default_rng(0)
    found = sampler.explore(counting, shape.box, starts, free, 1.0, evaluations=500, rng=rng)
    assert 900 < counting.evaluations <= 1000
    for samples, estimated in zip(found[:2], free, strict=False):
        assert ((np.ptp(samples.values, axis=0) > 0) == estimated).all()
        assert shape.cost(samples.values).max() <= 1
    assert len(found[2].values) == 0


@each_sampler
@pytest.mark.parametrize(("shift", "log"), [(0, 0), (20, -np.inf)])
def test_a_submodel_without_free_parameters_is_all_or_nothing(sampler, shift, log):
    shape = ellipsoid(2)
    point, rng = shape.point[None] + shift, np.random.default_rng(0)
    found = sampler.volume(shape, shape.box, point, np.zeros(2, bool), 1, evaluations=9, rng=rng)
    assert (found.log, found.error) == (log, 0)


def test_volume_is_measured_on_the_scale_that_is_searched():
    shape = shells(1)
    shape.cost = lambda values: values[:, 0]
    box = Box(np.array([0.1]), np.array([1000.0]), np.array([True]))
    rng = np.random.default_rng(0)
    found = volume(shape, box, np.ones((1, 1)), box.estimated, 1, evaluations=20_000, rng=rng)
    assert np.exp(found.log) == pytest.approx(0.25, abs=0.01)


def test_a_score_of_pass_or_fail_falls_back_on_the_given_point():
    shape = ellipsoid(3, thinnest=0.01)
    graded = shape.cost
    shape.cost = lambda values: 2.0 * (graded(values) > 1)
    found = shape.measure(volume, 30_000, seed=0)
    assert found.log == pytest.approx(shape.log_volume, abs=0.1)
