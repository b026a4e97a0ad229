"""The samples that the next reference is fitted to, and those that it is checked on."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from toposieve.problem.evaluator import Floats
from toposieve.problem.space import Choices
from toposieve.ranking.estimate import Tally
from toposieve.sampling.weights import resample, shares

_MOST_SAMPLES, _FOLDS = 6000, 4
_TOO_FEW = 32  # to leave any out


class Sample(NamedTuple):
    unit: Floats
    switches: Choices


def training_sets(
    way: Sequence[Sample],
    share: float,
    tallies: Sequence[Tally],
    fold: int,
    rng: np.random.Generator,
) -> tuple[Sample, Sample]:
    """The walkers' `way` has that `share` of the weight. Neighbours are kin, and stay together."""
    parts, weights = list(way), [share / len(way)] * len(way)
    families = [np.arange(len(each.unit)) // 4 for each in way]
    if tallies:
        # A replicate that found less mass may still know a part of it that the others lack.
        logs = np.array([each.log_evidence for each in tallies])
        weights += list((1 - share) * shares(np.minimum(logs, logs.max() - 1) / 2))
        parts += [Sample(np.concatenate(t.unit), np.concatenate(t.switches)) for t in tallies]
        families += [np.tile(np.arange(t.unit.shape[1]) // 16, len(t.unit)) for t in tallies]
    whole, sizes = Sample(*map(np.concatenate, zip(*parts, strict=True))), list(map(len, families))
    odds = np.repeat(np.divide(weights, np.maximum(sizes, 1)), sizes)
    is_held_out = np.concatenate(families) % _FOLDS == fold

    def drawn(mask: np.ndarray, most: int) -> Sample:
        mask = mask | (len(mask) < _TOO_FEW) | ~mask.any()
        rows = resample(odds * mask, min(most, int(mask.sum())), rng)
        return Sample(whole.unit[rows], whole.switches[rows])

    return drawn(~is_held_out, _MOST_SAMPLES), drawn(is_held_out, _MOST_SAMPLES // _FOLDS)
