"""Topological filtering on tor_core: `python benchmarks/topofilter.py core|balanced|study`."""

import sys
import time
from pathlib import Path

import numpy as np
from clocks import cpu_seconds
from toposieve.fitting.multistart import Multistart

import toposieve
from toposieve.filtering.topofilter.options import TopoFilterOptions
from toposieve.filtering.topofilter.search import TopoFilter
from toposieve.fitting.projection import Projection
from toposieve.fitting.viability import likelihood_rule
from toposieve.structure.equivalence import Equivalence

PROBLEM = toposieve.load(Path(toposieve.__file__).parent / "examples/tor_core/problem.yaml")
RULE = likelihood_rule(PROBLEM.study, PROBLEM.space)
CLASSES = Equivalence(PROBLEM.study, PROBLEM.space)
# Enumeration, evaluations for each sampling, and seeds.
STUDY = [
    ("conservative", 100, 10),
    ("conservative", 1000, 10),
    ("conservative", 10_000, 3),
    ("balanced", 100, 10),
    ("balanced", 1000, 3),
    ("balanced", 10_000, 1),
]


def timed_filter(**options):
    wall, cpu = time.perf_counter(), cpu_seconds()
    found = PROBLEM.filter(method="topofilter", workers=2, **options)
    print(
        f"{options}: {len(found.viable)} viable classes, core found: {[] in found.minimal}, "
        f"{time.perf_counter() - wall:.1f} s, {cpu_seconds() - cpu:.1f} CPU s",
        flush=True,
    )
    return found


def core():
    for seed in range(10):
        timed_filter(enumeration="conservative", evaluations=1000, seed=seed)


def balanced():
    from peers import RoadRunnerScorer

    witnesses = timed_filter(evaluations=10_000).viable.sample(50, random_state=0)
    scorer = RoadRunnerScorer(PROBLEM)
    chi2 = np.array([scorer(row)[1] for row in witnesses[PROBLEM.study.parameter_ids].to_numpy()])
    print(f"{np.sum(chi2 <= 2 * RULE.allowance)} of 50 witnesses hold in RoadRunner")
    print(f"largest difference in χ²: {np.abs(chi2 - witnesses['chi2']).max():.1e}")


def finished(search):
    while tasks := search.propose():
        search.absorb([task(PROBLEM.evaluator) for task in tasks])
    return search.state


def study():
    """The paper's own method: its sampler, and no fitting at dead ends."""
    projection, limit = Projection(PROBLEM.study, PROBLEM.space), RULE.limit(np.inf)
    nominal, root = np.array([p.nominal for p in PROBLEM.study.parameters]), PROBLEM.space.root
    fits = [finished(Multistart(projection, root[None], nominal, RULE, s)).fits for s in range(10)]
    print("| Enumeration | Evaluations | Rank | Core found | Classes | Per sampling | CPU s |")
    print("| --- " * 7 + "|")
    for enumeration, evaluations, seeds in STUDY:
        for rank in (1, 2):
            options = TopoFilterOptions(
                rank, enumeration, refit=False, sampler="hyperspace", evaluations=evaluations
            )
            started, rows = cpu_seconds(), []
            for seed in range(seeds):
                search = TopoFilter(projection, limit, fits[seed], options, seed, None, CLASSES)
                state = finished(search)
                viable = state.findings.choices[state.findings.cost <= limit]
                viable = np.unique(CLASSES.classify(viable)[0], axis=0)
                rows.append((not viable.any(axis=1).all(), len(viable), state.samplings))
            cores, count, samplings = np.sum(rows, axis=0)
            print(
                f"| {enumeration} | {evaluations:,} | {rank} | {cores} of {seeds} "
                f"| {count / seeds:,.0f} | {count / samplings:.1f} "
                f"| {(cpu_seconds() - started) / seeds:.1f} |",
                flush=True,
            )


if __name__ == "__main__":
    {"core": core, "balanced": balanced, "study": study}[sys.argv[1]]()
