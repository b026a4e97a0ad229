"""The searches that make up a ranking, driven one after the other."""

import logging
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from toposieve.errors import InputError, NoLikelihoodError
from toposieve.filtering.result import Filtering
from toposieve.fitting.findings import Findings, by_class
from toposieve.fitting.global_fits import GlobalFits, RootFits, demands_of, nominal_guess
from toposieve.fitting.projection import Projection
from toposieve.fitting.result import Fit, KnownFits
from toposieve.fitting.summary import goodness_of_fit
from toposieve.optimize.multistart import Demands
from toposieve.problem.evaluator import WITNESS_RTOL, Floats
from toposieve.problem.space import Choices
from toposieve.problem.study import Parameter
from toposieve.ranking import runners_up
from toposieve.ranking.criteria import Criterion
from toposieve.ranking.explanations import Explanations
from toposieve.ranking.fitting import fit_from
from toposieve.ranking.joint import Joint
from toposieve.ranking.posterior import PosteriorSearch
from toposieve.ranking.selection import SelectionSearch
from toposieve.ranking.space_prior import SpacePrior, choices_of, nearest_rows
from toposieve.ranking.standing import Standing, by_criterion, by_evidence
from toposieve.ranking.summary import LeadingFit, Outcome
from toposieve.runs.results import stored
from toposieve.runs.run import Run
from toposieve.runs.search import OneRound, Search, Together
from toposieve.sampling.priors import narrower, wider
from toposieve.scoring.problem import CompiledProblem

_MOST_STARTS, _WORTH_A_START = 256, 20.0  # the latter in nllh above the best: a wide mode may win
_OCCAM = (1.0, 6.0)  # the nllh that a loose and a tight parameter cost; the best by either start
_REFITTED, _SEARCHED = 16, 4  # leading classes: locally by evidence, and globally by a criterion
# Shares of the effort, and the leeway in their errors. Of other bounds only the supports are shown.
_FOR_OTHER_BOUNDS, _FOR_A_RUNNER_UP = (0.08, (3.0, 6.0, np.inf)), (0.1, (2.0, 2.0, 2.0))
_NOTHING_SIMULATES = "no submodel could be simulated: check them with `toposieve score`"


