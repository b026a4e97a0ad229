"""Running `init` on files given as text, and asking the result what it predicts."""

import warnings
from textwrap import dedent

import pandas as pd
import petab.v1 as petab

import toposieve


def written(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(dedent(text).lstrip("\n"))
    return [folder / name for name in files]


def drafted(folder, files, **options):
    """The first of `files` is the model."""
    model, *data = written(folder, files)
    return toposieve.init(model, data, out=folder / "out", **options)


def assert_valid(problem):
    with warnings.catch_warnings(action="ignore"):  # petab's own, about newer pandas
        assert not petab.lint_problem(petab.Problem.from_yaml(problem.path))


def predicted(problem, **parameters):
    table = pd.DataFrame([parameters]) if parameters else None
    return toposieve.load(problem).simulate(table, rtol=1e-9)["simulation"].tolist()


def viable(problem):
    run = problem.path.with_name("run")
    toposieve.load(problem).filter(run, workers=1)
    kept = pd.read_csv(run / "viable.tsv", sep="\t", keep_default_na=False)["kept"]
    return [set(filter(None, each.split(";"))) for each in kept]
