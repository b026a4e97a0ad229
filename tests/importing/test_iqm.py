import math

import numpy as np
import pandas as pd
import pytest
import roadrunner
from drafts import assert_valid, drafted, predicted, written
from pytest import approx
from saved_tables import as_workbook

import toposieve
from toposieve.errors import InputError
from toposieve.formats.iqm.model import read_iqm_model
from toposieve.problem.expression import evaluate


def sections(kind, **bodies):
    heading = "********** {} {}\n".format
    return "".join(heading(kind, x.upper().replace("_", " ")) + f"{y}\n" for x, y in bodies.items())


def model(**bodies):
    return sections("MODEL", name="test", **bodies)


def experiment(settings="", changes="", jumps=""):
    bodies = {"parameter_changes": changes, "state_changes": jumps}
    return sections("EXPERIMENT", initial_parameter_and_state_settings=settings, **bodies)


def measured(components, values):
    head = "% a comment\n[Name]\nx\n[Notes]\nFree text, with commas; and more\n[Components]\n"
    return f"{head}{components}\n[Componentnotes]\n[Values]\n% rows\n{values}\n"


FILLING = model(
    states="d/dt(x) = inflow - outflow\nx(0) = x0",
    parameters="u = 1\nk = 0.5\nx0 = 2\nleak = 0.25",
    reactions="inflow = u\noutflow = (k + leak) * x",
    functions="twice(a) = 2 * a",
)


def level(time, start=2, u=1, rate=0.75):
    return u / rate + (start - u / rate) * math.exp(-rate * time)


def imported(folder, path, *data, **options):
    return toposieve.init(path, data, out=folder / path.name, **options).path.with_name("model.xml")


def test_both_forms_of_novak_tyson_simulate_alike_and_as_roadrunner(tmp_path, suites):
    names = ["[Cyclin]", "[MPF]", "[PYTP]", "[Cdc25P]", "[APCstar]"]
    files = [imported(tmp_path, suites / "iqm" / f"NovakTyson.{x}") for x in ("txt", "txtbc")]
    odes, schemes = (toposieve.simulate(x, np.arange(201), None, names, 1e-9)[0] for x in files)
    peer = roadrunner.RoadRunner(str(files[1]))
    peer.integrator.relative_tolerance = 1e-10
    assert odes == approx(schemes, abs=1e-7)
    assert odes == approx(np.array(peer.simulate(0, 200, 201, names)), abs=1e-5)
    assert np.ptp(odes[100:, 1]) > 0.05  # it oscillates


def test_fantasy_events_holds_x1_within_its_constraints(tmp_path, suites):
    file = imported(tmp_path, suites / "iqm" / "FantasyEvents.txt")
    values = toposieve.simulate(file, [1, 20], variables=["X1", "p2", "height"])[0]
    assert values[:, :2] == approx(np.array([[1, 1], [10, 10]]))
    assert values[0, 2] == approx(10 + 10 - 4.9)


def test_the_example_measurements_read_alike_from_csv_and_xls(tmp_path, suites):
    (path,) = written(
        tmp_path, {"m.txt": model(states="d/dt(X1) = k\nd/dt(X2) = X1", parameters="k = 1")}
    )
    text, book = (
        toposieve.init(path, suites / "iqm" / f"Measurement_Example.{x}", out=tmp_path / x)
        for x in ("csv", "xls")
    )
    assert len(text.measurements) == 22
    assert text.measurements["measurement"].iloc[-1] == 0.1108633
    pd.testing.assert_frame_equal(text.measurements, book.measurements, atol=1e-9)


@pytest.mark.parametrize(
    ("formula", "value"),
    [
        ("-x^2", -9),
        ("2^x^2", 64),
        ("2^-1 + 12/x/2 - 1 - 1", 0.5),
        ("x.*2 + 1e-1 ...\n + .5\n - 1;", 5.6),
        ("log(exp(x)) + log10(100) + mod(-1, x) + rem(-1, x) + round(-2.5)", 3),
        ("piecewiseIQM(1, lt(x, 0), 2, andIQM(ge(x, 3), le(x, 3), ne(x, 4)), 5)", 2),
        ("piecewiseSB(1, x > 5 | ~(x == 3), 7) + piecewiseT0IQM(1, x >= 3 && 1, 0)", 8),
        ("piecewiseSmoothIQM(x, 1, 5, 0.5)", (1 + 5 * math.exp(1.5)) / (1 + math.exp(1.5))),
        ("interp0IQM([0, 2, 4], [5, 6, 7], x) + interp1SB([0, 2, 4], [5, 6, 7], x)", 12.5),
        ("maxIQM(1, x, 2) * hill(x, 1) + nthroot(-8, 3) + sin(pi)", 0.25),
    ],
)
def test_formulas_mean_what_they_do_in_matlab(tmp_path, formula, value):
    text = model(states="d/dt(x) = 0", variables=f"y = {formula}", functions="hill(s,K) = s/(K+s)")
    network, _ = read_iqm_model(*written(tmp_path, {"m.txt": text}))
    assert evaluate(network.rules["y"], {"x": 3.0}) == approx(value)


