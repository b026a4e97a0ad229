"""Which measurement to make next."""

import logging
import math
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from toposieve.errors import InputError
from toposieve.filtering.result import Filtering
from toposieve.formats.candidates import (
    DESIGN_COLUMNS,
    SET,
    Candidates,
    read_asked,
    read_planned,
    time_grid,
)
from toposieve.formats.problems import ProblemFiles
from toposieve.predicting.ensemble import Ensemble, best_ensemble, quantiles
from toposieve.predicting.predictions import Predictions, predictions_of
from toposieve.predicting.questions import NewValues, names_in, setting_cell
from toposieve.predicting.rivals import RivalEnsemble, rival_ensemble
from toposieve.predicting.unseen import with_unseen
from toposieve.problem.space import OFF, ModelSpace
from toposieve.problem.study import Study
from toposieve.ranking.result import Ranking
from toposieve.runs.encoding import digest
from toposieve.runs.execution import Execution
from toposieve.runs.results import stored
from toposieve.runs.store import Store
from toposieve.scoring.problem import CompiledProblem
from toposieve.scoring.rivals import rival_folders
from toposieve.scoring.running import space_of, stored_problem
from toposieve.structure.equivalence import Equivalence
from toposieve.suggesting.information import Forecast, Gain, Information, detection_limits
from toposieve.suggesting.result import Advice
from toposieve.suggesting.search import CandidateSearch, Scales

_MOST_MEMBERS = 1000
_COLUMNS = ["noise", "bits", "separates", "if_on", "if_off"]
_log = logging.getLogger("toposieve")


@dataclass(frozen=True)
class Grid:
    """The measured conditions over time, with the observables or else with `variables`."""

    variables: str | Iterable[str] | None = None
    set: NewValues = None
    noise: float | None = None

    def rows(self, files: ProblemFiles) -> pd.DataFrame:
        grid = time_grid(files)
        if self.variables is not None:
            occasions = grid.drop(columns="observableId").drop_duplicates()
            grid = pd.DataFrame({"observableId": names_in(self.variables)}).merge(
                occasions, how="cross"
            )
        return grid.assign(**{SET: setting_cell(self.set), "noise": self.noise})


_AS_MEASURED = Grid()


def suggest(
    run: Path | str,
    candidates: Candidates | None = None,
    *,
    variables: str | Iterable[str] | None = None,
    set: NewValues = None,
    noise: float | None = None,
    best: int | None = None,
    seed: int = 0,
    workers: int | None = 1,
    time_limit: float | None = None,
    scheduler: Any = None,
    device: str = "cpu",
) -> pd.DataFrame:
    """Candidate measurements, those that are expected to tell most about the structure first.

    Without `candidates`, each observable under each condition, at its best time. `variables`
    names species or formulas to try instead, with the standard deviation `noise`, and `set` changes
    values in each condition. With `best`, it picks so many that complement each other. The run's
    report shows the latest answer.

    The same `seed` gives the same result, on any number of `workers` (None is all cores).
    After `time_limit` seconds it gives what is known, and the same call carries on. `scheduler`
    is the address or client of a Dask cluster, and `device` is "cpu" or "cuda".
    """
    if best is not None and best < 1:
        raise InputError("the best set must have at least 1 measurement")
    if candidates is not None and (variables is not None or set or noise is not None):
        raise InputError("with a table of candidates, give variables, settings and noise in it")
    execution = Execution(workers, time_limit, scheduler, device)
    with Store(Path(run)) as store, _known(store) as (problem, ensemble):
        if problem is None or ensemble is None:
            raise InputError(f"{run}: no submodel in this run fits yet; run `toposieve rank` first")
        if ensemble.kind != "posterior samples":
            _log.warning(
                f"Using {ensemble.kind}, which leave out the uncertainty in parameters and so "
                "promise too much. `toposieve rank --by evidence` gives posterior samples."
            )
        wanted = Grid(variables, set, noise) if candidates is None else candidates
        return suggestions(problem, ensemble, execution, seed, wanted, best, Path(run))


@contextmanager
def _known(
    store: Store,
) -> Iterator[tuple[CompiledProblem | RivalEnsemble | None, Ensemble | None]]:
    if rival_folders(store):
        with rival_ensemble(store) as rivals:
            yield rivals, rivals.ensemble if rivals else None
        return
    with stored_problem(store) as problem:
        if not space_of(problem).hypotheses:
            raise InputError(
                f"{store.folder}: no hypotheses and no rivals, so nothing to tell apart"
            )
        yield problem, best_ensemble(stored(store, Filtering), stored(store, Ranking))


