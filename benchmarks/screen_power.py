"""How much noise the screen can bear: the percentage of wrong models that it rejects.

Each trial has its own random parameter set, and 100 rows.
"""

import argparse

import numpy as np
import pandas as pd
from screen_data import derivation, draw, measured

from toposieve.screening.verdict import REJECTED, RejectionRule, cone_test, paper_test

PAIRS = ["PP:DD", "cluster:crosslinking", "crosslinking:cluster"]
TESTS = ["same", "free", "paper"]  # the default test in one unit and with free scales; the paper's


def is_rejected(model, data, test):
    if test == "paper":
        return (
            paper_test(derivation(model, pooled=False), data, RejectionRule()).verdict == REJECTED
        )
    rule = RejectionRule(same_units=test == "same")
    return cone_test(derivation(model), data, rule, verdict_only=True).verdict == REJECTED


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pairs", nargs="*", default=PAIRS, help="as TRUTH:TESTED")
    parser.add_argument("--noise", nargs="+", type=float, default=[1e-4, 0.01, 0.05, 0.1])
    parser.add_argument("--tests", nargs="+", default=TESTS, choices=TESTS)
    parser.add_argument("--sets", type=int, default=100)
    parser.add_argument("--seed", type=int, default=0)
    options, table = parser.parse_args(), {}
    rng = np.random.default_rng(options.seed)
    for truth, model in (each.split(":") for each in options.pairs):
        sets = [draw(truth, 100, rng)[1][0] for _ in range(options.sets)]
        for test in options.tests:
            table[f"{model} on {truth} data", test] = {
                noise: np.mean(
                    [is_rejected(model, measured(truth, x, noise, rng), test) for x in sets]
                )
                for noise in options.noise
            }
    print((100 * pd.DataFrame(table).T).round(1).to_string())


if __name__ == "__main__":
    main()
