"""From a filter's findings to its result."""

import math
from dataclasses import replace

import numpy as np

from toposieve.filtering import summary as words
from toposieve.filtering.job import FilterJob
from toposieve.filtering.result import Filtering, Witnesses
from toposieve.filtering.sieve import Sieve
from toposieve.filtering.verdicts import NOT_TRIED, Verdicts, conclusions_of, counts_of, verdicts_of
from toposieve.fitting.findings import Findings
from toposieve.problem.evaluator import WITNESS_RTOL, Floats
from toposieve.scoring.problem import CompiledProblem


def conclude(
    problem: CompiledProblem, sieve: Sieve, findings: Findings, job: FilterJob
) -> Filtering:
    rule, equivalence = sieve.rule, sieve.equivalence
    limit, rejections = rule.limit(findings.best), sieve.rejections(findings)
    proofs = sieve.proofs(findings.choices, limit)
    verdicts = verdicts_of(findings, equivalence, limit, proofs, rejections)
    scores = _scores(problem, sieve, verdicts)
    viable, submodels = words.tables(verdicts, sieve.study, sieve.space, rule, scores)
    counts, witnesses = counts_of(verdicts, equivalence), verdicts.findings.take(verdicts.viable)
    is_complete = job.is_finished and not counts[NOT_TRIED]
    filtering = Filtering(
        viable=viable,
        submodels=submodels,
        counts=counts,
        **conclusions_of(verdicts, sieve.space, is_complete)._asdict(),
        complete=is_complete,
        rule=rule.describe(findings.best),
        limit=limit,
        misfit_only=rule.misfit_only,
        witnesses=Witnesses(
            witnesses.choices,
            verdicts.irrelevant[verdicts.viable],
            witnesses.values,
            witnesses.cost,
        ),
        best=findings.values[findings.cost.argmin()] if findings.best < math.inf else None,
        settings=job.settings,
    )
    notes = words.loose_data_note(filtering, len(sieve.study.measurements))
    if not len(witnesses) and findings.evaluations.any():
        residuals = None if sieve.custom else _residuals(problem, filtering.best)
        notes.append(words.no_fit_note(sieve.study, rule, findings.best, residuals))
    return replace(filtering, paragraphs=words.summary(filtering, [*notes, *job.notes]))


def _residuals(problem: CompiledProblem, values: Floats | None) -> Floats | None:
    if values is None:
        return None
    return np.asarray(problem.evaluator(values[None], details=True).residuals)[0]


def _scores(problem: CompiledProblem, sieve: Sieve, verdicts: Verdicts) -> dict[str, Floats]:
    found = verdicts.findings
    if sieve.custom:
        return {"score": found.cost}
    nllh = found.cost.copy()
    if sieve.rule.misfit_only:  # the search left out the terms in log σ
        known = np.isfinite(nllh)
        nllh[known] = problem.evaluator(found.values[known], rtol=1e-7).cost
    chi2, unknown = found.chi2.copy(), verdicts.viable & np.isnan(found.chi2)
    if unknown.any():
        chi2[unknown] = problem.evaluator(found.values[unknown], rtol=WITNESS_RTOL).chi2
    return {"nllh": nllh, "chi2": chi2}
