"""Small synthetic inputs that are easily misread. Each is in a folder of `faults`."""

import math
import tempfile
from pathlib import Path

import pandas as pd
import pytest
from drafts import assert_valid, predicted, viable
from pytest import approx

import toposieve
from toposieve.errors import InputError

FAULTS = Path(__file__).with_name("faults")


@pytest.fixture
def init(tmp_path):
    def call(folder, *names, model="model.ant", **options):
        files = [FAULTS / folder / name for name in names]
        out = tempfile.mkdtemp(dir=tmp_path)
        return toposieve.init(FAULTS / folder / model, files, out=out, **options)

    return call


def values(problem):
    return problem.measurements[["time", "measurement", "noiseParameters"]].values.tolist()


def chi2(problem):
    return toposieve.load(problem).score()["chi2"].item()


@pytest.mark.parametrize("mark", ["(s.d.)", "(S.E.M.)", "[SD]", "(± SD)", "(CV %)", "SD (%)"])
def test_deviation_in_brackets(init, tmp_path, mark):
    text = (FAULTS / "deviation_in_brackets" / "data.csv").read_text()
    (path := tmp_path / "d.csv").write_text(text.replace("(s.d.)", mark), encoding="utf-8")
    expected = init("deviation_in_brackets", "control.csv").measurements
    found = init("deviation_in_brackets", path).measurements
    assert found["measurement"].tolist() == expected["measurement"].tolist()
    unit = expected["measurement"] / 100 if "%" in mark else 1
    assert found["noiseParameters"].tolist() == approx(list(expected["noiseParameters"] * unit))


@pytest.mark.parametrize(
    ("folder", "names", "cause"),
    [
        ("conditions_pooled", ["data.csv"], r"'A \(1 nM\)' has a part, '1 nM'.*its own rows"),
        ("conditions_pooled", ["wtko.csv"], r"'A \(WT\)' has a part, 'WT'"),
        ("conditions_pooled", ["sample.csv"], "only 'sample' tells 'WT' from 'KO'"),
        ("conditions_pooled", ["sheets.xlsx"], "sheet 'KO': nothing tells its A from .*'WT'"),
        ("mixed_units", ["low.csv", "dose_uM.csv"], "nM .* and µM .* for dose.*--units"),
        ("count_column", ["data.csv"], r"'n' could be the model's n.*write \[n\]"),
        ("input_course", ["course.csv"], "'L' changes with time.*--input L"),
        ("workbook", ["ref.xlsx"], "row 3: in dose, '#REF!.*\n.*row 4: in A, '#DIV/0!"),
    ],
)
def test_what_is_uncertain_is_refused(init, folder, names, cause):
    with pytest.raises(InputError, match=cause):
        init(folder, *names)


def test_log_values(init):
    problem = init("log_values", "data.csv", maybe="source")
    assert problem.measurements["measurement"][0] == approx(10**4.783)
    assert {each.scale for each in toposieve.load(problem).study.measurements} == {"log10"}
    assert set() in viable(problem)
    assert_valid(problem)


def test_mixed_units(init):
    for names in (["low.csv", "high.csv"], ["high.csv", "low.csv"]):
        table = init("mixed_units", *names).measurements.set_index("simulationConditionId")
        assert table.loc["dose_200", "measurement"].tolist()[:2] == [6.703, 4.493]
    assert init("mixed_units", "long.csv").measurements["measurement"].tolist() == [8.187, 6.703]
    doses = init("mixed_units", "low.csv", "dose_uM.csv", units="nM").measurements
    assert set(doses["simulationConditionId"]) == {"dose_100", "dose_200"}


def test_input_course(init):
    problem = init("input_course", "course.csv", input="L")
    assert len(toposieve.load(problem).study.experiments) == 1
    assert predicted(problem)[0] == approx(0.72 / 1.72 * 2 * (1 - math.exp(-0.5)))
    assert "L" not in problem.parameters["parameterId"].tolist()
    assert_valid(problem)


@pytest.mark.parametrize("heading", ["gel", "replicate"])
def test_gels(init, tmp_path, heading):
    text = (FAULTS / "gels" / "gel.csv").read_text()
    (path := tmp_path / "d.csv").write_text(text.replace("gel", heading))
    problem = init("gels", path, model="m.ant", maybe="deg,basal")
    assert problem.parameters["parameterId"].str.startswith("scale_pR").sum() == 3
    table = problem.measurements
    assert 0.02 < (table["noiseParameters"] / table["measurement"]).median() < 0.07
    assert set.intersection(*viable(problem)) >= {"deg"}
    assert_valid(problem)


