import itertools
import math
from dataclasses import replace
from importlib.resources import files

import numpy as np
import pytest
from structure.networks import measured, random_problem, space_of, study_of

from toposieve.engine.evaluator import compile_study
from toposieve.fitting.projection import Projection
from toposieve.formats.problems import read_problem
from toposieve.optimize.local_fit import fit
from toposieve.problem.expression import TIME, apply, symbol
from toposieve.problem.network import Event
from toposieve.problem.space import OFF, ON, Hypothesis, ModelSpace, Subspace
from toposieve.problem.study import Experiment, Period
from toposieve.structure.counting import Members
from toposieve.structure.equivalence import Equivalence
from toposieve.structure.impossibility import Impossibility

A, B, C, K, a, b, c, n = map(symbol, "ABCKabcn")


def classes(study, space):
    """Each class as a word: 0 or 1 for a choice, * where it is irrelevant."""
    choices, irrelevant = Equivalence(study, space).classes(1000)
    return {"".join(row) for row in np.where(irrelevant, "*", choices.astype(str))}


def test_the_off_rate_of_a_complex_that_nothing_makes():
    binding = [(a * A * B - b * C, {"A": -1, "B": -1, "C": 1})]
    for start, expected in [(0, {"*0", "01", "11"}), (1, {"00", "01", "10", "11"})]:
        study = study_of(binding, {"A": 1, "B": 1, "C": start}, [measured(A)])
        assert classes(study, space_of("ba")) == expected


def test_factors_that_hide_each_other_are_not_both_irrelevant():
    study = study_of([(a * b * A, {"A": -1})], {"A": 1}, [measured(A)])
    assert classes(study, space_of("ab")) == {"0*", "10", "11"}


def test_an_unseen_part_is_irrelevant_even_at_steady_state():
    reactions = [(a * A, {"B": 1}), (b * B, {"B": -1})]
    initial = {"A": 1, "B": 0}
    assert classes(study_of(reactions, initial, [measured(A)]), space_of("ab")) == {"**"}
    settled = study_of(reactions, initial, [measured(A, time=math.inf)])
    assert classes(settled, space_of("ab")) == {"**"}
    assert classes(study_of(reactions, initial, []), space_of("ab")) == {"00", "01", "10", "11"}


def test_infinite_off_values():
    saturating = study_of([(a * A / (K + A), {"A": -1})], {"A": 1}, [measured(A)])
    assert classes(saturating, space_of("Ka")) == {"0*", "10", "11"}
    inhibited = [(A * K**n / (K**n + B**n), {"A": -1}), (b * B, {"B": -1})]
    study = study_of(inhibited, {"A": 1, "B": 1}, [measured(A)])
    assert classes(study, space_of("Kb")) == {"0*", "10", "11"}


@pytest.mark.parametrize("rate", [a * A / B, a * apply("log", B), a * B**-2])
def test_what_could_make_a_formula_undefined_matters(rate):
    study = study_of([(rate, {"A": -1})], {"A": 1, "B": b}, [measured(A)])
    assert classes(study, space_of("ab")) == {"00", "01", "10", "11"}


@pytest.mark.parametrize(
    "use",
    [
        {"measurements": [measured(A, noise=0.1 + a)]},
        {"measurements": [measured(A + a)]},
        {"initial": {"A": a}},
        {"experiments": [Experiment("e", (Period(0.0, {"A": a}),))]},
        {"experiments": [Experiment("e", (Period(0.0), Period(0.5, {"A": a})))]},
        {"events": [Event("dose", TIME > 0.5, {"A": a})]},
        {"events": [Event("dose", a < TIME, {"A": A + 1})]},
    ],
)
def test_uses_outside_the_reactions(use):
    parts = {"reactions": [(b * A, {"A": -1})], "initial": {"A": 0}, "measurements": [measured(A)]}
    found = classes(study_of(**parts | use), space_of("ab"))
    assert found == {"0*", "1*"} if "measurements" in use else found >= {"10", "11"}


