"""What independent replicates say together, and how far they disagree."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from toposieve.parameters.evidence import bridge, log_mean_exp, shares
from toposieve.problem.evaluator import Floats
from toposieve.problem.space import Choices
from toposieve.structure.counting import distinct_rows
from toposieve.submodels.ranking.replicate import USEFUL_JUMPS, Replicate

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


def replicate_weights(replicates: Sequence[Replicate]) -> Floats:
    """Equal, except for replicates that annealing left in a mode of far less mass."""
    logs = np.array([each.log_evidence for each in replicates])
    return shares(np.minimum(logs, logs.max() - _CHANCE))


def estimate(replicates: Sequence[Replicate]) -> Estimate:
    jumps_work = all(each.jump_rate > USEFUL_JUMPS for each in replicates)
    # Where jumps work, every replicate has been to the others' modes.
    weights = shares(np.zeros(len(replicates))) if jumps_work else replicate_weights(replicates)
    tallies = [each.tally for each in replicates]
    patterns = np.concatenate([each.patterns for each in tallies])
    first, which = distinct_rows(patterns)
    visits = np.zeros((len(tallies), len(first)))
    owners = np.repeat(np.arange(len(tallies)), [len(each.visits) for each in tallies])
    visits[owners, which] = np.concatenate([each.visits for each in tallies])
    snapshots = visits[0].sum()
    probability, probability_error = mean_and_error(visits / snapshots, weights)
    order = np.argsort(-probability, kind="stable")[: np.count_nonzero(probability)]

    by_chain = np.array([each.kept * len(each.kept) / snapshots for each in tallies])
    support, between = mean_and_error(by_chain.mean(axis=1), weights)
    # A few replicates may agree by luck, but not better than their many chains allow.
    within = np.sqrt(weights**2 @ by_chain.var(axis=1, ddof=1) / by_chain.shape[1])
    return Estimate(
        patterns[first[order]],
        probability[order],
        probability_error[order],
        support.clip(0, 1),
        np.maximum(between, within),
        *_log_evidence(replicates, jumps_work),
        1 / float(weights @ weights),
    )


def mean_and_error(rows: Floats, weights: Floats) -> tuple[Floats, Floats]:
    """Of independent estimates, one to a row."""
    mean, overlap = weights @ rows, weights @ weights
    return mean, np.sqrt(weights**2 @ (rows - mean) ** 2 / max(1 - overlap, 1e-9))


def _log_evidence(replicates: Sequence[Replicate], jumps_work: bool) -> tuple[float, float]:
    if jumps_work:
        logs = np.array([bridge(each.of_posterior, each.of_proposal) for each in replicates])
    else:
        logs = np.array([each.log_evidence for each in replicates])
    # The jackknife, as the replicate with the highest estimate may carry the mean alone.
    left_out = np.array([log_mean_exp(np.delete(logs, each)) for each in range(len(logs))])
    return log_mean_exp(logs), float(left_out.std() * np.sqrt(len(logs) - 1))
