"""From a filter's findings to its result."""

import math
from dataclasses import replace

import numpy as np
import pandas as pd

from toposieve.filtering import summary as words
from toposieve.filtering.claims import Ruling
from toposieve.filtering.inclusion import minimal_rows
from toposieve.filtering.job import Decision, FilterJob
from toposieve.filtering.mapping.minimal import MinimalSearch
from toposieve.filtering.result import Filtering, Witnesses
from toposieve.filtering.sieve import Sieve
from toposieve.filtering.verdicts import NOT_TRIED, Verdicts, counts_of
from toposieve.problem.evaluator import WITNESS_RTOL, Floats
from toposieve.scoring.problem import CompiledProblem


def conclude(
    problem: CompiledProblem, sieve: Sieve, decision: Decision, job: FilterJob
) -> Filtering:
    rule, findings, ids = sieve.rule, decision.findings, np.array(sieve.space.ids)
    verdicts = sieve.verdicts(findings, rule)
    viable, submodels = _tables(problem, sieve, verdicts)
    counts, witnesses = (
        counts_of(verdicts, sieve.equivalence),
        verdicts.findings[verdicts.viable],
    )
    rescaled = job.rescaled if not len(witnesses) else None
    rulings = job.rulings(rescaled or decision)

    def holding(kind: str) -> list[list[str]]:
        claims = (each.claim for each in rulings if not each.doubt and not rescaled)
        return [ids[list(each.hypotheses)].tolist() for each in claims if each.kind == kind]

    minimal, unchecked = _minimal(sieve, decision, verdicts)
    filtering = Filtering(
        viable=viable,
        submodels=submodels,
        claims=words.claims_table(rulings, sieve.space, rule, bool(rescaled)),
        counts=counts,
        minimal=minimal,
        needed=[name for (name,) in holding("needed")],
        excluded=[name for (name,) in holding("excluded")],
        either=holding("either"),
        invisible=ids[verdicts.irrelevant.all(axis=0) & (len(findings) > 0)].tolist(),
        complete=job.is_finished and not counts[NOT_TRIED],
        rule=rule.describe(findings.best) + words.with_requirements(sieve.study),
        limit=rule.limit(findings.best),
        misfit_only=rule.misfit_only,
        witnesses=Witnesses(
            witnesses.choices,
            verdicts.irrelevant[verdicts.viable],
            witnesses.values,
            witnesses.cost,
        ),
        best=findings.values[findings.cost.argmin()] if findings.best < math.inf else None,
        lowest=findings.best,
        lowest_in_words=f"{rule.quantity} = {rule.shown(findings.best):.6g}",
        root_is_converged=min(job.roots.optima(), key=lambda each: each.best).is_converged,
        own_fits=job.own,
        is_finished=job.is_finished,
        settings=job.settings,
    )
    lines = words.overview(filtering) if len(ids) else words.lone_model(filtering)
    if len(witnesses) and len(ids):
        lines += words.structure(filtering, minimal, rulings, sieve.space, rule, "viable")
        lines += words.unchecked_note(unchecked) + words.loose_data_note(
            filtering, sieve.study, rule
        )
    elif not len(witnesses) and findings.evaluations.any():
        residuals = None if sieve.custom else _residuals(problem, filtering.best)
        lines.insert(0, words.no_fit_note(filtering, sieve.study, rule, findings.best, residuals))
    if rescaled:
        filtering, more = _with_rescaled(problem, sieve, filtering, rescaled, rulings)
        lines += more
    if rule.base is None or not len(witnesses):
        lines += words.root_note(job.roots.optima(), findings.best, rule, job.is_finished)
    return replace(filtering, paragraphs=[*lines, *words.failures_note(filtering), *job.notes])


def _with_rescaled(
    problem: CompiledProblem,
    sieve: Sieve,
    result: Filtering,
    decision: Decision,
    rulings: list[Ruling],
) -> tuple[Filtering, list[str]]:
    verdicts, best = sieve.verdicts(decision.findings, decision.rule), decision.findings.best
    if not verdicts.viable.any():
        return result, []
    factor = sieve.rule.error_factor(best, len(sieve.study.measurements))
    count = counts_of(verdicts, sieve.equivalence)["viable"]
    result = replace(result, comparable=_tables(problem, sieve, verdicts)[0], error_factor=factor)
    if not sieve.space.hypotheses:
        return result, [f"It would fit if every error bar were {factor:.3g} times as large."]
    minimal, unchecked = _minimal(sieve, decision, verdicts)
    return result, [
        words.rescaled_note(factor, count, sieve.rule, decision.rule.limit(best)),
        *words.structure(result, minimal, rulings, sieve.space, sieve.rule, "comparable"),
        *words.unchecked_note(unchecked),
    ]


def _minimal(sieve: Sieve, decision: Decision, verdicts: Verdicts) -> tuple[list[list[str]], int]:
    """The minimal viable submodels, and how many more are ends of descents that were cut off."""
    viable = verdicts.findings.choices[verdicts.viable]
    rows = viable[minimal_rows(viable)]
    loose = decision.search.unchecked() if isinstance(decision.search, MinimalSearch) else rows[:0]
    is_loose = (rows[:, None] == loose).all(axis=2).any(axis=1)
    return [sieve.space.labels(row) for row in rows[~is_loose]], int(is_loose.sum())


def _tables(
    problem: CompiledProblem, sieve: Sieve, verdicts: Verdicts
) -> tuple[pd.DataFrame, pd.DataFrame]:
    return words.tables(
        verdicts, sieve.study, sieve.space, sieve.rule, _scores(problem, sieve, verdicts)
    )


def _residuals(problem: CompiledProblem, values: Floats | None) -> Floats | None:
    if values is None:
        return None
    return np.asarray(problem.evaluator(values[None], rtol=WITNESS_RTOL, details=True).residuals)[0]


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
