"""`toposieve fit --no-priors` on published problems whose optimum is hidden.

It prints how far each run ends above the best nllh known, its seconds with start-up, and whether it
claimed to have converged. A new record is scored again in RoadRunner.
"""

import tempfile
from pathlib import Path

import pandas as pd
from cold_suite import BEST_KNOWN, SUCCESS, parsed_options, path_of, timed_command
from roadrunner_petab import nllh_in_roadrunner

RECORD = 0.1  # below the best known


def fitted(name, seed, options, out):
    run, seconds = timed_command(["fit", "--no-priors"], name, seed, options, out)
    fit = run.fit
    above = fit.fits["nllh"].min() - BEST_KNOWN[name]
    claim = "converged" if fit.converged else "not converged"
    print(f"{name:<15} seed {seed} {above:+10.2f} {seconds:7.1f} s  {claim}", flush=True)
    row = {"problem": name, "above": above, "seconds": seconds, "converged": fit.converged}
    return row, fit.fits.head(1)


def confirm(name, best):
    estimates = best.drop(["nllh", "chi2", "hits"]).to_dict()
    again = nllh_in_roadrunner(path_of(name), estimates)
    verdict = "confirmed" if abs(again - best["nllh"]) < RECORD / 2 else "NOT CONFIRMED"
    print(f"{name:<15} record {best['nllh']:.3f}; RoadRunner gives {again:.3f}: {verdict}")


def main():
    options, rows = parsed_options(__doc__, list(BEST_KNOWN.index), seeds=5, time_limit=60), []
    with tempfile.TemporaryDirectory() as scratch:
        folder = options.keep or Path(scratch)
        for name in options.problems:
            runs = [fitted(name, s, options, folder / f"{name}-{s}") for s in options.seeds]
            rows += [row for row, _ in runs]
            fits = pd.concat([table for _, table in runs]).sort_values("nllh")
            if fits["nllh"].min() < BEST_KNOWN[name] - RECORD:
                confirm(name, fits.iloc[0])
    runs = pd.DataFrame(rows).assign(success=lambda table: table["above"] <= SUCCESS)
    table = runs.groupby("problem").agg(
        successes=("success", "sum"),
        converged=("converged", "sum"),
        median_above=("above", "median"),
        median_seconds=("seconds", "median"),
    )
    solved = (table["successes"] >= 0.8 * len(options.seeds)).sum()
    claimed = runs.loc[runs["converged"], "success"]
    print(f"\n{table.round(2).to_string()}\n")
    print(f"{solved} of {len(table)} problems come within {SUCCESS} from at least 4 seeds in 5.")
    print(
        f"Of {len(claimed)} runs that claim to have converged, {(~claimed).sum()} are above that."
    )


if __name__ == "__main__":
    main()
