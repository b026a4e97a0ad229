"""Experiments as they are done: gels, backgrounds, inputs, logarithms, units, rests."""

import math

import numpy as np
import openpyxl
import pytest
import roadrunner
from drafts import assert_valid, drafted, predicted, viable, written
from pytest import approx
from scipy.interpolate import PchipInterpolator
from scipy.stats import lognorm

import toposieve
from toposieve.errors import InputError

DECAY = "loss: A => B; k * dose * A\nA = 10; B = 0; k = 0.1; dose = 1"
FILLING = "make: => P; L\nP = 0; L = 0"


def decay(folder, data, **options):
    return drafted(folder, {"m.ant": DECAY, "d.csv": data}, **options)


def csv(header, *columns):
    return "\n".join([header, *(",".join(map(str, row)) for row in zip(*columns, strict=True))])


def test_each_gel_has_its_scale_and_background(tmp_path):
    problem = decay(tmp_path, "blot,time,A\nx,0,50\nx,1,45\ny,0,7\ny,1,6", offset="A")
    found = predicted(problem, scale_A_x=2, offset_A_x=1, scale_A_y=3, offset_A_y=0.5)
    late = 10 * math.exp(-0.1)
    assert found == approx([21, 2 * late + 1, 30.5, 3 * late + 0.5])
    assert_valid(problem)


@pytest.mark.parametrize("background", [0, 4])
def test_replicate_gels_recover_the_noise_that_made_them(tmp_path, background):
    times, gels = np.tile(np.linspace(0, 15, 60), 3), np.repeat([0, 1, 2], 60)
    means = np.array([1, 30, 0.2])[gels] * (10 * np.exp(-0.1 * times) + background * gels)
    values = np.random.default_rng(0).normal(means, 0.05 * means)
    data = csv("gel,time,A", gels, times, values)
    found = decay(tmp_path, data, offset="A" * bool(background)).measurements["noiseParameters"]
    assert np.abs(np.log(found / (0.05 * means))).max() < 0.25


def test_replicates_on_one_scale_keep_it(tmp_path):
    values = np.random.default_rng(0).normal(100, 5, (3, 10))
    problem = decay(tmp_path, csv("time,A_1 (a.u.),A_2 (a.u.),A_3 (a.u.)", range(10), *values))
    assert problem.parameters["parameterId"].tolist() == ["k", "dose", "scale_A"]


@pytest.mark.parametrize(("first", "has_offset"), [(0.01, False), (0.5, True)])
def test_a_signal_that_the_model_cannot_give_is_a_background(tmp_path, first, has_offset):
    problem = decay(tmp_path, f"time,B (a.u.),sd\n0,{first},0.05\n5,4,0.05")
    assert ("offset_B" in problem.parameters["parameterId"].tolist()) == has_offset


@pytest.mark.parametrize("seed", range(3))
def test_an_input_is_pchip_in_roadrunner_too_and_never_negative(tmp_path, seed):
    rng = np.random.default_rng(seed)
    times = np.cumsum([0, *rng.uniform(0.1, 3, 20)])
    values = rng.lognormal(size=21) * (rng.random(21) < 0.6)
    files = {"m.ant": FILLING, "d.csv": csv("time,L,P", times, values, np.ones(21))}
    problem, curve = drafted(tmp_path, files, input="L"), PchipInterpolator(times, values)
    assert predicted(problem) == approx(curve.antiderivative()(times), abs=1e-6)
    model, grid = problem.path.with_name("model.xml"), np.linspace(0, times[-1], 2000)
    found = toposieve.simulate(model, [*grid, times[-1] + 9], variables=["L_now"]).ravel()
    assert found.min() >= 0 and found == approx([*curve(grid), values[-1]], abs=1e-9)
    peer = roadrunner.RoadRunner(str(model)).simulate(times=grid, selections=["L_now"])
    assert np.ravel(peer) == approx(curve(grid), abs=1e-9)
    assert_valid(problem)


def test_each_condition_has_its_own_input_and_the_rest_has_none(tmp_path):
    data = (
        "condition,observable,time,value\nlow,L,0,1\nlow,L,0,3\nlow,P,1,1\nhigh,L,2,7\nhigh,P,1,1"
    )
    files = {"m.ant": "=> P; 1 + L\nP => ; P\nP = 0; L = 0", "d.csv": data}
    problem = drafted(tmp_path, files, input="L", equilibrate=True)
    assert predicted(problem) == approx([1 + x * (1 - math.exp(-1)) for x in (2, 7)], rel=1e-5)
    assert_valid(problem)


