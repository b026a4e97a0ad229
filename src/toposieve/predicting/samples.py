"""Posterior samples for a run: its ranking's, or else new ones that start from its fits."""

import logging
from collections.abc import Iterable

import numpy as np

from toposieve.engine.building import on_device
from toposieve.errors import InputError
from toposieve.filtering.result import Filtering
from toposieve.fitting.result import KnownFits
from toposieve.predicting.ensemble import Ensemble, best_ensemble
from toposieve.predicting.unseen import with_unseen
from toposieve.problem.space import Choices
from toposieve.profiling.result import Profile
from toposieve.profiling.starts import best_fits, chosen_submodel, known_fits, refuse_withheld
from toposieve.ranking.joint import Joint
from toposieve.ranking.posterior import PosteriorSearch
from toposieve.ranking.result import Ranking
from toposieve.ranking.space_prior import SpacePrior
from toposieve.ranking.standing import by_evidence
from toposieve.runs.execution import Execution
from toposieve.runs.results import stored
from toposieve.runs.run import Run
from toposieve.runs.store import Store
from toposieve.scoring.problem import CompiledProblem
from toposieve.scoring.running import space_of
from toposieve.sentences import listed

_MOST_STARTS = 64
_LEEWAY = (3.0, 3.0, 3.0)  # on a ranking's errors, since bands need no precise evidence
_log = logging.getLogger("toposieve")


def posterior_samples(
    store: Store,
    problem: CompiledProblem,
    kept: str | Iterable[str] | None,
    execution: Execution,
    seed: int,
) -> Ensemble | None:
    """None if the time limit came first."""
    refuse_withheld(store)
    filtering, ranking = stored(store, Filtering), stored(store, Ranking)
    ensemble, space = best_ensemble(filtering, ranking), space_of(problem)
    if not problem.study.measurements or (filtering and filtering.custom_score and not ranking):
        if ensemble is None or kept is not None:
            raise InputError(f"{store.folder}: without data, it takes all the viable submodels")
        _log.warning("The bands span one witness of each viable class, as no data were fitted.")
        return ensemble
    if kept is None and ranking and ensemble and ensemble.kind == "posterior samples":
        if not ranking.converged:
            _log.warning("The run's ranking has not converged, so neither have these bands.")
    else:
        with execution.open(store.folder, on_device(problem.builder())) as run:
            if kept is not None or not (filtering or ranking):
                return _of_one(run, problem, chosen_submodel(store, space, kept), seed)
            joint = Joint(problem.study, SpacePrior(problem.study, space))
            ensemble = _sampled(run, joint, known_fits(store, joint.projection), seed)
    return ensemble and with_unseen(ensemble, problem.study, space, np.random.default_rng(seed))


def _of_one(run: Run, problem: CompiledProblem, choices: Choices, seed: int) -> Ensemble | None:
    space = space_of(problem)
    if space.hypotheses:
        kept = listed(space.labels(choices)) or "nothing"
        _log.info(f"This is for the submodel that keeps {kept}, and no other.")
    if not len(values := best_fits(run, problem, choices, True, 1.0, seed).values):
        return None
    profile = stored(run.store, Profile)
    if profile and np.array_equal(profile.optimum.choices[0], choices):
        values = np.concatenate([profile.optimum.values, values])
    joint = Joint.of_one(problem.study, space, choices)
    return _sampled(run, joint, KnownFits.of_one(choices, values), seed)


def _sampled(run: Run, joint: Joint, fits: KnownFits, seed: int) -> Ensemble | None:
    search = PosteriorSearch(joint, fits[:_MOST_STARTS], (seed, 700), leeway=_LEEWAY)
    settings = [joint.space_prior.odds, fits[:_MOST_STARTS], seed]
    has_ended = run.drive("predict", search, settings)
    if not (standing := by_evidence(search)):
        if has_ended:
            raise InputError("no submodel could be simulated: check them with `toposieve score`")
        return None
    if not (has_ended and standing.is_converged):
        remedy = "" if has_ended else " The same command carries on."
        _log.warning(f"The sampling has not converged, so neither have these bands.{remedy}")
    draws = standing.samples
    return Ensemble(draws.values, draws.choices, draws.weights, "posterior samples")
