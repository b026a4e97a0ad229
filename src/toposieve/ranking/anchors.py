"""Local models of the posterior, from which proposals learn its shape.

A sloppy posterior is a thin, bent ridge. The spread of a population shows neither how thin it is
nor where it points, but the Gauss-Newton curvature at a few of its members shows both.
"""

from collections.abc import Sequence
from dataclasses import dataclass, fields

import numpy as np
from numpy.typing import NDArray

from toposieve.problem.evaluator import Accuracy, Evaluator, Floats, Mask
from toposieve.problem.space import Choices
from toposieve.ranking.joint import Chains, Joint
from toposieve.ranking.space_prior import IRRELEVANT, pick

_WARINESS = 20  # added precision, so that only short steps are trusted to compensate
_FROM_PRIOR = 0.05  # the share of jumps that may land anywhere
_BORN_FROM_PRIOR = 0.3


@dataclass(frozen=True)
class Anchors:
    """Gradient and curvature are the cost's, in units of the priors' spreads."""

    unit: Floats
    patterns: Choices
    active: Mask
    gradient: Floats
    axes: Floats  # (anchors, parameters, axes)
    curvature: Floats  # along each axis

    def __getitem__(self, rows: NDArray[np.intp] | slice) -> "Anchors":
        return Anchors(*(getattr(self, each.name)[rows] for each in fields(self)))

    def __len__(self) -> int:
        return len(self.unit)


def joined(parts: Sequence[Anchors]) -> Anchors:
    names = [each.name for each in fields(Anchors)]
    return Anchors(*(np.concatenate([getattr(part, name) for part in parts]) for name in names))


def anchors_at(joint: Joint, chains: Chains, rtol: float, evaluator: Evaluator) -> Anchors:
    free = np.zeros((len(chains), len(joint.parameters)), bool)
    free[:, joint.columns], rows = chains.active, np.arange(len(chains))
    values, box = joint.values(chains.unit, chains.patterns), joint.projection.box
    models = evaluator.local_models(box, values, free, Accuracy(rtol / 30), hierarchical=False)
    models.differentiate(rows)
    gradient, hessian = (np.nan_to_num(each).clip(-1e24, 1e24) for each in models.quadratic(rows))
    spread = joint.priors.spread
    gradient = gradient[:, joint.columns] * spread
    curvature, axes = np.linalg.eigh(
        hessian[:, joint.columns][..., joint.columns] * spread * spread[:, None]
    )
    return Anchors(chains.unit, chains.patterns, chains.active, gradient, axes, curvature.clip(0))


