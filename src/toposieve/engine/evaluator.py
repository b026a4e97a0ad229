"""The evaluator of a study's negative log-likelihood."""

from collections.abc import Callable, Collection
from functools import partial

import numpy as np

from toposieve.engine import tables
from toposieve.engine.gauss_newton import GaussNewton
from toposieve.engine.infinities import ByInfinities
from toposieve.engine.likelihood import CompiledLikelihood, study_legs
from toposieve.engine.solver import Device, Processor, solve
from toposieve.engine.twins import with_twins_joined
from toposieve.problem.box import Box
from toposieve.problem.evaluator import (
    SEARCH_RTOL,
    Accuracy,
    Floats,
    LocalModels,
    Mask,
    Rows,
    Scores,
    Status,
)
from toposieve.problem.study import Study


def compile_study(
    study: Study,
    device: Device | None = None,
    unbounded: Collection[str] = (),
    misfit_only: bool = False,
    for_search: bool = False,
) -> "Likelihood":
    """`unbounded` names parameters that will be set to inf, to spare a second compilation.

    With `misfit_only` the cost is χ²/2, or the absolute residuals for Laplace noise, and no more.
    `for_search` fails steady states that take absurdly long, which a fit would otherwise exploit.
    """
    study = with_twins_joined(study)
    build = partial(CompiledLikelihood, study, device or Processor(), misfit_only)
    return Likelihood(study, build, unbounded, for_search)


class Likelihood:
    has_residuals = True

    def __init__(
        self,
        study: Study,
        build: Callable[[bool, Collection[str]], CompiledLikelihood],
        unbounded: Collection[str],
        for_search: bool,
    ) -> None:
        ids, legs = study.parameter_ids, study_legs(study)
        self._for_fits = ByInfinities(ids, legs, partial(build, True), unbounded)
        self._compiled = (
            self._for_fits
            if for_search
            else ByInfinities(ids, legs, partial(build, False), unbounded)
        )
        self._columns, self._none = len(study.measurements), np.empty((0, len(ids)))

    def __call__(
        self,
        values: Floats,
        *,
        limit: Floats | float = np.inf,
        rtol: float = SEARCH_RTOL,
        details: bool = False,
    ) -> Scores:
        compiled = self._compiled.for_values(values)
        limits = limit if compiled.can_exit_early else np.inf
        layers = np.empty((3 * details, len(values), self._columns))
        results = solve(compiled.run, compiled.plan, values, layers, rtol=rtol, limits=limits)
        cost, status = results[:, tables.COST], results[:, tables.STATUS].astype(np.int8)
        # Most batches need none of this, and NumPy is slow to compare with a member of an enum.
        if np.count_nonzero(status | (cost > limit) | ~np.isfinite(cost)):
            solved = status == Status.OK.value
            status[solved & ((cost > limit) | (cost == np.inf))] = Status.OVER_LIMIT.value
            status[solved & ~(cost > -np.inf)] = Status.NOT_A_NUMBER.value
            results[status != Status.OK.value, : tables.CHI2 + 1] = np.inf
        return Scores(cost, results[:, tables.CHI2], status, results[:, tables.STEPS], *layers)

    def reach(self) -> tuple[Rows, Mask]:
        signals = self._for_fits.for_values(self._none).signals
        assert signals
        return signals.model.cells, signals.model.reach

    def local_models(
        self,
        box: Box,
        values: Floats,
        free: Mask,
        accuracy: Accuracy,
        *,
        priors: bool = False,
        hierarchical: bool = True,
    ) -> LocalModels:
        signals = self._for_fits.for_values(values).signals
        assert signals
        return GaussNewton(signals, box, values, free, accuracy, priors, hierarchical)
