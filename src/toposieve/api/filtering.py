"""`filter`: which submodels can fit the data."""

import logging
import math
import time
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from toposieve.api.problem import Problem
from toposieve.api.running import run_of, workers_for
from toposieve.api.scores import Score, Times
from toposieve.api.sieve import Sieve
from toposieve.errors import InputError
from toposieve.problem.evaluator import Floats
from toposieve.report import filtering as words
from toposieve.runs.run import Run, digest
from toposieve.runs.samples import SampleFiles
from toposieve.runs.screens import rejected_submodels
from toposieve.runs.workers import Workers
from toposieve.submodels.findings import Findings, by_class
from toposieve.submodels.mapping.complete import CompleteMap
from toposieve.submodels.mapping.minimal import MinimalSearch
from toposieve.submodels.mapping.survey import Survey
from toposieve.submodels.opening import Opening
from toposieve.submodels.topofilter.options import TopoFilterOptions
from toposieve.submodels.topofilter.search import TopoFilter
from toposieve.submodels.verdicts import NOT_TRIED, Verdicts, conclusions_of, counts_of, verdicts_of
from toposieve.submodels.viability import Threshold

DEFAULT_SECONDS = 120  # for a space too large to list
_CUT_SHORT = "The time limit cut the search short; the same command carries on from here."


@dataclass(frozen=True, repr=False)
class Filtering:
    """`viable` and `submodels` are the result files; `counts` is in submodels, by status."""

    viable: pd.DataFrame
    submodels: pd.DataFrame
    counts: dict[str, int]
    minimal: list[list[str]]
    needed: list[str]
    excluded: list[str]
    either: list[list[str]]
    complete: bool
    summary: str

    def __repr__(self) -> str:
        return self.summary


def filter_problem(
    problem: Problem,
    out: Path | str | None = None,
    *,
    method: str = "map",
    quantile: float = 0.95,
    threshold: Threshold = None,
    score: Score | None = None,
    times: Times = None,
    effort: float = 1.0,
    skip_rejected: bool = False,
    seed: int = 0,
    workers: int | None = None,
    time_limit: float | None = None,
    scheduler: Any = None,
    device: str = "cpu",
    **topofilter: Any,
) -> Filtering:
    """Find the viable submodels, and with `out`, store them there.

    `method` is "map", or "topofilter", whose options are the further keywords.
    """
    options = _topofilter_options(method, topofilter, out)
    if not 0 < effort < math.inf:
        raise InputError("the effort must be a positive number")
    sieve = Sieve(problem, quantile, threshold, score, times)
    settings = {
        "method": method,
        "quantile": quantile,
        "threshold": threshold,
        "score": sieve.custom and sieve.custom.identity,
        "seed": seed,
        **(asdict(options) if options else {"effort": float(effort)}),
        "skip_rejected": skip_rejected,
    }
    with (
        workers_for(sieve.build, workers, scheduler, device) as crew,
        run_of(problem, out, time_limit) as run,
    ):
        if skip_rejected:
            sieve.rejected = rejected_submodels(run.store, sieve.study.network, sieve.space)
        job = _Job(sieve, run, crew, settings, seed)
        findings = job.topofilter(options) if options else job.map(effort)
        record, tables = _results(problem, sieve, findings, job)
        run.publish("filter", settings, record, tables)
    shown = {
        name: record[name]
        for name in ("counts", "minimal", "needed", "excluded", "either", "complete")
    }
    return Filtering(
        tables["viable"], tables["submodels"], **shown, summary="\n\n".join(record["summary"])
    )


def _topofilter_options(
    method: str, given: dict[str, Any], out: object
) -> TopoFilterOptions | None:
    if method not in ("map", "topofilter"):
        raise InputError(f"the method must be map or topofilter, not '{method}'")
    if method == "map" and given:
        raise InputError(f"{', '.join(given)}: only for the method topofilter")
    options = TopoFilterOptions(**given) if method == "topofilter" else None
    if options and options.save_samples and out is None:
        raise InputError("saving samples needs a folder for the run")
    return options