class Shape:
    """What the anchors say of prior × likelihood^power: a normal bell at each of them."""

    def __init__(self, joint: Joint, anchors: Anchors, power: float) -> None:
        self.joint, self.anchors, self.power = joint, anchors, power
        spread, precision = joint.priors.spread, 1 + power * anchors.curvature
        self._roots = spread[:, None] * anchors.axes / np.sqrt(precision)[:, None]
        covariances = self._roots @ self._roots.transpose(0, 2, 1)
        self.deviations = np.sqrt(np.diagonal(covariances, axis1=1, axis2=2))
        # [anchor, j]: how the other coordinates best make up for a unit step of coordinate j.
        wary = spread[:, None] * anchors.axes / np.sqrt(precision + _WARINESS)[:, None]
        wary = wary @ wary.transpose(0, 2, 1)
        self.compensation = wary / np.diagonal(wary, axis1=1, axis2=2)[..., None]
        self.stride = _typical_root(anchors, power) * spread[:, None]

        step = covariances @ (power * anchors.gradient / spread)[..., None]
        self._centres = np.clip(anchors.unit - step[..., 0], 0, 1)
        self._whitening = anchors.axes * np.sqrt(precision)[:, None]
        self._whitening *= (anchors.active / spread)[..., None]
        self._switches = joint.space_prior.switches_of(anchors.patterns)
        self._white_centres = np.einsum("ap,apd->ad", self._centres, self._whitening)
        # [hypothesis, setting, anchor]: whether the anchor's class rules that setting out.
        settings, own = (
            np.arange(joint.space_prior.odds.shape[1])[:, None],
            self._switches.T[:, None],
        )
        self._clashes = ((own != settings) & (own != IRRELEVANT)).astype(float)
        odds = joint.space_prior.odds[np.arange(self._switches.shape[1]), self._switches]
        log_mass = np.log(np.where(self._switches == IRRELEVANT, 1, odds)).sum(axis=1)
        self._log_heights = np.log(precision).sum(axis=1) / 2 - log_mass
        self._log_heights -= anchors.active @ np.log(spread * np.sqrt(2 * np.pi))
        self._log_heights += joint.space_prior.log_total + np.log((1 - _FROM_PRIOR) / len(anchors))

    def draw(self, count: int, rng: np.random.Generator) -> tuple[Floats, Choices]:
        """Coordinates and switches from the mixture of the bells and the prior."""
        space_prior, unit = self.joint.space_prior, self.joint.priors.draw(count, rng)
        bells, anywhere = (
            rng.integers(len(self.anchors), size=count),
            rng.random(count) < _FROM_PRIOR,
        )
        noise = self._roots[bells] @ rng.standard_normal((*unit.shape, 1))
        in_bell = self.anchors.active[bells] & ~anywhere[:, None]
        switches = space_prior.filled(self._switches[bells], rng)
        switches[anywhere] = space_prior.draw(int(anywhere.sum()), rng)
        return np.where(in_bell, self._centres[bells] + noise[..., 0], unit), switches

    def log_excess(self, chains: Chains) -> Floats:
        """The log of the mixture's density over the prior's, for points that the prior allows."""
        settings = np.eye(self._clashes.shape[1])[chains.switches]
        clashes = np.tensordot(settings, self._clashes, 2)
        log_prior = np.nan_to_num(self.joint.priors.log_density(chains.unit.clip(0, 1)), neginf=0)
        offsets = np.tensordot(chains.unit, self._whitening, (1, 1)) - self._white_centres
        logs = self._log_heights - log_prior @ self.anchors.active.T
        logs -= np.einsum("cad,cad->ca", offsets, offsets) / 2
        logs[clashes > 0] = -np.inf
        top = logs.max(axis=1, initial=0)
        return top + np.log(np.exp(logs - top[:, None]).sum(axis=1) + _FROM_PRIOR * np.exp(-top))

    def newborn(self, columns: NDArray[np.intp], rng: np.random.Generator) -> Floats:
        """Values for parameters that are being switched on; NaN asks for one from the prior."""
        bells = pick(self._birth_shares(columns), rng) - 1
        values = self.anchors.unit[bells, columns]
        values += self.deviations[bells, columns] * rng.standard_normal(len(columns))
        return np.where(bells < 0, np.nan, values)

    def log_newborn_excess(
        self, columns: NDArray[np.intp], unit: Floats, log_prior: Floats
    ) -> Floats:
        """The log of `newborn`'s density over the prior's."""
        shares, deviations = self._birth_shares(columns), self.deviations[:, columns].T
        offsets = (unit[:, None] - self.anchors.unit[:, columns].T) / deviations
        density = (shares[:, 1:] * np.exp(-(offsets**2) / 2) / deviations).sum(axis=1)
        with np.errstate(divide="ignore", invalid="ignore"):
            return np.logaddexp(
                np.log(shares[:, 0]), np.log(density / np.sqrt(2 * np.pi)) - log_prior
            )

    def _birth_shares(self, columns: NDArray[np.intp]) -> Floats:
        """For each column: the prior's share, then each anchor's."""
        active = self.anchors.active[:, columns].T
        learnt = (1 - _BORN_FROM_PRIOR) * active / (active.sum(axis=1, keepdims=True) + 2)
        return np.column_stack([1 - learnt.sum(axis=1), learnt])


def _typical_root(anchors: Anchors, power: float) -> Floats:
    """The root of the inverse of the mean precision. No freak anchor may dominate the mean."""
    curvature = power * anchors.curvature
    totals = curvature.sum(axis=1) + 1
    curvature = curvature * np.minimum(1, 3 * np.median(totals) / totals)[:, None]
    mean = ((anchors.axes * curvature[:, None]) @ anchors.axes.transpose(0, 2, 1)).mean(axis=0)
    curvature, axes = np.linalg.eigh(mean)
    return axes / np.sqrt(1 + curvature.clip(0))