@pytest.mark.parametrize(
    ("header", "value", "sd"),
    [
        ("log10(A),sd", math.log10(8), 0.2 / math.log(10)),
        ("A (log2),A SD", 3, 0.2 / math.log(2)),
        ("ln A,ln A SD", math.log(8), 0.2),
        ("A,sd", 8, 8 * math.sqrt(math.expm1(0.04))),
    ],
)
def test_log_scales_have_the_log_normal_likelihood(tmp_path, header, value, sd):
    problem = decay(tmp_path, f"time,{header}\n1,{value},{sd}", log="A" * (header == "A,sd"))
    expected = -lognorm(0.2, scale=10 * math.exp(-0.1)).logpdf(8)
    assert toposieve.load(problem).score()["nllh"].item() == approx(expected, abs=1e-3)
    assert_valid(problem)


def test_unknown_initial_amounts_and_new_parameters(tmp_path):
    data = "time,B,band\n0,3,1\n1,4,1"
    problem = decay(tmp_path, data, estimate="A,B", observe="band=B + f*A + bg", maybe="f")
    nominal = problem.parameters.set_index("parameterId")["nominalValue"]
    assert nominal[["A_0", "B_0"]].tolist() == [10, 3]
    assert predicted(problem, A_0=4, B_0=2, f=0.5, bg=7)[::2] == approx([2, 11])
    assert_valid(problem)


@pytest.mark.parametrize(
    "stimulus", ["at (time >= 0), t0=false: u = 3", "u := piecewise(3, time >= 0, 0)"]
)
def test_a_stimulus_at_time_zero_comes_after_the_rest(tmp_path, stimulus):
    model = f"=> X; 2 + u\nX => ; X\nX = 0\n{stimulus}" + "\nu = 0" * stimulus.startswith("at")
    problem = drafted(tmp_path, {"m.ant": model, "d.csv": "time,X\n1,1"}, equilibrate=True)
    assert predicted(problem) == approx([5 - 3 * math.exp(-1)], rel=1e-5)


def test_the_rest_has_the_models_own_dose(tmp_path):
    files = {"m.ant": "=> X; u\nX => ; k*X\nX = 0; u = 1; k = 1", "d.csv": "u,time,X\n2,0,1\n3,0,1"}
    problem = drafted(tmp_path, files, equilibrate=True)
    assert "u" not in problem.parameters["parameterId"].tolist()
    assert predicted(problem) == approx([1, 1])


def test_amounts_and_concentrations_are_told_apart(tmp_path):
    model = "compartment V = 4\nsubstanceOnly species A in V\nspecies B in V\nA => B; 0*A\nA=8; B=3"
    files = {
        "m.ant": model,
        "one.csv": "time,A (nM),B (nmol)\n1,1,1",
        "two.csv": "[A]_0,time,A\n5,1,1",
    }
    assert predicted(drafted(tmp_path, files)) == approx([2, 12, 20])


def test_clock_times_in_a_workbook(tmp_path):
    from datetime import time, timedelta

    book = openpyxl.Workbook()
    for row in (["Time (min)", "A"], [time(0, 1, 30), 9], [timedelta(hours=25), 1]):
        book.active.append(row)
    book.save(tmp_path / "d.xlsx")
    (model,) = written(tmp_path, {"m.ant": DECAY})
    problem = toposieve.init(model, tmp_path / "d.xlsx", out=tmp_path / "out")
    assert problem.measurements["time"].tolist() == [1.5, 1500]


def test_ids_that_petab_reserves_or_confuses(tmp_path):
    model = "go: NA => None; null*NA\nGo: None => ; k*None\nNA = 1; None = 0; null = 1; k = 1"
    problem = drafted(tmp_path, {"m.ant": model, "d.csv": "NA(0),time,None\n2,1,1"})
    assert predicted(problem) == approx([2 / math.e])
    assert toposieve.load(problem).space.ids == ["go", "Go_2"]
    assert_valid(problem)


def test_a_compartment_is_never_a_parameter(tmp_path):
    model = "compartment wall = 2\nr: A => ; wall * k * A\nA = 1; k = 1"
    problem = drafted(tmp_path, {"m.ant": model, "d.csv": "time,A,sd\n1,1,1"})
    assert problem.parameters["parameterId"].tolist() == ["k"]


