import os
from pathlib import Path

import pytest
from finished_runs import write_problem

import toposieve

os.environ["MPLBACKEND"] = "agg"  # the manual's plots open no window

_DEFAULT_SUITES = Path(__file__).resolve().parents[2] / "shared" / "suites"
_SUITES = Path(os.environ.get("TOPOSIEVE_SUITES", _DEFAULT_SUITES))


@pytest.fixture(scope="session", autouse=True)
def _temporary_cache(tmp_path_factory):
    os.environ["TOPOSIEVE_CACHE"] = str(tmp_path_factory.mktemp("machine_code"))


@pytest.fixture(autouse=True)
def _threads_only(monkeypatch):
    """What a test patches would not reach another process."""
    monkeypatch.setattr("toposieve.runs.workers._MOST_QUEUEING", float("inf"))


@pytest.fixture(scope="session")
def suites():
    """Other people's test suites, which are read in place."""
    if not _SUITES.is_dir():
        pytest.skip(f"no test suites at {_SUITES}: set TOPOSIEVE_SUITES")
    return _SUITES


@pytest.fixture(scope="session")
def run(tmp_path_factory):
    """Filtered and ranked, with a hypothesis whose name would run in a browser or a spreadsheet."""
    folder = tmp_path_factory.mktemp("problem")
    problem = toposieve.load(write_problem(folder, leak="=1+1<script>alert(1)</script>"))
    problem.filter(folder / "run", workers=1)
    problem.rank(folder / "run", effort=0.05, workers=1)
    return folder / "run"


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    """Where the suites are at hand, a test that reads them may not skip."""
    report = yield
    has_suites = _DEFAULT_SUITES.is_dir() or _SUITES.is_dir()
    is_skipped = report.skipped and not hasattr(report, "wasxfail")
    if is_skipped and has_suites and "suites" in item.fixturenames:
        report.outcome = "failed"
        report.longrepr = f"The suites are there, but this test skipped: {report.longrepr[-1]}"
    return report
