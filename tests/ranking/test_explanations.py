import numpy as np
import pytest
from written_models import problem_of

from toposieve.fitting.findings import Findings
from toposieve.ranking.explanations import Explanations
from toposieve.ranking.space_prior import SpacePrior


@pytest.fixture(scope="module")
def problem(tmp_path_factory):
    """`a` and `b` fit exactly. So nearly does `c` alone, and so does `d`, a little better."""
    names, noise = "abcd", 0.01
    return problem_of(
        tmp_path_factory.mktemp("explanations"),
        "x' = 0; y' = 0; x = a + c + d; y = b + c + 1.01 * d; a = 1; b = 1; c = 1; d = 1",
        [f"{name}|log10|1e-3|10|1|1" for name in names],
        [f"ox|x|{noise}", f"oy|y|{noise}"],
        [("ox", time, 1) for time in range(10)] + [("oy", time, 1.008) for time in range(10)],
        "\n".join(["parameterId", *names]),
    )


def costs_from(problem, *values):
    """The least cost that is found of each class, from these points."""
    values, evaluator = np.array(values, float), problem.builder()(None)
    choices = (values > 0).astype(np.int8)
    first = Findings.confirmed(evaluator, choices, values, np.zeros(len(values)), np.inf)
    search = Explanations(problem.study, SpacePrior(problem.study, problem.space), first, 0)
    while tasks := search.propose():
        search.absorb([task(evaluator) for task in tasks])
    (found := first[np.arange(0)]).record(Findings.joined([first, *search.state]))
    labels = ["".join(problem.space.labels(row)) for row in found.choices]
    return dict(zip(labels, found.cost - 20 * np.log(0.01 * (2 * np.pi) ** 0.5), strict=True))


def test_a_witness_that_only_just_fits_is_fitted_to_the_end(problem):
    costs = costs_from(problem, [1, 1.008, 0, 0], [0, 0, 1.02, 0])
    assert costs["c"] == pytest.approx(20 * 0.4**2 / 2, abs=0.05)


def test_descents_from_the_root_model_exchange_their_way_to_the_best_small_submodel(problem):
    costs = costs_from(problem, [0.001, 0.009, 0.998, 0.001])
    assert costs["d"] == pytest.approx(0.1, abs=0.05)
