"""One filter of one problem: what is searched, by which method, and what is known beforehand."""

from dataclasses import replace
from functools import cached_property, partial

import numpy as np

from toposieve.engine.building import Builder
from toposieve.engine.restricted import compile_custom
from toposieve.errors import InputError
from toposieve.filtering.verdicts import Verdicts, verdicts_of
from toposieve.fitting.findings import Findings
from toposieve.fitting.projection import Projection
from toposieve.fitting.viability import RescaledRule, Rule, Threshold, likelihood_rule, score_rule
from toposieve.problem.evaluator import Floats, Mask
from toposieve.problem.expression import ONE, add, symbol
from toposieve.problem.space import Choices
from toposieve.problem.study import Measurement, Study
from toposieve.scoring.custom_scores import Score, Times, custom_score
from toposieve.scoring.problem import CompiledProblem
from toposieve.scoring.running import space_of
from toposieve.structure.counting import distinct_rows
from toposieve.structure.equivalence import Equivalence
from toposieve.structure.impossibility import Impossibility

MOST_CLASSES = 2**18
_MOST_SUBMODELS = 2**22  # worth sorting into classes
_WORK_PER_TASK, _BATCH_RANGE = 700_000, (4, 128)


class Sieve:
    def __init__(
        self,
        problem: CompiledProblem,
        quantile: float,
        threshold: Threshold,
        score: Score | None,
        times: Times,
    ) -> None:
        self.study, self.space = problem.study, space_of(problem)
        own_columns = ("kept", "irrelevant", *(("nllh", "chi2") if score is None else ("score",)))
        if clashes := ", ".join(n for n in self.study.parameter_ids if n in own_columns):
            raise InputError(f"rename the parameter {clashes}: viable.tsv has such a column")
        self.projection = Projection(self.study, self.space)
        self.custom = None if score is None else custom_score(score, times, self.study)
        self.build: Builder
        if self.custom is None:
            if times is not None:
                raise InputError("times are only for a custom score")
            self.rule = likelihood_rule(self.study, self.space, quantile, threshold)
            self.build = problem.builder(self.rule.misfit_only)
        else:
            self.rule = score_rule(threshold)
            self.build = partial(compile_custom, self.study, score=self.custom)
        seen = self.study if self.custom is None else _with_everything_observed(self.study)
        self.equivalence = Equivalence(seen, self.space)
        self._quantile, self._has_own_limit = quantile, threshold is not None
        # A difference in cost that matters; a score of the user's own may come in any unit.
        self.unit = 1.0 if self.custom is None else (abs(self.rule.allowance) or 0.01) / 10
        self.has_slopes = self.custom is None
        # With the root's settings, all that its fit depends on.
        self.cost_identity = self.custom.identity if self.custom else self.rule.misfit_only
        self.rejected: tuple[Choices, Floats] | None = None

    @cached_property
    def classes(self) -> tuple[Choices, Mask] | None:
        """None if there are too many to decide."""
        classes = self.equivalence.classes(_MOST_SUBMODELS)
        return classes if classes and len(classes[0]) <= MOST_CLASSES else None

    @property
    def batch(self) -> int:
        """Fits to a task, so that one takes a fraction of a second whatever the model's size."""
        study = self.study
        solve = (len(study.network.species) + 5) * (len(study.experiments) + 1)
        return int(np.clip(_WORK_PER_TASK // (solve * (len(study.parameters) + 1)), *_BATCH_RANGE))

    def rescaled_rule(self, best: float) -> Rule | None:
        """What to go on with if even the `best` fit fails the test of its error bars."""
        rule = self.rule
        if rule.base is None or self._has_own_limit or not rule.limit(best) < best < np.inf:
            return None
        return RescaledRule.of(rule, self.study, self.space, self._quantile, best)

    def verdicts(self, findings: Findings, rule: Rule) -> Verdicts:
        limit, rejections = rule.limit(findings.best), self.rejections(findings)
        proofs = self.proofs(findings.choices, limit)
        return verdicts_of(findings, self.equivalence, limit, proofs, rejections)

    @cached_property
    def _impossibility(self) -> Impossibility:
        return Impossibility(self.study, self.space, self.equivalence.influence)

    def proofs(self, choices: Choices, limit: float) -> dict[int, str]:
        """By row, why a class cannot be viable."""
        if self.custom or self.rule.misfit_only:
            return {}
        impossibility = self._impossibility
        rows = np.flatnonzero(impossibility.bounds(choices) > limit)
        return dict(zip(rows.tolist(), impossibility.proofs(choices[rows]), strict=True))

    def rejections(self, findings: Findings) -> dict[int, str]:
        """By row, the classes of which the steady-state screen rejected every member."""
        if self.rejected is None or not len(self.rejected[0]):
            return {}
        classes, irrelevant = self.equivalence.classify(self.rejected[0])
        first, which = distinct_rows(classes)
        whole = np.bincount(which) == self.equivalence.sizes(irrelevant[first])
        largest = np.zeros(len(first))
        np.maximum.at(largest, which, self.rejected[1])
        rows = findings.include(classes[first[whole]]).tolist()
        return {
            row: f"steady-state screen, p = {p:.2g}"
            for row, p in zip(rows, largest[whole], strict=True)
        }


def _with_everything_observed(study: Study) -> Study:
    """A custom score may look at any parameter, so no hypothesis is provably irrelevant."""
    everything = add(*map(symbol, study.parameter_ids))
    watch = Measurement(study.experiments[0].id, "score", np.inf, 0, everything, ONE)
    return replace(study, measurements=(watch,))
