"""One independent population: annealed from the prior to the posterior, then sampled."""

from copy import deepcopy
from dataclasses import dataclass, field

import numpy as np

from toposieve.problem.evaluator import WITNESS_RTOL, Evaluator, Floats
from toposieve.problem.space import OFF, Choices
from toposieve.ranking.anchors import Anchors, Shape, anchors_at, joined
from toposieve.ranking.joint import Chains, Joint
from toposieve.ranking.moves import Mover, Tuning
from toposieve.sampling.counting import Counting
from toposieve.sampling.smc import next_power, resample, shares
from toposieve.structure.counting import distinct_rows

USEFUL_JUMPS = 0.02  # the share of them that must be accepted

_SWEEP = (
    Mover.glide,
    Mover.switch,
    Mover.glide,
    Mover.stride,
    Mover.glide,
    Mover.slide,
    Mover.glide,
    Mover.stride,
)
_JUMP_RATES = (USEFUL_JUMPS, 1, 0.3, 1, 0.1, 1, 1, 0.3)  # above which a jump takes the step
STEPS_PER_SWEEP = len(_SWEEP)

_WARM = 0.02
_FIRST_DRAWS = 16  # per chain, of which one that can be simulated is enough
_NEW_ANCHORS, _MOST_ANCHORS, _ANCHOR_NUMBERS = 8, 40, 75_000
_LOOSEST_RTOL = 1e-2
_SOLVER_NOISE = 0.1  # the most that is tolerated in the tempered log-likelihood
_BRIDGE_DRAWS = 4096


@dataclass
class Tally:
    """How often each class was visited, and how often each chain kept each hypothesis."""

    patterns: Choices
    visits: Floats
    kept: Floats

    def plus(self, patterns: Choices) -> "Tally":
        """`patterns` is (snapshots, chains, hypotheses)."""
        count = patterns.shape[0] * patterns.shape[1]
        rows = np.concatenate([self.patterns, patterns.reshape(count, patterns.shape[2])])
        first, which = distinct_rows(rows)
        visits = np.bincount(which, np.concatenate([self.visits, np.ones(count)])).astype(float)
        return Tally(rows[first], visits, self.kept + (patterns > OFF).sum(axis=0))


@dataclass
class Replicate:
    chains: Chains
    log_weights: Floats
    log_evidence: float  # under the likelihood raised to `power`
    tuning: Tuning
    tally: Tally
    anchors: Anchors | None = None
    power: float = 0.0
    is_measured: bool = True  # whether it began at the prior, so that `log_evidence` is its own
    rtol: float = _LOOSEST_RTOL
    solver_bias: float = 0.0  # how much too high the cost typically is at `rtol`
    jump_rate: float = 0.0
    ratios: Floats = field(default_factory=lambda: np.zeros((2, 0)))  # see `Mover.jump`
    best_cost: float = np.inf
    evaluations: int = 0  # in the latest task
    failed_solves: int = 0


@dataclass(frozen=True)
class Schedule:
    """The likelihood's power rises as fast as the weights allow, but slowly once it is warm.

    By then the posterior's ridges have formed, and are still thick enough to travel along.
    """

    pace: float  # the standard deviation that each sweep may add to the log weights
    warm_sweeps: float  # from `_WARM` to full power


def start(
    joint: Joint, size: int, rng: np.random.Generator, evaluator: Evaluator
) -> Replicate | None:
    """Chains drawn from the prior; None if nothing drawn could be simulated."""
    counting = Counting(evaluator)
    for count in (size, _FIRST_DRAWS * size):
        drawn = joint.draw(count, rng)
        replicate = _scored(joint, drawn, size, rng, counting)
        if replicate and replicate.log_evidence > np.log(0.5):  # most could be simulated
            break
    return replicate


def reheat(
    joint: Joint, other: Joint, there: Replicate, rng: np.random.Generator, evaluator: Evaluator
) -> Replicate | None:
    """Chains taken over from a replicate under other bounds. Its evidence is not measured."""
    unit = joint.box.to_unit(other.box.from_unit(there.chains.unit))
    chains = joint.chains(unit.clip(1e-6, 1 - 1e-6), there.chains.switches)
    if replicate := _scored(joint, chains, len(chains), rng, Counting(evaluator)):
        replicate.power, replicate.log_evidence = _WARM, there.log_evidence
        replicate.is_measured = False
    return replicate


def _scored(
    joint: Joint, chains: Chains, size: int, rng: np.random.Generator, counting: Counting
) -> Replicate | None:
    chains.cost = counting(joint.values(chains.unit, chains.patterns), rtol=_LOOSEST_RTOL).cost
    if not (solved := np.isfinite(chains.cost)).any():
        return None
    chains = chains[resample(solved.astype(float), size, rng)]
    tuning = Tuning(-1.0, np.full((2, len(joint.columns)), -1.5))
    tally = Tally(chains.patterns[:0], np.zeros(0), np.zeros(chains.patterns.shape))
    replicate = Replicate(chains, np.zeros(size), float(np.log(solved.mean())), tuning, tally)
    return _charged(replicate, counting)