class RankingJob:
    """Either method gives None if the time limit left no answer.

    `fits` gathers the best point known of each class, at tight tolerance.
    """

    def __init__(
        self,
        problem: CompiledProblem,
        prior: SpacePrior,
        projection: Projection,
        run: Run,
        effort: float,
        seed: int,
    ) -> None:
        self._problem, self._study, self._run = problem, problem.study, run
        self._prior, self._projection, self._effort, self._seed = prior, projection, effort, seed
        fit, filtering = stored(run.store, Fit), stored(run.store, Filtering)
        self._guesses = KnownFits.joined(projection, fit.known if fit else None)
        self._known = KnownFits.joined(
            projection, self._guesses, filtering.known if filtering else None
        )
        # A filter that never reached its limit has searched just as it would without one.
        is_missed = filtering and filtering.error_factor and not filtering.misfit_only
        self._target = filtering.limit if filtering and is_missed else -np.inf
        self.fits = Findings.untried(self._known.choices[:0], len(self._study.parameters))
        self.is_finished = self._root_is_converged = True

    def by_evidence(self, joint: Joint, vary_bounds: bool) -> Outcome | None:
        others = Explanations(self._study, self._prior, first := self._first_fits(), self._seed)
        self._drive("explanations", others)
        first = Findings.joined([first, *others.state])
        search = PosteriorSearch(joint, self._starts(first), (self._seed, 500), self._effort)
        self._drive("evidence", search)
        if not (standing := by_evidence(search)):
            return self._no_answer()
        self._refit_leaders(standing)
        if standing.is_converged and len(wanted := self._runners_up(joint, standing)):
            alone = self.each_alone(wanted, *_FOR_A_RUNNER_UP)
            standing = runners_up.added(
                standing, joint, wanted, [each.estimate() for each in alone], self.fits
            )
        is_varied = vary_bounds and standing.is_converged and self.is_finished
        bounds = self._other_bounds(joint, standing) if is_varied else {}
        return replace(
            self._outcome("evidence", standing), parameters=joint.parameters, bounds=bounds
        )

    def by_criterion(self, criterion: Criterion) -> Outcome | None:
        first = self._first_fits()
        if first.best == np.inf and not self.is_finished:
            return None
        nominal = nominal_guess(self._study, self._projection)[0]
        search = SelectionSearch(criterion, first, nominal, self._seed, self._effort)
        if self._drive(criterion.name, search):
            # Local fits from neighbours may all have missed an optimum that a leader has alone.
            leaders = search.state.fits[search.ranked()[:_SEARCHED]]
            self.fits.record(leaders)
            if search.take_in(self._search_globally(leaders.choices, Demands(1, 1)).findings()):
                self._drive(f"{criterion.name} again", search)
        if not (standing := by_criterion(search, self.is_finished)):
            return self._no_answer()
        self.fits = search.state.fits
        return replace(self._outcome(criterion.name, standing), is_whole=search.is_whole)

    def each_alone(
        self, choices: Choices, share: float = 1.0, leeway: Sequence[float] | None = None
    ) -> list[PosteriorSearch]:
        """The posterior of each submodel on its own."""
        demands = demands_of(self._study, self._effort * share)
        fitted = self._search_globally(choices, demands if share == 1 else replace(demands, hits=2))
        self._record(fitted.findings())
        searches = [
            PosteriorSearch(
                Joint.of_one(self._study, self._prior.space, row),
                KnownFits.of_one(row, found.others),
                (self._seed, 501, *row.tolist()),
                self._effort * share,
                leeway,
            )
            for row, found in zip(choices, fitted.optima(), strict=True)
        ]
        self._drive("alone", Together(searches, "Estimating single submodels"), choices)
        return searches

    def _first_fits(self) -> Findings:
        """Those of the root model and of the run's other stages, several to a class."""
        roots = RootFits(
            self._study,
            self._projection,
            self._guesses.values,
            self._effort,
            self._seed,
            self._target,
        )
        # Under this name and key, such a filter, or one with estimated noise, has made the search.
        self.is_finished &= self._run.drive("root", roots, [roots.settings, False])
        optima = roots.optima()
        self._root_is_converged = min(optima, key=lambda each: each.best).is_converged
        others = (
            KnownFits.of_one(row, each.others)
            for row, each in zip(roots.choices, optima, strict=True)
        )
        known = KnownFits.joined(self._projection, *others, self._known)
        parts = [known[rows] for rows in np.array_split(np.arange(len(known)), 4)]
        again = OneRound(
            "Scoring known fits", [partial(each.confirmed, self._projection) for each in parts]
        )
        self._drive("known fits", again)
        first = by_class(
            Findings.joined([roots.findings(), *again.results]),
            self._prior.equivalence,
            self._projection,
        )
        first = first[np.flatnonzero(self._prior.allows(first.choices))]
        self.fits.record(first)
        return first

    def _starts(self, fits: Findings) -> KnownFits:
        rows = np.flatnonzero(fits.cost < fits.best + _WORTH_A_START)
        merits = fits.cost[rows] + np.outer(
            _OCCAM, self._projection.free(fits.choices[rows]).sum(1)
        )
        places = merits.argsort(kind="stable").argsort().min(axis=0)
        rows = rows[np.argsort(places, kind="stable")[:_MOST_STARTS]]
        return KnownFits(fits.choices[rows], fits.values[rows])

    def _search_globally(self, choices: Choices, demands: Demands) -> GlobalFits:
        known, guesses = KnownFits.of(self.fits), []
        for row in choices:
            nearest = nearest_rows(known.choices, row, 4)
            guesses.append(
                np.concatenate(
                    [known.values[nearest], nominal_guess(self._study, self._projection)]
                )
            )
        title = "Fitting single submodels"
        search = GlobalFits(
            title, self._study, self._projection, choices, guesses, demands, self._seed
        )
        self._drive("single fits", search, [choices, guesses])
        return search

    def _refit_leaders(self, standing: Standing) -> None:
        """From the samples nearest to each, and from the best fit known."""
        samples, tasks = standing.samples, []
        for row in choices_of(standing.patterns[:_REFITTED]):
            nearest = nearest_rows(samples.choices, row, 6)
            own = (
                self.fits.values[[*self.fits.rows_of(row[None]), self.fits.cost.argmin()]]
                if len(self.fits)
                else samples.values[:0]
            )
            starts = np.concatenate([samples.values[nearest], own[~np.isnan(own).any(axis=1)]])
            tasks.append(
                partial(
                    fit_from, self._projection, np.tile(row, (len(starts), 1)), starts, fine=True
                )
            )
        if self._drive("leaders", refits := OneRound("Fitting the leaders", tasks)):
            self._record(Findings.joined(refits.results))

    def _runners_up(self, joint: Joint, standing: Standing) -> Choices:
        search = runners_up.RunnersUp(joint, standing, KnownFits.of(self.fits), self._seed)
        return search.chosen() if self._drive("runners-up", search) else search.classes[:0]

    def _other_bounds(self, joint: Joint, standing: Standing) -> dict[str, Standing]:
        changes: dict[str, Callable[[Sequence[Parameter]], tuple[Parameter, ...]]] = {
            "narrower": partial(narrower, centre=_centre(joint.projection, standing)),
            "wider": wider,
        }
        samples, (share, leeway), searches = standing.samples, _FOR_OTHER_BOUNDS, {}
        rows = np.random.default_rng(self._seed).choice(
            len(samples.weights), 256, p=samples.weights
        )
        starts = KnownFits(samples.choices[rows], samples.values[rows])
        for stream, (name, change) in enumerate(changes.items(), 502):
            try:
                other = Joint(self._study, joint.space_prior, change(joint.parameters))
            except InputError as error:  # these bounds are ours, so the ranking itself stands
                logging.getLogger("toposieve").warning(f"No ranking with {name} bounds: {error}")
            else:
                searches[name] = PosteriorSearch(
                    other, starts, (self._seed, stream), share * self._effort, leeway
                )
        self._drive("other bounds", Together(list(searches.values()), "Trying other bounds"))
        return {name: found for name, each in searches.items() if (found := by_evidence(each))}

    def _record(self, found: Findings) -> None:
        self.fits.record(by_class(found, self._prior.equivalence, self._projection))

    def _drive(self, name: str, search: Search, key: object = None) -> bool:
        settings = [self._effort, self._seed, self._known.choices, self._known.values, key]
        self.is_finished = self.is_finished and self._run.drive(f"rank/{name}", search, settings)
        return self.is_finished

    def _no_answer(self) -> Outcome | None:
        if self.is_finished:
            unmet = "no parameter values were found that meet the requirements"
            raise NoLikelihoodError(unmet if self._study.requirement_words else _NOTHING_SIMULATES)
        return None

    def _outcome(self, by: str, standing: Standing) -> Outcome:
        leader = choices_of(standing.patterns[0])
        (row,) = self.fits.rows_of(leader[None])
        values = self.fits.values[row] if row >= 0 and self.fits.cost[row] < np.inf else None
        return Outcome(
            by,
            self._prior.space,
            self._prior.equivalence.members.size,
            self._study.parameters,
            standing,
            None
            if values is None
            else _leading_fit(self._problem, self._projection, leader, values),
            self.is_finished,
            self._root_is_converged,
        )


def _centre(projection: Projection, standing: Standing) -> Floats:
    """Each parameter's posterior median, where it is estimated and matters."""
    samples, box = standing.samples, projection.box
    weights = projection.free(samples.choices) * samples.weights[:, None]
    unit = np.vstack([box.to_unit(samples.values), np.full(weights.shape[1], 0.5)])
    weights = np.vstack([weights, np.full(weights.shape[1], 1e-9)])
    return box.from_unit(np.quantile(unit, 0.5, axis=0, weights=weights, method="inverted_cdf"))


def _leading_fit(
    problem: CompiledProblem, projection: Projection, choices: Choices, values: Floats
) -> LeadingFit:
    study, scores = problem.study, problem.evaluator(values[None], rtol=WITNESS_RTOL, details=True)
    estimates = {
        study.parameter_ids[i]: values[i] for i in np.flatnonzero(projection.free(choices))
    }
    remark = goodness_of_fit(study, np.asarray(scores.residuals)[0], len(estimates))
    return LeadingFit(estimates, scores.cost[0], remark)
