"""`explain`: the data that carry each claim, and whether it survives without a part of them."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import astuple, replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.special import log_ndtr

from toposieve.engine.building import on_device
from toposieve.errors import InputError
from toposieve.explaining import summary as words
from toposieve.explaining.result import NOT_TRIED, Explanation, fingerprint, holding_claims
from toposieve.explaining.trial import CutShort, Outcome, Trial
from toposieve.filtering.claims import Claim
from toposieve.filtering.result import Filtering
from toposieve.filtering.sieve import Sieve
from toposieve.fitting.projection import Projection
from toposieve.fitting.result import KnownFits
from toposieve.problem.evaluator import WITNESS_RTOL, Floats, Mask
from toposieve.profiling.starts import known_fits
from toposieve.runs.execution import Execution
from toposieve.runs.results import stored
from toposieve.runs.store import Store
from toposieve.scoring.problem import CompiledProblem
from toposieve.scoring.running import check_effort, space_of, stored_problem

_CLAIM = ["claim", "hypotheses"]
_GROUNDS = [*_CLAIM, "observable", "condition", "points", "worse_by", "share"]
_LEFT_OUT = [*_CLAIM, "kind", "left_out", "verdict", "best_rival", "limit"]


def explain(
    run: Path | str,
    *,
    effort: float = 1.0,
    seed: int = 0,
    workers: int | None = None,
    time_limit: float | None = None,
    scheduler: Any = None,
    device: str = "cpu",
) -> Explanation:
    """What each claim of the run's filter rests on, stored in the folder `run`.

    It finds the observables and conditions in which the best fit that would refute a claim fails.
    Then it leaves out each condition and each observable in turn, and challenges the claim again.
    `effort` scales how many searches may be made.

    The same `seed` gives the same result, on any number of `workers` (by default all cores).
    After `time_limit` seconds it gives what is known, and the same call carries on. `scheduler`
    is the address or client of a Dask cluster, and `device` is "cpu" or "cuda".
    """
    execution = Execution(workers, time_limit, scheduler, device)
    check_effort(effort)
    with Store(Path(run)) as store, stored_problem(store) as problem:
        if not (filtering := stored(store, Filtering)):
            raise InputError(f"{run}: it is `filter` that makes claims; run that first")
        if filtering.custom_score:
            raise InputError(f"{run}: these claims rest on a custom score, and on no data")
        known = known_fits(store, Projection(problem.study, space_of(problem)))
        job = _Job(problem, filtering, known, Path(run), execution, effort, seed)
        is_complete = not job.claims
        with suppress(CutShort):
            is_complete = is_complete or job.carry_out()
        grounds, left_out = job.tables()
    has_begun = is_complete or len(grounds)
    lines = words.summary(holding_claims(filtering), grounds, left_out) if has_begun else []
    result = Explanation(
        grounds=grounds,
        left_out=left_out,
        complete=is_complete,
        claims=fingerprint(filtering),
        paragraphs=lines + [words.OUT_OF_TIME] * (not is_complete),
        settings={"effort": effort, "seed": seed},
    )
    with Execution(workers=1).open(run) as opened:
        return opened.publish(result)


class _Part(NamedTuple):
    """Of the data."""

    kind: str
    name: str
    rows: Mask


class _Job:
    def __init__(
        self,
        problem: CompiledProblem,
        filtering: Filtering,
        known: KnownFits,
        folder: Path,
        execution: Execution,
        effort: float,
        seed: int,
    ) -> None:
        self._problem, self._filtering, self._known = problem, filtering, known
        self._folder, self._execution, self._options = folder, execution, (effort, seed)
        self._names, ids = holding_claims(filtering), space_of(problem).ids
        self.claims = [Claim(x, tuple(map(ids.index, y.split(";")))) for x, y in self._names]  # type: ignore[arg-type]
        labels, data = problem.files.labels, problem.study.measurements
        self._points = pd.DataFrame(
            {
                "observable": [labels.observables[each.observable] for each in data],
                "condition": [labels.of_experiment(each.experiment) for each in data],
            }
        )
        self._parts = [
            _Part(kind, name, (self._points[kind] == name).to_numpy())
            for kind in ("condition", "observable")
            if self._points[kind].nunique() > 1
            for name in self._points[kind].unique()
        ]
        self._grounds: list[pd.DataFrame] = []
        self._outcomes: dict[bytes, list[Outcome]] = {}  # by the rows left out

    def carry_out(self) -> bool:
        with self._trial("Fitting both sides", np.zeros(len(self._points), bool)) as (whole, sieve):
            whole.fit_both_sides()
        fits, settings = whole.fits, self._filtering.settings
        self._known = KnownFits.joined(sieve.projection, KnownFits.of(fits), self._known)
        weights = np.zeros(len(self._points))
        for names, claim in zip(self._names, self.claims, strict=True):
            row, cost = whole.best_rival(claim)
            if cost < np.inf:
                rival, best = _terms(self._problem, fits.values[[row, int(fits.cost.argmin())]])
                self._add_grounds(names, rival - best)
                weights = np.maximum(weights, (rival - best) / (rival - best).sum())
        # A limit that was given for the whole of the data keeps its distance from the best fit.
        is_given = settings["threshold"] not in (None, "2sd")
        is_given |= "rivalry" in settings and sieve.rule.base is None
        margin = max(self._filtering.limit - fits.best, 0) if is_given else None
        for part in sorted(self._parts, key=lambda part: -weights[part.rows].sum()):
            if part.rows.tobytes() not in self._outcomes:
                with self._trial(f"Leaving out {part.name}", part.rows) as (trial, _):
                    self._outcomes[part.rows.tobytes()] = trial.outcomes(margin)
        return True

    def tables(self) -> tuple[pd.DataFrame, pd.DataFrame]:
        untried = [Outcome(NOT_TRIED, np.nan, np.nan)] * len(self.claims)
        rows = [
            (*names, kind, name, *astuple(self._outcomes.get(rows.tobytes(), untried)[place]))
            for place, names in enumerate(self._names)
            for kind, name, rows in self._parts
        ]
        grounds = self._grounds or [pd.DataFrame(columns=_GROUNDS)]
        return pd.concat(grounds, ignore_index=True), pd.DataFrame(rows, columns=_LEFT_OUT)

    def _add_grounds(self, names: tuple[str, str], gaps: Floats) -> None:
        cells = self._points.assign(gap=gaps).groupby(["observable", "condition"], sort=False)
        table = cells["gap"].agg(points="size", worse_by="sum").reset_index()
        table = table.assign(
            share=table["worse_by"] / gaps.sum(), claim=names[0], hypotheses=names[1]
        )
        self._grounds.append(table.sort_values("share", ascending=False)[_GROUNDS])

    @contextmanager
    def _trial(self, name: str, left_out: Mask) -> Iterator[tuple[Trial, Sieve]]:
        """Other data need an evaluator of their own, and so the run is opened anew."""
        files, settings = self._problem.files, self._filtering.settings
        data = tuple(
            x for x, out in zip(files.study.measurements, left_out, strict=True) if not out
        )
        problem = CompiledProblem(replace(files, study=replace(files.study, measurements=data)))
        sieve = Sieve(problem, settings["quantile"], settings["threshold"], None, None)
        execution = Execution(**self._execution.where, time_limit=self._execution.seconds_left(1))
        with execution.open(self._folder, on_device(sieve.build)) as run:
            yield Trial(name, sieve, self.claims, self._known, run, *self._options), sieve


def _terms(problem: CompiledProblem, values: Floats) -> Floats:
    """Each measurement's negative log-likelihood, less its constant."""
    scores, data = (
        problem.evaluator(values, rtol=WITNESS_RTOL, details=True),
        problem.study.measurements,
    )
    residuals, sides = np.asarray(scores.residuals), np.array([each.side for each in data])
    is_laplace = [each.distribution == "laplace" for each in data]
    densities = np.where(is_laplace, abs(residuals), residuals**2 / 2) + np.log(
        np.asarray(scores.sigmas)
    )
    return np.where(sides, -log_ndtr(-sides * residuals), densities)
