"""How often the screen rejects the model that made the data. The level is 5%.

A trial is fresh noise on one of 100 parameter sets. Each cell gets trials until they show that its
rate is under 5%, by a sequential test at level 0.05 (Robbins 1970). Exits with 1 if one never does.
"""

import argparse
import logging
import sys
import tempfile
from dataclasses import replace
from itertools import cycle, product
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.special import betainc
from scipy.stats import binom
from screen_data import PHOSPHORYLATION, derivation, draw, observables, triplicates, with_noise

from toposieve.screening.verdict import REJECTED, RejectionRule, cone_test

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from steady_models import derived, random_network, saved, simulated

FAMILIES = {"phosphorylation": PHOSPHORYLATION, "crosslinking": ["crosslinking"]}
FAMILIES |= {"cluster": ["cluster"], "random": []}
ROWS, NOISE, LEVEL = (20, 100, 1000), (1e-6, 1e-3, 1e-2, 0.1), 0.05


def parameter_sets(models, rng):
    """Each is a model's invariants, the names of its columns and its exact steady states."""
    for _, model in zip(range(100), cycle(models)):
        yield derivation(model), observables(model), draw(model, max(ROWS), rng)[1][0]


def random_networks(rng, count=25):
    """Many have species that hardly vary, or invariants with dozens of terms."""
    with tempfile.TemporaryDirectory() as scratch:
        while count:
            text, names = random_network(rng)
            path = saved(Path(scratch), text, f"network{rng.integers(10**9)}")
            constants, states = simulated(path, names, 8, rng)
            if len(states) == 8 and (found := derived(path, names, seconds=0.5)).invariants:
                states = simulated(path, names, max(ROWS), rng, **constants)[1].to_numpy()
                if len(states) == max(ROWS) and (states > 1e-6).all():
                    count -= 1
                    yield found, tuple(names), states


def is_settled(rejected, trials):
    """The likelihood of lower rates, on average, is 20 times that of a rate at the level."""
    lower = betainc(rejected + 1, trials - rejected + 1, LEVEL) / (trials + 1) / LEVEL
    return lower >= 20 * binom.pmf(rejected, trials, LEVEL)


def cell(sets, rows, noise, is_estimated, rule, most, rng):
    """For each source of the noise level: the rejections, and the trials."""

    def rejects(found, data):
        return cone_test(found, data, rule, verdict_only=True).verdict == REJECTED

    counts = dict.fromkeys(["triplicates"] if is_estimated else ["understated", "given"], 0)
    for trials, (found, names, states) in enumerate(cycle(sets), 1):
        states = rng.permutation(states)[:rows]
        if is_estimated:
            counts["triplicates"] += rejects(found, triplicates(names, states, noise, rng))
        else:
            data = with_noise(names, states, noise, rng)
            if rejects(found, replace(data, errors=0.9 * data.errors, level=0.9 * noise)):
                counts["understated"] += 1
                counts["given"] += rejects(found, data)  # a higher level cannot reject more
        if trials >= most or is_settled(max(counts.values()), trials):
            return [(source, count, trials) for source, count in counts.items()]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("families", nargs="*", default=FAMILIES)
    parser.add_argument("--units", nargs="+", default=["same", "free"], choices=["same", "free"])
    parser.add_argument("--rows", nargs="+", type=int, default=ROWS)
    parser.add_argument("--noise", nargs="+", type=float, default=NOISE)
    parser.add_argument("--most", type=int, default=20_000, help="trials in a cell")
    parser.add_argument("--seed", type=int, default=0)
    options, cells = parser.parse_args(), []
    logging.disable(logging.WARNING)
    for family in options.families:
        rng, models = np.random.default_rng(options.seed), FAMILIES[family]
        sets = list(parameter_sets(models, rng) if models else random_networks(rng))
        grid = product(options.units, options.rows, options.noise, (False, True))
        for units, rows, noise, is_estimated in grid:
            rule = RejectionRule(same_units=units == "same")
            for counts in cell(sets, rows, noise, is_estimated, rule, options.most, rng):
                cells.append((family, units, rows, noise, *counts))
                print(*cells[-1], file=sys.stderr, flush=True)
    names = ["family", "units", "rows", "noise", "source", "rejected", "trials"]
    table = pd.DataFrame(cells, columns=names).eval("percent = 100 * rejected / trials")
    table["unsettled"] = ~is_settled(table["rejected"], table["trials"])
    summary = table.groupby(["source", "family", "units"]).agg(
        trials=("trials", "sum"),
        mean=("percent", "mean"),
        worst=("percent", "max"),
        unsettled=("unsettled", "sum"),
    )
    print(summary.round(2).to_string())
    sys.exit(int(table["unsettled"].any()))


if __name__ == "__main__":
    main()
