"""How probable each submodel and each hypothesis is."""

import logging
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from toposieve.api.problem import Problem
from toposieve.api.running import run_of, space_of, workers_for
from toposieve.errors import InputError, did_you_mean
from toposieve.formats.tables import write_table
from toposieve.parameters.priors import narrower, wider
from toposieve.problem.evaluator import Floats
from toposieve.report import ranking as words
from toposieve.report.ranking import Fit, Outcome
from toposieve.runs.run import Run
from toposieve.runs.workers import Workers
from toposieve.structure.noise import noise_of
from toposieve.submodels.findings import Findings
from toposieve.submodels.opening import Opening
from toposieve.submodels.projection import Projection
from toposieve.submodels.ranking.criteria import NAMES, Criterion
from toposieve.submodels.ranking.fitting import fit_from
from toposieve.submodels.ranking.joint import Joint
from toposieve.submodels.ranking.posterior import PosteriorSearch
from toposieve.submodels.ranking.selection import SelectionSearch
from toposieve.submodels.ranking.space_prior import SpacePrior, choices_of
from toposieve.submodels.ranking.standing import Standing, by_criterion, by_evidence
from toposieve.submodels.viability import Rule

BEST_MODEL = "best_model.yaml"

_log = logging.getLogger("toposieve")
_MOST_EFFORT = 1000
_WITNESSES = 16
_BOUNDS_EFFORT = 0.08  # for each other width of the bounds


@dataclass(frozen=True)
class Ranking:
    """`samples` has a row of parameter values for each posterior draw or leading fit.

    The tables are empty if the time limit left no answer.
    """

    ranking: pd.DataFrame
    support: pd.DataFrame
    samples: pd.DataFrame
    summary: str
    complete: bool

    def __repr__(self) -> str:
        return self.summary


def rank(
    problem: Problem,
    out: Path | str | None = None,
    *,
    by: str | None = None,
    effort: float = 1.0,
    vary_bounds: bool = True,
    seed: int = 0,
    workers: int | None = None,
    time_limit: float | None = None,
    scheduler: Any = None,
    device: str = "cpu",
) -> Ranking:
    """Rank `by` "evidence", "aic", "aicc" or "bic": by default as PEtab Select says, or evidence.

    `effort` scales the budget. `vary_bounds` repeats a ranking by evidence with narrower and
    wider bounds. The tables are also written to the folder `out`.
    """
    by, search = prepare(problem, by, effort)
    settings = {"by": by, "effort": effort, "seed": seed}
    with (
        run_of(problem, out, time_limit) as run,
        workers_for(problem.builder(), workers, scheduler, device) as crew,
    ):
        job = _Job(problem, run, crew, by, effort, seed, _witnesses(problem, run))
        outcome = (
            job.by_evidence(search, vary_bounds)
            if isinstance(search, Joint)
            else job.by_criterion(search)
        )
        return _publish(problem, run, settings, outcome) if outcome else _no_answer(run, by)


def prepare(problem: Problem, by: str | None, effort: float = 1.0) -> tuple[str, Joint | Criterion]:
    """What to rank by. Refuses a ranking that cannot be made, before any work is done."""
    by = (by or problem.files.criterion or "evidence").lower()
    if by not in (known := ["evidence", *NAMES]):
        raise InputError(
            f"cannot rank by '{by}'{did_you_mean(by, known)}: choose {', '.join(known)}"
        )
    check_effort(effort)
    study, prior = problem.study, SpacePrior(problem.study, space_of(problem))
    if not study.measurements:
        raise InputError(f"{problem.files.files[0]}: there are no measurements to rank by")
    return by, Joint(study, prior) if by == "evidence" else Criterion(by, study, prior)


def check_effort(effort: float) -> None:
    if not 0 < effort <= _MOST_EFFORT:
        raise InputError(f"the effort must be above 0 and at most {_MOST_EFFORT}, not {effort:g}")


@dataclass(frozen=True)
class _Job:
    problem: Problem
    run: Run
    crew: Workers
    by: str
    effort: float
    seed: int
    known: Findings  # the best of what the filter found, best first

    def by_evidence(self, joint: Joint, vary_bounds: bool) -> Outcome | None:
        study, known = self.problem.study, (self.known.choices, self.known.values)
        search = PosteriorSearch(joint, self.seed, self.effort, known=known)
        is_finished = self._drive("evidence", search)
        if not (standing := by_evidence(search)):
            return None
        bounds = {}
        if vary_bounds and is_finished:
            centre = _centre(joint.projection, standing)
            variants = {
                "narrower": narrower(joint.parameters, centre),
                "wider": wider(joint.parameters),
            }
            for stream, (name, parameters) in enumerate(variants.items(), 1):
                other = Joint(study, joint.space_prior, parameters)
                effort = _BOUNDS_EFFORT * self.effort
                variant = PosteriorSearch(other, self.seed, effort, after=search, stream=stream)
                is_finished &= self._drive(f"{name} bounds", variant)
                if found := by_evidence(variant):
                    bounds[name] = found
        outcome = self._outcome(joint.projection, joint.space_prior, standing, is_finished)
        return replace(outcome, parameters=joint.parameters, bounds=bounds)

    def by_criterion(self, criterion: Criterion) -> Outcome | None:
        projection = criterion.projection
        nominal = np.array([each.nominal for each in self.problem.study.parameters])
        guess = self.known.values[0] if len(self.known) else nominal
        opening = Opening(projection, criterion.roots, guess, Rule(None, 0, "nllh", ""), self.seed)
        if not self._drive("root fits", opening):
            return None
        witnesses = fit_from(
            projection, self.known.choices, self.known.values, self.problem.evaluator
        )
        first = Findings.joined([opening.state.fits, witnesses])
        search = SelectionSearch(criterion, first, nominal, self.seed, self.effort)
        is_finished = self._drive("selection", search)
        if not (standing := by_criterion(search)):
            if is_finished:
                raise InputError(
                    "no submodel could be simulated: check the model with `toposieve score`"
                )
            return None
        outcome = self._outcome(projection, criterion.space_prior, standing, is_finished)
        return replace(outcome, is_whole=search.is_whole)

    def _drive(self, name: str, search: Any) -> bool:
        settings = (self.by, self.effort, self.seed, self.known.choices, self.known.values)
        return self.run.drive(f"rank/{name}", search, settings, self.crew)

    def _outcome(
        self, projection: Projection, prior: SpacePrior, standing: Standing, is_finished: bool
    ) -> Outcome:
        size, parameters = prior.equivalence.members.size, self.problem.study.parameters
        fit = _leading_fit(self.problem, projection, standing)
        return Outcome(
            self.by,
            prior.space,
            size,
            parameters,
            standing,
            fit,
            is_finished,
            best_known=self.known.best,
        )


