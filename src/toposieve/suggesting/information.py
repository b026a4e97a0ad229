"""What a measurement is expected to tell about the structure.

That is the mutual information of its outcome y and the submodel s: the mean, over simulated
outcomes, of log p(s | y) / p(s). Each outcome comes from one member of the ensemble, and the
other members judge it. Were a member to judge its own outcome, a submodel that was sampled once
would seem to be revealed by any measurement of its parameters.
"""

from collections import defaultdict
from copy import copy, deepcopy
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import ndtri

from toposieve.predicting.ensemble import Ensemble, evenly
from toposieve.problem.evaluator import Floats
from toposieve.problem.expression import Expr
from toposieve.problem.space import OFF
from toposieve.problem.study import Measurement, Study
from toposieve.structure.counting import distinct_rows

Singles = NDArray[np.float32]
_OUTCOMES = 1024
_LEADING = 3  # hypotheses whose joint answer stands in for a submodel with few samples
_TRUSTED = 4  # samples from which a group's own record counts for half
_FLAT = 0.03  # predictions that spread over less of the noise tell under 0.001 bits
_FAR = 1e5  # noise levels; beyond, single precision would fail
_NOTABLE = 0.01  # bits


@dataclass(frozen=True)
class Forecast:
    """Each member's prediction and noise level for one candidate, on the noise's scale."""

    means: Floats
    sigmas: Floats
    distribution: str = "normal"

    @classmethod
    def of(cls, point: Measurement, signals: Floats, sigmas: Floats) -> "Forecast":
        if point.scale != "lin":
            visible = np.maximum(signals, max(signals.max() / _FAR**2, 1e-300))
            signals = np.log10(visible) if point.scale == "log10" else np.log(visible)
        # Noise that vanishes with the signal would let rounding errors tell submodels apart.
        return cls(
            signals, np.maximum(sigmas, max(abs(signals).max(), 1e-9) / _FAR), point.distribution
        )


def detection_limits(study: Study) -> dict[Expr, tuple[float, float]]:
    """By formula, the range that the data show to be measurable. Beyond it all look alike."""
    limits: dict[Expr, tuple[float, float]] = defaultdict(lambda: (-np.inf, np.inf))
    for x in (each for each in study.measurements if each.side):
        low, high = limits[x.formula]
        limits[x.formula] = (max(low, x.value), high) if x.side > 0 else (low, min(high, x.value))
    return limits


class Gain(NamedTuple):
    bits: float
    by_hypothesis: Floats  # bits about each one by itself

    @property
    def separated(self) -> list[int]:
        """The few hypotheses that it tells most about."""
        least = max(_NOTABLE, self.by_hypothesis.max(initial=0) / 4)
        order = np.argsort(-self.by_hypothesis, kind="stable")[:_LEADING]
        return [int(each) for each in order if self.by_hypothesis[each] >= least]


