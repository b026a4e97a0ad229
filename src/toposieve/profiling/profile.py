"""`profile`: how well the data determine each parameter."""

from collections.abc import Iterable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, NoReturn

import numpy as np
import pandas as pd

from toposieve.engine.building import on_device
from toposieve.errors import Faults, InputError, did_you_mean
from toposieve.fitting.fit import searched_study
from toposieve.fitting.projection import Projection
from toposieve.fitting.result import Fit, KnownFits
from toposieve.fitting.summary import nothing_simulates
from toposieve.optimize.multistart import SAME_OPTIMUM
from toposieve.optimize.profile_likelihood import ProfileLikelihood
from toposieve.problem.evaluator import WITNESS_RTOL, Evaluator, Floats, Mask, Rows
from toposieve.problem.space import Choices
from toposieve.problem.study import Study
from toposieve.profiling import reductions
from toposieve.profiling import summary as words
from toposieve.profiling.identifiability import Interval, groups_of, interval_of
from toposieve.profiling.result import Profile
from toposieve.profiling.starts import best_fits, chosen_submodel, refuse_withheld
from toposieve.runs.execution import Execution
from toposieve.runs.results import stored
from toposieve.runs.run import Run
from toposieve.runs.search import OneRound, Progress
from toposieve.runs.store import Store
from toposieve.scoring.problem import CompiledProblem
from toposieve.scoring.running import check_effort, space_of, stored_problem

_REDUCTIONS_PER_TASK = 8


def profile(
    run: Path | str,
    *,
    kept: str | Iterable[str] | None = None,
    only: str | Iterable[str] | None = None,
    priors: bool | None = None,
    effort: float = 1.0,
    seed: int = 0,
    workers: int | None = None,
    time_limit: float | None = None,
    scheduler: Any = None,
    device: str = "cpu",
) -> Profile:
    """Profile likelihoods and 95% intervals of the parameters, stored in the folder `run`.

    The submodel keeps the hypotheses in `kept`. By default it is that of the run's `fit`, or else
    the leader of its ranking, or else the root model. `only` names the parameters to profile.
    The problem's `priors` join the objective as they did in the run's fit, and by default.
    `effort` scales the search for better fits at the ends of the intervals.

    The same `seed` gives the same result, on any number of `workers` (by default all cores).
    After `time_limit` seconds it gives what is known, and the same call carries on. `scheduler`
    is the address or client of a Dask cluster, and `device` is "cpu" or "cuda".
    """
    execution = Execution(workers, time_limit, scheduler, device)
    check_effort(effort)
    with Store(Path(run)) as store, stored_problem(store) as problem:
        refuse_withheld(store)
        choices = chosen_submodel(store, space_of(problem), kept)
        if priors is None:
            priors = fit.settings["priors"] if (fit := stored(store, Fit)) else True
        job = ProfileJob(problem, choices, only, priors, effort, seed)
        with execution.open(run, on_device(problem.builder())) as opened:
            return job.result(opened)


class _Search(ProfileLikelihood):
    def progress(self) -> Progress:
        curves = self.state.curves
        return Progress("Profiling", sum(map(self.is_settled, curves)), len(curves) or None)


