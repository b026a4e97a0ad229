"""Markov chain Monte Carlo (MCMC): Metropolis moves over structure and parameters, all in step.

They leave reference^(1 - temperature) × posterior^temperature as it is. Most work on the
innovations of the reference's component that a particle lies in, and so follow the local shape.
"""

from dataclasses import dataclass, fields
from typing import Protocol

import numpy as np

from toposieve.problem.box import Box
from toposieve.problem.evaluator import Evaluator, Floats, Mask, Rows
from toposieve.sampling.reference import FREEDOM, Reference, Settings, log_height
from toposieve.sampling.region import folded
from toposieve.sampling.weights import pick

_ACCEPTANCE = 0.3
_FLIPS = np.array([0, 0.7, 0.22, 0.08])  # odds of turning so many switches at once


@dataclass
class Particles:
    unit: Floats
    switches: Settings
    active: Mask  # the coordinates that exist under these switches
    fixed: Floats  # the parameter vector, as far as the switches decide it
    log_odds: Floats  # the prior of the switches
    log_prior: Floats  # of the coordinates
    cost: Floats
    probit: Floats
    log_shares: Floats  # see `Reference`
    log_reference: Floats

    def __getitem__(self, rows: Rows | Mask | slice) -> "Particles":
        return Particles(*(getattr(self, each.name)[rows] for each in fields(self)))

    def __len__(self) -> int:
        return len(self.cost)

    @property
    def log_ratio(self) -> Floats:
        """Of the unnormalised posterior to the reference."""
        return self.log_odds + self.log_prior - self.cost - self.log_reference


class Posterior(Protocol):
    odds: Floats  # (switches, settings), under the prior
    optional: Rows  # the coordinates that switches can remove
    whole_box: Box  # of the parameter vector
    columns: Rows  # the coordinates, as places in that

    def structure(self, switches: Settings) -> tuple[Mask, Floats, Floats]:
        """`active`, `fixed` and `log_odds`."""

    def log_prior(self, unit: Floats, active: Mask) -> Floats: ...

    def values(self, unit: Floats, active: Mask, fixed: Floats) -> Floats: ...

    def flipped(self, switches: Settings, how_many: Rows, rng: np.random.Generator) -> Settings:
        """The way back must be just as likely."""


@dataclass
class Tuning:
    """The logs of step sizes, by component, and how often fresh draws are accepted."""

    nudge: Floats
    stride: Floats
    glide: Floats  # (components, coordinates)
    jump_rate: float = 0.5

    @classmethod
    def first(cls, reference: Reference) -> "Tuning":
        count, size = reference.deviations.shape
        short = np.full(count, -np.log(size + 1) / 2)
        return cls(short, short - 0.5, np.zeros((count, size)))


