"""`stored/` is a run of format 1: a screen, then `filter` and `rank --effort 0.05` of `ligand`.
`stored_all_stages/` is one of `ligand` throughout, with volumes, suggestions and its tables.

Every release must open them as they are. If these tests fail, mend the code and not the runs.
"""

import shutil
from pathlib import Path

import pandas as pd
import pytest
from small_runs import LIGAND

import toposieve
from toposieve.formats.tables import format_table
from toposieve.runs import checkpoints
from toposieve.runs.inputs import restore_inputs
from toposieve.runs.store import Store

WHOLE, EMPTY = "k1;k2", ""


@pytest.fixture
def run(tmp_path):
    return shutil.copytree(Path(__file__).with_name("stored"), tmp_path / "run")


def test_its_results_can_be_read(run):
    stored = toposieve.open_run(run)
    assert set(stored.filtering.viable["kept"]) == {WHOLE, EMPTY}
    assert stored.ranking.ranking["probability"].sum() == pytest.approx(1)
    assert stored.screening.verdicts["verdict"].tolist() == ["rejected"]


@pytest.fixture
def full_run(tmp_path):
    return shutil.copytree(Path(__file__).with_name("stored_all_stages"), tmp_path / "full")


def test_all_stages_open_whole_and_stay_as_they_are(full_run):
    before, stored = (full_run / "run.sqlite").read_bytes(), toposieve.open_run(full_run)
    tables = {
        "verdicts": stored.screening.verdicts,
        "viable": stored.filtering.viable,
        "submodels": stored.filtering.submodels,
        "ranking": stored.ranking.ranking,
        "support": stored.ranking.support,
        "volumes": stored.volumes,
    }
    for name, table in tables.items():
        assert format_table(table) == (full_run / f"{name}.tsv").read_text(encoding="utf-8")
    samples = stored.ranking.samples
    assert samples["weight"].sum() == pytest.approx(1)
    assert samples.loc[WHOLE, "k1"].all() and not samples.loc[EMPTY, "k1"].any()
    assert (full_run / "run.sqlite").read_bytes() == before


def test_saved_suggestions_reach_the_report(full_run):
    times = toposieve.open_run(full_run).suggestions["time"].tolist()
    assert len(times) == 2 and set(times) <= {7.25, 31.5, 63.75}  # on no default grid
    page = toposieve.write_report(full_run).read_text(encoding="utf-8")
    assert all(f">{time}<" in page for time in times)


def test_a_saved_screen_reaches_the_filter(full_run):
    assert toposieve.load(LIGAND).filter(full_run, skip_rejected=True).counts["rejected"] == 1


def test_it_gives_a_report(run, caplog):
    page = toposieve.write_report(run).read_text(encoding="utf-8")
    assert all(word in page for word in ("crosslinking", "k1", "evidence", "<svg"))
    assert "left out" not in caplog.text


def test_it_gives_a_submodel(run):
    assert toposieve.load(toposieve.export(run, "k1,k2")).score()["chi2"][0] < 3.85


def test_it_gives_suggestions(run):
    assert len(toposieve.suggest(run))


def test_the_same_commands_work_again(run, tmp_path, monkeypatch):
    monkeypatch.setattr(checkpoints, "release_id", lambda: "later")
    with Store(run) as store:
        problem = toposieve.load(*restore_inputs(store, tmp_path / "inputs"))
        before = store.load("rank")["support"]
    assert set(problem.filter(run).viable["kept"]) == {WHOLE, EMPTY}
    after = problem.rank(run, effort=0.05, vary_bounds=False).support
    pd.testing.assert_series_equal(after["probability"], before["probability"], atol=0.05)
