"""Ranks published selection studies by AIC, and scores each leader's fit again in RoadRunner.

The studies are in TOPOSIEVE_SUITES/studies. Where one lists its paper's answer, that submodel's
place in the ranking is printed too.
"""

import argparse
import tempfile
import time
from pathlib import Path

import pandas as pd
from clocks import cpu_seconds
from cold_suite import COLD
from roadrunner_petab import nllh_in_roadrunner

import toposieve

STUDIES = ["isensee", "lucarelli_complexes", "lucarelli_links"]


def report(folder, ranking):
    table, samples = ranking.ranking, ranking.samples
    leader = table.iloc[0]
    fit = samples.loc[samples["weight"].idxmax()].drop("weight")
    again = nllh_in_roadrunner(folder / "problem.yaml", fit.to_dict())
    print(f"  best: {leader['kept']}; AIC {leader['aic']:.2f}, nllh {leader['nllh']:.3f}")
    print(f"  RoadRunner gives {again:.3f}")
    if (path := folder / "published_answer.tsv").exists():
        answer = pd.read_csv(path, sep="\t", index_col=0)["published"]
        rows = table[table["kept"].str.split(";").map(set) == set(answer.index[answer == "on"])]
        print(f"  published: {f'AIC {rows.aic.min():.2f}' if len(rows) else 'not among the fits'}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("studies", nargs="*", default=STUDIES)
    parser.add_argument("--time-limit", type=float, default=1800)
    options = parser.parse_args()
    for name in options.studies:
        folder, wall, cpu = COLD.parent / "studies" / name, time.perf_counter(), cpu_seconds()
        with tempfile.TemporaryDirectory() as out:
            problem = toposieve.load(folder / "problem.yaml")
            ranking = problem.rank(Path(out), by="aic", time_limit=options.time_limit)
        wall, cpu = time.perf_counter() - wall, cpu_seconds() - cpu
        print(
            f"{name}: {wall:.0f} s, {cpu:.0f} CPU-s, {'ended' if ranking.complete else 'cut short'}"
        )
        report(folder, ranking)


if __name__ == "__main__":
    main()
