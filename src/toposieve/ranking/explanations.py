"""Seeks the small submodels that fit well, as starts for a ranking by evidence.

Two of them can explain the data in different ways, with no pass between that a chain could find.
A ranking that starts in only one would be sure of it.
"""

from collections.abc import Sequence
from functools import partial

import numpy as np

from toposieve.fitting.findings import Findings
from toposieve.problem.evaluator import Evaluator, Floats
from toposieve.problem.space import Choices
from toposieve.problem.study import Study
from toposieve.ranking.criteria import Criterion
from toposieve.ranking.fitting import Walkers, descend, fit_from
from toposieve.ranking.space_prior import SpacePrior
from toposieve.runs.search import Progress, Task, random_stream

_REFITTED, _DESCENTS, _TASKS = 64, 8, 4
_MOST_STRETCHES = 3  # of a descent, each as long as a task of a ranking by a criterion


class _Sterner(Criterion):
    """With twice the penalty, as a parameter costs that the data pin down within wide bounds."""

    def __call__(self, choices: Choices, nllh: Floats) -> Floats:
        return 2 * super().__call__(choices, nllh / 2)


class Explanations:
    """First the best classes are refitted, as a filter fits them only as far as its limit.

    Then descents add, drop and exchange hypotheses: by BIC, and then by a sterner criterion, which
    leads on to smaller ones. `state` has the fits of each round.
    """

    def __init__(self, study: Study, prior: SpacePrior, first: Findings, seed: int) -> None:
        bic, sterner = (kind("bic", study, prior, False) for kind in (Criterion, _Sterner))
        self._criteria = [sterner, bic, sterner] if prior.space.hypotheses else []  # by round
        self._first, self._seed, self.state = first, seed, list[Findings]()

    def propose(self) -> Sequence[Task]:
        if len(self.state) == len(self._criteria):
            return []
        criterion, known = self._criteria[len(self.state)], self._first[np.arange(0)]
        known.record(Findings.joined([self._first, *self.state]))
        known = known[np.isfinite(known.cost)]
        known = known[np.argsort(criterion(known.choices, known.cost), kind="stable")]
        best = known[: _DESCENTS if self.state else _REFITTED]
        parts = [best[each::_TASKS] for each in range(min(len(best), _TASKS))]
        if not self.state:
            return [partial(fit_from, criterion.projection, x.choices, x.values) for x in parts]
        streams = random_stream(self._seed, 511, len(self.state)).spawn(len(parts))
        return [partial(_descended, criterion, known, *x) for x in zip(parts, streams, strict=True)]

    def absorb(self, results: Sequence[Findings]) -> None:
        self.state = [*self.state, Findings.joined(results)]

    def progress(self) -> Progress:
        return Progress("Seeking other explanations", len(self.state), len(self._criteria))


def _descended(
    criterion: Criterion,
    known: Findings,
    starts: Findings,
    rng: np.random.Generator,
    evaluator: Evaluator,
) -> Findings:
    # A copy, since looking rows up builds an index, and other threads have `known` too.
    known, walkers, found = known[:], Walkers(starts.choices, starts.values, starts.cost), []
    for _ in range(_MOST_STRETCHES):
        new, walkers = descend(criterion, known, known.values[:_DESCENTS], walkers, rng, evaluator)
        found.append(new)
    return Findings.joined(found)
