"""Markov chain Monte Carlo (MCMC): Metropolis moves over structure and parameters, all in step.

They leave reference^(1 - temperature) × posterior^temperature as it is. Some work on the
innovations of the reference's component that a particle lies in, and so follow the local shape.
"""

from dataclasses import dataclass

import numpy as np

from toposieve.problem.batches import RowWise
from toposieve.problem.evaluator import Evaluator, Floats, Mask, Rows
from toposieve.sampling.gaussian_ensemble import highest_cost, penalty, steepness
from toposieve.sampling.glides import Glides
from toposieve.sampling.non_centred import Target
from toposieve.sampling.posterior import Sample
from toposieve.sampling.reference import Reference, Settings, log_height
from toposieve.sampling.region import folded
from toposieve.sampling.ridge_walk import hessians_at
from toposieve.sampling.tuning import MOVES, Tuning, adapt, interest
from toposieve.sampling.weights import pick

_JUMPS = (1 / 32, 0.75)  # their share of the turns, which grows with their success
_EARLY = 0.1  # the temperature up to which the reference has more say than the data
_OUTSIDE = 2.0  # of the unit cube, so that a proposal there is refused
_FLIPS = np.array([0, 0.7, 0.22, 0.08])  # odds of turning so many switches at once


@dataclass
class Particles(RowWise):
    unit: Floats
    absolute: Floats  # see `NonCentred`
    switches: Settings
    active: Mask  # the coordinates that exist under these switches
    fixed: Floats  # the parameter vector, as far as the switches decide it
    log_odds: Floats  # the prior of the switches
    log_prior: Floats  # of the coordinates
    cost: Floats
    probit: Floats
    log_shares: Floats  # see `Reference`
    log_reference: Floats

    @property
    def log_ratio(self) -> Floats:
        """Of the unnormalised posterior to the reference."""
        return self.log_odds + self.log_prior - self.cost - self.log_reference


@dataclass(frozen=True)
class Proposals:
    reference: Reference
    glides: Glides | None  # if the particles are to find their own, on their way from the prior
    odds: Floats  # (2, kinds of move): early in the annealing, and later


