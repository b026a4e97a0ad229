"""The evidence of chosen submodels, each on its own: a check on a ranking."""

import logging
from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from toposieve.errors import InputError
from toposieve.fitting.viability import likelihood_rule
from toposieve.problem.space import Choices, Subspace
from toposieve.ranking.joint import Joint
from toposieve.ranking.posterior import PosteriorSearch
from toposieve.ranking.space_prior import SpacePrior
from toposieve.ranking.standing import by_evidence
from toposieve.ranking.viable_mass import ViableMass
from toposieve.runs.execution import Execution
from toposieve.runs.run import Run
from toposieve.sampling.smc import pooled
from toposieve.scoring.naming import named_choices
from toposieve.scoring.problem import CompiledProblem
from toposieve.scoring.running import check_effort, run_of, space_of


def evidence(
    problem: CompiledProblem,
    submodels: Iterable[str | Iterable[str]],
    *,
    by_volume: bool = False,
    effort: float = 1.0,
    seed: int = 0,
    workers: int | None = None,
    time_limit: float | None = None,
    scheduler: Any = None,
    device: str = "cpu",
) -> pd.DataFrame:
    """`log_evidence` and its standard `error` for each submodel, named as in a `kept` cell.

    `by_volume` adds the viable volume times the mean likelihood in it, as a log. That leaves out
    what is not viable, so it should equal `log_evidence` plus the log of `viable_share`.

    The same `seed` gives the same result, on any number of `workers` (by default all cores).
    After `time_limit` seconds it gives what is known. `scheduler` is
    the address or client of a Dask cluster, and `device` is "cpu" or "cuda".
    """
    execution = Execution(workers, time_limit, scheduler, device)
    space = space_of(problem)
    check_effort(effort)
    wanted = [
        named_choices(space, each)
        for each in ([submodels] if isinstance(submodels, str) else submodels)
    ]
    if outside := [";".join(space.labels(each)) for each in wanted if not space.contains(each)]:
        raise InputError(*(f"the submodel '{name}' is not in the model space" for name in outside))
    rows = []
    with run_of(problem, None, execution, problem.builder()) as run:
        for index, choices in enumerate(wanted):
            search = PosteriorSearch(_alone(problem, choices), seed, effort, stream=3 + index)
            if not run.drive(f"evidence/{index}", search):
                logging.getLogger("toposieve").warning(
                    f"The time limit cut submodel {index + 1} short."
                )
            row = {"kept": ";".join(space.labels(choices)), "log_evidence": np.nan, "error": np.nan}
            if found := search.estimate():
                row |= {"log_evidence": found.log_evidence, "error": found.log_evidence_error}
                row |= _by_volume(problem, search, choices, seed, run) if by_volume else {}
            rows.append(row)
    return pd.DataFrame(rows)


def _alone(problem: CompiledProblem, choices: Choices) -> Joint:
    hypotheses = tuple(replace(each, prior=0.5) for each in space_of(problem).hypotheses)
    only = Subspace("only", tuple((each,) for each in choices.tolist()))
    space = replace(space_of(problem), hypotheses=hypotheses, subspaces=(only,))
    return Joint(problem.study, SpacePrior(problem.study, space))


def _by_volume(
    problem: CompiledProblem, search: PosteriorSearch, choices: Choices, seed: int, run: Run
) -> dict[str, float]:
    standing, rule = by_evidence(search), likelihood_rule(problem.study, space_of(problem))
    assert standing
    if rule.misfit_only:  # that limit is not one on the likelihood
        rule = replace(rule, base=None)
    limit, samples = rule.limit(standing.best_seen), standing.samples
    share = float(samples.weights @ (problem.evaluator(samples.values).cost <= limit))
    mass = ViableMass(search.joint, choices, samples.values, limit, seed)
    if not run.drive("volume", mass, choices):
        return {}
    log, error = pooled(np.array(mass.state.logs))
    return {"by_volume": log, "by_volume_error": error, "viable_share": min(share, 1)}
