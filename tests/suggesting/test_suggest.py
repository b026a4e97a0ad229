import pandas as pd
import pytest
from typer.testing import CliRunner

import toposieve
from toposieve.cli import app

TABLE = (
    "observable,condition,time,noise\na,treated,1,0.01\nb,plain,2,\nb,treated,2,\nb,treated,2,5\n"
)


def suggest(run, tmp_path, text, **options):
    (tmp_path / "next.csv").write_text(text)
    return toposieve.suggest(run, tmp_path / "next.csv", **options)


def test_the_grid_finds_the_one_telling_measurement(run):
    table = toposieve.suggest(run)
    top = table.iloc[0]
    assert (top["observableId"], top["simulationConditionId"]) == ("b", "treated")
    assert top["bits"] == pytest.approx(1, abs=0.05)
    assert top["separates"].startswith("=1+1")
    assert top["if_on"] < top["if_off"]
    assert len(table) == 4 and table["bits"][1:].max() < 0.03


def test_a_table_of_candidates(run, tmp_path):
    table = suggest(run, tmp_path, TABLE)
    assert len(table) == 4
    assert table.loc[0, ["observableId", "time", "noise"]].tolist() == ["b", 2, 0.02]
    assert table["bits"][0] > 0.9 and table["bits"][1] < 0.03
    petab = "observableId\tsimulationConditionId\ttime\tnoiseParameters\nb\ttreated\t2\t0.02\n"
    pd.testing.assert_frame_equal(suggest(run, tmp_path, petab), table.head(1))
    pd.testing.assert_frame_equal(toposieve.suggest(run, table, workers=2).head(1), table.head(1))


def test_a_set_gains_nothing_from_a_repeated_answer(run):
    table = toposieve.suggest(run, best=2)
    assert len(table) == 2 and table["bits"].sum() == pytest.approx(1, abs=0.06)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (TABLE.replace("b,plain", "b,plane"), r"next.csv, row 3.*did you mean 'plain'"),
        (TABLE.replace("0.01", "-1"), "row 2.*positive"),
        ("observable,time\nb,1\n", "no column 'condition'"),
        ("observable,condition,time,dose\nb,plain,1,5\n", "'dose' means nothing for a candidate"),
        ("observable,condition,time (h)\nb,plain,1\n", "states no unit of time"),
        ("observable,condition,time\n", "1 to 10,000 candidates"),
    ],
)
def test_faults_name_their_place(run, tmp_path, text, message):
    with pytest.raises(toposieve.InputError, match=message):
        suggest(run, tmp_path, text)


def test_a_name_stays_text_in_a_spreadsheet(run):
    result = CliRunner().invoke(app, ["suggest", str(run), "--workers", "1"])
    assert "\t'=1+1" in result.stdout.splitlines()[1]


def test_an_unmeasured_observable_that_starts_undefined(run, tmp_path):
    table = suggest(run, tmp_path, "observable,condition,time\nratio,treated,0\nratio,treated,3\n")
    assert table["time"].tolist() == [3, 0]
    assert table["bits"][0] > 0.9 and table["bits"][1] == 0
