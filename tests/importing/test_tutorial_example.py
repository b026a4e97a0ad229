import runpy
import sys
from pathlib import Path

import pandas as pd
import pytest

import toposieve

MAYBE = "basal,uptake,induction,dusp_decay,turnover"


@pytest.mark.parametrize(
    ("data", "minimal"),
    [(["blots.csv"], ["uptake", "induction"]), (["blots.csv", "follow_up.csv"], ["uptake"])],
)
def test_the_follow_up_settles_what_the_blots_leave_open(tmp_path, data, minimal):
    folder = toposieve.example("tutorial", tmp_path)
    files = [folder / name for name in data]
    problem = toposieve.init(folder / "model.ant", files, out=folder / "erk", maybe=MAYBE, span=10)
    toposieve.load(problem).filter(folder / "run", workers=1)
    kept = [set(x.split(";")) for x in pd.read_csv(folder / "run" / "viable.tsv", sep="\t")["kept"]]
    smallest = {frozenset(each) for each in kept if not any(other < each for other in kept)}
    assert smallest == {frozenset({"basal", name}) for name in minimal}
    assert not any("turnover" in each for each in kept)


def test_the_script_makes_the_shipped_data(tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "argv", ["", str(tmp_path)])
    script = Path(__file__).parents[2] / "benchmarks" / "tutorial_data.py"
    home = runpy.run_path(str(script), run_name="__main__")["HOME"]
    for name in ("blots.csv", "follow_up.csv"):
        assert (tmp_path / name).read_text() == (home / name).read_text()
