"""What both searches start from: samples of the root model, and a tolerance that suits it."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from toposieve.filtering.mapping.repair import Workshop, sample_root
from toposieve.fitting.findings import Findings, by_class
from toposieve.fitting.projection import Projection
from toposieve.fitting.viability import Rule
from toposieve.problem.evaluator import Evaluator, Floats
from toposieve.runs.search import Progress, Task, random_stream
from toposieve.sampling.tolerance import loosest_rtol
from toposieve.structure.equivalence import Equivalence

_TASKS, _STREAM = 4, 102
_LOOSEST = 1e-3  # fits stray from the samples that the tolerance is chosen on
_MARGIN = 2e-3  # of the rule's allowance


@dataclass
class SurveyState:
    samples: Floats | None = None
    rtol: float = 0.0


class Survey:
    def __init__(self, projection: Projection, rule: Rule, fits: Findings, seed: int) -> None:
        self.projection, self.rule, self.fits, self.seed = projection, rule, fits, seed
        self._margin = min(_MARGIN * abs(rule.allowance), 0.05) or 1e-6
        self.state = SurveyState()

    @property
    def samples(self) -> Floats:
        return self.fits.values[:0] if self.state.samples is None else self.state.samples

    def fits_by_class(self, equivalence: Equivalence) -> Findings:
        return by_class(self.fits, equivalence, self.projection)

    def workshop(self, best: float) -> Workshop:
        return Workshop(self.projection, self.rule.limit(best), self._margin, self.state.rtol)

    def propose(self) -> Sequence[Task]:
        shop = self.workshop(self.fits.best)
        streams = [random_stream(self.seed, _STREAM, task) for task in range(_TASKS)]
        return (
            [] if self.state.rtol else [partial(_survey, shop, self.fits, rng) for rng in streams]
        )

    def absorb(self, results: Sequence[tuple[Floats, float]]) -> None:
        samples, rtols = zip(*results, strict=True)
        self.state = SurveyState(np.concatenate(samples), min(*rtols, _LOOSEST))

    def progress(self) -> Progress:
        return Progress("Sampling the root model", 0)


def _survey(
    shop: Workshop, fits: Findings, rng: np.random.Generator, evaluator: Evaluator
) -> tuple[Floats, float]:
    samples = sample_root(shop.projection, fits, shop.limit, rng, evaluator)
    return samples, loosest_rtol(samples, shop.margin, evaluator)
