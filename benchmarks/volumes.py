"""Both samplers on regions of known volume: `python benchmarks/volumes.py`."""

import sys
from pathlib import Path

import numpy as np

from toposieve.sampling.samplers import SAMPLERS

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from shapes import bananas, ellipsoid, shells

SEEDS = 10
CASES = [
    ("shell", shells(2), 50_000),
    ("tangent shells", shells(2, 2), 50_000),
    ("shell", shells(4), 50_000),
    ("tangent shells", shells(4, 2), 50_000),
    ("shell", shells(20), 200_000),
    ("tangent shells", shells(20, 2), 200_000),
    ("five bent bands", bananas(40, 5), 100_000),
    ("thin rotated ellipsoid", ellipsoid(40), 1_500_000),
]

print("| Region | d | Evaluations | Sampler | Worst deviation | Stated error | Within 2 errors |")
print("| --- " * 7 + "|")
for name, shape, evaluations in CASES:
    for sampler in sys.argv[1:] or SAMPLERS:
        found = [shape.measure(SAMPLERS[sampler].volume, evaluations, s) for s in range(SEEDS)]
        deviations = np.array([each.log - shape.log_volume for each in found])
        errors = np.array([each.error for each in found])
        worst = np.expm1(deviations[np.abs(deviations).argmax()])
        covered = np.sum(np.isfinite(errors) & (np.abs(deviations) <= 2 * errors))
        print(
            f"| {name} | {len(shape.point)} | {evaluations:,} | {sampler} | {worst:+.1%} "
            f"| {np.median(errors):.1%} | {covered} of {SEEDS} |",
            flush=True,
        )
