import numpy as np
import pytest

from toposieve.sampling.glides import Glides


def glides_on(jacobians, unit):
    hessians = jacobians.mT @ jacobians
    return Glides.at(unit, np.ones(unit.shape, bool), hessians, np.zeros(unit.shape[1], bool))


def glided(glides, unit, columns, steps, bend, rng):
    own = np.arange(len(unit)), columns
    way = unit[own] + np.outer([0, 0.5, 1], steps)
    moved = glides.followed(unit, columns, way, np.full(unit.shape[1], bend), rng)
    moved[own] += steps
    return moved


def test_a_glide_keeps_what_the_data_fix():
    rng, jacobian = np.random.default_rng(0), 1e4 * np.array([[1.0, 0, 2, 0, 0], [0, 1, 0, 0, -1]])
    glides = glides_on(np.tile(jacobian, (20, 1, 1)), rng.random((20, 5)))
    unit, columns = rng.random((100, 5)), rng.integers(5, size=100)
    steps = glided(glides, unit, columns, np.full(100, 0.1), 0, rng) - unit
    assert steps[np.arange(100), columns] == pytest.approx(0.1)
    assert abs(steps @ jacobian.T).max() < 0.1


def test_a_linear_glide_keeps_a_sum_of_rates_and_a_straight_one_does_not():
    rng, decades = np.random.default_rng(0), np.log(100)
    anchors, unit = 0.5 + 0.3 * rng.random((2, 20, 2))
    glides, steps = glides_on(1e4 * np.exp(decades * anchors)[:, None], anchors), np.full(20, -0.2)
    linear, straight = (
        np.exp(decades * glided(glides, unit, np.zeros(20, int), steps, bend, rng)).sum(axis=1)
        for bend in (decades, 0)
    )
    assert linear == pytest.approx(np.exp(decades * unit).sum(axis=1), rel=1e-6)
    assert straight != pytest.approx(linear, rel=0.1)


@pytest.mark.parametrize("bend", [0, 1])
def test_the_same_luck_leads_back(bend):
    rng = np.random.default_rng(1)
    glides = glides_on(100 * rng.standard_normal((40, 3, 12)), rng.random((40, 12)))
    unit, columns, steps = (
        rng.random((200, 12)),
        rng.integers(12, size=200),
        rng.normal(0, 0.2, 200),
    )
    there = glided(glides, unit, columns, steps, bend, np.random.default_rng(2))
    back = glided(glides, there, columns, -steps, bend, np.random.default_rng(2))
    arrived = ~np.isnan(there).any(axis=1)
    assert arrived.mean() > 0.8 and back[arrived] == pytest.approx(unit[arrived])
