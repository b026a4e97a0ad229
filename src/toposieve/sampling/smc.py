"""Sequential Monte Carlo (SMC; Del Moral et al. 2006) from a reference to the posterior.

The reference has mass 1, so the product of the mean weights is the evidence. Its estimate is
unbiased, and its logarithm is therefore rarely much too high.
"""

from copy import deepcopy
from dataclasses import dataclass, field

import numpy as np

from toposieve.problem.evaluator import Evaluator, Floats
from toposieve.sampling.gaussian_ensemble import penalty, share_of_penalty
from toposieve.sampling.glides import Glides
from toposieve.sampling.mcmc import Mover, Particles, Proposals
from toposieve.sampling.non_centred import Target
from toposieve.sampling.posterior import Sample
from toposieve.sampling.reference import Settings
from toposieve.sampling.tuning import Tuning
from toposieve.sampling.weights import log_mean_exp, resample, shares

_RISES = np.geomspace(1e-3, 1e2, 36)
_UNEVEN = 1.5  # particles for each effective one, from which they are resampled
_GAIN, _GAIN_AT_POSTERIOR = 0.3, 0.02  # step sizes all but stop adapting once visits count
_ANCHORS = 64
_ANCHORS_LAST = 3  # until the temperature is so many times as high
_SNAPSHOTS, _COUNTS = 6, 64  # of each replicate: of whole particles, and of their switches


@dataclass(frozen=True)
class Schedule:
    particles: int
    pace: float  # the standard deviation that each step may add to the log weights
    most_rise: float  # in temperature, at each step
    steps_at_posterior: int
    counted_steps: int  # the last of those


@dataclass
class Replicate:
    """One independent population."""

    particles: Particles
    log_weights: Floats
    log_evidence: float
    tuning: Tuning
    temperature: float = 0.0
    steps: int = 0
    annealing_steps: int = 0
    length: float = 0.0  # of the way, in standard deviations of the log weights
    snapshots: list[Sample] = field(default_factory=list)
    visits: list[Settings] = field(default_factory=list)
    glides: Glides | None = None  # its own, and the temperature at which it found them
    anchored: float = 0.0
    is_done: bool = False
    evaluations: int = 0
    failed_solves: int = 0


def advance(
    target: Target,
    proposals: Proposals,
    schedule: Schedule,
    before: Replicate | Sample | None,
    steps: int,
    rng: np.random.Generator,
    evaluator: Evaluator,
) -> Replicate:
    """Take up to `steps` steps: first annealing, and then sampling the target.

    Particles that start from a sample, and not from the reference, only do the latter.
    """
    before = deepcopy(before)
    tuning = before.tuning if isinstance(before, Replicate) else Tuning.first(proposals.reference)
    mover = Mover(target, proposals, tuning, evaluator, rng)
    if isinstance(before, Replicate):
        replicate = before
    elif before is None:
        replicate = _drawn(mover, schedule.particles, tuning, rng)
    else:
        replicate = _evened(mover.placed(before), schedule.particles, tuning, rng)
        replicate.temperature = 1.0
    for _ in range(steps):
        if replicate.is_done:
            break
        if replicate.temperature < 1:
            _raise_temperature(replicate, schedule, target.ceiling, rng)
        left = replicate.annealing_steps + schedule.steps_at_posterior - replicate.steps - 1
        is_counted = replicate.temperature == 1 and left < schedule.counted_steps
        mover.temperature, mover.gain = (
            replicate.temperature,
            _GAIN_AT_POSTERIOR if is_counted else _GAIN,
        )
        particles = replicate.particles
        if proposals.glides is None:
            if (
                replicate.anchored
                < replicate.temperature
                >= min(_ANCHORS_LAST * replicate.anchored, 1)
            ):
                replicate.glides = mover.glides_at(particles[:: -(-len(particles) // _ANCHORS)])
                replicate.anchored = replicate.temperature
            mover.glides = replicate.glides
        mover.step(particles, replicate.steps)
        replicate.steps += 1
        if is_counted:
            if left % -(-schedule.counted_steps // _COUNTS) == 0:
                replicate.visits.append(particles.switches.copy())
            if left % -(-schedule.counted_steps // _SNAPSHOTS) == 0:
                replicate.snapshots.append(Sample(particles.unit.copy(), particles.switches.copy()))
            replicate.is_done = left <= 0
    replicate.evaluations += mover.evaluations
    replicate.failed_solves += mover.failed_solves
    return replicate


def _drawn(mover: Mover, count: int, tuning: Tuning, rng: np.random.Generator) -> Replicate:
    for draws in (count, 16 * count):
        particles = mover.drawn(draws)
        if np.isfinite(particles.log_ratio).mean() > 0.25:
            break
    return _evened(particles, count, tuning, rng)


def _evened(
    particles: Particles, count: int, tuning: Tuning, rng: np.random.Generator
) -> Replicate:
    """So many particles, of those that could be simulated."""
    if not (counts := np.isfinite(particles.log_ratio)).any():
        return Replicate(particles[:0], np.zeros(0), -np.inf, tuning, is_done=True)
    particles = particles[resample(counts.astype(float), count, rng)]
    return Replicate(particles, np.zeros(count), float(np.log(counts.mean())), tuning)


def _raise_temperature(
    replicate: Replicate, schedule: Schedule, ceiling: float, rng: np.random.Generator
) -> None:
    particles, before = replicate.particles, replicate.temperature
    log_ratio, penalties = particles.log_ratio, penalty(particles.cost, ceiling)
    energy = (1 - 2 * before) * penalties - log_ratio
    at_pace = _rise(energy - energy.min(), shares(replicate.log_weights), schedule.pace)
    # The more directions the data pin down, the more steps a particle needs to follow.
    at_pace /= np.sqrt(1 + 2 * (before * schedule.pace / at_pace) ** 2)
    rise = min(at_pace, schedule.most_rise, 1 - before)
    replicate.length += schedule.pace * rise / at_pace
    after = replicate.temperature = min(before + rise + 1e-300, 1.0) if rise < 1 - before else 1.0
    replicate.annealing_steps += 1
    log_weights = replicate.log_weights + rise * log_ratio
    log_weights -= (share_of_penalty(after) - share_of_penalty(before)) * penalties
    replicate.log_evidence += log_mean_exp(log_weights) - log_mean_exp(replicate.log_weights)
    weights, size = shares(log_weights), len(log_weights)
    replicate.log_weights = log_weights - log_weights.max()
    if replicate.temperature == 1 or weights @ weights > _UNEVEN / size:
        replicate.particles = replicate.particles[resample(weights, size, rng)]
        replicate.log_weights = np.zeros(size)


def _rise(excess: Floats, weights: Floats, pace: float) -> float:
    """In temperature, at which the weights vary by a further `pace`."""
    if not excess.any():
        return 1.0
    rises = _RISES * pace / np.median(excess[excess > 0])
    factors = np.exp(-np.minimum(rises[:, None] * excess, 300))
    variances = factors**2 @ weights / (factors @ weights) ** 2 - 1
    return float(rises[np.append(variances[:-1] > pace**2, True).argmax()])