class Mover:
    """Moves `particles` in place. `gain` is how fast step sizes adapt; 0 fixes them."""

    def __init__(
        self,
        target: Target,
        proposals: Proposals,
        tuning: Tuning,
        evaluator: Evaluator,
        rng: np.random.Generator,
    ) -> None:
        self._target, self._posterior, self._reference = (
            target,
            target.posterior,
            proposals.reference,
        )
        self._tuning, self._evaluator, self._rng = tuning, evaluator, rng
        self.temperature, self.gain, self.evaluations, self.failed_solves = 1.0, 1.0, 0, 0
        self.glides, self._odds, self._interest = (
            proposals.glides,
            proposals.odds,
            interest(target),
        )
        box, is_plain = target.posterior.whole_box, ~target.coordinates.relative
        self._bends = (box.widths * box.logarithmic)[target.posterior.columns] * is_plain

    def placed(self, sample: Sample) -> Particles:
        """Scored particles at these points."""
        unit, switches = sample.unit.copy(), sample.switches.copy()
        particles = self._proposal(unit, switches, *self._posterior.structure(switches))
        self._score(particles, np.full(len(unit), np.inf))
        return particles

    def drawn(self, count: int) -> Particles:
        """Scored draws from the reference."""
        particles = self._draws(count)
        self._score(particles, np.full(count, np.inf))
        return particles

    def glides_at(self, particles: Particles) -> Glides:
        unit, active = particles.absolute, particles.active
        values = self._posterior.values(unit, active, particles.fixed)
        hessians = hessians_at(self._posterior, values, active, self._evaluator)
        hessians *= steepness(particles.cost, self._target.ceiling, self.temperature)[:, None, None]
        return Glides.at(unit, active, hessians, self._target.coordinates.relative)

    def step(self, particles: Particles, index: int) -> None:
        tuning, rng = self._tuning, self._rng
        if (
            not index
            or not particles.active.size
            or rng.random() < np.clip(3 * tuning.jump_rate, *_JUMPS)
        ):
            self._jump(particles)
            return
        phase = int(self.temperature > _EARLY)
        kind = int(pick(self._odds[phase], rng))
        unit, active = particles.unit.copy(), particles.active.copy()
        switches, cost = particles.switches.copy(), particles.cost.copy()
        getattr(self, f"_{MOVES[kind]}")(particles)
        distances = (particles.unit - unit) ** 2 * (active & particles.active)
        turned = (particles.switches != switches) & (particles.cost != cost)[:, None]
        tuning.travel[phase, kind] += np.concatenate([distances.sum(axis=0), turned.sum(axis=0)])
        tuning.turns[phase, kind] += 1

    def _jump(self, particles: Particles) -> Mask:
        """A fresh draw from the reference, which links its components."""
        proposal = self._draws(len(particles))
        moved = self._decide(particles, proposal, particles.log_reference - proposal.log_reference)
        self._tuning.jump_rate += (
            0.4 * min(self.gain * 4, 1) * (moved.mean() - self._tuning.jump_rate)
        )
        return moved

    def _nudge(self, particles: Particles) -> Mask:
        """A Crank-Nicolson step in all innovations."""
        components, innovations = self._innovations(particles)
        size = self._rng.lognormal(self._tuning.nudge[components], 0.5)[:, None]
        angle = size * np.exp(self._tuning.shift)[components]
        new = self._reference.nudged(innovations, components, angle, self._rng)
        moved = self._regrow(particles, components, new, 0)
        adapt(self._tuning.nudge, components, moved, self.gain)
        return moved

    def _glide(self, particles: Particles) -> Mask:
        """Straight in the coordinates, as where the data fix a ratio or a product of rates."""
        return self._glided(particles, self._tuning.glide[0], np.zeros(len(self._bends)))

    def _linear_glide(self, particles: Particles) -> Mask:
        """Straight in the parameters' values, as where the data fix a sum of parallel routes."""
        return self._glided(particles, self._tuning.glide[1], self._bends)

    def _glided(self, particles: Particles, sizes: Floats, bends: Floats) -> Mask:
        columns = pick(particles.active * self._interest, self._rng)
        steps = self._rng.lognormal(sizes[columns], 0.8)
        steps *= self._rng.standard_normal(len(steps))
        own = np.arange(len(steps)), columns
        way = particles.unit[own] + np.outer([0, 0.5, 1], steps)
        unit, log_jacobian = self._followed(particles.unit, particles.active, columns, way, bends)
        unit[own] += steps * particles.active[own]
        moved = self._decide(particles, self._within(particles, unit), log_jacobian)
        adapt(sizes, columns, moved, self.gain)
        return moved

    def _stride(self, particles: Particles) -> Mask:
        """A random walk in all coordinates, which unlike a glide also changes the cost."""
        assert self.glides
        noise = self._rng.standard_normal(particles.unit.shape) @ self.glides.root.T
        size = self._rng.lognormal(self._tuning.stride[0], 0.5, (len(particles), 1))
        unit = particles.unit + size * noise * particles.active
        moved = self._decide(particles, self._within(particles, unit), 0)
        adapt(self._tuning.stride, np.zeros(len(moved), np.intp), moved, self.gain)
        return moved

    def _shift(self, particles: Particles) -> Mask:
        """A step in one innovation: one parameter changes, and later ones make up for it."""
        components, innovations = self._innovations(particles)
        columns = pick(particles.active * self._interest, self._rng)
        own = np.arange(len(particles)), columns
        before = innovations[own]
        size = self._rng.lognormal(self._tuning.shift[components, columns], 0.7)
        innovations[own] += size * self._rng.standard_normal(len(size))
        heavy = self._reference.is_heavy[components, columns]
        log_ratio = log_height(innovations[own], heavy) - log_height(before, heavy)
        moved = self._regrow(particles, components, innovations, log_ratio)
        adapt(
            self._tuning.shift.ravel(),
            components * innovations.shape[1] + columns,
            moved,
            self.gain,
        )
        return moved

    def _slide(self, particles: Particles) -> Mask:
        """A step in one parameter alone, of any length: it may have ceased to matter."""
        rng, unit = self._rng, particles.unit.copy()
        own = np.arange(len(unit)), pick(particles.active * self._interest, rng)
        size = np.exp(rng.uniform(np.log(0.01), np.log(1), len(unit)))
        unit[own] = folded(unit[own] + size * rng.standard_normal(len(unit)))
        return self._decide(particles, self._within(particles, unit), 0)

    def _switch(self, particles: Particles) -> Mask:
        """Turn a few switches and keep the innovations, a reversible jump after Green (2003)."""
        components, innovations = self._innovations(particles)
        switches = self._flipped(particles)
        active, *rest = self._posterior.structure(switches)
        fresh = self._reference.fresh_innovations(components, self._rng)
        unit = self._reference.grown(
            np.where(particles.active, innovations, fresh), active, components
        )
        proposal = self._proposal(unit, switches, active, *rest)
        odds, places = self._reference.log_odds, np.arange(switches.shape[1])
        new, old = (
            odds[components[:, None], places, each].sum(axis=1)
            for each in (switches, particles.switches)
        )
        return self._decide(
            particles, proposal, new - old + particles.log_reference - proposal.log_reference
        )

    def _switch_alone(self, particles: Particles) -> Mask:
        """Turn a few switches and keep all else. What is switched on may take any value."""
        switches, unit, (active, *rest) = self._switched(particles)
        proposal = self._proposal(np.where(active, unit, 0.5), switches, active, *rest)
        return self._decide(particles, proposal, 0)

    def _switch_and_glide(self, particles: Particles) -> Mask:
        """The same, but partners take over the flux of what goes, or give way to what comes."""
        switches, unit, (active, fixed, log_odds) = self._switched(particles)
        turned = active != particles.active
        own = np.arange(len(unit)), turned.argmax(axis=1)
        off = self._posterior.whole_box.position(
            np.where(active[own][:, None], particles.fixed, fixed)
        )[:, self._posterior.columns][own]
        way = np.array([np.where(each[own], unit[own], off) for each in (particles.active, active)])
        way, stays = np.insert(way, 1, unit[own], axis=0), active & particles.active
        stays &= turned.any(axis=1, keepdims=True)
        unit, log_jacobian = self._followed(unit, stays, own[1], way, self._bends)
        proposal = self._proposal(np.where(active, unit, 0.5), switches, active, fixed, log_odds)
        return self._decide(particles, proposal, log_jacobian)

    def _switched(
        self, particles: Particles
    ) -> tuple[Settings, Floats, tuple[Mask, Floats, Floats]]:
        """Other switches, a value for every coordinate, and the new structure."""
        switches, fresh = self._flipped(particles), self._rng.random(particles.unit.shape)
        unit = np.where(particles.active, particles.unit, fresh)
        return switches, unit, self._posterior.structure(switches)

    def _followed(
        self, unit: Floats, movable: Mask, columns: Rows, way: Floats, bends: Floats
    ) -> tuple[Floats, Floats]:
        """As by `Glides.followed`, and the log of that change's Jacobian."""
        assert self.glides
        moved = self.glides.followed(unit, columns, way, bends, self._rng)
        moved = np.where(movable, np.where(abs(moved) < _OUTSIDE, moved, _OUTSIDE), unit)
        return moved, (unit - moved) @ bends

    def _flipped(self, particles: Particles) -> Settings:
        how_many = self._rng.choice(len(_FLIPS), len(particles), p=_FLIPS)
        return self._posterior.flipped(particles.switches, how_many, self._rng)

    def _innovations(self, particles: Particles) -> tuple[Rows, Floats]:
        """A component for each particle, drawn by its share there, and the innovations in it."""
        shares = np.exp(particles.log_shares - particles.log_reference[:, None])
        components = pick(shares, self._rng)
        features = self._reference.features(
            particles.unit, particles.active, particles.switches, particles.probit
        )
        return components, self._reference.innovations(features, components)

    def _regrow(
        self, particles: Particles, components: Rows, innovations: Floats, log_ratio: Floats | float
    ) -> Mask:
        """`log_ratio` would decide if the reference were the target."""
        proposal = self._within(
            particles, self._reference.grown(innovations, particles.active, components)
        )
        return self._decide(
            particles, proposal, log_ratio + particles.log_reference - proposal.log_reference
        )

    def _draws(self, count: int) -> Particles:
        reference, rng = self._reference, self._rng
        components = reference.fresh_components(count, rng)
        switches = pick(np.exp(reference.log_odds)[components], rng).astype(np.int8)
        active, *rest = self._posterior.structure(switches)
        unit = reference.grown(reference.fresh_innovations(components, rng), active, components)
        return self._proposal(unit, switches, active, *rest)

    def _within(self, particles: Particles, unit: Floats) -> Particles:
        structure = particles.switches, particles.active, particles.fixed, particles.log_odds
        return self._proposal(unit, *structure)

    def _proposal(
        self, unit: Floats, switches: Settings, active: Mask, fixed: Floats, log_odds: Floats
    ) -> Particles:
        features = self._reference.features(unit, active, switches)
        shares = self._reference.log_shares(features)
        top = shares.max(axis=1)
        log_reference = top + np.log(np.exp(np.maximum(shares - top[:, None], -50)).sum(axis=1))
        log_prior = self._target.log_prior(unit, active)
        return Particles(
            unit,
            unit.copy(),
            switches,
            active,
            fixed,
            log_odds,
            log_prior,
            np.full(len(unit), np.inf),
            features.probit,
            shares,
            log_reference,
        )

    def _decide(self, particles: Particles, proposal: Particles, log_ratio: Floats | float) -> Mask:
        """`log_ratio` is Hastings's, of the proposal's densities there and back.

        Luck is drawn first, which gives a limit on the cost and lets a hopeless solve stop early.
        """
        luck = self._rng.exponential(size=len(particles))
        room = (
            log_ratio + proposal.log_reference - particles.log_reference + luck
        ) / self.temperature
        limit = (
            room
            + proposal.log_odds
            + proposal.log_prior
            - proposal.log_reference
            - particles.log_ratio
        )
        if self.temperature < 1:
            limit += (1 - self.temperature) * penalty(particles.cost, self._target.ceiling)
            limit = highest_cost(limit, self._target.ceiling, self.temperature)
        self._score(proposal, limit)
        moved = proposal.cost < limit
        particles.take_over(np.flatnonzero(moved), proposal)
        return moved

    def _score(self, particles: Particles, limit: Floats) -> None:
        rows = np.flatnonzero(
            (particles.log_odds + particles.log_prior > -np.inf) & (limit > -np.inf)
        )
        point = particles.unit[rows], particles.active[rows], particles.fixed[rows]
        particles.cost[rows], particles.absolute[rows], failed = self._target.scored(
            *point, limit[rows], self._evaluator
        )
        self.evaluations += len(rows)
        self.failed_solves += int(failed.sum())
