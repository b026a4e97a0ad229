"""Which measurement to make next."""

import logging
import math
import tempfile
from itertools import islice
from pathlib import Path
from time import monotonic
from typing import TypeAlias

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from toposieve.errors import InputError
from toposieve.formats.candidates import DESIGN_COLUMNS, read_planned, time_grid
from toposieve.formats.problems import ProblemFiles
from toposieve.formats.tables import write_table
from toposieve.predicting.ensemble import Ensemble, quantiles
from toposieve.predicting.predictions import Predictions, predict, stored_ensemble
from toposieve.problem.space import OFF
from toposieve.runs.run import digest
from toposieve.runs.store import Store
from toposieve.runs.threads import in_chunks
from toposieve.scoring.problem import Problem
from toposieve.scoring.running import space_of, stored_problem
from toposieve.suggesting.information import Forecast, Gain, Information, best_set

Candidates: TypeAlias = Path | str | pd.DataFrame | None
_MOST_MEMBERS = 1000
_log = logging.getLogger("toposieve")


def suggest(
    run: Path | str,
    candidates: Candidates = None,
    *,
    best: int | None = None,
    seed: int = 0,
    workers: int | None = 1,
    time_limit: float | None = None,
) -> pd.DataFrame:
    """Candidate measurements, those that are expected to tell most about the structure first.

    Without `candidates`, each observable under each condition, at its best time. With `best`, a
    set of that many that complement each other. The run's report shows the latest answer.
    """
    if best is not None and best < 1:
        raise InputError("the best set must have at least 1 measurement")
    deadline = monotonic() + (math.inf if time_limit is None else time_limit)
    with Store(Path(run)) as store, stored_problem(store) as problem:
        ensemble = stored_ensemble(store.load("filter"), store.load("rank"))
        if ensemble is None:
            raise InputError(f"{run}: no submodel in this run fits yet; run `toposieve rank` first")
        if ensemble.kind != "posterior samples":
            _log.warning(
                f"Using {ensemble.kind}, which leave out the uncertainty in parameters and so "
                "promise too much. `toposieve rank --by evidence` gives posterior samples."
            )
        table = suggestions(problem, ensemble, candidates, best, seed, workers, deadline)
        store.save({"suggest": {"suggestions": table, "ensemble": digest(ensemble)}})
    return table


def suggestions(
    problem: Problem,
    ensemble: Ensemble,
    candidates: Candidates = None,
    best: int | None = None,
    seed: int = 0,
    workers: int | None = 1,
    deadline: float = math.inf,
) -> pd.DataFrame:
    rng = np.random.default_rng(seed)
    planned = _planned(
        problem.files, time_grid(problem.files) if candidates is None else candidates
    )
    points = planned.study.measurements
    predicted = predict(planned.study, points, ensemble.thinned(_MOST_MEMBERS, rng), workers)
    forecasts = [
        Forecast.of(point, signals, sigmas)
        for point, signals, sigmas in zip(
            points, predicted.signals.T, predicted.sigmas.T, strict=True
        )
    ]
    undefined = np.isnan(predicted.signals + predicted.sigmas).any(axis=0)
    if candidates is not None and undefined.any():
        first = points[undefined.argmax()]
        _log.warning(
            f"{undefined.sum()} candidates get 0 bits, as their formula gives no number in some "
            f"submodels; the first is {first.observable} at time {first.time:g}."
        )
    with threadpool_limits(1):
        chosen = _chosen(Information(predicted.ensemble, rng), forecasts, best, workers, deadline)
    if candidates is None and best is None:
        leaders = {(points[i].observable, points[i].experiment): i for i, _ in reversed(chosen)}
        chosen = [
            (i, g) for i, g in chosen if leaders[points[i].observable, points[i].experiment] == i
        ]
    design = planned.measurement_table.filter(DESIGN_COLUMNS).iloc[[index for index, _ in chosen]]
    design = design.loc[:, (design != "").any()].reset_index(drop=True)
    ids = space_of(problem).ids
    return design.join(pd.DataFrame(_described(predicted, *pair, ids) for pair in chosen))


def _planned(problem: ProblemFiles, candidates: Path | str | pd.DataFrame) -> ProblemFiles:
    if not isinstance(candidates, pd.DataFrame):
        return read_planned(problem, Path(candidates))
    with tempfile.TemporaryDirectory() as folder:
        write_table(candidates, path := Path(folder) / "candidates.tsv")
        return read_planned(problem, path)


def _chosen(
    information: Information,
    forecasts: list[Forecast],
    best: int | None,
    workers: int | None,
    deadline: float,
) -> list[tuple[int, Gain]]:
    gains = _gains(information, forecasts, workers, deadline)
    if best is None:
        return sorted(gains.items(), key=lambda pair: -pair[1].bits)
    chosen = []
    for pair in islice(best_set(information, forecasts, gains), best):
        chosen.append(pair)
        if monotonic() > deadline and len(chosen) < best:
            _log.warning(f"Out of time after choosing {len(chosen)} of {best}.")
            break
    return chosen


def _gains(
    information: Information, forecasts: list[Forecast], workers: int | None, deadline: float
) -> dict[int, Gain]:
    def work(rows: slice) -> dict[int, Gain]:
        indices = range(len(forecasts))[rows]
        return {
            i: information.gain(forecasts[i]) for i in indices if not i or monotonic() < deadline
        }

    gains = {
        i: gain for part in in_chunks(work, len(forecasts), workers) for i, gain in part.items()
    }
    if len(gains) < len(forecasts):
        _log.warning(f"Out of time: only {len(gains)} of {len(forecasts)} candidates were weighed.")
    return gains


def _described(predicted: Predictions, index: int, gain: Gain, ids: list[str]) -> dict[str, object]:
    ensemble, signals = predicted.ensemble, predicted.signals[:, index]
    row: dict[str, object] = {
        "noise": _rounded(quantiles(predicted.sigmas[:, index], ensemble.weights, 0.5)),
        "bits": round(gain.bits, 3),
        "separates": ";".join(ids[each] for each in gain.separated),
        "if_on": math.nan,
        "if_off": math.nan,
    }
    for each in gain.separated[:1]:
        on = ensemble.choices[:, each] != OFF
        for name, rows in (("if_on", on), ("if_off", ~on)):
            median = quantiles(signals[rows], ensemble.weights[rows], 0.5)
            row[name] = _rounded(median) if abs(median) > 1e-12 * abs(signals).max() else 0.0
    return row


def _rounded(value: np.ndarray) -> float:
    return float(f"{value:.4g}")
