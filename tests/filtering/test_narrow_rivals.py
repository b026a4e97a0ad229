from functools import partial

import toposieve
from toposieve.fitting.global_fits import GlobalFits, challenge_demands
from toposieve.fitting.projection import Projection


def test_a_challenge_outlasts_a_few_searches_that_agree_on_a_wide_basin(suites):
    """Without `mu_N`, most searches on Crauste end at χ² = 193, though 32.4 can be reached."""
    problem, limit = toposieve.load(suites / "cold/crauste/problem.yaml"), 197.466
    study, space, evaluator = problem.study, problem.space, problem.builder()(None)
    rival = space.root * [each != "mu_N" for each in space.ids]
    projection = Projection(study, space)
    challenge = partial(
        GlobalFits, "", study, projection, rival[None], [projection.box.lower[None][:0]]
    )
    found = 0
    for seed in range(4):
        search = challenge(challenge_demands(study, 1, limit), seed)
        while tasks := search.propose():
            search.absorb([task(evaluator) for task in tasks])
        (optima,) = search.optima()
        found += optima.best < limit + 20 or not optima.is_converged
    assert found >= 3
