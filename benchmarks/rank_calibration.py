"""Are hypotheses that are given probability p on about p of the time?

    python benchmarks/rank_calibration.py [--problems 200] [--workers N]

Each problem's structure, parameters and data are drawn from its priors. As a negative control,
the same answers with their odds doubled must fail. Exits with 1 otherwise.
"""

import argparse
import sys
import tempfile
from pathlib import Path

import numpy as np

import toposieve

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "tests"))
from drawn_problems import drawn, miscalibration, template, with_odds

EDGES = [0.1, 0.3, 0.5, 0.7, 0.9]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--problems", type=int, default=200)
    parser.add_argument("--workers", type=int)
    options = parser.parse_args()
    rng, said, truth = np.random.default_rng(0), [], []
    with tempfile.TemporaryDirectory() as folder:
        empty = template(Path(folder))
    for seed in range(options.problems):
        problem, on = drawn(empty, rng)
        settings = {"effort": 0.03, "vary_bounds": False, "seed": seed, "workers": options.workers}
        said.append(toposieve.rank(problem, **settings).support["probability"])
        truth.append(on)
    said, truth = np.array(said), np.array(truth)

    print("probability\thypotheses\tmean said\tshare on\tstandard error")
    for index, (low, high) in enumerate(zip([0, *EDGES], [*EDGES, 1], strict=True)):
        inside = np.digitize(said, EDGES) == index
        p = said[inside]
        error = np.sqrt((p * (1 - p)).sum()) / len(p)
        print(f"{low} to {high}\t{len(p)}\t{p.mean():.3f}\t{truth[inside].mean():.3f}\t{error:.3f}")
    scores, control = miscalibration(said, truth), miscalibration(with_odds(said, 2), truth)
    print(
        f"scores of bias and confidence: {scores.round(2)}; with odds doubled: {control.round(2)}"
    )
    sys.exit(int(abs(scores).max() > 3 or abs(control).max() < 3))


if __name__ == "__main__":
    main()
