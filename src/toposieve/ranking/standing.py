"""The outcome of either ranking, in one form."""

from dataclasses import dataclass

import numpy as np

from toposieve.problem.evaluator import Floats
from toposieve.problem.space import OFF, Choices
from toposieve.ranking.estimate import estimate, mean_and_error, sample_weights
from toposieve.ranking.posterior import PosteriorSearch
from toposieve.ranking.result import Draws
from toposieve.ranking.selection import SelectionSearch
from toposieve.ranking.space_prior import choices_of
from toposieve.sampling.smc import shares

_WEIGHED_EXACTLY = 512  # the leading classes, for which the walkers' counts are not needed
_MOST_SAMPLES = 1024


@dataclass(frozen=True)
class Standing:
    """A row for each class, best first. Errors are standard errors; NaN if there is no telling."""

    patterns: Choices
    score: Floats  # the log evidence, or the criterion
    details: dict[str, Floats]  # further columns
    probability: Floats
    support: Floats
    support_error: Floats
    samples: Draws
    best_seen: float  # the lowest nllh
    evaluations: int
    failed_solves: int
    replicates: float | None = None  # by evidence: how many count, in effect


def by_evidence(search: PosteriorSearch) -> Standing | None:
    if not (replicates := search.replicates):
        return None
    joint, found = search.joint, estimate(replicates)
    log_mass = joint.space_prior.log_mass(found.patterns)
    error = np.hypot(found.log_evidence_error, found.probability_error / found.probability)
    patterns = np.concatenate([each.chains.patterns for each in replicates])
    values = joint.values(np.concatenate([each.chains.unit for each in replicates]), patterns)
    size = len(replicates[0].chains)
    return Standing(
        found.patterns,
        found.log_evidence + np.log(found.probability) - log_mass,
        {"log_evidence_error": error, "probability_error": found.probability_error},
        found.probability,
        found.support,
        found.support_error,
        Draws(values, choices_of(patterns), np.repeat(sample_weights(replicates) / size, size)),
        min(each.best_cost for each in replicates),
        search.state.evaluations,
        search.state.failed_solves,
        found.replicates,
    )


def by_criterion(search: SelectionSearch) -> Standing | None:
    """A class weighs exp(-criterion / 2) times its prior probability."""
    fits, prior, order = search.state.fits, search.criterion.space_prior, search.ranked()
    patterns, score = prior.patterns(fits.choices), search.criterion(fits.choices, fits.cost)
    log_weights = prior.log_mass(patterns) - score / 2
    if not np.isfinite(log_weights).any():
        return None
    weights = shares(log_weights)
    heaviest = np.argsort(-weights, kind="stable")[: min(_MOST_SAMPLES, np.count_nonzero(weights))]
    samples = Draws(fits.values[heaviest], fits.choices[heaviest], shares(log_weights[heaviest]))
    free = search.criterion.projection.free(fits.choices[order]).sum(axis=1)
    return Standing(
        patterns[order],
        score[order],
        {"nllh": fits.cost[order], "parameters": free},
        weights[order],
        *_support(search, weights, heaviest[:_WEIGHED_EXACTLY]),
        samples,
        fits.best,
        int(fits.evaluations.sum()),
        int(fits.failed_solves.sum()),
    )


def _support(
    search: SelectionSearch, weights: Floats, leaders: np.ndarray
) -> tuple[Floats, Floats]:
    """Over the whole space, most of whose weight may lie in submodels that were never fitted.

    The walkers tell what share the leaders hold and what the rest keep. A visit to any leader
    counts as the leaders' exact mean.
    """
    kept = (search.state.fits.choices != OFF).astype(float)
    visits = [np.concatenate(team) for team in search.state.visits if team]
    if not visits:
        error = np.full(kept.shape[1], 0.0 if search.is_whole else np.nan)
        return (weights @ kept).clip(0, 1), error
    kept[leaders] = weights[leaders] @ kept[leaders] / weights[leaders].sum()
    by_walker = np.concatenate([kept[team].mean(axis=0) for team in visits])
    # A walker that is caught at a bad fit stands for nothing.
    with np.errstate(divide="ignore"):
        highest = np.concatenate([np.log(weights[team].max(axis=0)) for team in visits])
    counts = highest >= np.median(highest) - 5 - np.sqrt(kept.shape[1])
    support, error = mean_and_error(by_walker, counts / counts.sum())
    return support.clip(0, 1), error
