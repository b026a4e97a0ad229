import numpy as np
import pytest
from scipy import integrate, stats

from toposieve.predicting.ensemble import Ensemble
from toposieve.runs.execution import Execution
from toposieve.suggesting.information import Forecast, Information
from toposieve.suggesting.search import CandidateSearch, Scales

COUNT = 1000


def sample(hypotheses, kind="posterior samples"):
    choices = np.random.default_rng(0).integers(2, size=(COUNT, hypotheses), dtype=np.int8)
    ensemble = Ensemble(np.zeros((COUNT, 0)), choices, np.full(COUNT, 1 / COUNT), kind)
    return choices, Information(ensemble, np.random.default_rng(1))


def forecast(means, distribution="normal"):
    return Forecast(np.asarray(means, float), np.ones(len(means)), distribution)


def exact_bits(density, distance):
    """What a coin toss reveals of itself by shifting a measurement."""

    def surprise(y):
        mixed = (density.pdf(y) + density.pdf(y - distance)) / 2
        return -mixed * np.log2(mixed)

    return integrate.quad(surprise, -25, 30, points=[0, distance])[0] - density.entropy() / np.log(
        2
    )


@pytest.mark.parametrize("distance", [0.5, 2, 6])
@pytest.mark.parametrize("hypotheses", [2, 40])
@pytest.mark.parametrize(("name", "density"), [("normal", stats.norm), ("laplace", stats.laplace)])
def test_against_quadrature(distance, hypotheses, name, density):
    choices, information = sample(hypotheses)
    gain = information.gain(forecast(distance * choices[:, 1], name))
    assert gain.bits == pytest.approx(exact_bits(density(), distance), abs=0.04)
    assert gain.by_hypothesis.argmax() == 1


def test_parameter_uncertainty_blurs_the_answer():
    choices, information = sample(3)
    means = 4 * choices[:, 0] + np.random.default_rng(2).normal(0, 3**0.5, COUNT)
    assert information.gain(forecast(means)).bits == pytest.approx(
        exact_bits(stats.norm(), 2), abs=0.05
    )


def test_learning_only_about_parameters_counts_for_nothing():
    unrelated = forecast(np.random.default_rng(2).normal(0, 30, COUNT))
    assert sample(40)[1].gain(unrelated).bits < 0.02
    # The control: were each member all there is to its submodel, this would tell a great deal.
    assert sample(40, "best fits")[1].gain(unrelated).bits > 4


def test_hypotheses_that_show_only_together():
    choices, information = sample(5)
    assert information.gain(forecast(10 * (choices[:, 0] ^ choices[:, 4]))).bits > 0.8


def test_the_best_set_skips_what_is_already_answered():
    choices, information = sample(4)
    forecasts = [forecast(gap * choices[:, h]) for gap, h in [(9, 0), (8, 0), (0, 1), (2, 2)]]
    search = CandidateSearch(len(forecasts), 2)
    with Execution(workers=2).open(None, lambda _: Scales(information, forecasts)) as run:
        assert run.drive("suggest", search)
    (first, one), (second, two) = search.ranked()
    assert first in (0, 1) and second == 3
    assert one.bits + two.bits == pytest.approx(1 + exact_bits(stats.norm(), 2), abs=0.08)


def test_thinning_keeps_the_distribution():
    weights = np.r_[0.5, np.full(COUNT, 0.5 / COUNT)]
    values = np.arange(COUNT + 1.0)[:, None]
    few = Ensemble(values, values.astype(np.int8), weights, "best fits").thinned(
        100, np.random.default_rng(0)
    )
    assert len(few) <= 100
    assert few.weights[0] == pytest.approx(0.5, abs=0.01)
    assert few.weights.sum() == pytest.approx(1)
