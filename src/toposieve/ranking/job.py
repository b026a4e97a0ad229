"""The searches that make up a ranking, driven one after the other."""

import logging
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from toposieve.errors import InputError
from toposieve.filtering.result import Filtering
from toposieve.fitting.findings import Findings
from toposieve.fitting.global_fits import GlobalFits, demands_of, nominal_guess
from toposieve.fitting.projection import Projection
from toposieve.problem.evaluator import Floats
from toposieve.problem.study import Parameter
from toposieve.ranking.criteria import Criterion
from toposieve.ranking.fitting import fit_from
from toposieve.ranking.joint import Joint
from toposieve.ranking.posterior import PosteriorSearch
from toposieve.ranking.selection import SelectionSearch
from toposieve.ranking.space_prior import SpacePrior, choices_of
from toposieve.ranking.standing import Standing, by_criterion, by_evidence
from toposieve.ranking.summary import LeadingFit, Outcome
from toposieve.runs.results import stored
from toposieve.runs.run import Run
from toposieve.runs.search import Search
from toposieve.sampling.priors import narrower, wider
from toposieve.scoring.problem import CompiledProblem
from toposieve.structure.noise import noise_of

_WITNESSES = 16
_BOUNDS_EFFORT = 0.08  # for each other width of the bounds


class RankingJob:
    """Either method gives None if the time limit left no answer."""

    def __init__(
        self, problem: CompiledProblem, prior: SpacePrior, run: Run, effort: float, seed: int
    ) -> None:
        self._problem, self._run = problem, run
        self._prior, self._effort, self._seed = prior, effort, seed
        self._known = _witnesses(problem, prior, run)
        self._is_finished = True

    def by_evidence(self, joint: Joint, vary_bounds: bool) -> Outcome | None:
        known = (self._known.choices, self._known.values) if len(self._known) else None
        search = PosteriorSearch(joint, self._seed, self._effort, known=known)
        self._drive("evidence", search)
        if not (standing := by_evidence(search)):
            return None
        bounds = self._other_bounds(search, standing) if vary_bounds and self._is_finished else {}
        outcome = self._outcome("evidence", joint.projection, standing)
        return replace(outcome, parameters=joint.parameters, bounds=bounds)

    def by_criterion(self, criterion: Criterion) -> Outcome | None:
        projection, known = criterion.projection, self._known
        nominal = np.array([each.nominal for each in self._problem.study.parameters])
        study, roots = self._problem.study, criterion.roots[:8]
        guesses = [np.concatenate([nominal_guess(study, projection), known.values[:4]])] * len(
            roots
        )
        demands = demands_of(study, self._effort)
        opening = GlobalFits(
            "Fitting the root model", study, projection, roots, guesses, demands, self._seed
        )
        if not self._drive("root fits", opening):
            return None
        refitted = fit_from(projection, known.choices, known.values, self._problem.evaluator)
        first = Findings.joined([opening.findings(), refitted])
        search = SelectionSearch(criterion, first, nominal, self._seed, self._effort)
        self._drive(criterion.name, search)
        if standing := by_criterion(search):
            outcome = self._outcome(criterion.name, projection, standing)
            return replace(outcome, is_whole=search.is_whole)
        if self._is_finished:
            raise InputError("no submodel could be simulated: check them with `toposieve score`")
        return None

    def _other_bounds(self, search: PosteriorSearch, standing: Standing) -> dict[str, Standing]:
        joint, found = search.joint, {}
        changes: dict[str, Callable[[Sequence[Parameter]], tuple[Parameter, ...]]] = {
            "narrower": partial(narrower, centre=_centre(joint.projection, standing)),
            "wider": wider,
        }
        for stream, (name, change) in enumerate(changes.items(), 1):
            try:
                other = Joint(self._problem.study, joint.space_prior, change(joint.parameters))
                effort = _BOUNDS_EFFORT * self._effort
                variant = PosteriorSearch(other, self._seed, effort, after=search, stream=stream)
                self._drive(f"{name} bounds", variant)
            except InputError as error:  # these bounds are ours, so the ranking itself stands
                logging.getLogger("toposieve").warning(f"No ranking with {name} bounds: {error}")
                continue
            if result := by_evidence(variant):
                found[name] = result
        return found

    def _drive(self, name: str, search: Search) -> bool:
        settings = (self._effort, self._seed, self._known.choices, self._known.values)
        self._is_finished &= self._run.drive(f"rank/{name}", search, settings)
        return self._is_finished

    def _outcome(self, by: str, projection: Projection, standing: Standing) -> Outcome:
        return Outcome(
            by,
            self._prior.space,
            self._prior.equivalence.members.size,
            self._problem.study.parameters,
            standing,
            _leading_fit(self._problem, projection, standing),
            self._is_finished,
            best_known=self._known.best,
        )


def _witnesses(problem: CompiledProblem, prior: SpacePrior, run: Run) -> Findings:
    """The filter's best, scored again, as it may have used another score."""
    filtering = stored(run.store, Filtering)
    if not filtering or not (witnesses := filtering.witnesses):
        return Findings.untried(prior.space.root[None][:0], len(problem.study.parameters))
    choices, values, cost = witnesses.choices, witnesses.values, witnesses.cost
    best = np.argsort(cost, kind="stable")
    best = best[prior.allows(choices[best])][:_WITNESSES]
    unscored = np.zeros(len(best))
    return Findings.confirmed(problem.evaluator, choices[best], values[best], unscored, np.inf)


def _centre(projection: Projection, standing: Standing) -> Floats:
    """Each parameter's posterior median, where it is estimated and matters."""
    samples, box = standing.samples, projection.box
    weights = projection.free(samples.choices) * samples.weights[:, None]
    unit = np.vstack([box.to_unit(samples.values), np.full(weights.shape[1], 0.5)])
    weights = np.vstack([weights, np.full(weights.shape[1], 1e-9)])
    return box.from_unit(np.quantile(unit, 0.5, axis=0, weights=weights, method="inverted_cdf"))


def _leading_fit(
    problem: CompiledProblem, projection: Projection, standing: Standing
) -> LeadingFit:
    study, samples, choices = problem.study, standing.samples, choices_of(standing.patterns[0])
    nearest = np.argsort((samples.choices != choices).sum(axis=1), kind="stable")[:4]
    repeated = np.tile(choices, (len(nearest), 1))
    fits = fit_from(projection, repeated, samples.values[nearest], problem.evaluator, fine=True)
    best, free = fits.cost.argmin(), np.flatnonzero(projection.free(choices))
    estimates = {study.parameter_ids[each]: fits.values[best, each] for each in free}
    is_normal = all(each.distribution == "normal" for each in study.measurements)
    is_known = is_normal and not noise_of(study).is_estimated
    return LeadingFit(
        estimates, fits.cost[best], fits.chi2[best], len(study.measurements), is_known
    )