class _Job:
    """The searches of one filter, in turn."""

    def __init__(self, sieve: Sieve, run: Run, crew: Workers, settings: dict, seed: int) -> None:
        self._sieve, self._run, self._crew, self._seed = sieve, run, crew, seed
        self._key = [settings, sieve.rejected]
        self.is_finished, self.notes = True, list[str]()

    def map(self, effort: float) -> Findings:
        sieve, run = self._sieve, self._run
        if sieve.classes is None and run.deadline == math.inf:
            run.deadline = time.monotonic() + DEFAULT_SECONDS
            logging.getLogger("toposieve").info(
                "The space is too large to list, so minimal submodels are sought for up to %d s; "
                "--time-limit changes that.",
                DEFAULT_SECONDS,
            )
        survey = Survey(sieve.projection, sieve.rule, self._root_fits(), self._seed)
        self._drive("survey", survey)
        if sieve.classes is None:
            return self._minimal(survey, effort)
        listed = Findings.untried(sieve.classes[0], 0)
        settled = sieve.proofs(
            listed.choices, sieve.rule.limit(survey.fits.best)
        ) | sieve.rejections(listed)
        is_open = ~np.isin(np.arange(len(listed)), list(settled))
        search = CompleteMap(survey, sieve.equivalence, sieve.classes, is_open, effort, sieve.batch)
        self._drive("map", search)
        return search.state.findings

    def topofilter(self, options: TopoFilterOptions) -> Findings:
        sieve, fits, keep = self._sieve, self._root_fits(), None
        if options.save_samples and self._run.store.folder:
            folder = self._run.store.folder / "samples" / digest(self._key)
            keep = SampleFiles(folder, sieve.space, sieve.study.parameters)
            self.notes.append(f"The viable samples are in {folder}.")
        limit = sieve.rule.limit(fits.best)
        search = TopoFilter(
            sieve.projection, limit, fits, options, self._seed, keep, sieve.equivalence
        )
        self._drive("topofilter", search)
        visited = search.state.findings
        self.notes.append(
            f"Topological filtering itself reached {int((visited.cost <= limit).sum()):,} viable "
            "submodels. It tries only reductions of viable ones, so others may be viable too."
        )
        findings = visited.take(np.arange(0))
        findings.record(by_class(visited, sieve.equivalence, sieve.projection))
        return findings

    def _minimal(self, survey: Survey, effort: float) -> Findings:
        search = MinimalSearch(survey, self._sieve.equivalence, effort, self._run.deadline)
        self._drive("minimal", search)
        self.notes.append(
            "The space is too large to list, so only paths to minimal submodels were tried. "
            + (
                "Further descents found no new ones."
                if search.is_exhausted
                else "With more time, the same command finds more."
            )
        )
        if unchecked := search.unchecked():
            self.notes.append(f"{unchecked} of those given as minimal may yet be reduced.")
        return search.state.findings

    def _root_fits(self) -> Findings:
        sieve = self._sieve
        nominal = np.array([each.nominal for each in sieve.study.parameters])
        opening = Opening(sieve.projection, sieve.roots, nominal, sieve.rule, self._seed)
        self._drive("opening", opening)
        return opening.state.fits

    def _drive(self, name: str, search: Any) -> None:
        if self.is_finished and not self._run.drive(name, search, self._key, self._crew):
            self.is_finished = False
            self.notes.append(_CUT_SHORT)


def _results(
    problem: Problem, sieve: Sieve, findings: Findings, job: _Job
) -> tuple[dict[str, Any], dict[str, pd.DataFrame]]:
    rule, best = sieve.rule, findings.best
    limit, rejections = rule.limit(best), sieve.rejections(findings)
    verdicts = verdicts_of(
        findings, sieve.equivalence, limit, sieve.proofs(findings.choices, limit), rejections
    )
    tables = words.tables(
        verdicts, sieve.study, sieve.space, rule, _scores(problem, sieve, verdicts)
    )
    counts, witnesses = (
        counts_of(verdicts, sieve.equivalence),
        verdicts.findings.take(verdicts.viable),
    )
    record: dict[str, Any] = {
        "witnesses": {
            "choices": witnesses.choices,
            "irrelevant": verdicts.irrelevant[verdicts.viable],
            "values": witnesses.values,
            "cost": witnesses.cost,
        },
        "best": findings.values[findings.cost.argmin()] if best < math.inf else None,
        "limit": limit,
        "misfit_only": rule.misfit_only,
        "rule": rule.describe(best),
        "counts": counts,
        "complete": (is_complete := job.is_finished and not counts[NOT_TRIED]),
        **conclusions_of(verdicts, sieve.space, is_complete),
    }
    notes = (
        []
        if sieve.custom
        else words.loose_data_note(record | tables, len(sieve.study.measurements))
    )
    if not len(witnesses) and findings.evaluations.any():
        residuals = None
        if best < math.inf and not sieve.custom:
            residuals = np.ravel(problem.evaluator(record["best"][None], details=True).residuals)  # type: ignore[arg-type]
        notes.append(words.no_fit_note(sieve.study, rule, best, residuals))
    record["summary"] = words.summary(record | tables, [*notes, *job.notes])
    return record, tables


def _scores(problem: Problem, sieve: Sieve, verdicts: Verdicts) -> dict[str, Floats]:
    found = verdicts.findings
    if sieve.custom:
        return {"score": found.cost}
    nllh = found.cost.copy()
    if sieve.rule.misfit_only:  # the search left out the terms in log σ
        known = np.isfinite(nllh)
        nllh[known] = problem.evaluator(found.values[known], rtol=1e-7).cost
    return {"nllh": nllh, "chi2": found.chi2}