def test_schemes_with_compartments_boundaries_and_constraints(tmp_path):
    text = model(
        state_information="""
            A(0) = 4 {isSpecie:cell:concentration} % in the cell
            C(0) = 1 {constraints:[0, 2.5]}""",
        parameters="cell = 2 {isCompartment:}\nk = 1; E = 3",
        reactions="""
            E + 2*A => B + E : join  % E is a parameter: it stays
                vf = k * A
            <=> C : grow
                vf = E
                vr = 1 +
                     1""",
    )
    files = {"m.txtbc": text, "d.csv": measured("time,A,B,C", "1,1,1,1\n3,,NaN,1")}
    problem = drafted(tmp_path, files, maybe="join")
    assert predicted(problem) == approx([4 / math.e, 4 - 4 / math.e, 2, 2.5])
    assert_valid(problem)


def test_an_event_changes_states_and_parameters_at_once(tmp_path):
    text = model(
        states="d/dt(x) = v", parameters="v = 1", events="turn = gt(x, 2),\nx, 5 * v,\nv, -x"
    )
    assert predicted(drafted(tmp_path, {"m.txt": text, "d.csv": "time,x\n3,0"})) == approx([3])


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (experiment("u = 3\nx(0) = 1"), level(4, 1, 3)),
        (experiment("half = k / 2\nk = half\nx(0) = twice(x(0)) + k"), level(4, 4.25, rate=0.5)),
        (experiment("x0 = 5"), level(4, 5)),
        (experiment("u = 2 * k\nk = 0"), level(4, rate=0.25)),
        (experiment(changes="u = {0, 0, 1, 3, 2, 0}"), level(2, level(1, level(1, u=0), 3), 0)),
        (experiment(changes="u = (k + leak) * x + 2 * time"), 18),
        (
            experiment(jumps="time = 0, x = 7\ntime = 3, x = x + 1, u = 0"),
            level(1, level(3, 7) + 1, 0),
        ),
        (experiment("u = 2", jumps="time = 1, u = 2 * u"), level(3, level(1, u=2), 4)),
    ],
)
def test_an_experiment_follows_its_closed_form_and_spares_the_others(tmp_path, text, expected):
    data = measured("time,x", "4,1")
    files = {"m.txt": FILLING, "control.csv": data, "e.exp": text, "after.csv": data}
    problem = drafted(tmp_path, files)
    assert predicted(problem) == approx([level(4), expected])
    assert_valid(problem)


def test_settings_follow_the_estimated_value(tmp_path):
    files = {"m.txt": FILLING, "e.exp": experiment("k = k / 2"), "e.csv": "time,x\n1,1"}
    assert predicted(drafted(tmp_path, files), k=3.5) == approx([level(1, rate=2)])


@pytest.mark.parametrize(
    "names",
    [
        ["b.exp", "a.exp", "a.csv", "b.csv"],
        ["b/e.exp", "a/e.exp", "a/d.csv", "b/d.csv"],
        ["a.exp", "first.csv", "b.exp", "second.csv"],
        ["a.exp", "b.exp", "first.csv", "second.csv"],
    ],
)
def test_data_find_their_experiment(tmp_path, names):
    start = {"a": experiment("x(0) = 1"), "b": experiment("x(0) = 9")}
    files = {x: start[x[0]] if x.endswith(".exp") else "time,x\n0,1" for x in names}
    assert predicted(drafted(tmp_path, {"m.txt": FILLING, **files})) == [1, 9]


