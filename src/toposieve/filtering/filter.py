"""`filter`: which submodels can fit the data."""

import math
from dataclasses import asdict, dataclass, fields
from pathlib import Path
from typing import Any

import pandas as pd

from toposieve.errors import InputError
from toposieve.filtering.job import FilterJob
from toposieve.filtering.record import filter_record
from toposieve.filtering.sieve import Sieve
from toposieve.filtering.topofilter.options import TopoFilterOptions
from toposieve.fitting.viability import Threshold
from toposieve.scoring.custom_scores import Score, Times
from toposieve.scoring.problem import Problem
from toposieve.scoring.running import run_of, workers_for
from toposieve.screening.record import rejected_submodels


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
        job = FilterJob(sieve, run, crew, settings, seed)
        findings = job.topofilter(options) if options else job.map(effort)
        record, tables = filter_record(problem, sieve, findings, job)
        run.publish("filter", settings, record, tables)
    shown: dict[str, Any] = record | tables | {"summary": "\n\n".join(record["summary"])}
    return Filtering(**{field.name: shown[field.name] for field in fields(Filtering)})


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
