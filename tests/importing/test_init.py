import math

import numpy as np
import pytest
from drafts import assert_valid, drafted, predicted, written
from pytest import approx
from saved_tables import SAVINGS
from typer.testing import CliRunner

import toposieve
from toposieve.cli import app
from toposieve.drafting.noise import find_noise
from toposieve.errors import InputError
from toposieve.problem.protocol import Reading

DECAY = """
    r1: A => B; k1 * dose * A
    r2: B => ; k2 * B
    A = 10; B = 0; k1 = 0.1; k2 = 0.2; dose = 1
"""
WIDE = [
    ["condition", "dose", "time", "A", "A_sd"],
    ["low", 0.5, 2.5, 8.75, 0.5],
    ["low", 0.5, 10, 6.25, 0.25],
    ["high", 2, 2.5, 6.5, 0.5],
]
ENZYMES = """
    make: => S; ks / (1 + P / Ki)
    convert: S => P; V * S / (Km + S)
    swap: S -> P; kf * S - kr * P
    lose_S: S => ; kd * S
    lose_P: P => ; kd * P
    S = 1; P = 0; ks = 1; Ki = 2; V = 3; Km = 4; kf = 5; kr = 6; kd = 7
"""


def decay(folder, data, **options):
    return drafted(folder, {"m.ant": DECAY, "d.csv": data}, **options)


def off_values(problem):
    space = toposieve.load(problem).space
    return {each.id: dict(each.off_values) for each in space.hypotheses}


@pytest.mark.parametrize("saving", SAVINGS)
def test_any_way_of_saving_gives_the_clean_problem(tmp_path, saving):
    (model,) = written(tmp_path, {"m.ant": DECAY})
    for name in ("commas", saving):
        toposieve.init(
            model,
            SAVINGS[name](tmp_path / "d", WIDE),
            out=tmp_path / str(len(list(tmp_path.iterdir()))),
        )
    first, second = sorted(each for each in tmp_path.iterdir() if each.is_dir())
    assert [x.read_text() for x in sorted(first.iterdir())] == [
        x.read_text() for x in sorted(second.iterdir())
    ]


@pytest.mark.parametrize(
    "data",
    [
        "dose,time,A,A_sd\n0.5,2,8,0.5\n2,2,6,0.25",
        "Time (min),Dose [µM],[A] (nM),SD\n2,0.5,8,0.5\n2,2,6,0.25",
        "t,dose,mean_A,A (SEM)\n2,0.5,8,0.5\n2,2,6,0.25",
        "time_h,dose,a,sd(a),notes\n2,0.5,8,0.5,fine\n2,2,6,0.25,",
        "time,dose,A,A+,A-\n2,0.5,8,8.5,7.5\n2,2,6,6.4,5.9",
        "Species,Time,dose,Value,SD,Replicate\nA,2,0.5,8,0.5,1\nB,2,0.5,NA,,1\na,2,2,6,0.25,1",
        "condition,observable,time,measurement,sd\ndose=0.5,A,2,8,0.5\ndose=2,A,2,6,0.25",
    ],
)
def test_layouts_of_one_data_set_score_as_the_closed_form(tmp_path, data):
    problem = decay(tmp_path, data)
    chi2 = ((10 * math.exp(-0.1) - 8) / 0.5) ** 2 + ((10 * math.exp(-0.4) - 6) / 0.25) ** 2
    assert toposieve.load(problem).score()["chi2"].item() == approx(chi2, rel=1e-4)
    assert problem.parameters["parameterId"].tolist() == ["k1", "k2"]
    assert_valid(problem)


def test_a_knockout_leaves_its_parameter_estimated_elsewhere(tmp_path):
    problem = decay(tmp_path, "strain,k1,time,A\nWT,,2,8\nmutant,0,2,10", maybe="r1")
    assert predicted(problem, k1=0.3) == approx([10 * math.exp(-0.6), 10])
    assert off_values(problem) == {"r1": {"k1": 0, "dose": 1}}
    assert_valid(problem)


def test_a_reaction_is_off_even_where_a_condition_sets_its_constant(tmp_path):
    problem = decay(tmp_path, "strain,k2,time,B(0),B\nWT,,1,1,1\nmore,5,1,1,1", maybe="r1,r2")
    assert off_values(problem)["r2"] == {"use_r2": 0, "k2": 0.2}
    assert predicted(problem, k1=0, use_r2=0) == approx([1, 1])
    assert predicted(problem, k1=0) == approx([math.exp(-0.2), math.exp(-5)], rel=1e-5)


def test_a_species_column_with_whole_time_courses_is_a_dose(tmp_path):
    problem = decay(tmp_path, "A,time,B\n1,0,0\n1,1,0.1\n3,0,0\n3,1,0.3")
    share = math.exp(-0.1) - math.exp(-0.2)
    assert predicted(problem) == approx([0, share, 0, 3 * share])


