"""What independent replicates say together, and how far they disagree."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from toposieve.problem.evaluator import Floats
from toposieve.problem.space import Choices
from toposieve.ranking.replicate import USEFUL_JUMPS, Replicate
from toposieve.sampling.bridge import bridge
from toposieve.sampling.smc import pooled, shares
from toposieve.structure.counting import distinct_rows

FEW_REPLICATES = 3

_CHANCE = 4.0  # annealing alone may leave a log evidence this far below the highest


@dataclass(frozen=True)
class Estimate:
    """Errors are standard errors. Classes come most probable first."""

    patterns: Choices
    probability: Floats
    probability_error: Floats
    support: Floats
    support_error: Floats
    log_evidence: float  # of the whole space
    log_evidence_error: float
    replicates: float  # how many count, in effect


def jumps_work(replicates: Sequence[Replicate]) -> bool:
    """If so, every replicate has been to the others' modes."""
    return all(each.jump_rate > USEFUL_JUMPS for each in replicates)


def replicate_weights(replicates: Sequence[Replicate]) -> Floats:
    """Equal, except for replicates that annealing left in a mode of far less mass."""
    logs = np.array([each.log_evidence for each in replicates])
    return shares(np.minimum(logs, logs.max() - _CHANCE))


def sample_weights(replicates: Sequence[Replicate]) -> Floats:
    equal = shares(np.zeros(len(replicates)))
    return equal if jumps_work(replicates) else replicate_weights(replicates)


def estimate(replicates: Sequence[Replicate]) -> Estimate:
    weights = sample_weights(replicates)
    tallies = [each.tally for each in replicates]
    patterns = np.concatenate([each.patterns for each in tallies])
    first, which = distinct_rows(patterns)
    visits = np.zeros((len(tallies), len(first)))
    owners = np.repeat(np.arange(len(tallies)), [len(each.visits) for each in tallies])
    visits[owners, which] = np.concatenate([each.visits for each in tallies])
    probability, probability_error = mean_and_error(visits / visits.sum(axis=1)[:, None], weights)
    order = np.argsort(-probability, kind="stable")[: np.count_nonzero(probability)]

    by_chain = np.array([each.kept * len(each.kept) / each.visits.sum() for each in tallies])
    support, between = mean_and_error(by_chain.mean(axis=1), weights)
    if (effective := 1 / float(weights @ weights)) < FEW_REPLICATES:
        # So few say little of their own spread, so those that hardly count have a say too.
        between = np.maximum(between, by_chain.mean(axis=1).std(axis=0, ddof=1) / effective**0.5)
    # A few replicates may agree by luck, but not better than their many chains allow.
    within = np.sqrt(weights**2 @ by_chain.var(axis=1, ddof=1) / by_chain.shape[1])
    return Estimate(
        patterns[first[order]],
        probability[order],
        probability_error[order],
        support.clip(0, 1),
        np.maximum(between, within),
        *_log_evidence(replicates),
        effective,
    )


def mean_and_error(rows: Floats, weights: Floats) -> tuple[Floats, Floats]:
    """Of independent estimates, one to a row."""
    mean, overlap = weights @ rows, weights @ weights
    return mean, np.sqrt(weights**2 @ (rows - mean) ** 2 / max(1 - float(overlap), 1e-9))


def _log_evidence(replicates: Sequence[Replicate]) -> tuple[float, float]:
    if jumps_work(replicates):
        logs = np.array([bridge(*each.ratios) for each in replicates])
    else:
        logs = np.array([each.log_evidence for each in replicates])
    return pooled(logs + [each.solver_bias for each in replicates])
