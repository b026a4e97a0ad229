"""Checks the default filter on the large examples.

python benchmarks/maps.py tor_core tor_extended   time, memory, coverage and the paper's method
python benchmarks/maps.py Zheng                   minimal submodels of a space of 2^44
"""

import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
from courses import EXAMPLES, problem_files
from peers import RoadRunnerScorer

import toposieve
from toposieve.engine.building import on_device
from toposieve.engine.solver import Processor
from toposieve.filtering.mapping.repair import Effort, Start, Workshop
from toposieve.filtering.sieve import Sieve
from toposieve.filtering.topofilter.options import TopoFilterOptions
from toposieve.filtering.topofilter.search import TopoFilter
from toposieve.fitting.global_fits import RootFits
from toposieve.optimize.local_fit import fit, random_starts
from toposieve.runs.execution import Execution
from toposieve.structure.counting import distinct_rows

SAMPLE = 200
FRESH_STARTS = 64


def timed_filter(path, folder, *options):
    """The stored result and the seconds that the command took."""
    started = time.perf_counter()
    command = [sys.executable, "-m", "toposieve", "filter", path, "--out", folder, *options]
    subprocess.run(list(map(str, command)), check=True, capture_output=True)
    seconds = time.perf_counter() - started
    return toposieve.open_run(folder).filtering, seconds


def choices_of(cells, space):
    return np.array([np.isin(space.ids, cell.split(";")) for cell in cells], np.int8)


def members(filtering):
    """How many submodels each viable class stands for."""
    table = filtering.viable
    sizes = 2 ** table["irrelevant"].map(lambda cell: len(cell.split(";")) if cell else 0)
    return dict(zip(table["kept"], sizes, strict=True))


def hold_in_roadrunner(problem, filtering, rng):
    values = rng.permutation(filtering.witnesses.values)[:SAMPLE]
    scorer = RoadRunnerScorer(problem)
    held = sum(scorer(row)[0] <= filtering.limit for row in values)
    print(f"  witnesses that hold in RoadRunner: {held} of {len(values)}")


def overturned(sieve, filtering, rng):
    """Refits random failures from all witnesses, until each has had ten times its evaluations."""
    table = filtering.submodels
    failures = table[table["status"] == "no fit found"].sample(SAMPLE, random_state=0)
    choices, budget = (
        choices_of(failures["kept"], sieve.space),
        10 * failures["evaluations"].to_numpy(),
    )
    shop, evaluator = (
        Workshop(sieve.projection, filtering.limit, 0.01, 1e-4),
        sieve.build(Processor()),
    )
    pool, found = filtering.witnesses.values, np.zeros(SAMPLE, bool)
    while len(rows := np.flatnonzero((budget > 0) & ~found)):
        donors = pool[rng.integers(len(pool), size=(len(rows), 32))]
        result = shop.repair(
            choices[rows], donors, Effort(tuple(Start), 6, patience=60), rng, evaluator
        )
        budget[rows] -= result.evaluations
        found[rows] = result.cost <= filtering.limit
    print(f"  failures overturned by ten times the effort: {found.sum()} of {SAMPLE}")


def check_tor(name, folder):
    path, rng = EXAMPLES / name / "problem.yaml", np.random.default_rng(0)
    problem = toposieve.load(path)
    sieve = Sieve(problem, 0.95, None, None, None)
    (filtering, seconds), (other, _) = (
        timed_filter(path, folder / f"{name}{s}", "--seed", s) for s in (0, 1)
    )
    memory = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1024
    print(f"{name}: {seconds:.0f} s, at most {memory:.0f} MB, {filtering.counts}")

    known = pd.read_csv(path.with_name("known_viable.tsv"), sep="\t")[sieve.space.ids]
    classes = sieve.equivalence.classify((known != 0).to_numpy(np.int8))[0]
    first, second = members(filtering), members(other)
    hits = sum(";".join(sieve.space.labels(row)) in first for row in classes)
    print(f"  known viable submodels found: {hits} of {len(known)}")
    both = sum(size for kept, size in first.items() if kept in second)
    print(f"  two seeds agree on {both / sum((first | second).values()):.2%} of the viable set")
    hold_in_roadrunner(problem, filtering, rng)
    overturned(sieve, filtering, rng)

    aggressive(problem, sieve, seconds)


def aggressive(problem, sieve, seconds):
    """The paper's method as published: its sampler, no refitting, and no knowledge of classes."""
    limit, no_guesses = sieve.rule.limit(np.inf), np.empty((0, len(problem.study.parameters)))
    roots = RootFits(problem.study, sieve.projection, no_guesses, 1, 0, limit)
    options = TopoFilterOptions(enumeration="aggressive", refit=False, sampler="hyperspace")
    with Execution().open(None, on_device(sieve.build)) as run:
        started = time.monotonic()
        run.limit_by_default(seconds)
        run.drive("root", roots)
        search = TopoFilter(sieve.projection, limit, roots.findings(), options, 0)
        run.drive("topofilter", search)
    found = search.state.findings
    viable = found.choices[found.cost <= limit]
    classes, irrelevant = sieve.equivalence.classify(viable)
    implied = sieve.equivalence.sizes(irrelevant[distinct_rows(classes)[0]]).sum()
    print(
        f"  aggressive enumeration, {time.monotonic() - started:.0f} s: {len(viable):,} viable",
        end="",
    )
    print(f"; with all that are equivalent to them, {implied:,.0f}")


def check_zheng(folder):
    path, rng = problem_files()["Zheng"], np.random.default_rng(0)
    problem = toposieve.load(path)
    sieve = Sieve(problem, 0.95, None, None, None)
    filtering, seconds = timed_filter(path, folder / "Zheng", "--time-limit", 120)
    sizes = [len(kept) for kept in filtering.minimal]
    print(
        f"Zheng: {seconds:.0f} s, {len(sizes)} minimal submodels, sized {min(sizes)}-{max(sizes)}"
    )
    hold_in_roadrunner(problem, filtering, rng)
    checked = [
        *filtering.minimal[:5],
        *rng.permutation(np.array(filtering.minimal[5:], object))[:15],
    ]
    projection, reducible = sieve.projection, 0
    for row in choices_of([";".join(kept) for kept in checked], sieve.space):
        children = (row * (1 - np.eye(len(row), dtype=np.int8)))[row > 0].repeat(
            FRESH_STARTS, axis=0
        )
        free = projection.free(children)
        starts = random_starts(
            projection.box, projection.project(projection.box.lower, children), free, rng
        )
        fits = fit(
            problem.evaluator, projection.box, starts, free, target=filtering.limit, patience=100
        )
        reducible += bool((problem.evaluator(fits.values, rtol=1e-8).cost <= filtering.limit).any())
    print(
        f"  reducible by {FRESH_STARTS} fresh starts for each drop: {reducible} of {len(checked)}"
    )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        for example in sys.argv[1:] or ["tor_core", "tor_extended", "Zheng"]:
            check_zheng(Path(scratch)) if example == "Zheng" else check_tor(example, Path(scratch))
