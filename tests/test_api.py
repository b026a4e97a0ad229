"""What a Python user sees: types, signatures, start-up and notebooks."""

import inspect
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from small_runs import LIGAND

import toposieve
from toposieve.cli import app

SCRIPT = """\
import toposieve

problem: toposieve.Problem = toposieve.load("problem.yaml")
needed: list[str] = problem.filter("run", seed=1, method="topofilter", repeats=2).needed
summary: str = problem.run("run", time_limit=5).ranking.summary
ranking: toposieve.Ranking | None = toposieve.open_run("run").ranking
problem.filter(sead=1)  # wrong
problem.rank(efort=2)  # wrong
problem.run("run", seed="1")  # wrong
problem.filter().neded  # wrong
problem.rank().suport  # wrong
toposieve.suggest("run", bets=2)  # wrong
toposieve.open_run("run").filtring  # wrong
toposieve.laod("problem.yaml")  # wrong
"""


def python(*arguments, **how):
    return subprocess.run([sys.executable, *map(str, arguments)], capture_output=True, **how)


def test_mypy_finds_each_misspelling_and_nothing_else(tmp_path):
    pytest.importorskip("mypy")
    (script := tmp_path / "script.py").write_text(SCRIPT)
    root = Path(__file__).parents[1]  # for its cache
    said = python("-m", "mypy", "--follow-imports=silent", script, cwd=root, text=True).stdout
    wrong = {number for number, line in enumerate(SCRIPT.splitlines(), 1) if "# wrong" in line}
    assert set(map(int, re.findall(r"script.py:(\d+): error", said))) == wrong, said


def test_editors_see_the_names_that_programs_get():
    source = Path(toposieve.__file__).read_text()
    seen = {name: home for home, name in re.findall(r"from (\S+) import (\w+) as", source)}
    assert seen == {name: getattr(toposieve, name).__module__ for name in toposieve.__all__}


def test_everything_public_has_a_docstring_and_named_parameters():
    problem = toposieve.load(LIGAND)
    methods = [problem.score, problem.simulate, problem.filter, problem.rank, problem.run]
    for each in [*(getattr(toposieve, name) for name in toposieve.__all__), *methods]:
        assert each.__doc__ and not each.__doc__.startswith(f"{each.__name__}("), each
        if not inspect.isclass(each):
            assert "**" not in str(inspect.signature(each)), each
    assert next(iter(inspect.signature(problem.rank).parameters)) == "out"


def test_loading_a_problem_imports_no_job():
    script = f"import sys, toposieve; toposieve.load({str(LIGAND)!r}); print(*sys.modules)"
    loaded = python("-c", script, text=True).stdout.split()
    assert "toposieve.api" in loaded
    assert not [name for name in loaded if re.match(r"toposieve\.(filtering|ranking|report)", name)]


def test_a_notebook_shows_words_and_tables_and_runs_no_name(run):
    stored = toposieve.open_run(run)
    for shown in (stored, stored.ranking, toposieve.Results(stored.filtering, stored.ranking, run)):
        page = shown._repr_html_()
        assert "<table" in page and "most probable submodel" in page
        assert "&lt;script&gt;" in page and "<script" not in page


def test_a_run_gives_back_what_the_jobs_returned(tmp_path):
    problem = toposieve.load(LIGAND)
    filtering = problem.filter(tmp_path)
    assert toposieve.open_run(tmp_path).filtering.viable.equals(filtering.viable)
    ranking = problem.rank(tmp_path, by="bic")
    stored = toposieve.open_run(tmp_path)
    assert (stored.filtering.summary, stored.filtering.minimal) == (filtering.summary, [[]])
    assert stored.ranking.samples.equals(ranking.samples) and len(ranking.samples)
    assert stored.screening is stored.suggestions is stored.volumes is None
    with pytest.raises(toposieve.InputError, match="no run here"):
        toposieve.open_run(tmp_path / "elsewhere")


def test_output_in_a_narrow_encoding_loses_nothing(tmp_path):
    calls = [[each.name, "--help"] for each in app.registered_commands]
    calls += [["filter", str(shutil.copytree(LIGAND.parent, tmp_path / "α") / LIGAND.name)]]
    calls[-1] += ["--out", str(tmp_path / "run")]
    script = f"""
import sys
from toposieve.cli import main
for sys.argv[1:] in {calls!a}:
    try:
        main()
    except SystemExit as ending:
        assert not ending.code
"""
    done = python("-c", script, env=os.environ | {"PYTHONIOENCODING": "cp1252"})
    assert done.returncode == 0, done.stderr
    assert "χ² ≤ 3.84" in done.stdout.decode()
