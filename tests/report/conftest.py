import pytest
from report.finished_runs import write_problem

import toposieve


@pytest.fixture(scope="session")
def run(tmp_path_factory):
    """Filtered and ranked, with a hypothesis whose name would run in a browser or a spreadsheet."""
    folder = tmp_path_factory.mktemp("problem")
    problem = toposieve.load(write_problem(folder, leak="=1+1<script>alert(1)</script>"))
    problem.filter(folder / "run", workers=1)
    toposieve.rank(problem, folder / "run", effort=0.05, workers=1)
    return folder / "run"
