import re
import subprocess
import sys
import time
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path, PureWindowsPath
from threading import Event

import numpy as np
import pandas as pd
import pytest
from small_runs import LIGAND

import toposieve
from toposieve.problem.evaluator import Scores
from toposieve.runs.encoding import decode, encode, exactly
from toposieve.runs.execution import Execution
from toposieve.runs.inputs import keep_inputs, restore_inputs
from toposieve.runs.results import Result, stored
from toposieve.runs.search import Progress
from toposieve.runs.store import Store
from toposieve.runs.workers import OutOfTime, _Stoppable
from toposieve.sampling.counting import Counting
from toposieve.suggesting.information import Gain

INSTANT = 1e-9


class OneRound:
    """Four tasks, each of which takes longer than the time limit."""

    def __init__(self):
        self.state = None

    def propose(self):
        return [] if self.state else [partial(self.square, number) for number in range(4)]

    def square(self, number, evaluator):
        time.sleep(0.02)
        return number, evaluator(number)

    def absorb(self, results):
        self.state = results

    def progress(self):
        return Progress("Squaring", 0)


def test_a_round_longer_than_the_time_limit_still_ends(tmp_path):
    endings = []
    while not any(endings) and len(endings) < 4:
        with Execution(1, INSTANT).open(tmp_path, lambda _: lambda x: x * x) as run:
            endings.append(run.drive("squares", search := OneRound()))
    assert not endings[0] and search.state == [(0, 0), (1, 1), (2, 4), (3, 9)]


def test_a_search_gets_its_values_back_exactly():
    value = [(1, [np.True_, np.int8(3)]), {(1, 2): np.float32(0.1), "@": None}, Gain(0.5, [1.0])]
    assert repr(decode(*encode(exactly(value)))) == repr(value)


def test_wrappers_pass_on_whatever_an_evaluator_has():
    class Novel:
        width = 3

        def curvature(self, values, free):
            return values.sum()

        def __call__(self, values):
            return Scores(values[:, 0], values[:, 0], np.zeros(len(values), np.int8))

    stop = Event()
    inner = Counting(_Stoppable(Novel(), stop))
    outer = Counting(inner)
    assert outer.width == 3 and not hasattr(outer, "absent")
    assert outer.curvature(np.ones((2, 3)), np.eye(2, 3, dtype=bool)) == 6
    outer(np.ones((4, 3)))
    assert inner.evaluations == outer.evaluations == 4
    stop.set()
    with pytest.raises(OutOfTime):
        outer.curvature(np.ones((2, 3)), None)


def test_a_result_may_gain_fields_and_change_its_class(tmp_path):
    @dataclass(frozen=True)
    class Part:
        size: int
        colour: str = "red"

    @dataclass(frozen=True, kw_only=True)
    class Later(Result):
        tag = "stage"
        pieces: list[Part] = field(metadata={"tag": "parts"})
        added: int = 7

    with Store(tmp_path, create=True) as store:
        store.save({"stage": {"parts": [{"size": 2}], "dropped": 1, "summary": ["a", "b"]}})
        found = stored(store, Later)
    assert (found.pieces, found.added, found.summary) == ([Part(2, "red")], 7, "a\n\nb")


def test_inputs_may_lie_on_several_windows_drives(tmp_path):
    index, table = PureWindowsPath(r"C:\work\problem.yaml"), PureWindowsPath(r"D:\h.tsv")
    with Store(None, create=True) as store:
        keep_inputs(store, index, table, {index: b"one", table: b"two"})
        paths = restore_inputs(store, tmp_path)
    assert [path.read_bytes() for path in paths] == [b"one", b"two"]
    assert all(path.is_relative_to(tmp_path) and ":" not in path.parts[-2] for path in paths)


def test_no_search_reads_a_clock():
    for file in Path(toposieve.__file__).parent.rglob("*.py"):
        if "def propose(" in (text := file.read_text(encoding="utf-8")):
            assert not re.search(r"import time\b|from time |datetime|runs\.clock", text), file


@pytest.mark.parametrize("job", ["filter", "rank", "volume", "suggest"])
def test_a_job_that_is_only_ever_given_an_instant_ends_as_an_unbroken_one(job, tmp_path):
    problem = toposieve.load(LIGAND)
    jobs = {
        "filter": lambda out, **how: problem.filter(out, **how).submodels,
        "rank": lambda out, **how: problem.rank(out, by="aic", effort=0.05, **how).ranking,
        "volume": partial(toposieve.volume, evaluations=5000),
        "suggest": partial(toposieve.suggest, best=2),
    }
    for name in ("whole", "cut") if job in ("volume", "suggest") else ():
        problem.filter(tmp_path / name, workers=1)
    whole = jobs[job](tmp_path / "whole", workers=1)
    attempts = (jobs[job](tmp_path / "cut", workers=1, time_limit=INSTANT) for _ in range(200))
    assert not next(attempts).equals(whole)
    assert any(each.equals(whole) for each in attempts)


@pytest.fixture
def polynomial(tmp_path):
    """Arguments for a screen of 64 submodels."""
    rates = [f"k{power}" for power in range(6)]
    terms = " + ".join(f"{rate}*u^{power}" for power, rate in enumerate(rates))
    values = "; ".join(f"{name} = 1" for name in [*rates, "d", "u", "x"])
    (tmp_path / "model.ant").write_text(f"species u\n-> x; {terms} - d*x\n{values}")
    (tmp_path / "h.tsv").write_text("\n".join(["parameterId", *rates]))
    pd.DataFrame({"u": [1, 2, 3, 4], "x": [1, 4, 9, 16]}).to_csv(tmp_path / "x.csv", index=False)
    return 'toposieve.screen("model.ant", "x.csv", 1e-3, hypotheses="h.tsv", most_submodels=40'


def script_output(folder, text):
    (folder / "script.py").write_text(f"import toposieve\n{text}")
    done = subprocess.run([sys.executable, "script.py"], cwd=folder, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout


def test_a_screen_needs_no_main_guard_and_carries_on_in_another_process(polynomial, tmp_path):
    spawning = "import multiprocessing\nmultiprocessing.set_start_method('spawn')\n"
    first = f"print(len({polynomial}, out='run', workers=2)))"
    assert script_output(tmp_path, spawning + first) == "40\n"
    for out, rows in (("run", 40), ("other", 1)):
        again = f"print(len({polynomial}, out='{out}', time_limit=0)))"
        assert script_output(tmp_path, again) == f"{rows}\n"
