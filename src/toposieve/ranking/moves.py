"""Metropolis moves over structure and parameters, made by all chains in step."""

from dataclasses import dataclass, replace

import numpy as np

from toposieve.problem.evaluator import Evaluator, Floats, Mask
from toposieve.ranking.anchors import Shape
from toposieve.ranking.joint import Chains
from toposieve.ranking.space_prior import Indices, pick
from toposieve.sampling.region import folded
from toposieve.sampling.smc import shares

_ACCEPTANCE = 0.25
_FLIPS = np.array([0, 0.65, 0.25, 0.07, 0.03])  # odds of turning so many switches at once
_POOL = 8  # jumps for each chain, in a leap
_NEAR = 0.08  # of an anchor to a coordinate, in the unit cube


@dataclass
class Tuning:
    """The logs of step sizes."""

    stride: float
    slide: Floats  # (plain or compensated, parameters)


class Mover:
    """Moves `chains` in place, leaving prior × likelihood^power as it is."""

    def __init__(
        self,
        evaluator: Evaluator,
        rtol: float,
        tuning: Tuning,
        gain: float,
        rng: np.random.Generator,
    ) -> None:
        self._evaluator, self._rtol, self._rng = evaluator, rtol, rng
        self._tuning, self._gain = tuning, gain

    def aim(self, chains: Chains, shape: Shape, power: float) -> None:
        self._chains, self._shape, self._power = chains, shape, power
        self._joint = shape.joint

    def refresh(self) -> None:
        """Draw anew what the likelihood does not see, which takes no evaluation."""
        chains, fresh = self._chains, self._joint.priors.draw(len(self._chains), self._rng)
        np.copyto(chains.unit, fresh, where=~chains.active)

    def stride(self) -> Mask:
        """A step in all parameters at once, shaped by the mean curvature."""
        chains = self._chains
        noise = self._rng.standard_normal(chains.unit.shape) @ self._shape.stride.T
        size = self._rng.lognormal(self._tuning.stride, 0.5, (len(chains), 1))
        moved = self._offer(replace(chains, unit=chains.unit + size * noise * chains.active))
        change = 4 * self._gain * (moved.mean() - _ACCEPTANCE)
        self._tuning.stride = min(self._tuning.stride + change, 1)
        return moved

    def slide(self) -> Mask:
        """A step in one parameter alone."""
        return self._along_one(compensated=False)

    def glide(self) -> Mask:
        """A step in one parameter, which the others make up for, so as to follow a ridge."""
        return self._along_one(compensated=True)

    def _along_one(self, compensated: bool) -> Mask:
        chains, rows = self._chains, np.arange(len(self._chains))
        columns, sizes = pick(chains.active, self._rng), self._tuning.slide[int(compensated)]
        before = chains.unit[rows, columns]
        size = self._rng.lognormal(sizes[columns], 0.8)
        after = folded(before + size * self._rng.standard_normal(len(rows)))
        unit = chains.unit.copy()
        if compensated:
            nearest = self._nearest_anchors(columns, (before + after) / 2)
            shifts = self._shape.compensation[nearest, columns] * chains.active
            unit += shifts * (after - before)[:, None]
        unit[rows, columns] = after
        moved = self._offer(replace(chains, unit=unit))
        np.add.at(
            sizes, columns, self._gain * (moved - _ACCEPTANCE) * min(1, 2 * len(sizes) / len(rows))
        )
        sizes.clip(-30, 0, out=sizes)
        return moved

    def switch(self) -> Mask:
        """Turn one or a few switches, so that a hypothesis may also take another's place."""
        chains, joint, rng = self._chains, self._joint, self._rng
        how_many = pick(np.tile(_FLIPS, (len(chains), 1)), rng)
        switches = joint.space_prior.flipped(chains.switches, how_many, rng)
        proposal = joint.chains(chains.unit.copy(), switches)
        rows, columns = np.nonzero(proposal.active != chains.active)
        is_birth = proposal.active[rows, columns]
        from_prior = joint.priors.draw(len(chains), rng)[rows, columns]
        learnt = self._shape.newborn(columns, rng)
        proposal.unit[rows, columns] = np.where(is_birth & ~np.isnan(learnt), learnt, from_prior)

        alive = np.where(proposal.active, proposal.unit, chains.unit)
        log_prior = joint.priors.log_density(alive)[rows, columns]
        excess = self._shape.log_newborn_excess(columns, alive[rows, columns], log_prior)
        log_ratio = joint.space_prior.log_probability(switches)
        log_ratio += np.bincount(rows, np.where(is_birth, -excess, excess), len(chains))
        log_ratio -= joint.space_prior.log_probability(chains.switches)
        log_ratio[rows[~np.isfinite(log_prior)]] = -np.inf
        same_class = (proposal.patterns == chains.patterns).all(axis=1)
        return self._decide(proposal, log_ratio, known=same_class)

    def jump(self) -> tuple[Mask, Floats]:
        """Draw a whole new point near any anchor. This links modes, and measures the evidence.

        Also returns log(likelihood × prior / proposal density) for the chains and the draws.
        """
        chains = self._chains
        proposal, there = self._drawn(len(chains))
        here = self._shape.log_excess(chains)
        ratios = -np.stack([chains.cost + here, proposal.cost + there])
        moved = proposal.cost < self._limit(here - there)
        chains.take_over(proposal, moved)
        return moved, ratios

    def leap(self) -> None:
        """Each chain chooses between staying and many jumps, by importance.

        So a far better mode that only one anchor knows is settled at once.
        """
        chains = self._chains
        pool, there = self._drawn(_POOL * len(chains))
        of_pool = -self._power * pool.cost - there
        if (total := np.logaddexp.reduce(of_pool)) > -np.inf:
            of_chains = -self._power * chains.cost - self._shape.log_excess(chains)
            chosen = pool[self._rng.choice(len(pool), len(chains), p=shares(of_pool))]
            chains.take_over(chosen, total - of_chains > self._rng.logistic(size=len(chains)))

    def _drawn(self, count: int) -> tuple[Chains, Floats]:
        """Scored draws from the anchors' mixture, and its log density over the prior's."""
        joint = self._joint
        drawn = joint.chains(*self._shape.draw(count, self._rng))
        log_prior = joint.priors.log_density(drawn.unit).sum(axis=1)
        log_prior += joint.space_prior.log_probability(drawn.switches)
        self._score(drawn, np.isfinite(log_prior), np.full(count, np.inf))
        return drawn, self._shape.log_excess(drawn)

    def _nearest_anchors(self, columns: Indices, midpoints: Floats) -> Indices:
        """Chosen by what is the same on the way back: the submodel and the step's midpoint."""
        anchors = self._shape.anchors
        positions = np.where(anchors.active, anchors.unit, 9).T
        distance = ((positions[columns] - midpoints[:, None]) / _NEAR) ** 2
        distance += anchors.active.sum(axis=1) + self._chains.active @ (1 - 2.0 * anchors.active.T)
        excess = np.minimum(distance - distance.min(axis=1, keepdims=True), 60)
        return pick(np.exp(-excess / 2), self._rng)

    def _offer(self, proposal: Chains) -> Mask:
        """Decide on a symmetric step within each chain's submodel."""
        log_density = self._joint.priors.log_density
        log_ratio = (log_density(proposal.unit) - log_density(self._chains.unit)).sum(axis=1)
        return self._decide(proposal, log_ratio, known=~proposal.active.any(axis=1))

    def _decide(self, proposal: Chains, log_ratio: Floats, known: Mask | np.bool) -> Mask:
        """`known` marks the proposals that leave the cost as it is."""
        limit = self._limit(log_ratio)
        proposal.cost = np.where(known, self._chains.cost, np.inf)
        self._score(proposal, (limit > -np.inf) & ~known, limit)
        moved = proposal.cost < limit
        self._chains.take_over(proposal, moved)
        return moved

    def _limit(self, log_ratio: Floats) -> Floats:
        """The highest cost that is accepted. Drawn first, it lets a hopeless solve stop early."""
        luck = self._rng.exponential(size=len(log_ratio))
        return self._chains.cost + (log_ratio + luck) / self._power

    def _score(self, proposal: Chains, rows: Mask, limit: Floats) -> None:
        if rows.any():
            values = self._joint.values(proposal.unit[rows], proposal.patterns[rows])
            proposal.cost[rows] = self._evaluator(values, limit=limit[rows], rtol=self._rtol).cost