def _witnesses(problem: Problem, run: Run) -> Findings:
    """The filter may have used another score, so its witnesses are scored again."""
    space, record = space_of(problem), run.store.load("filter")
    if not record or not len(record["witnesses"]["cost"]):
        return Findings.untried(space.root[None][:0], len(problem.study.parameters))
    best = np.argsort(record["witnesses"]["cost"], kind="stable")[:_WITNESSES]
    choices, values = (record["witnesses"][name][best] for name in ("choices", "values"))
    return Findings.confirmed(problem.evaluator, choices, values, np.zeros(len(best)), np.inf)


def _centre(projection: Projection, standing: Standing) -> Floats:
    """Each parameter's posterior median, where it is estimated and matters."""
    samples, box = standing.samples, projection.box
    weights = projection.free(samples.choices) * samples.weights[:, None]
    unit = np.vstack([box.to_unit(samples.values), np.full(weights.shape[1], 0.5)])
    weights = np.vstack([weights, np.full(weights.shape[1], 1e-9)])
    return box.from_unit(np.quantile(unit, 0.5, axis=0, weights=weights, method="inverted_cdf"))


def _leading_fit(problem: Problem, projection: Projection, standing: Standing) -> Fit:
    study, samples, choices = problem.study, standing.samples, choices_of(standing.patterns[0])
    rows = np.argsort((samples.choices != choices).sum(axis=1), kind="stable")[:4]
    fits = fit_from(
        projection,
        np.tile(choices, (len(rows), 1)),
        samples.values[rows],
        problem.evaluator,
        fine=True,
    )
    best = fits.cost.argmin()
    is_normal = all(each.distribution == "normal" for each in study.measurements)
    counts = len(study.measurements), int(projection.free(choices).sum())
    return Fit(
        fits.values[best],
        fits.cost[best],
        fits.chi2[best],
        *counts,
        is_normal and not noise_of(study).is_estimated,
    )


def _publish(problem: Problem, run: Run, settings: dict[str, Any], outcome: Outcome) -> Ranking:
    tables = {"ranking": words.ranking_table(outcome), "support": words.support_table(outcome)}
    samples, summary = outcome.standing.samples, words.summary(outcome)
    results = {"samples": vars(samples), "summary": summary, "complete": outcome.is_finished}
    run.publish("rank", settings, results, tables)
    if run.store.folder and (selection := problem.files.selection):
        choices = choices_of(outcome.standing.patterns[0])
        free = Projection(
            replace(problem.study, parameters=tuple(outcome.parameters)), outcome.space
        ).free(choices)
        estimates = {
            name: outcome.fit.values[i]
            for i, name in enumerate(problem.study.parameter_ids)
            if free[i]
        }
        criteria = {"nllh": outcome.fit.nllh}
        if outcome.by in NAMES:
            criteria[outcome.by] = outcome.standing.score[0] + 2 * (
                outcome.fit.nllh - outcome.standing.details["nllh"][0]
            )
        selection.write_model(
            run.store.folder / BEST_MODEL, outcome.space, choices, estimates, criteria
        )
    draws = pd.DataFrame(samples.values, columns=problem.study.parameter_ids)
    draws.index = pd.Index(
        [";".join(outcome.space.labels(row)) for row in samples.choices], name="kept"
    )
    draws.insert(0, "weight", samples.weights, allow_duplicates=True)
    return Ranking(
        tables["ranking"], tables["support"], draws, "\n\n".join(summary), outcome.is_finished
    )


def _no_answer(run: Run, by: str) -> Ranking:
    """An earlier ranking in the run stays as it is."""
    tables = {
        "ranking": pd.DataFrame(
            columns=["kept", "irrelevant", by.replace("evidence", "log_evidence"), "probability"]
        ),
        "support": pd.DataFrame(columns=["hypothesisId", "probability", "error"]),
    }
    text = "The time limit came before there was any ranking; the same command carries on."
    if run.store.load("rank"):
        text += " The run still holds its earlier ranking."
    elif run.store.folder:
        for name, table in tables.items():
            write_table(table, run.store.folder / f"{name}.tsv")
    return Ranking(tables["ranking"], tables["support"], pd.DataFrame(), text, complete=False)
