"""The work of topological filtering that needs the solver. A task serves many submodels."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from toposieve.filtering.topofilter.options import TopoFilterOptions
from toposieve.filtering.topofilter.pairs import Pairs, Trial
from toposieve.fitting.findings import Findings
from toposieve.fitting.projection import Projection
from toposieve.optimize.local_fit import fit
from toposieve.problem.evaluator import Evaluator, Floats, Mask
from toposieve.runs.search import random_stream
from toposieve.sampling.counting import Counting
from toposieve.sampling.region import Indices, Samples
from toposieve.sampling.samplers import SAMPLERS

_ITERATIONS = 15
_MARGIN = 1e-3  # so that a fit is still viable at tight tolerance


@dataclass(frozen=True)
class Sampled:
    samples: Samples  # all that are viable
    chosen: Floats  # those to go on with
    resampled: bool


def try_out(
    projection: Projection,
    limit: float,
    trials: Sequence[Trial],
    until_viable: bool,
    evaluator: Evaluator,
) -> tuple[list[Mask], Findings]:
    """For each trial, which samples are viable in which candidate; and the witnesses."""
    pairs = Pairs(projection, trials)
    if until_viable:
        pairs.score_until_viable(evaluator, np.concatenate([t.first for t in trials]), limit)
    else:
        pairs.score(evaluator, np.arange(len(pairs.cost)), limit)
    viable = np.split(pairs.cost <= limit, pairs.ends[:-1])
    shaped = [each.reshape(len(t.candidates), -1) for each, t in zip(viable, trials, strict=True)]
    return shaped, pairs.findings(evaluator, limit)


def refit(
    projection: Projection, limit: float, trials: Sequence[Trial], evaluator: Evaluator
) -> tuple[list[Mask], Findings]:
    """Like `try_out`, but each candidate is fitted from the sample that suits it best."""
    pairs = Pairs(projection, trials)
    pairs.score(evaluator, np.arange(len(pairs.cost)), np.inf)
    starts = pairs.findings(evaluator, -np.inf)
    free, target = projection.free(starts.choices), limit - _MARGIN * abs(limit)
    fits = fit(
        evaluator, projection.box, starts.values, free, target=target, iterations=_ITERATIONS
    )
    effort = starts.evaluations + fits.evaluations, starts.failed_solves + fits.failed_solves
    found = Findings.confirmed(evaluator, starts.choices, fits.values, fits.cost, limit, *effort)
    ends = np.cumsum([len(each.candidates) for each in trials])
    return np.split(found.cost[:, None] <= limit, ends[:-1]), found


def sample(
    projection: Projection,
    limit: float,
    options: TopoFilterOptions,
    stream: tuple[int, ...],
    trials: Sequence[Trial],
    witnesses: Samples,
    afresh: bool,
    evaluator: Evaluator,
) -> tuple[list[Sampled], Findings]:
    """Carry samples over into one submodel for each trial, and sample anew where few survive."""
    rng, pairs = random_stream(*stream), Pairs(projection, trials)
    pairs.score(evaluator, np.arange(len(pairs.cost)), limit)
    found = []
    for index, rows in enumerate(np.split(np.arange(len(pairs.cost)), pairs.ends[:-1])):
        rows = rows[pairs.cost[rows] <= limit]
        carried = Samples(pairs.values(rows), pairs.cost[rows])
        witness = Samples(witnesses.values[index, None], witnesses.cost[index, None])
        found.append(carried if len(rows) else witness)

    effort, free = pairs.findings(evaluator, limit), projection.free(pairs.candidates)
    movable = free.sum(axis=1) > 0
    few = np.array([afresh or len(each.cost) < options.fewest for each in found]) & movable
    if few.any():
        rows, tally = np.flatnonzero(few), Counting(evaluator)
        starts = [found[row].values for row in rows]
        new = SAMPLERS[options.sampler].explore(
            tally,
            projection.box,
            starts,
            free[few],
            limit,
            evaluations=options.evaluations,
            rng=rng,
        )
        for row, more in zip(rows, new, strict=True):
            values, cost = found[row].values, found[row].cost
            found[row] = Samples(np.vstack([values, more.values]), np.hstack([cost, more.cost]))
        effort.evaluations[few] += _shared(tally.evaluations, len(rows))
        effort.failed_solves[few] += _shared(tally.failed_solves, len(rows))
    return [
        Sampled(each, _thinned(each.values, options.most if estimates else 1, rng), bool(anew))
        for each, anew, estimates in zip(found, few, movable, strict=True)
    ], effort


def _thinned(values: Floats, most: int, rng: np.random.Generator) -> Floats:
    return values[rng.permutation(len(values))[:most]]


def _shared(total: int, count: int) -> Indices:
    return (total + np.arange(count)) // count
