"""A non-centred parametrisation (Papaspiliopoulos et al. 2007) of scales, offsets and noise levels.

The data tie a scale factor tightly to the height of a solved curve, which bends the posterior. Its
distance from its best value for that curve is almost independent of all else, and takes no solve
to find. That shift, wrapped round at the cube's faces, changes no volume.
"""

from dataclasses import dataclass

import numpy as np

from toposieve.problem.evaluator import Accuracy, Evaluator, Floats, LocalModels, Mask
from toposieve.sampling.gaussian_ensemble import penalty, share_of_penalty
from toposieve.sampling.posterior import Posterior, Sample

# In widths of the box. Where the data leave more room, the best value jumps about.
_TIGHT, _MOSTLY = 0.1, 0.95
_MOST_TRIED, _ROUGHLY = 512, Accuracy(1e-3)
_NO_CEILING = 1e300
_WORTH_IT = 0.5  # of a coordinate's spread, as a solve can then no longer be given up halfway


@dataclass(frozen=True)
class NonCentred:
    """A `relative` coordinate is 0.5 at its best value, which is always sought from `start`."""

    relative: Mask
    start: Floats

    @classmethod
    def chosen(cls, posterior: Posterior, sample: Sample, evaluator: Evaluator) -> "NonCentred":
        few = sample.at_most(_MOST_TRIED)
        start = np.median(few.unit, axis=0)
        active, fixed, _ = posterior.structure(few.switches)
        unmoved = cls(np.zeros(len(start), bool), start)
        models = unmoved.at_best(
            posterior, few.unit[:1], active[:1], fixed[:1], _ROUGHLY, evaluator
        )
        chosen = cls(models.observational[posterior.columns], start)
        while chosen.relative.any():
            unit = chosen.shifted(posterior, few, evaluator).unit
            room = np.quantile(abs(unit - 0.5) * active, _MOSTLY, axis=0) * chosen.relative
            if room.max() < _TIGHT:
                narrows = unit.std(axis=0) < _WORTH_IT * few.unit.std(axis=0)
                return chosen if narrows.any() else unmoved
            # A loose one may be what loosens another, as an offset does a scale.
            chosen = cls(chosen.relative & (room < max(_TIGHT, room.max() / 2)), start)
        return chosen

    def shifted(self, posterior: Posterior, sample: Sample, evaluator: Evaluator) -> Sample:
        """From true coordinates to these."""
        if not self.relative.any():
            return sample
        active, fixed, _ = posterior.structure(sample.switches)
        best = posterior.unit(
            self.at_best(posterior, sample.unit, active, fixed, _ROUGHLY, evaluator).values
        )
        unit = np.where(self.relative & active, (sample.unit - best + 0.5) % 1, sample.unit)
        return Sample(unit, sample.switches)

    def at_best(
        self,
        posterior: Posterior,
        unit: Floats,
        active: Mask,
        fixed: Floats,
        accuracy: Accuracy,
        evaluator: Evaluator,
    ) -> LocalModels:
        free = posterior.free(self.relative & active)
        values = posterior.values(np.where(self.relative, self.start, unit), active, fixed)
        return evaluator.local_models(posterior.whole_box, values, free, accuracy)


@dataclass(frozen=True)
class Target:
    """The posterior in those coordinates, with its misfit counted only by the share `coldness`."""

    posterior: Posterior
    coordinates: NonCentred
    accuracy: Accuracy
    ceiling: float = _NO_CEILING  # see `gaussian_ensemble`
    coldness: float = 1.0

    def log_prior(self, unit: Floats, active: Mask) -> Floats:
        """As far as it is known before a solve. The rest joins the cost."""
        relative = self.coordinates.relative
        is_outside = (relative & active & (abs(unit - 0.5) > 0.5)).any(axis=1)
        return np.where(is_outside, -np.inf, self.posterior.log_prior(unit, active & ~relative))

    def scored(
        self, unit: Floats, active: Mask, fixed: Floats, limit: Floats | float, evaluator: Evaluator
    ) -> tuple[Floats, Floats, Mask]:
        """The cost, the true unit coordinates, and which solves failed."""
        posterior, moved = self.posterior, self.coordinates.relative & active
        if not self.coordinates.relative.any():
            values = posterior.values(unit, active, fixed)
            scores = evaluator(values, limit=limit / self.coldness, rtol=self.accuracy.rtol)
            return self._heated(scores.cost), unit, scores.failed
        models = self.coordinates.at_best(posterior, unit, active, fixed, self.accuracy, evaluator)
        absolute = np.where(moved, (unit + posterior.unit(models.values) - 0.5) % 1, unit)
        cost = models.observed(posterior.values(absolute, active, fixed))
        best = np.where(cost < np.inf, models.cost, 0)
        cost += self._heated(best) - best
        return cost - posterior.log_prior(absolute, moved), absolute, models.failed_solves > 0

    def _heated(self, cost: Floats) -> Floats:
        return self.coldness * cost + share_of_penalty(self.coldness) * penalty(cost, self.ceiling)