def test_conditions_come_from_a_table_by_label_or_file_name(tmp_path):
    files = {
        "m.ant": DECAY,
        "conditions.csv": "condition,dose,A\nlow,0.5,\nhigh,2,4\nboth,3,1",
        "d.csv": "condition,time,A\nLow,1,9\nhigh,1,3",
        "both.csv": "time,A\n1,0.7",
    }
    expected = [10 * math.exp(-0.05), 4 * math.exp(-0.2), math.exp(-0.3)]
    assert predicted(drafted(tmp_path, files)) == approx(expected)


def test_experiments_can_start_from_the_steady_state(tmp_path):
    files = {
        "m.ant": "=> X; k + u\nX => ; X\nX = 0; k = 2; u = 0",
        "d.csv": "u,time,X\n3,1,4\n3,inf,5",
    }
    problem = drafted(tmp_path, files, equilibrate=True)
    assert predicted(problem) == approx([5 - 3 * math.exp(-1), 5], rel=1e-5)
    assert_valid(problem)


def test_formulas_and_arbitrary_units(tmp_path):
    data = "time,blot (a.u.),A + B\n0,500,10"
    problem = decay(tmp_path, data, observe=["blot=-B + 2*A", "later=B"])
    assert predicted(problem, scale_blot=3) == approx([60, 10])
    assert "later" in (problem.path.parent / "observables.tsv").read_text()
    assert_valid(problem)


def test_reactions_get_their_own_switches(tmp_path):
    problem = drafted(
        tmp_path, {"m.ant": ENZYMES, "d.csv": "time,S\n1,1"}, maybe="convert,swap,lose_P,Ki"
    )
    assert off_values(problem) == {
        "convert": {"V": 0, "Km": 4},
        "swap": {"kf": 0, "kr": 0},
        "lose_P": {"use_lose_P": 0},  # kd also belongs to lose_S
        "Ki": {"Ki": math.inf},
    }
    off = {name: x for each in off_values(problem).values() for name, x in each.items()}
    assert predicted(problem, **off) == approx([1 / 7 + 6 / 7 * math.exp(-7)])
    assert_valid(problem)


def test_a_doubted_constant_requires_its_doubted_reaction(tmp_path):
    problem = drafted(tmp_path, {"m.ant": ENZYMES}, maybe="V,Km=0")
    assert problem.hypotheses[["parameterId", "offValue", "requires"]].values.tolist() == [
        ["V", 0, ""],
        ["Km", 0, "V"],
    ]


def test_bounds_follow_what_each_constant_does(tmp_path):
    model = """
        r: => X; v * u^n / (K^n + u^n) + piecewise(late, time > t_on, 0) + idle + drift + known
        X = X0; X0 = 3; v = 2; n = 2; u = 1; late = 0; t_on = 5; idle = 0; drift = -1; known = 1
        unused = 9
    """
    problem = drafted(
        tmp_path,
        {"m.ant": model, "d.csv": "u,time,X,sd\n1,1,1,1"},
        maybe="late",
        fix="known",
        span=10,
    )
    table = problem.parameters.set_index("parameterId")
    assert {name: (row.lowerBound, row.upperBound) for name, row in table.iterrows()} == {
        "v": (0.2, 20),
        "n": (0.5, 8),
        "K": (0.01, 100),
        "late": (0.01, 100),
        "drift": (-10, -0.1),
        "X0": (0.3, 30),
    }
    assert_valid(problem)


def test_local_parameters_are_estimated_and_annotations_kept(tmp_path):
    model = """
        <sbml xmlns="http://www.sbml.org/sbml/level2/version4" level="2" version="4"><model>
        <listOfCompartments><compartment id="c" size="1"/></listOfCompartments>
        <listOfSpecies><species id="A" name="Alpha" compartment="c" initialAmount="1"/>
        </listOfSpecies><listOfReactions><reaction id="r">
        <listOfReactants><speciesReference species="A"/></listOfReactants>
        <kineticLaw><math xmlns="http://www.w3.org/1998/Math/MathML">
        <apply><times/><ci>k</ci><ci>A</ci></apply></math>
        <listOfParameters><parameter id="k" value="2"/></listOfParameters></kineticLaw>
        </reaction></listOfReactions></model></sbml>
    """
    problem = drafted(tmp_path, {"m.xml": model, "d.csv": "time,A\n1,0.1"}, maybe="r")
    assert predicted(problem, r_k=3) == approx([math.exp(-3)])
    assert "Alpha" in (problem.path.parent / "model.xml").read_text()


