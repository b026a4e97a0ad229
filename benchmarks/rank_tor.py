"""Ranks tor_extended with two seeds, and checks the three leaders by separate evidences.

    python benchmarks/rank_tor.py [--workers N] [--effort X]

The data are synthetic. Exits with 1 if the seeds differ by more than 0.1 or by more than three
standard errors, or if a separate estimate contradicts the order of the leaders.
"""

import argparse
import sys
import time
from importlib.resources import files
from itertools import combinations

import numpy as np
from clocks import cpu_seconds

import toposieve
from toposieve.ranking.evidence import evidence
from toposieve.ranking.rank import rank


def timed(label, job):
    wall, cpu = time.perf_counter(), cpu_seconds()
    result = job()
    wall, cpu = time.perf_counter() - wall, cpu_seconds() - cpu
    print(f"\n{label}: {wall:.0f} s, {cpu:.0f} CPU-seconds", flush=True)
    return result


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--workers", type=int)
    parser.add_argument("--effort", type=float, default=1, help="of the separate estimates")
    options = parser.parse_args()
    problem = toposieve.load(files("toposieve") / "examples/tor_extended/problem.yaml")

    runs = []
    for seed in (0, 1):
        # The bounds are varied after the ranking is made, so once is enough to time that.
        settings = {"seed": seed, "workers": options.workers, "vary_bounds": seed == 0}
        runs.append(timed(f"seed {seed}", lambda s=settings: rank(problem, **s)))
        print(runs[-1].summary, runs[-1].support.round(3).to_string(), sep="\n")
        print(runs[-1].ranking.head(6).drop(columns="irrelevant").to_string(), flush=True)
    one, two = (each.support for each in runs)
    gap = abs(one["probability"] - two["probability"])
    score = gap / np.hypot(one["error"], two["error"]).clip(1e-3)
    print(f"\nlargest difference {gap.max():.3f}, and {score.max():.1f} standard errors")

    top = runs[0].ranking.head(3)
    settings = {"seed": 2, "workers": options.workers, "effort": options.effort}
    alone = timed("separate", lambda: evidence(problem, top["kept"], **settings))
    print(alone.assign(ranked=top["log_evidence"]).to_string())
    worst = 0
    for a, b in combinations(range(3), 2):
        ranked = top["log_evidence"][a] - top["log_evidence"][b]
        separate = alone["log_evidence"][a] - alone["log_evidence"][b]
        relative = top["probability_error"] / top["probability"]
        error = np.linalg.norm([*alone["error"][[a, b]], *relative[[a, b]]])
        print(f"{a + 1} over {b + 1}: ranked {ranked:.2f}, separate {separate:.2f} ± {error:.2f}")
        worst = max(worst, abs(ranked - separate) / error)
    sys.exit(int(gap.max() > 0.1 or score.max() > 3 or worst > 3))


if __name__ == "__main__":
    main()