def test_workbook(init):
    problem = init("workbook", "hidden.xlsx")
    assert problem.measurements["measurement"].tolist() == [8.2, 6.7]
    assert "sheet 'old'" in repr(problem) and "it is hidden" in repr(problem)
    with pytest.raises(InputError, match="row 3: in B, '=B2/2"):
        init("workbook", "uncached.xlsx", model="uncached.ant")


def test_name_is_keyword(init):
    def measured(name):
        return init("name_is_keyword", name, maybe="conv").measurements

    pd.testing.assert_frame_equal(measured("n.csv"), measured("control.csv"))
    assert set(measured("n.csv")["observableId"]) == {"obs_P", "obs_N"}
    assert set(measured("y.csv")["observableId"]) == {"obs_y"}
    assert set(measured("target.csv")["observableId"]) == {"obs_P", "obs_Target"}


def test_copasi_initial(init):
    problem = init("copasi_initial", "low.txt", "high.txt")
    pd.testing.assert_frame_equal(
        problem.measurements, init("copasi_initial", "control.csv").measurements
    )
    assert predicted(problem) == approx(problem.measurements["measurement"].tolist(), rel=1e-3)


def test_concentration(init):
    assert chi2(init("concentration", "d.csv")) < 1e-3


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("hash.txt", [(1, 0.8), (2, 1.3)]),
        ("names.csv", [(1, 0.8), (2, 1.3)]),
        ("blocks.txt", [(1, 0.8), (2, 1.3), (1, 8), (2, 13)]),
        ("clock.csv", [(0.25, 0.2), (0.5, 0.4)]),
        ("dot.csv", [(1, 0.8)]),
        ("reps.csv", [(1, 0.8), (1, 0.7)]),
    ],
)
def test_ordinary_files_are_read(init, name, expected):
    problem = init("refused", name)
    assert [tuple(row[:2]) for row in values(problem)] == expected
    assert predicted(problem) == approx([value for _, value in expected], rel=0.2)


def test_each_replicate_has_its_own_deviation(init):
    assert values(init("refused", "reps.csv")) == [[1, 0.8, 0.1], [1, 0.7, 0.2]]


def test_a_start_outside_its_bounds_moves_to_the_nearer(init):
    assert init("refused", "p0.csv").parameters["nominalValue"].tolist() == [1]


def test_off_value(init):
    problem = init("off_value", "d.csv", maybe="kx")
    assert problem.hypotheses["offValue"].tolist() == [0]
    assert set() in viable(problem)


def test_zero_constant(init):
    problem = init("zero_constant", "d.csv")
    assert "k0" not in problem.parameters["parameterId"].tolist() and chi2(problem) < 1e-3
    for named in ({"maybe": "leak"}, {"maybe": "k0"}, {"estimate": "k0", "maybe": "loss"}):
        table = init("zero_constant", "d.csv", **named).parameters.set_index("parameterId")
        assert table.loc["k0", "estimate"] == 1


@pytest.mark.parametrize("model", ["model.ant", "piecewise.ant"])
def test_rest_then_stimulus(init, model):
    problem = init("rest_then_stimulus", "d.csv", model=model, equilibrate=True)
    assert predicted(problem) == approx([2, 2, 5.148, 8.215, 9.343, 9.911], abs=1e-3)
    assert_valid(problem)


@pytest.mark.parametrize("names", [["d.csv"], ["d.csv", "parameters.csv"]])
def test_rest_values(init, names):
    problem = init("rest_values", *names, equilibrate=True)
    assert predicted(problem) == approx([0, 1.574], abs=1e-3)
    assert_valid(problem)


def test_iqm_input(init):
    problem = init("iqm_input", "e.exp", "e.csv", model="m.txtbc", noise=0.1)
    table = problem.measurements.assign(model=predicted(problem))
    assert len(table) == 6 and table["simulationConditionId"].nunique() == 1
    assert table.query("observableId == 'obs_B' and time == 0.2")["model"].item() == 0


def test_iqm_notes(init):
    assert values(init("iqm_notes", "e.csv", model="m.txtbc")) == [[1, 0.5, 0.1], [2, 0.4, 0.1]]


def test_label_none(init):
    problem = init("label_none", "d.csv", model="m.ant")
    assert predicted(problem)[0] == approx(2 * (math.exp(-0.5) - math.exp(-1)))
    assert_valid(problem)


def test_species_inf(init):
    problem = init("species_inf", "d.csv", model="m.xml")
    assert predicted(problem) == approx([0.2541, 0.5218], abs=1e-4)
    assert_valid(problem)


def test_observe_power(init):
    problem = init("observe_power", "d.csv", model="m.ant", observe="tot=A+B**2")
    assert predicted(problem)[0] == approx(math.exp(-1) + 4 * (math.exp(-0.5) - math.exp(-1)) ** 2)
    assert_valid(problem)
