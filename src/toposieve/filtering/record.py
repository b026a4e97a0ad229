"""From a filter's findings to the record and the tables that its run stores."""

import math
from typing import Any

import numpy as np
import pandas as pd

from toposieve.filtering import summary as words
from toposieve.filtering.job import FilterJob
from toposieve.filtering.sieve import Sieve
from toposieve.filtering.verdicts import NOT_TRIED, Verdicts, conclusions_of, counts_of, verdicts_of
from toposieve.fitting.findings import Findings
from toposieve.problem.evaluator import Floats
from toposieve.scoring.problem import Problem


def filter_record(
    problem: Problem, sieve: Sieve, findings: Findings, job: FilterJob
) -> tuple[dict[str, Any], dict[str, pd.DataFrame]]:
    rule, equivalence = sieve.rule, sieve.equivalence
    limit, rejections = rule.limit(findings.best), sieve.rejections(findings)
    proofs = sieve.proofs(findings.choices, limit)
    verdicts = verdicts_of(findings, equivalence, limit, proofs, rejections)
    scores = _scores(problem, sieve, verdicts)
    tables = words.tables(verdicts, sieve.study, sieve.space, rule, scores)
    counts, witnesses = counts_of(verdicts, equivalence), verdicts.findings.take(verdicts.viable)
    is_complete = job.is_finished and not counts[NOT_TRIED]
    record: dict[str, Any] = {
        "witnesses": {
            "choices": witnesses.choices,
            "irrelevant": verdicts.irrelevant[verdicts.viable],
            "values": witnesses.values,
            "cost": witnesses.cost,
        },
        "best": findings.values[findings.cost.argmin()] if findings.best < math.inf else None,
        "limit": limit,
        "misfit_only": rule.misfit_only,
        "rule": rule.describe(findings.best),
        "counts": counts,
        "complete": is_complete,
        **conclusions_of(verdicts, sieve.space, is_complete),
    }
    notes = words.loose_data_note(record | tables, len(sieve.study.measurements))
    if not len(witnesses) and findings.evaluations.any():
        residuals = None if sieve.custom else _residuals(problem, record["best"])
        notes.append(words.no_fit_note(sieve.study, rule, findings.best, residuals))
    record["summary"] = words.summary(record | tables, [*notes, *job.notes])
    return record, tables


def _residuals(problem: Problem, values: Floats | None) -> Floats | None:
    if values is None:
        return None
    return np.asarray(problem.evaluator(values[None], details=True).residuals)[0]


def _scores(problem: Problem, sieve: Sieve, verdicts: Verdicts) -> dict[str, Floats]:
    found = verdicts.findings
    if sieve.custom:
        return {"score": found.cost}
    nllh = found.cost.copy()
    if sieve.rule.misfit_only:  # the search left out the terms in log σ
        known = np.isfinite(nllh)
        nllh[known] = problem.evaluator(found.values[known], rtol=1e-7).cost
    return {"nllh": nllh, "chi2": found.chi2}