class Information:
    """`gain` is what a candidate adds to those that were passed to `after`."""

    def __init__(self, ensemble: Ensemble, rng: np.random.Generator) -> None:
        self._rng = rng
        self._weights = weights = ensemble.weights
        self._on = ensemble.choices != OFF
        self._columns = np.c_[self._on, np.ones(len(weights))].astype(np.float32)
        self._truths = truths = evenly(weights, _OUTCOMES)
        classes = distinct_rows(ensemble.choices)[1]
        self._same_class = (classes[truths, None] == classes).astype(np.float32)
        # Best fits and witnesses are no sample: each is all that is known of its submodel.
        self._is_sample = ensemble.kind == "posterior samples" and len(weights) > 1
        self._prior = np.tile(weights.astype(np.float32), (_OUTCOMES, 1))
        if self._is_sample:
            self._prior[np.arange(_OUTCOMES), truths] = 0
        with np.errstate(divide="ignore"):
            self._log_weights = np.log(self._prior)
        self._prior /= self._prior.sum(axis=1, keepdims=True)
        self._class_prior = np.vecdot(self._prior, self._same_class)
        self._on_prior = self._prior @ self._columns[:, :-1]
        self._known = Gain(0.0, np.zeros(self._on.shape[1]))
        self._draw_noise()

    def gain(self, forecast: Forecast) -> Gain:
        if not np.ptp(forecast.means) >= _FLAT * forecast.sigmas.min():  # also if undefined
            return Gain(0.0, np.zeros(self._on.shape[1]))
        total = self._total(self._updated(forecast))
        return Gain(
            max(total.bits - self._known.bits, 0.0),
            np.maximum(total.by_hypothesis - self._known.by_hypothesis, 0),
        )

    def after(self, forecast: Forecast) -> "Information":
        """The same, once this candidate is planned as well."""
        if np.isnan(forecast.means + forecast.sigmas).any():
            return self
        later = copy(self)
        later._rng, later._log_weights = deepcopy(self._rng), self._updated(forecast)
        later._known = self._total(later._log_weights.copy())
        later._draw_noise()
        return later

    def _draw_noise(self) -> None:
        """All candidates meet the same noise, so that chance hardly affects their order."""
        levels = (self._rng.permutation(_OUTCOMES) + 0.5) / _OUTCOMES
        laplace = np.sign(0.5 - levels) * np.log(1 - abs(2 * levels - 1))
        self._noise = {"normal": ndtri(levels), "laplace": laplace}

    def _updated(self, forecast: Forecast) -> Singles:
        """Log weights (outcomes, members) once the candidate is measured."""
        unit = np.median(forecast.sigmas)
        means = np.clip((forecast.means - np.median(forecast.means)) / unit, -_FAR, _FAR)
        sigmas = np.clip(forecast.sigmas / unit, 1 / _FAR, _FAR)
        outcomes = means[self._truths] + sigmas[self._truths] * self._noise[forecast.distribution]
        misfit = np.subtract.outer(outcomes.astype(np.float32), means.astype(np.float32))
        if forecast.distribution == "normal":
            misfit *= misfit
            misfit *= (-0.5 / sigmas**2).astype(np.float32)
        else:
            misfit = np.abs(misfit) * (-1 / sigmas).astype(np.float32)
        misfit -= np.log(sigmas).astype(np.float32)
        misfit += self._log_weights
        return misfit

    def _total(self, log_weights: Singles) -> Gain:
        log_weights -= log_weights.max(axis=1, keepdims=True)
        # Floored, as numbers that underflow are slow.
        after = np.exp(np.maximum(log_weights, -30, out=log_weights), out=log_weights)
        sums = after @ self._columns
        total = sums[:, -1:]
        # An outcome that only one or two members explain says little about the others.
        judges = total**2 / np.vecdot(after, after)[:, None]
        trust = judges / (judges + self._is_sample)

        def ratio(share: Floats, prior: Floats, fallback: Floats | float = 1.0) -> Floats:
            """p(group | outcome) / p(group), drawn towards `fallback` for small groups."""
            pull = _TRUSTED / len(self._weights) if self._is_sample else 1e-12
            return (
                trust * (share / total + pull * fallback) / (prior + pull) + (1 - trust) * fallback
            )

        on = self._on[self._truths]
        shares = np.where(on, sums[:, :-1], np.maximum(total - sums[:, :-1], 0))
        priors = np.where(on, self._on_prior, np.maximum(1 - self._on_prior, 0))
        by_hypothesis = np.log2(ratio(shares, priors)).mean(axis=0, dtype=float)

        leading = np.argsort(-by_hypothesis)[:_LEADING]
        cells = self._on[:, leading] @ (1 << np.arange(len(leading)))
        members = np.eye(2**_LEADING, dtype=np.float32)[cells]
        own = np.arange(_OUTCOMES), cells[self._truths]
        rough = ratio((after @ members)[own][:, None], (self._prior @ members)[own][:, None])
        fine = ratio(np.vecdot(after, self._same_class)[:, None], self._class_prior[:, None], rough)
        # Each of these can only understate what the outcome tells of the whole submodel.
        bits = max(np.log2(fine).mean(), np.log2(rough).mean(), by_hypothesis.max(initial=0))
        return Gain(float(bits), by_hypothesis)
