import logging
import signal
import subprocess
import sys
import time
from itertools import count

import pytest
from small_runs import LIGAND, WAVES, start, tables_in

import toposieve
from toposieve.filtering import sieve
from toposieve.runs import checkpoints, clock
from toposieve.runs.store import FILE_NAME, Store
from toposieve.runs.workers import OutOfTime, Threads

JOBS = {
    "map": lambda out, **how: toposieve.load(WAVES).filter(out, effort=0.3, **how),
    "minimal": lambda out, **how: toposieve.load(WAVES).filter(out, effort=0.1, **how),
    "topofilter": lambda out, **how: toposieve.load(WAVES).filter(
        out, method="topofilter", evaluations=400, **how
    ),
    "evidence": lambda out, **how: toposieve.load(LIGAND).rank(out, effort=0.05, **how),
    "aic": lambda out, **how: toposieve.load(WAVES).rank(out, by="aic", effort=0.05, **how),
}


@pytest.fixture
def rounds(monkeypatch):
    """Lists the rounds that are run. Those in `cuts` raise their exception after all the work."""

    class Rounds(list):
        cuts: dict = {}  # noqa: RUF012

    seen, carry_out = Rounds(), Threads.run

    def run(self, tasks, *when):
        results = carry_out(self, tasks, *when)
        seen.append(len(tasks))
        if cut := seen.cuts.get(len(seen)):
            raise cut
        return results

    monkeypatch.setattr(Threads, "run", run)
    return seen


@pytest.mark.parametrize("job", JOBS)
def test_a_job_that_is_cut_off_again_and_again_gives_the_same_files(
    job, rounds, tmp_path, monkeypatch
):
    if job == "minimal":
        monkeypatch.setattr(sieve, "MOST_CLASSES", 0)
    JOBS[job](tmp_path / "whole", workers=1)
    needed = len(rounds)
    kinds = [KeyboardInterrupt, OutOfTime, OSError, OutOfTime]
    moments = sorted({1, *(1 + needed * quarter // 4 for quarter in (1, 2, 3))})
    rounds.cuts = {needed + at + cut: kinds[cut] for cut, at in enumerate(moments)}
    for attempt in range(len(moments) + 1):
        try:
            JOBS[job](tmp_path / "cut", workers=1 + attempt % 3)
        except (KeyboardInterrupt, OSError):
            assert attempt < len(moments)
    assert tables_in(tmp_path / "cut") == tables_in(tmp_path / "whole") != {}
    repeated = len(rounds) - 2 * needed
    if job == "minimal":  # descents that are cut short leave time to challenge what they suggest
        assert len(moments) <= repeated <= needed
    else:
        assert repeated == len(moments)  # only the rounds that were cut ran twice


def test_each_setting_keeps_its_own_results(rounds, tmp_path):
    problem = toposieve.load(LIGAND)
    problem.filter(tmp_path / "alone", seed=1)
    problem.filter(tmp_path / "both", seed=0)
    first = tables_in(tmp_path / "both")
    problem.filter(tmp_path / "both", seed=1)
    assert tables_in(tmp_path / "both") == tables_in(tmp_path / "alone") != first
    rounds.clear()
    problem.filter(tmp_path / "both", seed=0)
    assert tables_in(tmp_path / "both") == first
    assert not rounds


def test_another_release_starts_afresh_and_says_so(rounds, tmp_path, monkeypatch, caplog):
    problem = toposieve.load(LIGAND)
    problem.filter(tmp_path)
    first, needed = tables_in(tmp_path), len(rounds)
    with Store(tmp_path) as store:
        gone = {"@": "record", "module": "toposieve.gone", "name": "State", "fields": {}}
        store.save(dict.fromkeys(store.names("state/"), gone))
    monkeypatch.setattr(checkpoints, "release_id", lambda: "later")
    with caplog.at_level(logging.WARNING, "toposieve"):
        problem.filter(tmp_path)
    assert "starts afresh" in caplog.text
    assert (tables_in(tmp_path), len(rounds)) == (first, 2 * needed)


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGKILL])
def test_a_process_holds_its_run_until_it_is_ended(ending, tmp_path):
    process = start("rank", WAVES, "--out", tmp_path, "--workers", 1, "--effort", 100)
    try:
        while not (tmp_path / FILE_NAME).exists():
            assert process.poll() is None
            time.sleep(0.05)
        with pytest.raises(toposieve.InputError, match="another toposieve process"):
            toposieve.load(WAVES).filter(tmp_path)
        time.sleep(0.5)
        process.send_signal(ending)
        output, messages = process.communicate(timeout=60)
    finally:
        process.kill()
    if ending == signal.SIGINT:
        assert (process.returncode, output) == (130, "")
        assert "carries on" in messages
        assert "Traceback" not in messages
    assert not tables_in(tmp_path)
    assert not toposieve.load(WAVES).filter(tmp_path, time_limit=0).complete


def test_helper_processes_end_with_their_killed_parent():
    script = (
        "import os; from toposieve.runs.workers import Processes; pool = Processes(2); "
        "print(pool.run([repr], 1e300, True), flush=True); os.kill(os.getpid(), 9)"
    )
    # The output ends only once every process that shares it has.
    assert subprocess.run([sys.executable, "-c", script], capture_output=True, timeout=30).stdout


def test_no_time_at_all_decides_nothing(tmp_path):
    found = toposieve.load(LIGAND).filter(tmp_path, time_limit=0)
    assert set(found.submodels["status"]) <= {"not tried", "impossible"}
    assert "carries on" in found.summary


@pytest.mark.parametrize(
    ("limit", "start_up", "deadline"), [(60, 2, 54), (1000, 2, 990), (2, 3, 4), (0, 1, 1)]
)
def test_a_time_limit_leaves_room_for_start_up_and_results(limit, start_up, deadline, monkeypatch):
    ticks = count()
    monkeypatch.setattr(clock.time, "monotonic", lambda: start_up if next(ticks) else 0)
    found = clock.search_deadline(clock.Countdown(limit))
    monkeypatch.undo()
    assert found == deadline
