import numpy as np
import pandas as pd
import pytest
from steady_models import EXAMPLES, noisy, saved
from typer.testing import CliRunner

import toposieve
from toposieve.cli import app
from toposieve.formats.invariants import read_root_model
from toposieve.runs.store import Store
from toposieve.screening.result import rejected_submodels

CROSSLINKING, LIGAND = EXAMPLES / "crosslinking.ant", EXAMPLES.parent / "ligand" / "problem.yaml"


@pytest.fixture
def data():
    return pd.read_csv(EXAMPLES / "data_crosslinking.csv")


def screened(data, noise=0.01, model=CROSSLINKING, **options):
    return toposieve.screen(model, data, noise, **options).iloc[0]


def test_ways_to_state_the_same_noise(data):
    with_deviations = data.join((0.01 * data).add_suffix("_SD"))
    by_column = {"ligand": 0.01, "Receptor": 0.01, "signal": 0.01}
    found = [screened(data, each) for each in ("1%", by_column, "0.01, signal=1%")]
    for each in [*found, screened(with_deviations, None)]:
        assert each.statistic == pytest.approx(screened(data).statistic)


def test_an_exact_column_adds_no_noise(data):
    assert screened(data, "1%,signal=0").statistic > 1.3 * screened(data).statistic


def test_noise_from_replicates(tmp_path):
    states = pd.DataFrame({"a": np.arange(1.0, 201), "b": np.arange(3.0, 603, 3)})
    rows = noisy(pd.concat([states] * 3), 0.05, np.random.default_rng(0))
    model = saved(tmp_path, "a -> b; k1*a - k2*b")
    found = toposieve.screen(model, rows.reset_index(names="sample"), replicates="sample")
    assert found.rows.item() == 200 and found.statistic.item() == pytest.approx(200, rel=0.25)


def test_headings_in_any_case_and_other_columns(data, tmp_path, caplog):
    data.set_axis(["LIGAND", "[receptor]", "Signal"], axis=1).assign(note="x").to_csv(
        path := tmp_path / "data.csv", sep=";", decimal=",", index=False
    )
    assert screened(path).statistic == pytest.approx(screened(data).statistic)
    assert "'note'" in caplog.text


def test_a_row_of_sums_is_left_out(data):
    labelled = pd.concat([data, data.sum().to_frame("Total").T]).reset_index(names="sample")
    assert screened(labelled).statistic == pytest.approx(screened(data).statistic)


def test_zeros_and_blanks_are_left_out(data, caplog):
    expected = screened(data[4:]).statistic
    data.loc[:3, "signal"] = [0, -0.1, np.nan, 1e-17]
    found = screened(data)
    assert (found.rows, found.statistic) == (96, pytest.approx(expected))
    assert "left out 3 row(s) with signal zero" in caplog.text


def test_a_blank_costs_only_the_invariants_that_need_it(tmp_path):
    model = saved(tmp_path, "a -> b; k1*a - k2*b | c -> d; k3*c - k4*d")
    data = pd.DataFrame({"a": [1, 2, 3.0], "b": [3, 2, 1.0], "c": np.nan, "d": 1.0})
    assert screened(data, model=model).verdict == "rejected"


def test_too_few_rows_are_said_to_be(data, caplog):
    assert screened(data[:2]).verdict == "not rejected"
    assert "too few rows" in caplog.text


def test_no_invariant(data):
    found = screened(data[["ligand", "signal"]])
    assert found.verdict == "no invariant" and np.isnan(found.p)


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        ({}, {"noise": None}, "noise of 'ligand' is not known"),
        ({}, {"noise": 3}, "no relative noise level"),
        ({}, {"noise": "0,03"}, "no relative noise level"),
        ({}, {"noise": 0}, "must be above zero"),
        ({}, {"noise": "sigal=1%"}, "did you mean 'signal'"),
        ({}, {"test": "sharp"}, "neither cone nor paper"),
        ({"signal": 0}, {}, "every row has signal zero"),
        ({"signal": "high"}, {}, "row 1: in signal, 'high' is not a number"),
        ({"signal_sd": -1}, {}, "deviation of signal cannot be -1"),
        ({"id": range(100)}, {"noise": None, "replicates": "id"}, "no noise can be estimated"),
    ],
)
def test_bad_input(data, change, options, message):
    with pytest.raises(toposieve.InputError, match=message):
        screened(data.assign(**change), **options)


def test_local_parameters_are_unknown_constants(tmp_path):
    import antimony
    import libsbml

    antimony.loadAntimonyString("a -> b; k*a - b")
    document = libsbml.readSBMLFromString(antimony.getSBMLString())
    model = document.getModel()
    model.removeParameter("k")
    local = model.getReaction(0).getKineticLaw().createLocalParameter()
    local.setId("k"), local.setValue(1)
    libsbml.writeSBMLToFile(document, str(path := tmp_path / "model.xml"))
    data = pd.DataFrame({"a": [1, 2, 3.0], "b": [5, 10, 15.0]})
    assert screened(data, model=path, same_units=True).verdict == "not rejected"