def anneal(
    joint: Joint,
    schedule: Schedule,
    sweeps: int,
    before: Replicate,
    rng: np.random.Generator,
    evaluator: Evaluator,
) -> Replicate:
    """Raise the likelihood's power a little before each sweep, and adapt the proposals."""
    replicate, counting = deepcopy(before), Counting(evaluator)
    shape = None
    for sweep in range(sweeps):
        # Chains that were moved into other bounds first find their way back to the ridge.
        if replicate.power < 1 and (replicate.is_measured or before.anchors):
            _raise_power(replicate, schedule, rng)
        if shape is None or shape.power < replicate.power >= min(2 * shape.power, 1):
            _control_accuracy(replicate, joint, counting, rng)
            shape = Shape(joint, _renewed_anchors(replicate, joint, counting, rng), replicate.power)
        mover = Mover(counting, replicate.rtol, replicate.tuning, 0.15, rng)
        _sweep(replicate, mover, shape, sweep, _Trace())
    return _charged(replicate, counting)


def sample(
    joint: Joint,
    anchors: Anchors,
    sweeps: int,
    is_counted: bool,
    before: Replicate,
    rng: np.random.Generator,
    evaluator: Evaluator,
) -> Replicate:
    """Sweep at full power. Once visits are counted the proposals stay fixed, so none is biased."""
    replicate, counting = deepcopy(before), Counting(evaluator)
    mover = Mover(counting, replicate.rtol, replicate.tuning, 0.0 if is_counted else 0.1, rng)
    shape, trace = Shape(joint, anchors, 1.0), _Trace()
    if not is_counted:
        mover.aim(replicate.chains, shape, 1.0)
        mover.leap()
    for sweep in range(sweeps):
        _sweep(replicate, mover, shape, sweep, trace)
    if is_counted:
        replicate.tally = replicate.tally.plus(np.array(trace.patterns))
        replicate.ratios = np.hstack([*trace.ratios, replicate.ratios])[:, :_BRIDGE_DRAWS]
    return _charged(replicate, counting)


@dataclass
class _Trace:
    patterns: list[Choices] = field(default_factory=list)
    ratios: list[Floats] = field(default_factory=list)


def _sweep(replicate: Replicate, mover: Mover, shape: Shape, index: int, trace: _Trace) -> None:
    mover.aim(replicate.chains, shape, replicate.power)
    mover.refresh()
    has_structure = shape.joint.space_prior.equivalence.members.size > 1
    for step, move in enumerate(_SWEEP):
        # The better jumps work, the more steps they take over; one is always tried.
        if replicate.jump_rate > _JUMP_RATES[step] or (index, step) == (0, 0):
            moved, ratios = mover.jump()
            replicate.jump_rate += 0.3 * (float(moved.mean()) - replicate.jump_rate)
            trace.ratios.append(ratios)
        elif move is Mover.switch and has_structure:
            mover.switch()
        elif len(shape.joint.columns):
            (Mover.glide if move is Mover.switch else move)(mover)
        # A rare class is soon left again, so it would slip between rarer snapshots.
        if step == 1 or (step % 2 and replicate.jump_rate > USEFUL_JUMPS):
            trace.patterns.append(replicate.chains.patterns.copy())
    replicate.best_cost = min(replicate.best_cost, float(replicate.chains.cost.min()))


def _raise_power(replicate: Replicate, schedule: Schedule, rng: np.random.Generator) -> None:
    cost = replicate.chains.cost
    power = next_power(replicate.power, cost, replicate.log_weights, schedule.pace)
    power = min(power, max(_WARM, replicate.power * _WARM ** (-1 / schedule.warm_sweeps)))
    rise, replicate.power = power - replicate.power, power
    _reweight(replicate, -rise * cost, rng)


def _reweight(replicate: Replicate, log_factors: Floats, rng: np.random.Generator) -> None:
    log_weights = replicate.log_weights + log_factors
    total = np.logaddexp.reduce
    if replicate.is_measured:
        replicate.log_evidence += float(total(log_weights) - total(replicate.log_weights))
    weights, size = shares(log_weights), len(log_weights)
    replicate.log_weights = log_weights - log_weights.max()
    if replicate.power == 1 or not weights.all() or weights @ weights > 1.5 / size:
        replicate.chains = replicate.chains[resample(weights, size, rng)]
        replicate.log_weights = np.zeros(size)


def _control_accuracy(
    replicate: Replicate, joint: Joint, evaluator: Evaluator, rng: np.random.Generator
) -> None:
    """Solve only as accurately as the tempered likelihood can tell."""
    while replicate.rtol > WITNESS_RTOL:
        chains, tighter = replicate.chains, replicate.rtol / 10
        values = joint.values(chains.unit, chains.patterns)
        cost = evaluator(values, rtol=tighter).cost
        errors = replicate.power * (chains.cost - cost)
        if (is_small := abs(errors) < _SOLVER_NOISE).mean() >= 0.8:
            replicate.solver_bias = float(errors[is_small].mean() / replicate.power)
            return
        if not np.isfinite(cost).any():
            return
        chains.cost, replicate.rtol, replicate.solver_bias = cost, tighter, 0.0
        _reweight(replicate, errors, rng)


def _renewed_anchors(
    replicate: Replicate, joint: Joint, evaluator: Evaluator, rng: np.random.Generator
) -> Anchors:
    rows = rng.choice(len(replicate.chains), _NEW_ANCHORS, replace=False)
    new = anchors_at(joint, replicate.chains[rows], replicate.rtol, evaluator)
    most = int(np.clip(_ANCHOR_NUMBERS // (1 + new.axes[0].size), _NEW_ANCHORS, _MOST_ANCHORS))
    replicate.anchors = joined([new, replicate.anchors])[:most] if replicate.anchors else new
    return replicate.anchors


def _charged(replicate: Replicate, counting: Counting) -> Replicate:
    replicate.evaluations, replicate.failed_solves = counting.evaluations, counting.failed_solves
    return replicate
