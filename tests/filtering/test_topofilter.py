import shutil
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from shapes import Shape

import toposieve
from toposieve.filtering.topofilter.options import TopoFilterOptions
from toposieve.filtering.topofilter.search import TopoFilter
from toposieve.fitting.findings import Findings
from toposieve.fitting.projection import Projection
from toposieve.fitting.viability import likelihood_rule
from toposieve.problem.network import Network
from toposieve.problem.space import Hypothesis, ModelSpace, Subspace
from toposieve.problem.study import Parameter, Study
from toposieve.runs.encoding import decode, encode
from toposieve.sampling.counting import Counting
from toposieve.structure.equivalence import Equivalence

EXAMPLES = Path(toposieve.__file__).parent / "examples"
NAMES = "abcd"


def kept(folder, out=None, **options):
    found = toposieve.load(folder / "problem.yaml").filter(out, method="topofilter", **options)
    return set(found.viable["kept"])


@pytest.mark.parametrize("sampler", ["walkers", "hyperspace"])
def test_the_papers_example(sampler, tmp_path):
    assert kept(EXAMPLES / "ligand", sampler=sampler) == {"k1;k2"}
    assert kept(EXAMPLES / "ligand", sampler=sampler, rank=2) == {"k1;k2", ""}
    assert kept(EXAMPLES / "ligand_early", sampler=sampler, refit=False) >= {"k1;k2", "k2", ""}
    copy = shutil.copytree(EXAMPLES / "ligand", tmp_path / "ligand")
    (copy / "hypotheses.tsv").write_text("parameterId\toffValue\nk1\t50\nk2\t0\n")
    assert kept(copy, sampler=sampler, refit=False) == {"k1;k2", "k2"}


def test_saved_samples_are_viable(tmp_path):
    kept(EXAMPLES / "ligand_early", tmp_path, save_samples=True)
    samples = pd.concat(pd.read_csv(f, sep="\t") for f in tmp_path.glob("samples/*/*.tsv"))
    scores = toposieve.load(EXAMPLES / "ligand_early" / "problem.yaml").score(samples[["k1", "k2"]])
    assert len(samples) > 300
    assert scores["chi2"].max() < 3.85
    assert np.allclose(scores["nllh"], samples["cost"], atol=0.01)
    assert set(samples["kept"].fillna("")) == {"k1;k2", "k2", ""}


def search_for(cost, requires=None, subspaces=(), seed=0, **options):
    """Four hypotheses, each one parameter within [1, 2], starting from 1.5."""
    parameters = tuple(Parameter(name, 1.5, 1, 2, estimated=True) for name in NAMES)
    hypotheses = tuple(Hypothesis(n, {n: 0.0}, (requires or {}).get(n, ())) for n in NAMES)
    space = ModelSpace(hypotheses, subspaces)
    projection = Projection(Study(Network({}), parameters, (), ()), space)
    shape, start = Shape(cost, np.zeros(4), 0), np.full((1, 4), 1.5)
    fits = Findings.confirmed(shape, space.root[None], start, cost(start), 1.0)
    options = TopoFilterOptions(**{"evaluations": 100, "refit": False, **options})
    return TopoFilter(projection, 1.0, fits, options, seed), shape


def finished(search, evaluator):
    while tasks := search.propose():
        search.absorb([task(evaluator) for task in tasks])
    return search.state


def viable(cost, **options):
    found = finished(*search_for(cost, **options)).findings
    return {"".join(np.array([*NAMES])[row == 1]) for row in found.choices[found.cost <= 1]}


def only(*submodels):
    """A cost that looks at nothing but which parameters are on."""
    codes = [sum(2 ** NAMES.index(name) for name in each) for each in submodels]
    return lambda values: np.where(np.isin((values > 0) @ 2 ** np.arange(4), codes), 0.0, 2.0)


def needs_d(values):
    return 2.0 * (values[:, 3] == 0)


def test_a_union_skips_over_what_lies_between():
    assert viable(needs_d) == {"abcd", "bcd", "acd", "abd", "d"}  # the paper's Figure 1b


def test_aggressive_enumeration_finds_all_of_a_monotone_space():
    every = {"".join(each) + "d" for each in product(["", "a"], ["", "b"], ["", "c"])}
    assert viable(needs_d, enumeration="aggressive") == every
    assert len(viable(needs_d, enumeration="aggressive", recursive=False)) == 5


def test_backtracking_tries_what_a_failed_union_skipped():
    cost = only("abcd", "bcd", "acd", "abd", "cd", "ad")
    assert viable(cost) == {"abcd", "bcd", "acd", "abd"}
    assert viable(cost, backtrack=True) == {"abcd", "bcd", "acd", "abd", "cd", "ad"}


