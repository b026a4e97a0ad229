"""`toposieve run` on published problems whose optimum is hidden, and how well its seeds agree."""

import tempfile
from itertools import combinations
from pathlib import Path

import numpy as np
from cold_suite import parsed_options, timed_command

PROBLEMS = "armistead boehm brannmark crauste elowitz fiedler fujita rahman schwen zheng"
LEADERS = 5


def claims_of(run):
    claims = run.filtering.claims
    held = claims[claims["status"] == "holds"]
    return sorted(map(" ".join, zip(held["claim"], held["hypotheses"], strict=True)))


def ran(name, seed, options, out):
    run, seconds = timed_command(["run"], name, seed, options, out)
    state = "converged" if run.ranking and run.ranking.converged else "not converged"
    print(f"{name:<10} seed {seed} {seconds:6.1f} s  {state}  {claims_of(run)}", flush=True)
    return run


def differences(first, second):
    """Those of the supports, and of the leading log evidences with their standard errors."""
    supports = abs(first.support["probability"] - second.support["probability"])
    tables = [each.ranking.set_index(["kept", "irrelevant"]) for each in (first, second)]
    leaders = tables[0].head(LEADERS).join(tables[1].add_suffix("_other"), how="inner")
    leaders = leaders.dropna(subset=["log_evidence", "log_evidence_other"])
    gaps = abs(leaders["log_evidence"] - leaders["log_evidence_other"])
    errors = np.hypot(leaders["log_evidence_error"], leaders["log_evidence_error_other"])
    return supports.to_numpy(), gaps.to_numpy(), errors.to_numpy()


def compare(name, runs):
    """Returns whether each difference in log evidence is within twice its error."""
    rankings = [each.ranking for each in runs if each.ranking and each.ranking.converged]
    if len(rankings) < 2:
        return []
    pairs = [differences(*pair) for pair in combinations(rankings, 2)]
    supports, gaps, errors = map(np.concatenate, zip(*pairs, strict=True))
    claims = "the same" if len({tuple(claims_of(each)) for each in runs}) == 1 else "DIFFERENT"
    print(
        f"{name:<10} claims {claims}; supports within {supports.max():.3f}, "
        f"log evidences within {gaps.max(initial=0):.2f}",
        flush=True,
    )
    return list(gaps <= 2 * errors)


def main():
    options, covered = parsed_options(__doc__, PROBLEMS.split(), seeds=3, time_limit=300), []
    with tempfile.TemporaryDirectory() as scratch:
        folder = options.keep or Path(scratch)
        for name in options.problems:
            runs = [ran(name, seed, options, folder / f"{name}-{seed}") for seed in options.seeds]
            covered += compare(name, runs)
    print(f"{sum(covered)} of {len(covered)} differences lie within twice their stated error.")


if __name__ == "__main__":
    main()