def suggestions(
    subject: CompiledProblem | RivalEnsemble,
    ensemble: Ensemble,
    execution: Execution,
    seed: int,
    candidates: Candidates | Grid = _AS_MEASURED,
    best: int | None = None,
    folder: Path | None = None,
) -> pd.DataFrame:
    """With `folder`, the search and its answer are kept in that run."""
    rng = np.random.default_rng(seed)
    problem = subject.first if isinstance(subject, RivalEnsemble) else subject
    is_grid = isinstance(candidates, Grid)
    wanted: Any = candidates.rows(problem.files) if isinstance(candidates, Grid) else candidates
    read = read_asked if is_grid else read_planned
    planned = read(problem.files, wanted)
    points, few = planned.study.measurements, ensemble.thinned(_MOST_MEMBERS, rng)

    def forecast(own: CompiledProblem, members: Ensemble) -> Predictions:
        study = (planned if own is problem else read(own.files, wanted)).study
        drawn = with_unseen(members, own.study, space_of(own), rng)
        if drawn is not members:
            members = _as_seen(drawn, own.study, study, space_of(own))
        return predictions_of(study, study.measurements, members, execution)

    if isinstance(subject, RivalEnsemble):
        predicted, ids = subject.predictions(few, forecast), subject.ids
    else:
        predicted, ids = forecast(problem, few), space_of(problem).ids
    limits = detection_limits(problem.study)
    forecasts = [
        Forecast.of(point, np.clip(signals, *limits[point.formula]), sigmas)
        for point, signals, sigmas in zip(
            points, predicted.signals.T, predicted.sigmas.T, strict=True
        )
    ]
    undefined = np.isnan(predicted.signals + predicted.sigmas).any(axis=0)
    if not is_grid and undefined.any():
        first = points[undefined.argmax()]
        _log.warning(
            f"{undefined.sum()} candidates get 0 bits, as their formula gives no number in some "
            f"submodels; the first is {first.observable} at time {first.time:g}."
        )
    with threadpool_limits(1):
        scales = Scales(Information(predicted.ensemble, rng), forecasts)
    search = CandidateSearch(len(points), best)
    settings = [ensemble.fingerprint, seed, best, list(map(repr, points))]
    with execution.open(folder, partial(_on_any_device, scales)) as run:
        if not run.drive("suggest", search, [*settings, digest(predicted.signals)]):
            now = search.progress()
            _log.warning(
                f"Out of time. {now.stage}: {now.done} of {now.total} are done, and the same "
                "command carries on."
            )
        chosen = search.ranked()
        if is_grid and best is None:
            chosen = _at_best_times(chosen, planned.study)
        design = planned.measurement_table.filter(DESIGN_COLUMNS)
        design = design.iloc[[index for index, _ in chosen] or slice(None)]
        design = design.loc[:, (design != "").any()].head(len(chosen)).reset_index(drop=True)
        rows = [_described(predicted, *pair, ids) for pair in chosen]
        table = design.join(pd.DataFrame(rows, columns=_COLUMNS))
        if chosen:
            given = {"best": best, "seed": seed}
            run.publish(Advice(suggestions=table, ensemble=ensemble.fingerprint, settings=given))
    return table


def _on_any_device(scales: Scales, _: str) -> Scales:
    return scales


def _at_best_times(ranked: list[tuple[int, Gain]], planned: Study) -> list[tuple[int, Gain]]:
    """One for each observable and condition. New values can make two conditions the same."""
    designs = {
        each.id: tuple((p.start, frozenset(p.changes.items())) for p in each.periods)
        for each in planned.experiments
    }
    pairs = [(each.observable, designs[each.experiment]) for each in planned.measurements]
    leaders = {pairs[index]: index for index, _ in reversed(ranked)}
    return [(index, gain) for index, gain in ranked if leaders[pairs[index]] == index]


def _as_seen(ensemble: Ensemble, study: Study, planned: Study, space: ModelSpace) -> Ensemble:
    """With everything off that neither the data nor the candidates can see."""
    experiments = {each.id: each for each in (*study.experiments, *planned.experiments)}
    points = (*study.measurements, *planned.measurements)
    both = replace(planned, experiments=tuple(experiments.values()), measurements=points)
    return replace(ensemble, choices=Equivalence(both, space).classify(ensemble.choices)[0])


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
