import os
import pickle
import time
from contextlib import closing
from functools import partial

import pytest
from small_runs import LIGAND, WAVES, tables_in

import toposieve
from toposieve.runs import processes, workers
from toposieve.runs.sealing import Sealer
from toposieve.runs.workers import OutOfTime, Threads

NEVER = float("inf")


@pytest.fixture
def sent(monkeypatch):
    """Processes start at once and are waited for. Gives a list of what is sent to them."""
    kinds = []

    class Awaited(processes.WorkerProcess):
        def __init__(self, *arguments):
            kinds.append("recipe")
            super().__init__(*arguments)

        def is_ready(self):
            return super().is_ready(timeout=120)

        def result_of(self, *arguments):
            kinds.append("task")
            return super().result_of(*arguments)

    monkeypatch.setattr(workers, "_MOST_QUEUEING", -1)
    monkeypatch.setattr(workers, "WorkerProcess", Awaited)
    return kinds


def pair_of_tasks(elsewhere):
    """Each takes long enough for the other to get the second worker."""
    home = os.getpid()

    def task(evaluator):
        time.sleep(0.1)
        return "here" if os.getpid() == home else elsewhere()

    return [task, task]


def test_no_result_depends_on_where_its_tasks_ran(sent, tmp_path):
    for count in (1, 2):
        problem, out = toposieve.load(WAVES), tmp_path / str(count)
        problem.filter(out, effort=0.2, workers=count)
        problem.rank(out, effort=0.02, vary_bounds=False, workers=count)
    assert sent.count("task") > 10
    assert tables_in(tmp_path / "1") == tables_in(tmp_path / "2") != {}


def test_a_users_function_stays_in_their_process(sent):
    def miss(batch):
        return abs(batch["x1"][:, -1] - 3)

    rule = {"times": "0,50", "threshold": 0.5, "ignore_data": True}
    assert len(toposieve.load(LIGAND).filter(score=miss, workers=2, **rule).viable)
    assert not sent


def test_a_task_whose_process_dies_is_carried_out_here(sent):
    with closing(Threads(None, 2, type(None))) as threads:
        tasks = pair_of_tasks(lambda: "there")
        assert sorted(threads.run(tasks, NEVER, False)) == ["here", "there"]
        for _ in range(2):
            assert threads.run(pair_of_tasks(partial(os._exit, 1)), NEVER, False) == ["here"] * 2
    assert sent == ["recipe", "task", "task"]


def test_a_process_of_another_release_gets_no_task(sent, monkeypatch):
    monkeypatch.setattr(processes, "release_id", lambda: "another")
    with closing(Threads(None, 2, type(None))) as threads:
        assert threads.run(pair_of_tasks(lambda: "there"), NEVER, False) == ["here"] * 2
    assert sent == ["recipe"]


def test_a_round_that_is_given_up_does_not_wait_for_a_process(sent):
    with closing(Threads(None, 2, type(None))) as threads:
        threads.run(pair_of_tasks(int), NEVER, False)
        with pytest.raises(OutOfTime) as cut:
            threads.run(pair_of_tasks(partial(time.sleep, 3600)), time.monotonic() + 1, True)
    assert list(cut.value.finished.values()) == ["here"]


def test_a_study_is_opened_once_for_all_its_tasks():
    study, seal = toposieve.load(LIGAND).study, Sealer(sends_code=False)
    (first, one), (second, two) = (pickle.loads(seal([study, each])) for each in (1, 2))
    assert first is second is not study and (one, two) == (1, 2)
    assert first.measurements == study.measurements