def test_invariants_of_ones_own(data, tmp_path):
    def with_invariant(text):
        (path := tmp_path / "own.tsv").write_text(f"model\tinvariant\ncrosslinking\t{text}\n")
        return screened(data, invariants=path, same_units=True)

    own = with_invariant("kf*(3*ligand - signal)*(receptor - signal) = kr*signal")
    assert own.statistic == pytest.approx(screened(data, same_units=True).statistic, rel=1e-3)
    assert with_invariant("p*ligand + q*signal").verdict == "rejected"
    with pytest.raises(toposieve.InputError, match="row 2: the data have no column for c1"):
        with_invariant("c1 - signal")


def test_the_error_falls_along_a_time_course(tmp_path):
    model, rng = saved(tmp_path, "a -> b; k1*a - k2*b"), np.random.default_rng(0)
    a, b, time = *np.tile(2 ** rng.normal(size=(2, 30)), 3), np.repeat([0, 1, 20], 30)
    gap = (a - b) / 2 * np.exp(-2 * time)
    data = noisy(pd.DataFrame({"a": (a + b) / 2 + gap, "b": (a + b) / 2 - gap}), 0.01, rng)
    course = toposieve.screen(model, data.assign(hours=time), 0.01, time="hours", out=tmp_path)
    assert course.statistic.is_monotonic_decreasing
    assert course.verdict.tolist() == ["rejected", "rejected", "not rejected"]
    assert pd.read_csv(tmp_path / "verdicts.tsv", sep="\t").verdict.tolist() == ["not rejected"]


def test_submodels_agree_with_the_same_models_written_out(tmp_path):
    (table := tmp_path / "hypotheses.tsv").write_text("parameterId\nc0011\nga1100\n")
    data, root = EXAMPLES / "data_PP.csv", EXAMPLES / "PP.ant"
    found = toposieve.screen(root, data, 0.03, hypotheses=table).set_index("kept")
    written = toposieve.screen([EXAMPLES / "PD.ant", EXAMPLES / "DD.ant"], data, 0.03)
    assert found.statistic[["c0011", ""]].tolist() == pytest.approx(written.statistic.tolist())
    assert found.model[""] == "PP without c0011, ga1100"


def test_a_submodels_new_total_may_be_zero(tmp_path):
    text = "a -> b; k1*a*E | b -> a; k2*b*E | -> E; s | E -> ; d*E"
    (table := tmp_path / "h.tsv").write_text(
        "parameterId\thypothesisId\ns\tturnover\nd\tturnover\n"
    )
    data = pd.DataFrame({"a": [1, 2, 3.0], "b": [3, 2, 1.0]})
    found = toposieve.screen(saved(tmp_path, text), data, 0.01, hypotheses=table)
    assert found.verdict.tolist() == ["rejected", "no invariant"]


def test_a_run_tells_which_submodels_were_rejected(tmp_path):
    toposieve.screen(LIGAND, pd.DataFrame({"reporter": [8.5, 8.7]}), 0.03, out=tmp_path)
    study, space = read_root_model(LIGAND)
    with Store(tmp_path) as store:
        choices, p = rejected_submodels(store, study.network, space)
        assert choices.tolist() == [[1, 0]] and p.tolist() == [0]  # x1 decays, and nothing is left
        with pytest.raises(toposieve.InputError, match="another model"):
            rejected_submodels(store, read_root_model(CROSSLINKING)[0].network, space)


def test_workers_and_limits_on_submodels(tmp_path, caplog):
    terms = " + ".join(f"k{i}*u^{i}" for i in range(6))
    model = saved(tmp_path, f"species u | -> x; {terms} - d*x")
    (table := tmp_path / "h.tsv").write_text("parameterId\n" + "".join(f"k{i}\n" for i in range(6)))
    data = pd.DataFrame({"u": [1, 2, 3, 4, 5.0], "x": [1, 4, 9, 16, 25.0]})
    one, two = (
        toposieve.screen(model, data, 1e-3, hypotheses=table, most_submodels=40, workers=workers)
        for workers in (1, 2)
    )
    pd.testing.assert_frame_equal(one, two)
    assert ((one.verdict == "not rejected") == one.kept.str.contains("k2")).all()
    assert "screened 40 of 64 submodels" in caplog.text
    assert len(toposieve.screen(model, data, 1e-3, hypotheses=table, time_limit=0)) == 1


def test_the_commands(tmp_path):
    data = str(EXAMPLES / "data_cluster.csv")
    arguments = ["screen", str(CROSSLINKING), "--data", data, "--noise", "0.03"]
    result = CliRunner().invoke(app, [*arguments, "--out", str(tmp_path)])
    assert "crosslinking: rejected" in result.stdout
    table = pd.read_csv(tmp_path / "verdicts.tsv", sep="\t")
    assert table.columns[:4].tolist() == ["model", "verdict", "p", "noise_limit"]
    arguments = ["invariants", str(CROSSLINKING), "--observe", "ligand,receptor,signal"]
    assert "kf*signal^2 - kr*signal = 0" in CliRunner().invoke(app, arguments).stdout
    assert CliRunner().invoke(app, [*arguments, "--latex"]).stdout.startswith(r"\[")
