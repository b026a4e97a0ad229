import math

import numpy as np
import pytest
from scipy import stats
from structure.networks import measured, space_of, study_of

from toposieve.problem.expression import symbol
from toposieve.structure.impossibility import Impossibility

A, B, a, sigma = map(symbol, ["A", "B", "a", "sigma"])
OFF_THEN_ON = np.array([[0], [1]], np.int8)


def impossibility(*measurements):
    study = study_of([(a * A, {"B": 1})], {"A": 1, "B": 0}, measurements)
    return Impossibility(study, space_of("a"))


def test_known_noise():
    found = impossibility(
        measured(B, 3.0), measured(A, 7.0), measured(B, 1, distribution="laplace")
    )
    perfect = -2 * stats.norm.logpdf(0, scale=0.1) - stats.laplace.logpdf(0, scale=0.1)
    assert found.bounds(OFF_THEN_ON) == pytest.approx([perfect + 450 + 10, perfect])
    assert found.proofs(OFF_THEN_ON)[0].startswith("nothing can produce signal, so nllh ≥ 455.6")


@pytest.mark.parametrize(("value", "best_sigma"), [(0.1, 0.5), (2.0, 2**0.5), (30.0, 2.0)])
def test_estimated_noise_takes_its_best_value_within_bounds(value, best_sigma):
    found = impossibility(measured(B, value, sigma), measured(A, 1.0, sigma))
    expected = -stats.norm.logpdf([value, 0], scale=best_sigma).sum()
    assert found.bounds(OFF_THEN_ON)[0] == pytest.approx(expected)


def test_noise_that_can_vanish_proves_nothing():
    found = impossibility(measured(B, 3.0), measured(A, 1.0, 0.1 * B))
    assert (found.bounds(OFF_THEN_ON) == -math.inf).all()


def test_a_log_observable_that_stays_zero():
    found = impossibility(measured(B, 3.0, scale="log10"))
    perfect = -stats.lognorm.logpdf(3.0, 0.1 * math.log(10), scale=3.0)
    assert found.bounds(OFF_THEN_ON) == pytest.approx([math.inf, perfect])
    assert "log scale" in found.proofs(OFF_THEN_ON)[0]