def test_conservative_enumeration_follows_only_maximal_reductions():
    def cost(values):  # "bcd" suits every sample; with "b" off too, only those with a high c
        return only("abcd", "bcd")(values) * np.where(
            values[:, 2] > 1.5, only("acd", "cd")(values), 1
        )

    expanded = {
        name: finished(*search_for(cost, enumeration=name, evaluations=1000)).expanded
        for name in ("conservative", "balanced", "aggressive")
    }
    assert expanded == {"conservative": 2, "balanced": 3, "aggressive": 4}


def test_coupled_hypotheses_go_off_together():
    assert viable(only("abcd", "cd")) == {"abcd"}
    assert viable(only("abcd", "cd"), requires={"b": ("a",)}) == {"abcd", "cd"}


def test_the_search_stays_inside_the_model_space():
    subspace = Subspace("s", ((1,), (0, 1), (0, 1), (0, 1)))
    found = viable(needs_d, subspaces=(subspace,), enumeration="aggressive")
    assert found == {"abcd", "acd", "abd", "ad"}


def narrow(values):
    """Without a, the others must be close to 1.9."""
    miss = np.where(values[:, 0] > 0, 0, ((values[:, 1:] - 1.9) ** 2).sum(axis=1) / 0.05**2)
    return miss + 1e3 * (values[:, 1:] == 0).any(axis=1)


def test_refitting_gets_past_a_dead_end():
    assert viable(narrow) == {"abcd"}
    assert viable(narrow, refit=True) == {"abcd", "bcd"}


def test_submodels_are_sampled_anew_only_when_few_samples_survive():
    def cost(values):
        return only("abcd")(values) * np.where(values[:, 1] > 1.7, only("bcd")(values), 1)

    def samplings(fewest):
        return finished(*search_for(cost, evaluations=1000, min_samples=fewest)).samplings

    assert (samplings(2), samplings(90)) == (1, 2)


def test_repeats_are_independent_and_add_up():
    def cost(values):
        return only("abcd")(values) * np.where(values[:, 1] > 1.95, only("bcd")(values), 1)

    def successes(repeats):
        return sum("bcd" in viable(cost, repeats=repeats, seed=seed) for seed in range(10))

    assert successes(1) < successes(12) >= 8


def test_a_search_resumed_after_every_round_is_identical():
    options = {"enumeration": "aggressive", "backtrack": True, "refit": True, "repeats": 2}
    search, shape = search_for(narrow, **options)
    while tasks := search.propose():
        search.absorb([task(shape) for task in tasks])
        saved, (search, _) = encode(search.state), search_for(narrow, **options)
        search.state = decode(*saved)
    assert encode(search.state) == encode(finished(*search_for(narrow, **options)))


def test_effort_is_counted_in_full():
    search, shape = search_for(narrow, refit=True, enumeration="aggressive")
    counting = Counting(shape)
    before = search.state.findings.evaluations.sum()
    assert finished(search, counting).findings.evaluations.sum() - before == counting.evaluations


def test_bad_options_are_all_named():
    with pytest.raises(toposieve.InputError) as caught:
        TopoFilterOptions(rank=0, enumeration="bold", min_samples=9, max_samples=3)
    assert [fault.split(":")[0] for fault in caught.value.faults] == [
        "rank",
        "enumeration",
        "min_samples",
    ]


def test_submodels_that_are_the_same_model_are_reduced_once():
    problem = toposieve.load(EXAMPLES / "tor_core" / "problem.yaml")
    study, space = problem.study, problem.space
    known = pd.read_csv(EXAMPLES / "tor_core" / "known_viable.tsv", sep="\t")[study.parameter_ids]
    values = known.to_numpy()[:1]
    choices = (known[space.ids].to_numpy()[:1] > 0).astype(np.int8)
    limit = likelihood_rule(study, space).limit(np.inf)
    fits = Findings.confirmed(problem.evaluator, choices, values, np.zeros(1), limit)
    options, classes = TopoFilterOptions(evaluations=200), Equivalence(study, space)
    search = TopoFilter(Projection(study, space), limit, fits, options, 0, None, classes)
    state = finished(search, problem.evaluator)
    reduced = state.findings[state.queued][1:]  # all but the start
    assert len(reduced) > 0
    assert (classes.classify(reduced.choices)[0] == reduced.choices).all()
    assert (problem.evaluator(reduced.values, rtol=1e-8).cost <= limit).all()
