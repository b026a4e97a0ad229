"""Time to sort submodels into classes, against the time to read the problem.

Published models, if TOPOSIEVE_SUITES holds them, get their first 64 estimated parameters as
hypotheses.
"""

import os
import time
from importlib.resources import files
from pathlib import Path

import numpy as np

from toposieve.formats.problems import read_problem
from toposieve.problem.space import Hypothesis, ModelSpace
from toposieve.structure.equivalence import Equivalence

PUBLISHED = Path(os.environ.get("TOPOSIEVE_SUITES", "../shared/suites")) / "published"


def timed(function, *arguments):
    start = time.process_time()
    return function(*arguments), time.process_time() - start


def measure(name, path, count):
    problem, reading = timed(read_problem, path)
    estimated = [each.id for each in problem.study.parameters if each.estimated][:64]
    space = problem.space or ModelSpace(tuple(Hypothesis(k, {k: 0.0}) for k in estimated))
    equivalence, preparing = timed(Equivalence, problem.study, space)
    rows = np.random.default_rng(0).integers(2, size=(count, len(space.ids)), dtype=np.int8)
    (_, irrelevant), classifying = timed(equivalence.classify, rows)
    _, one = timed(equivalence.classify, rows[:1])
    classes, listing = timed(equivalence.classes, 2**18)
    print(
        f"{name}: {len(space.ids)} hypotheses, {irrelevant.mean():.0%} irrelevant; "
        f"reading {reading:.2f} s, preparing {preparing:.2f} s, "
        f"{classifying / count * 1e6:.2f} µs a row, one row alone {one * 1e3:.1f} ms"
        + (f"; {len(classes[0])} classes in {listing:.2f} s" if classes else "")
    )


measure("tor_core", files("toposieve") / "examples/tor_core/problem.yaml", 2**18)
for name, count in {
    "Zheng_PNAS2012": 2**18,
    "Isensee_JCB2018": 2**18,
    "Chen_MSB2009": 2**12,
}.items():
    for path in (PUBLISHED / name).glob("*.yaml"):
        measure(name, path, count)