@pytest.mark.parametrize("is_relative", [False, True])
def test_replicates_recover_the_noise_that_made_them(tmp_path, is_relative):
    levels = np.repeat(np.linspace(2, 10, 100), 3)
    true = 0.05 * levels if is_relative else np.full(300, 0.3)
    values = np.random.default_rng(0).normal(levels, true).reshape(-1, 3)
    rows = "".join(f"{time},{a},{b},{c}\n" for time, (a, b, c) in enumerate(values))
    found = decay(tmp_path, f"time,A_1,A rep2,A (3)\n{rows}").measurements["noiseParameters"]
    assert np.abs(np.log(found / true)).max() < 0.2


def test_the_truth_is_rarely_lost_to_a_pooled_deviation():
    """Only 6 of 30 times have a duplicate. The negative control is the plain pooled deviation."""
    rng, times, limit = np.random.default_rng(0), [*range(30), *range(6)], 50.998
    lost = []
    for errors in rng.normal(size=(1000, len(times))):
        readings = [
            Reading("", "x", t, 1e4 + x, math.nan) for t, x in zip(times, errors, strict=True)
        ]
        plain = math.sqrt(np.mean((errors[:6] - errors[30:]) ** 2) / 2)
        lost.append(
            [np.sum((errors / x) ** 2) > limit for x in (find_noise(readings, None).sds, plain)]
        )
    widened, control = np.mean(lost, axis=0)
    assert 0.03 < widened < 0.07
    assert control > 0.2


@pytest.mark.parametrize(
    ("data", "noise", "sds"),
    [
        ("time,A\n0,10\n1,5\n2,0", None, ["sd_A"] * 3),
        ("time,A\n0,10\n1,5\n2,0", 0.2, [2, 1, 0.2]),
        ("time,A,sd\n0,10,0\n1,5,0.5\n2,0,", None, [0.5] * 3),
    ],
)
def test_noise_without_deviations(tmp_path, data, noise, sds):
    problem = decay(tmp_path, data, noise=noise)
    assert problem.measurements["noiseParameters"].tolist() == sds
    assert_valid(problem)


@pytest.mark.parametrize(
    ("data", "options", "cause"),
    [
        ("time,A\n1,1", {"maybe": "r11"}, "'r11' .did you mean 'r1'"),
        ("time,A\n1,1", {"maybe": "A"}, "neither a reaction nor a constant"),
        ("time,A\n1,1", {"maybe": "r2,k2"}, "both switch 'k2' off"),
        ("time,A\n1,1", {"fix": "kk1"}, "did you mean 'k1'"),
        ("time,A\n1,1", {"observe": ["y=A+C"]}, "--observe y: 'C' is not in the model"),
        ("time,A\n1,1", {"noise": 10}, "0.1 for 10%"),
        ("time,A,doze\n1,1,1", {}, "'doze' is not in the model .did you mean 'dose'"),
        ("when,A\n1,1", {}, "no column 'time'"),
        ("time,value\n1,1", {}, "what does 'value' measure"),
        ("time,A\n-1,1\n2,x", {}, "row 2: the time is negative.*\n.*row 3: in A, 'x'"),
        ("time,A,A+,A-\n1,5,0.5,0.5", {}, "row 2: A. and A- are bounds"),
        ("condition,time,A\nWT,1,1\nKO,1,2", {}, "what is particular to 'WT' and 'KO'"),
        ("dose,time,A\n2,1,1\n,2,1", {}, "row 3: dose needs a number"),
        ("condition,dose,time,A\nhigh,2,1,1\nhigh,,2,1", {}, "row 3: a value .* is blank"),
        ("condition,time,A\nWT,1,1\nTotal,1,1", {}, "row 3: 'Total' looks like a summary"),
    ],
)
def test_faults_name_their_cause_and_nothing_is_written(tmp_path, data, options, cause):
    with pytest.raises(InputError, match=cause):
        decay(tmp_path, data, **options)
    assert not (tmp_path / "out").exists()


def test_nothing_is_overwritten(tmp_path):
    (kept,) = written(tmp_path, {"out/hypotheses.tsv": "mine"})
    with pytest.raises(InputError, match=r"already holds hypotheses\.tsv"):
        decay(tmp_path, "time,A\n1,1")
    assert [each.read_text() for each in kept.parent.iterdir()] == ["mine"]


def test_examples_are_listed_and_copied_once(tmp_path):
    assert "tutorial" in CliRunner().invoke(app, ["example"]).output
    copy = ["example", "ligand", "--out", str(tmp_path)]
    assert CliRunner().invoke(app, copy).exit_code == 0
    assert toposieve.load(tmp_path / "problem.yaml").space.ids == ["k1", "k2"]
    assert "nothing is overwritten" in str(CliRunner().invoke(app, copy).exception)