@pytest.mark.parametrize(
    ("data", "options", "cause"),
    [
        ("time,A_1,A_10\n1,1,1", {}, "do not count up from 1"),
        ("time,A,A_0\n1,1,1", {}, "not both replicates"),
        ("time,A 1 nM,A 2 nM\n1,1,1", {}, "has a part"),
        ("time,A (a),A (b)\n1,1,1", {}, "has a part, 'a'"),
        ("time,A mean,A_1,A_2\n1,2,1,3", {}, "not both replicates"),
        ("time,A SD,A SEM,A\n1,1,1,1", {}, "mean the same"),
        ("time,A,SD,B\n1,1,1,1", {}, "one quantity or to all"),
        ("time,A (%),SD (%)\n1,1,1", {}, "absolute or relative"),
        ("time,A,A (rel. SD)\n1,1,0.1", {}, "absolute or relative"),
        ("time,A (fold change log)\n1,1", {}, "has a part"),
        ("sample,time,A\nWT,1,1\nKO,2,1", {}, "only 'sample' tells"),
        ("time,A\n1,1\n2;4", {}, "row 3: in time, '2;4'"),
        ("dose,time,A\n1,1,1\nl,2,1", {}, "row 3: in dose, 'l' is not a number"),
        ("time,log A\n1,1", {}, "which logarithm"),
        ("time,A\n1,0", {"log": "A"}, "row 2: A is on log scale"),
        (",WT,KO\ntime,A_1,A_2\n1,1,1", {}, "row 1: 'WT' stands above a heading"),
        ("time,A\n1,1\nKO\ntime,A\n2,1", {}, "row 3: in time, 'KO'"),
        ("time,A\n1,1\n\ntime,A\n1,2", {}, "nothing tells its A"),
        ("time,A,notes\n1,1,WT\n2,1,WT\n1,2,KO\n2,2,KO", {}, "only 'notes' tells"),
        ("time,A\n1:30,1", {}, "hours or minutes"),
        ("time,A\n09:00:00,1\n09:30:00,1", {}, "times of day"),
        ("time,dose,A\n1,0,1\n2,0,1\n3,5,1\n4,5,1", {}, "--input dose"),
        ("observable,time,value\ndose,1,1", {}, "--input dose"),
        ("time,A\n1,1", {"input": "dose"}, "no measurements of 'dose'"),
        ("time,A\n1,1", {"input": "A"}, "must name a parameter"),
        ("condition,k,time,dose,A\na,1,1,1,1\nb,2,1,,1", {"input": "dose"}, "'b' has no measure"),
        ("observable,time,value,unit\nA,1,1,nM\nA,2,1,ng/mL", {}, "cannot be converted"),
        ("time,A (nM)\n1,1", {"units": "furlong"}, "'furlong' is no unit"),
        ("gel,time,A\n1,1,1\n,2,1", {}, "row 3: the gel is blank"),
        ("time,A\n1,BLQ", {}, "needs its limit"),
        ("time,y\n1,1", {"observe": "y=A+2*Bb"}, "did you mean 'B'"),
        ("condition,A\nWT,1\nKO,2\n\n", {"offset": "A"}, "the data have no 'A'"),
    ],
)
def test_doubt_is_refused_with_a_remedy(tmp_path, data, options, cause):
    with pytest.raises(InputError, match=cause):
        decay(tmp_path, data, **options)


def test_two_tables_need_to_say_how_they_relate(tmp_path):
    def scales(first, second, header="A (a.u.)", **options):
        files = {"m.ant": DECAY, first: f"time,{header}\n1,9", second: f"time,{header}\n1,80"}
        names = drafted(tmp_path / f"{first}{header}{len(options)}", files, **options).parameters
        return names["parameterId"].str.startswith("scale").sum()

    assert scales("gel1.csv", "gel2.csv") == 2
    assert scales("rep1.csv", "rep2.csv", "A") == 0
    assert scales("rep1.csv", "rep2.csv", scaled="A") == 1
    with pytest.raises(InputError, match="Add a column 'gel'"):
        scales("rep1.csv", "rep2.csv")
    with pytest.raises(InputError, match="nothing tells its A"):
        scales("wt.csv", "ko.csv", "A")


def test_stat5_must_return_from_the_nucleus(tmp_path):
    folder = toposieve.example("stat5", tmp_path)
    problem = toposieve.init(
        folder / "model.ant",
        folder / "blots.csv",
        out=tmp_path / "jak",
        input="pEpoR",
        offset="tSTAT,tpSTAT",
        maybe="recycle,fast_export,cyt_dephos,dimer_dephos",
    )
    assert repr(problem).splitlines()[2].split() == ["pEpoR", "measured", "input", "pEpoR"]
    assert_valid(problem)
    kept = viable(problem)
    assert len(kept) == 12 and all(each & {"recycle", "fast_export"} for each in kept)