class Mover:
    """Moves `particles` in place. `gain` is how fast step sizes adapt; 0 fixes them."""

    def __init__(
        self,
        posterior: Posterior,
        reference: Reference,
        tuning: Tuning,
        evaluator: Evaluator,
        rtol: float,
        rng: np.random.Generator,
    ) -> None:
        self._posterior, self._reference, self._tuning = posterior, reference, tuning
        self._evaluator, self._rtol, self._rng = evaluator, rtol, rng
        self.temperature, self.gain = 1.0, 1.0
        self._has_structure = bool(((posterior.odds > 0).sum(axis=1) > 1).any())

    def drawn(self, count: int) -> Particles:
        """Scored draws from the reference."""
        particles = self._draws(count)
        self._score(particles, np.full(count, np.inf))
        return particles

    def step(self, particles: Particles, index: int) -> None:
        """The moves take turns. The better fresh draws work, the more turns they take over."""
        cycle = [
            (self._nudge, 0.15),
            (self._switch if self._has_structure else self._slide, 1),
            (self._glide, 0.05),
            (self._slide, 0.4),
            (self._stride, 0.1),
            (self._switch_alone if self._has_structure else self._glide, 0.4),
            (self._glide, 0.2),
            (self._nudge, 0.02),
        ]
        move, rate = cycle[index % len(cycle)]
        is_jump = self._tuning.jump_rate > rate or index % 32 == 0 or not particles.active.size
        (self._jump if is_jump else move)(particles)

    def _jump(self, particles: Particles) -> Mask:
        """A fresh draw from the reference, which links its components."""
        proposal = self._draws(len(particles))
        moved = self._decide(particles, proposal, particles.log_reference - proposal.log_reference)
        self._tuning.jump_rate += (
            0.4 * min(self.gain * 4, 1) * (moved.mean() - self._tuning.jump_rate)
        )
        return moved

    def _nudge(self, particles: Particles) -> Mask:
        """A preconditioned Crank-Nicolson step in all innovations (Cotter et al. 2013)."""
        components, innovations = self._innovations(particles)
        size = self._rng.lognormal(self._tuning.nudge[components], 0.5)[:, None]
        angle = np.minimum(size * np.exp(self._tuning.glide)[components], np.pi / 2)
        # Student's t is a normal whose precision is drawn first.
        precision = (
            self._rng.standard_gamma((FREEDOM + 1) / 2, angle.shape)
            * 2
            / (FREEDOM + innovations**2)
        )
        spread = np.where(self._reference.is_heavy[components], precision**-0.5, 1)
        new = np.cos(angle) * innovations + np.sin(angle) * spread * self._noise(particles)
        moved = self._regrow(particles, components, new, 0)
        self._adapt(self._tuning.nudge, components, moved)
        return moved

    def _stride(self, particles: Particles) -> Mask:
        """A random walk in all innovations, which goes on where the reference is too narrow."""
        components, innovations = self._innovations(particles)
        size = self._rng.lognormal(self._tuning.stride[components], 0.5)[:, None]
        new = innovations + size * np.exp(self._tuning.glide)[components] * self._noise(particles)
        heavy = self._reference.is_heavy[components]
        log_ratio = (log_height(new, heavy) - log_height(innovations, heavy)).sum(axis=1)
        moved = self._regrow(particles, components, new, log_ratio)
        self._adapt(self._tuning.stride, components, moved)
        return moved

    def _glide(self, particles: Particles) -> Mask:
        """A step in one innovation: one parameter changes, and later ones make up for it."""
        components, innovations = self._innovations(particles)
        # Those that fill their bounds are the slow ones to cross.
        columns = pick(particles.active, self._rng)
        own = np.arange(len(particles)), columns
        before = innovations[own]
        size = self._rng.lognormal(self._tuning.glide[components, columns], 0.7)
        innovations[own] += size * self._rng.standard_normal(len(size))
        heavy = self._reference.is_heavy[components, columns]
        log_ratio = log_height(innovations[own], heavy) - log_height(before, heavy)
        moved = self._regrow(particles, components, innovations, log_ratio)
        self._adapt(self._tuning.glide.ravel(), components * innovations.shape[1] + columns, moved)
        return moved

    def _slide(self, particles: Particles) -> Mask:
        """A step in one parameter alone, of any length: it may have ceased to matter."""
        rng, unit = self._rng, particles.unit.copy()
        own = np.arange(len(unit)), pick(particles.active, rng)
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
        switches = self._flipped(particles)
        active, *rest = self._posterior.structure(switches)
        unit = np.where(particles.active, particles.unit, self._rng.random(active.shape))
        proposal = self._proposal(np.where(active, unit, 0.5), switches, active, *rest)
        return self._decide(particles, proposal, 0)

    def _flipped(self, particles: Particles) -> Settings:
        how_many = self._rng.choice(len(_FLIPS), len(particles), p=_FLIPS)
        return self._posterior.flipped(particles.switches, how_many, self._rng)

    def _noise(self, particles: Particles) -> Floats:
        return self._rng.standard_normal(particles.unit.shape) * particles.active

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
        components = rng.choice(len(reference), count, p=np.exp(reference.log_weights))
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
        log_prior, unscored = self._posterior.log_prior(unit, active), np.full(len(unit), np.inf)
        return Particles(
            unit,
            switches,
            active,
            fixed,
            log_odds,
            log_prior,
            unscored,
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
        self._score(proposal, limit)
        moved = proposal.cost < limit
        rows = np.flatnonzero(moved)
        for each in fields(particles):
            if (own := getattr(particles, each.name)) is not (new := getattr(proposal, each.name)):
                own[rows] = new[rows]
        return moved

    def _score(self, particles: Particles, limit: Floats) -> None:
        rows = np.flatnonzero(
            (particles.log_odds + particles.log_prior > -np.inf) & (limit > -np.inf)
        )
        values = self._posterior.values(
            particles.unit[rows], particles.active[rows], particles.fixed[rows]
        )
        particles.cost[rows] = self._evaluator(values, limit=limit[rows], rtol=self._rtol).cost

    def _adapt(self, logs: Floats, places: Rows, moved: Mask) -> None:
        trials = np.bincount(places, minlength=len(logs))
        surplus = np.bincount(places, moved - _ACCEPTANCE, len(logs))
        logs += self.gain * surplus / (trials + 2)
        logs.clip(-25, 1, out=logs)
