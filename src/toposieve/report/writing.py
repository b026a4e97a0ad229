"""One page from whatever a run holds."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np

from toposieve.errors import InputError
from toposieve.predicting.ensemble import Ensemble, quantiles
from toposieve.predicting.predictions import predict, stored_ensemble
from toposieve.problem.study import Study
from toposieve.report.contents import Contents
from toposieve.report.figures import data
from toposieve.report.page import render
from toposieve.runs.run import digest
from toposieve.runs.store import Store
from toposieve.scoring.problem import Problem
from toposieve.scoring.running import stored_problem
from toposieve.suggesting.suggest import suggestions

_STAGES = ("screen", "filter", "rank")
_MOST_MEMBERS, _MOST_PANELS = 400, 60


def write_report(run: Path | str, *, seed: int = 0, workers: int | None = 1) -> Path:
    """Write `report.html` in the run's folder, and return its path."""
    run = Path(run)
    with Store(run) as store:
        stages = {name: record for name in _STAGES if (record := store.load(name)) is not None}
        if not stages:
            raise InputError(f"{run}: no results here yet; run `filter`, `rank` or `screen` first")
        contents = Contents(run.resolve().name, stages, store.input_hashes(), seed)
        if store.load("problem") is not None:
            with stored_problem(store) as problem:
                _add_problem(contents, problem, store.load("suggest"), workers)
    partial = run / ".report.html"
    partial.write_text(render(contents), encoding="utf-8")
    return partial.replace(run / "report.html")


def _add_problem(
    contents: Contents, problem: Problem, asked: dict | None, workers: int | None
) -> None:
    contents.study, contents.space = problem.study, problem.space
    filtered = contents.stages.get("filter")
    ensemble = contents.ensemble = stored_ensemble(filtered, contents.stages.get("rank"))
    if not problem.study.measurements:
        return
    if ensemble is not None:
        with _optional(contents, "suggested measurements"):
            if asked and asked["ensemble"] == digest(ensemble):
                contents.suggestions = asked["suggestions"]
            else:
                contents.suggestions = suggestions(
                    problem, ensemble, None, None, contents.seed, workers
                )
    elif filtered and filtered.get("best") is not None and np.isfinite(filtered["best"]).any():
        # Nothing is viable, and the best fit shows where the trouble lies.
        best = np.array([filtered["best"]], float)
        ensemble = Ensemble(best, np.zeros((1, 0), np.int8), np.ones(1), "best fits")
    if ensemble is not None:
        with _optional(contents, "predictions"):
            few = ensemble.thinned(_MOST_MEMBERS, np.random.default_rng(contents.seed))
            _add_panels(contents, problem.study, few, workers)


def _add_panels(contents: Contents, study: Study, ensemble: Ensemble, workers: int | None) -> None:
    panels = data.panels(study)
    if len(panels) > _MOST_PANELS:
        contents.notes.append(f"The first {_MOST_PANELS} of {len(panels)} data panels are shown.")
    every = [series for panel in panels[:_MOST_PANELS] for series in panel.series]
    lists = [points for series in every for points in (series.to_predict, series.data)]
    predicted = predict(study, [point for points in lists for point in points], ensemble, workers)
    weights, cuts = predicted.ensemble.weights, np.cumsum([len(each) for each in lists])
    bands = np.split(quantiles(predicted.signals, weights, data.LEVELS), cuts, axis=1)
    sigmas = np.split(quantiles(predicted.sigmas, weights, 0.5), cuts)
    for index, series in enumerate(every):
        series.band, series.sigmas = bands[2 * index], sigmas[2 * index + 1]
    contents.panels = panels[:_MOST_PANELS]
    if predicted.failed:
        contents.notes.append(
            f"{predicted.failed} simulations failed and are left out of the bands."
        )


@contextmanager
def _optional(contents: Contents, part: str) -> Iterator[None]:
    """A part that cannot be simulated should not cost the user the rest of the page."""
    try:
        yield
    except InputError as error:
        contents.notes.append(f"The {part} are left out: {error}")
        logging.getLogger("toposieve").warning(contents.notes[-1])
