"""What a filter found, as tables and in words."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np
import pandas as pd

from toposieve.filtering.result import Filtering
from toposieve.filtering.verdicts import NO_FIT, NOT_TRIED, VIABLE, Verdicts
from toposieve.fitting.viability import Rule
from toposieve.problem.evaluator import Floats
from toposieve.problem.space import ModelSpace
from toposieve.problem.study import Study
from toposieve.sentences import joined

_MOST_LISTED, _MOST_OBSERVABLES = 8, 3
_LOOSE = 0.3  # χ² per data point below which the error bars look too wide


def tables(
    verdicts: Verdicts, study: Study, space: ModelSpace, rule: Rule, scores: Mapping[str, Floats]
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Viable and all. `scores` holds the columns `nllh` and `chi2`, or else `score`."""
    found = verdicts.findings
    names = {
        "kept": [";".join(space.labels(row)) for row in found.choices.tolist()],
        "irrelevant": [
            ";".join(space.labels(row)) for row in verdicts.irrelevant.astype(int).tolist()
        ],
    }
    best = {name: np.where(np.isfinite(column), column, np.nan) for name, column in scores.items()}
    main = next(iter(best))
    submodels = {
        **names,
        "status": verdicts.status.tolist(),
        "reason": list(_reasons(verdicts, rule)),
        main: best[main],
        "evaluations": found.evaluations,
        "failed_solves": found.failed_solves,
    }
    switchable = {name for hypothesis in space.hypotheses for name in hypothesis.off_values}
    witness = {
        each.id: found.values[:, index]
        for index, each in enumerate(study.parameters)
        if each.estimated or each.id in switchable
    }
    viable = pd.concat([pd.DataFrame(names | best), pd.DataFrame(witness)], axis=1)[verdicts.viable]
    return viable.reset_index(drop=True), pd.DataFrame(submodels)


def _reasons(verdicts: Verdicts, rule: Rule) -> Iterator[str]:
    found = verdicts.findings
    columns = (
        verdicts.status,
        verdicts.grounds,
        found.cost,
        found.evaluations,
        found.failed_solves,
    )
    for status, grounds, cost, evaluations, failed in zip(*columns, strict=True):
        if status == VIABLE:
            yield "a witness holds at tight tolerance"
        elif status == NOT_TRIED:
            yield "the search did not get to it"
        elif status != NO_FIT:
            yield grounds
        elif cost < np.inf:
            yield f"at best, {rule.quantity} = {rule.shown(cost):.6g}"
        else:
            yield (
                "every solve failed" if failed >= evaluations else "no point came within the limit"
            )


def summary(result: Filtering, notes: Sequence[str]) -> list[str]:
    counts, table = result.counts, result.submodels
    others = [f"{n:,} {status}" for status, n in counts.items() if n and status != VIABLE]
    total, found = sum(counts.values()), "" if result.complete else " found"
    viable = f"{counts[VIABLE]:,} {'is' if counts[VIABLE] == 1 else 'are'} viable"
    lines = [
        f"A submodel is viable if some parameter values give {result.rule}.",
        f"Of {total:,} submodels, {viable}" + (f"; {joined(others)}." if others else "."),
    ]
    if len(table) < total - counts[NOT_TRIED]:
        grouped = f" The tables group them into {len(table):,} classes that behave alike."
        lines[-1] += grouped if len(table) > 1 else " They behave alike, and share one row."
    if result.minimal:
        lines += [_minimal(result.minimal, found), *_hypotheses(result, found)]
    if failed := int(table["failed_solves"].sum()):
        lines.append(
            f"{failed:,} of {int(table['evaluations'].sum()):,} solves failed; submodels.tsv "
            "counts them for each submodel."
        )
    return [*lines, *notes]


def _minimal(minimal: list[list[str]], found: str) -> str:
    if minimal == [[]]:
        return "The smallest viable submodel keeps no hypothesis: the core model alone fits."
    rows = [f"  {', '.join(kept)}" for kept in minimal[:_MOST_LISTED]]
    more = (
        [f"  ... and {len(minimal) - _MOST_LISTED:,} more"] if len(minimal) > _MOST_LISTED else []
    )
    head = f"The {len(minimal):,} minimal viable submodels{found} keep:"
    return "\n".join(
        [
            head if len(minimal) > 1 else f"The one minimal viable submodel{found} keeps:",
            *rows,
            *more,
        ]
    )


def _hypotheses(result: Filtering, found: str) -> Iterator[str]:
    if result.needed:
        yield f"Needed: every viable submodel{found} keeps {joined(result.needed)}."
    else:
        yield f"No hypothesis is kept by every viable submodel{found}."
    if result.either:
        groups = "".join(f"\n  {joined(group, 'or')}" for group in result.either)
        yield f"Interchangeable: every viable submodel{found} keeps{groups}"
    if result.excluded:
        yield f"Excluded: no viable submodel{found} keeps {joined(result.excluded, 'or')}."
    if result.invisible and result.complete:
        unseen = joined(result.invisible)
        yield f"These data say nothing about {unseen}, which no measurement sees."


def no_fit_note(study: Study, rule: Rule, best: float, residuals: Floats | None) -> str:
    """For when nothing is viable."""
    if not np.isfinite(best):
        return "No parameter values gave a finite score. Try `toposieve score` on the nominal ones."
    reached, limit = rule.shown(best), rule.shown(rule.limit(best))
    note = f"The best fit has {rule.quantity} = {reached:.6g}, against a limit of {limit:.6g}."
    if residuals is None:
        return f"{note} Try wider bounds, a looser threshold, or further hypotheses."
    misfit = pd.Series(residuals**2).groupby([each.observable for each in study.measurements])
    worst = misfit.agg(["sum", "size"]).nlargest(_MOST_OBSERVABLES, "sum")
    parts = [f"{name} (χ² {chi2:.3g}, n = {n})" for name, chi2, n in worst.itertuples()]
    return (
        f"{note} It fits worst: {joined(parts)}. Check those data and their error bars; then try "
        "wider bounds, estimating the noise, a mechanism that the root model lacks, or a looser "
        "--threshold."
    )


def loose_data_note(result: Filtering, points: int) -> list[str]:
    """For error bars so wide that the fit says little."""
    chi2, table = result.viable.get("chi2"), result.submodels
    if chi2 is None or chi2.empty:
        return []
    all_fit = (table["status"] == VIABLE).all() and len(table) > 1
    if not all_fit and not (
        points >= 10 and result.minimal == [[]] and chi2.iloc[0] < _LOOSE * points
    ):
        return []
    cause = "every submodel tried is viable" if all_fit else "even the core model fits too well"
    return [
        f"These data decide little: {cause}, with χ² per data point down to "
        f"{chi2.min() / points:.2g}. Well below 1, that means that the error bars are too wide; "
        "estimating the noise would tell more."
    ]