def test_requirements_subspaces_and_other_values():
    study = study_of([(a * A, {"A": -1}), (b * c * B, {"A": 1})], {"A": 1, "B": 0}, [measured(A)])
    assert classes(study, space_of("abc", b=("a",))) == {"00*", "1**"}
    assert classes(study, space_of("abc", a=("b",))) == {"00*", "01*", "11*"}
    equivalence = Equivalence(study, space_of("abc", c=("b",)))
    assert equivalence.sizes(equivalence.classes(6)[1]).tolist() == [3, 3]
    assert equivalence.classes(5) is None

    valued = tuple(Hypothesis(name, {name: 0.0}, other_values=(2.0,)) for name in "abc")
    assert classes(study, ModelSpace(valued)) == {"0**", "1**", "2**"}
    subspaces = (Subspace("x", ((0, 1), (1,), (0, 2))), Subspace("y", ((1,), (0, 1), (0, 2))))
    assert classes(study, ModelSpace(valued, subspaces)) == {"01*", "11*", "10*"}


@pytest.mark.parametrize("seed", range(30))
def test_members_are_counted_and_listed_once(seed):
    rng = np.random.default_rng(seed)
    requires = {name: tuple(rng.choice(list("abcde"), rng.integers(3))) for name in "abcde"}
    options = [(OFF,), (ON,), (OFF, ON), (OFF, ON), (OFF, ON)]
    subspaces = [tuple(options[i] for i in rng.integers(5, size=5)) for _ in range(seed % 4)]
    space = replace(space_of("abcde", **requires), subspaces=[Subspace("", s) for s in subspaces])
    every = np.array(list(itertools.product([OFF, ON], repeat=5)), np.int8)
    expected = every[space.contains(every)].tolist()
    assert sorted(Members(space).all().tolist()) == expected
    assert Members(space).size == len(expected)


@pytest.mark.parametrize("seed", range(200))
def test_classes_partition_the_space(seed):
    equivalence = Equivalence(*random_problem(seed))
    every = equivalence.members.all()
    kept, irrelevant = equivalence.classes(10_000)
    inside = ((every[:, None] == kept) | irrelevant).all(axis=2)
    assert (inside.sum(axis=1) == 1).all()
    assert (inside.sum(axis=0) == equivalence.sizes(irrelevant)).all()
    found = equivalence.classify(every)
    assert (found[0] == kept[inside.argmax(axis=1)]).all()
    assert (found[1] == irrelevant[inside.argmax(axis=1)]).all()


def test_members_simulate_alike_and_none_beats_its_bound():
    merged = silenced = 0
    for seed in range(40):
        study, space = random_problem(seed)
        equivalence, projection = Equivalence(study, space), Projection(study, space)
        every = equivalence.members.all()
        kept, irrelevant = equivalence.classify(every)
        values = projection.box.from_unit(
            np.random.default_rng(seed).random((len(every), len(study.parameters)))
        )
        evaluator = compile_study(study)
        member, head = (
            evaluator(projection.project(values, each), rtol=1e-8, details=True)
            for each in (every, kept)
        )
        assert not member.failed.any()
        assert member.simulations == pytest.approx(head.simulations, 1e-5, 1e-7)
        silent = equivalence.influence.silent(every)
        assert (np.abs(member.simulations[silent]) < 1e-12).all()
        bounds = Impossibility(study, space).bounds(every)
        assert (member.cost >= bounds - 1e-9).all()
        worst = np.argsort(-bounds)[:8]
        starts, free = projection.project(values, every)[worst], projection.free(every[worst])
        assert (fit(evaluator, projection.box, starts, free).cost >= bounds[worst] - 1e-6).all()
        merged += irrelevant.any(axis=1).mean() / 40
        silenced += silent.any(axis=1).mean() / 40
    assert merged > 0.5 and silenced > 0.3


def test_tor_falls_into_few_classes():
    problem = read_problem(files("toposieve") / "examples/tor_core/problem.yaml")
    equivalence = Equivalence(problem.study, problem.space)
    choices, irrelevant = equivalence.classes(2**18)
    assert len(choices) <= 13_356
    assert equivalence.sizes(irrelevant).sum() == 2**18