class ProfileJob:
    """Finds the submodel's best fit unless the run has it, and profiles from there."""

    def __init__(
        self,
        problem: CompiledProblem,
        choices: Choices,
        only: str | Iterable[str] | None,
        priors: bool,
        effort: float,
        seed: int,
    ) -> None:
        self._problem, self._choices, self._effort, self._seed = problem, choices, effort, seed
        self._study, self._space = searched_study(problem, priors), space_of(problem)
        self._projection = Projection(self._study, self._space)
        self._ids, self._free = self._study.parameter_ids, self._projection.free(choices)
        self._wanted = _wanted(self._study, self._free, only)
        self._settings: dict[str, Any] = {
            "kept": self._space.labels(choices),
            "only": None if only is None else [self._ids[each] for each in self._wanted],
            "priors": priors,
            "effort": effort,
            "seed": seed,
        }

    def result(self, run: Run) -> Profile:
        priors = self._settings["priors"]
        fits = best_fits(run, self._problem, self._choices, priors, self._effort, self._seed)
        landscape, guesses = fits.landscape, fits.values
        remarks = ["The objective includes the priors." * landscape.priors, fits.doubt]
        if not len(guesses):
            return self._no_answer()
        search = _Search(landscape, self._wanted, guesses, self._effort, self._seed)
        is_complete = run.drive("profile", search, [self._settings, guesses])
        state, box = search.state, landscape.box
        if not state.curves:
            return self._refuse() if is_complete else self._no_answer()
        intervals = _intervals(run, search)
        proposed = self._reductions(run, search, intervals) if is_complete else None
        scores = _nllh(run, np.vstack([state.optimum, guesses]), WITNESS_RTOL)
        nllh, before = float(scores[0]), scores[1:].min()
        if state.restarts or (nllh < before - SAME_OPTIMUM and not landscape.priors):
            remarks.append(
                f"The profiles met this fit on their way, and began again from it. The best one "
                f"before had an nllh of {before:.3f}."
            )
        values = np.concatenate([each.values for each in state.curves])
        cost = np.concatenate([each.cost for each in state.curves])
        held = np.concatenate([np.full(len(c.at), c.parameter) for c in state.curves])
        values, held, cost = (each[cost < np.inf] for each in (values, held, cost))
        curves = {
            "parameterId": [self._ids[each] for each in held],
            "value": values[np.arange(len(held)), held],
            "nllh": _nllh(run, values, state.rtol) if landscape.priors else cost,
            "above_best": np.maximum(cost - state.best, 0),
        }
        result = Profile(
            intervals=self._interval_table(intervals, state.optimum),
            profiles=pd.DataFrame(curves),
            paths=pd.DataFrame(values, columns=self._ids),
            together=[[self._ids[i] for i in g] for g in groups_of(intervals, len(self._ids))],
            reductions=self._reduction_table(proposed or []),
            kept=self._space.labels(self._choices),
            nllh=nllh,
            complete=proposed is not None,
            optimum=KnownFits.of_one(self._choices, state.optimum[None]),
            logarithmic=[self._ids[each] for each in np.flatnonzero(box.logarithmic)],
            has_priors=landscape.priors,
            settings=self._settings,
        )
        text = words.summary(result, intervals, self._space, remarks)
        return run.publish(replace(result, paragraphs=text))

    def _reductions(
        self, run: Run, search: _Search, intervals: list[Interval]
    ) -> list[reductions.Reduction] | None:
        """One for each parameter at most. None if the time limit came first."""
        pairs = zip(search.state.curves, intervals, strict=True)
        found = [each for pair in pairs for each in reductions.candidates(self._study, *pair)]
        tasks = [
            partial(
                reductions.tried,
                search.landscape,
                search.state.optimum,
                found[first : first + _REDUCTIONS_PER_TASK],
            )
            for first in range(0, len(found), _REDUCTIONS_PER_TASK)
        ]
        trials = OneRound("Trying simpler models", tasks)
        if not run.drive("profile/reductions", trials, [self._settings, found]):
            return None
        fits = (each for part in trials.results for each in part)
        good = [each for each, does_fit in zip(found, fits, strict=True) if does_fit]
        return sorted({x.parameter: x for x in reversed(good)}.values(), key=lambda x: x.parameter)

    def _interval_table(self, intervals: list[Interval], optimum: Floats) -> pd.DataFrame:
        rows = [
            (self._ids[x.parameter], optimum[x.parameter], x.lower.value, x.upper.value, x.verdict)
            for x in intervals
        ]
        return pd.DataFrame(rows, columns=["parameterId", "estimate", "lower", "upper", "verdict"])

    def _reduction_table(self, found: list[reductions.Reduction]) -> pd.DataFrame:
        rows = [(self._ids[each.parameter], each.off_value) for each in found]
        return pd.DataFrame(rows, columns=["parameterId", "offValue"])

    def _no_answer(self) -> Profile:
        """Earlier profiles in the run stay as they are."""
        none = np.empty((0, len(self._ids)))
        return Profile(
            intervals=self._interval_table([], none),
            profiles=pd.DataFrame(columns=["parameterId", "value", "nllh", "above_best"]),
            paths=pd.DataFrame(none, columns=self._ids),
            together=[],
            reductions=self._reduction_table([]),
            kept=self._space.labels(self._choices),
            nllh=np.nan,
            complete=False,
            optimum=KnownFits.of_one(self._choices, none),
            logarithmic=[],
            paragraphs=[words.OUT_OF_TIME],
        )

    def _refuse(self) -> NoReturn:
        raise InputError(nothing_simulates(self._problem, self._projection, self._choices))


def _intervals(run: Run, search: _Search) -> list[Interval]:
    """Like the scores, they are read however late it is."""
    state = search.state
    curves = [each for each in state.curves if search.is_settled(each)]
    tasks = [partial(interval_of, search.landscape, c, state.best, state.rtol) for c in curves]
    reading = OneRound("Reading the profiles", tasks)
    run.drive("profile/intervals", reading, [search.landscape, curves], share=np.inf)
    found = {each.parameter: each for each in reading.results}
    return [found.get(each.parameter, Interval.unknown(each.parameter)) for each in state.curves]


def _nllh(run: Run, values: Floats, rtol: float) -> Floats:
    """By the run's workers, which have the model compiled."""
    scoring = OneRound("Scoring", [partial(_cost, values, rtol)])
    run.drive("profile/scores", scoring, [values, rtol], share=np.inf)
    return scoring.results[0]


def _cost(values: Floats, rtol: float, evaluator: Evaluator) -> Floats:
    return evaluator(values, rtol=rtol).cost


def _wanted(study: Study, free: Mask, only: str | Iterable[str] | None) -> Rows:
    ids, faults = study.parameter_ids, Faults()
    if only is None:
        if not free.any():
            raise InputError("this model has no estimated parameter to profile")
        return np.flatnonzero(free)
    names = [x for x in map(str.strip, only.split(",") if isinstance(only, str) else only) if x]
    if not names:
        faults.add("--only", "name at least one parameter")
    for name in names:
        if name not in ids:
            faults.add("--only", f"'{name}' is no parameter{did_you_mean(name, ids)}")
        elif not study.parameters[ids.index(name)].estimated:
            faults.add("--only", f"'{name}' is not estimated")
        elif not free[ids.index(name)]:
            faults.add("--only", f"'{name}' is fixed in this submodel; see --kept")
    faults.raise_any()
    return np.flatnonzero(np.isin(ids, names))
