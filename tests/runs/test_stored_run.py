"""`stored/` is a run of format 1: a screen, then `filter` and `rank --effort 0.05` of `ligand`.

Every release must open it as it is. If these tests fail, mend the code and not the run.
"""

import shutil
from pathlib import Path

import pandas as pd
import pytest

import toposieve
from toposieve.runs import checkpoints
from toposieve.runs.inputs import restore_inputs
from toposieve.runs.store import Store

WHOLE, EMPTY = "k1;k2", ""


@pytest.fixture
def run(tmp_path):
    return shutil.copytree(Path(__file__).with_name("stored"), tmp_path / "run")


def test_its_results_can_be_read(run):
    with Store(run) as store:
        assert set(store.load("filter")["viable"]["kept"]) == {WHOLE, EMPTY}
        assert store.load("rank")["ranking"]["probability"].sum() == pytest.approx(1)
        assert store.load("screen")["verdicts"]["verdict"].tolist() == ["rejected"]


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