def test_bounds_become_deviations_in_a_workbook_too(tmp_path):
    rows = [["Name", "m"], ["Notes", ""], ["Components", "x+", "time", "x", "x-"]]
    book = as_workbook(tmp_path / "d", [*rows, ["Values", 2.5, 0, 2, 1.7], [None, 2, 1, 1.5, 1]])
    problem = toposieve.init(*written(tmp_path, {"m.txt": FILLING}), book, out=tmp_path / "out")
    columns = ["time", "measurement", "noiseParameters"]
    assert problem.measurements[columns].values.tolist() == [[0, 2, 0.4], [1, 1.5, 0.5]]


def topofilter_project():
    """The data come from u = 1 and k + leak = 0.75, which k can reach alone but leak cannot."""
    rows = "\n".join(
        f"{t},{level(t, 5)},{level(t, 5) + 0.02},{level(t, 5) - 0.02}" for t in range(9)
    )
    return {
        "m.txt": FILLING,
        "e.exp": experiment("x(0) = 5"),
        "e.csv": measured("time,x,x+,x-", rows),
        "p.csv": "names,projections,bmin,bmax,islog,p0\n"
        "u,0,0.1,10,1,2\nk,0,0.01,2,0,1\nleak,0,0.001,0.3,1,\nx0,,3,3,0,3",
    }


def test_the_parameter_table_gives_bounds_and_hypotheses(tmp_path):
    problem = drafted(tmp_path, topofilter_project())
    assert problem.parameters.astype(object).fillna("").values.tolist() == [
        ["u", "log10", 0.1, 10, 2, 1],
        ["k", "lin", 0.01, 2, 1, 1],
        ["leak", "log10", 0.001, 0.3, 0.25, 1],
        ["x0", "lin", "", "", 3, 0],
    ]
    assert toposieve.load(problem).space.ids == ["u", "k", "leak"]
    assert_valid(problem)


@pytest.mark.parametrize(
    ("files", "cause"),
    [
        (
            {"m.txt": FILLING + "********** MODEL MATLAB FUNCTIONS\nfunction y = f(x)"},
            "line 17: embedded MATLAB",
        ),
        ({"m.txt": model(states="d/dt(x) = 1\n0 = x + y : y")}, "line 5: algebraic rules"),
        ({"m.txt": model(states="d/dt(x<k,1,3>) = 1")}, "arrays"),
        ({"m.txt": model(states="d/dt(x) = delayIQM(x, 1)")}, "'delayIQM' is not supported"),
        ({"m.txt": model(states="d/dt(x) = r", reactions="r = 1 {fast}")}, "fast reactions"),
        (
            {"m.txt": model(states="d/dt(x) = -kk * x", parameters="k = 1")},
            "line 4: 'kk' .*mean 'k'",
        ),
        ({"m.txt": model(states="d/dt(x) = (1 +")}, "line 4: cannot be read at the end"),
        (
            {"m.txt": model(states="d/dt(x) = a", variables="a = b\nb = a")},
            "m.txt: defined in a circle",
        ),
        ({"m.txt": model(reactions="A <=> B : r\nvf = A")}, "needs just vf and then vr"),
        ({"m.txt": model(states="d/dt(x) = 1", paramters="k = 1")}, "mean 'PARAMETERS'"),
        ({"e.exp": experiment("leek = 0"), "e.csv": "time,x\n1,1"}, "line 2: 'leek' .*mean 'leak'"),
        ({"e.exp": experiment(changes="u = {0, 1, 2}")}, "pairs of time and value"),
        ({"e.exp": experiment("u = 2")}, "no data belong to it"),
        ({"p.csv": "names,bmin,bmax,islog\nk,-2,2,1"}, "row 2: with islog, bmin must be above 0"),
        ({"p.csv": "names,bmin,bmax\nlek,1,2"}, "row 2: 'lek' .*mean 'leak'"),
    ],
)
def test_what_cannot_be_imported_is_refused_by_name(tmp_path, files, cause):
    with pytest.raises(InputError, match=cause):
        drafted(tmp_path, {"m.txt": FILLING, **files})


def test_a_topofilter_project_filters_to_its_closed_form(tmp_path):
    toposieve.load(drafted(tmp_path, topofilter_project())).filter(tmp_path / "run", workers=1)
    viable = pd.read_csv(tmp_path / "run" / "viable.tsv", sep="\t")
    assert set(viable["kept"]) == {"u;k", "u;k;leak"}
    for row in viable.itertuples():
        misfits = [level(t, 5, row.u, row.k + row.leak) - level(t, 5) for t in range(9)]
        assert row.chi2 == approx(np.sum(np.square(misfits)) / 0.02**2, abs=1e-2)
