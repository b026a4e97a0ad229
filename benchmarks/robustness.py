"""Failed solves over the full bounds of published problems, beside RoadRunner's.

python benchmarks/robustness.py [PROBLEM ...] [--vectors 10000]

Both simulate the same time courses at rtol 1e-6. Where they differ by over 1% of a state's peak,
RoadRunner at rtol 1e-10 says which is wrong. "Scores" are of the whole problem, in toposieve alone.
"""

import argparse
import logging
import tempfile
import time

import numpy as np
from courses import Job, problem_files
from peers import RoadRunnerCourses

import toposieve
from toposieve.problem.box import Box

PROBLEMS = ["Boehm", "Brannmark", "Crauste", "Elowitz", "Zheng"]
HEADS = [
    "Problem",
    "failed: toposieve",
    "RoadRunner",
    "wrong: toposieve",
    "RoadRunner",
    "failed scores",
    "longest score (ms)",
]


def differ(one, other):
    """False where either failed."""
    peaks = abs(other).max(axis=1, keepdims=True)
    return (abs(one - other) > 0.01 * peaks + 1e-9).any(axis=(1, 2))


def against_roadrunner(job):
    own = toposieve.simulate(job.model, job.times, job.parameters, job.variables)
    peer = RoadRunnerCourses(job)
    theirs = peer(len(own), 1e-6, 1e-12)[0]
    disputed = differ(own, theirs)
    peer.starts = peer.starts[disputed]
    truth = peer(len(peer.starts), 1e-10, 1e-18)[0]
    failed = [(~np.isfinite(each)).any(axis=(1, 2)).sum() for each in (own, theirs)]
    return *failed, *(differ(each[disputed], truth).sum() for each in (own, theirs))


def scores(name, count):
    """How many fail, and the milliseconds of the slowest, each vector being solved alone."""
    problem = toposieve.load(problem_files()[name])
    box = Box.of(problem.study.parameters)
    vectors = box.from_unit(np.random.default_rng(0).random((count, 1, len(box.lower))))
    problem.evaluator(vectors[0])
    failed, longest = 0, 0.0
    for vector in vectors:
        started = time.process_time()
        failed += problem.evaluator(vector, rtol=1e-6).failed[0]
        longest = max(longest, time.process_time() - started)
    return failed, round(1e3 * longest)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("problems", nargs="*", default=PROBLEMS)
    parser.add_argument("--vectors", type=int, default=10_000, help="for each problem")
    options = parser.parse_args()
    logging.getLogger("toposieve").setLevel(logging.ERROR)
    print("|", " | ".join(HEADS), "|\n" + "| --- " * len(HEADS) + "|")
    with tempfile.TemporaryDirectory() as folder:
        for name in options.problems:
            job = Job(name, folder, options.vectors, decades=None)
            cells = [name, *against_roadrunner(job), *scores(name, options.vectors)]
            print("|", " | ".join(map(str, cells)), "|", flush=True)


if __name__ == "__main__":
    main()
