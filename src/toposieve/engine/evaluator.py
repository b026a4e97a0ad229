"""The evaluator of a study's negative log-likelihood."""

from collections.abc import Callable, Collection
from functools import partial

import numpy as np
from numpy.typing import NDArray

from toposieve.engine import tables
from toposieve.engine.infinities import ByInfinities
from toposieve.engine.likelihood import CompiledLikelihood, study_legs
from toposieve.engine.solver import Device, Processor, solve
from toposieve.problem.evaluator import SEARCH_RTOL, Floats, Mask, Scores, Slopes, Status
from toposieve.problem.study import Study

_NUDGE = 1e-6  # relative; small enough that the steps rarely change
_COARSE_NUDGE = 1e-2  # large enough that other steps do not matter
_MOST_CELLS = 4_000_000  # of details held at once
_LAPLACE_CORE = 1e-2  # residuals below this are weighted as if the kink were round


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
    return Likelihood(
        study,
        partial(CompiledLikelihood, study, device or Processor(), misfit_only, for_search),
        unbounded,
    )


class Likelihood:
    has_slopes = True

    def __init__(
        self,
        study: Study,
        build: Callable[[Collection[str]], CompiledLikelihood],
        unbounded: Collection[str],
    ) -> None:
        self._compiled = ByInfinities(study.parameter_ids, study_legs(study), build, unbounded)
        self._columns = len(study.measurements)
        self._is_laplace = np.array([each.distribution == "laplace" for each in study.measurements])
        self._logarithmic = np.array([p.scale != "lin" and p.lower > 0 for p in study.parameters])
        spans = np.array([p.upper - p.lower for p in study.parameters])
        self._spans = np.where(np.isfinite(spans), spans, 1)

    def __call__(
        self,
        values: Floats,
        *,
        limit: Floats | float = np.inf,
        rtol: float = SEARCH_RTOL,
        details: bool = False,
    ) -> Scores:
        results, layers = self._solve(values, rtol, limit, details)
        cost, status = results[:, tables.COST], results[:, tables.STATUS].astype(np.int8)
        solved = status == Status.OK
        status[solved & ((cost > limit) | (cost == np.inf))] = Status.OVER_LIMIT
        status[solved & ~(cost > -np.inf)] = Status.NOT_A_NUMBER
        results[status != Status.OK, : tables.CHI2 + 1] = np.inf
        return Scores(cost, results[:, tables.CHI2], status, *layers)

    def slopes(self, values: Floats, free: Mask, *, rtol: float = SEARCH_RTOL) -> Slopes:
        known = not self._compiled.for_values(values).fits_sigmas
        terms = self._columns * (1 if known else 2)
        slopes = Slopes(
            np.zeros((len(values), terms)), np.zeros((len(values), free.shape[1], terms))
        )
        chunk = max(
            1, _MOST_CELLS // (3 * self._columns * (1 + int(free.sum(axis=1).max(initial=0))))
        )
        for first in range(0, len(values), chunk):
            rows = slice(first, first + chunk)
            self._fill(
                values[rows], free[rows], rtol, slopes.residuals[rows], slopes.jacobian[rows]
            )
        is_plain = known and not self._is_laplace.any()
        return Slopes(slopes.residuals, slopes.jacobian.transpose(0, 2, 1), is_plain)

    def _solve(
        self, values: Floats, rtol: float, limit: Floats | float = np.inf, details: bool = True
    ) -> tuple[NDArray, NDArray]:
        compiled = self._compiled.for_values(values)
        limits = limit if compiled.can_exit_early else np.inf
        layers = np.empty((3 * details, len(values), self._columns))
        wanted = np.ones((len(values), len(compiled.plan.segments)), bool) if details else None
        options: dict = {"rtol": rtol, "limits": limits, "wanted": wanted}
        return solve(compiled.run, compiled.plan, values, layers, **options), layers

    def _fill(
        self, values: Floats, free: Mask, rtol: float, residuals: Floats, by_parameter: Floats
    ) -> None:
        """Forward differences between solves that take the same steps."""
        rows, columns = np.nonzero(free)
        own = values[rows, columns]
        logarithmic = self._logarithmic[columns]
        size, span = np.where(logarithmic, 1, abs(own)), self._spans[columns]
        near_zero = np.clip(10 * size, 1e-6 * span, 1e-2 * span)
        nudges = _NUDGE * np.where(logarithmic, 1, np.maximum(size, near_zero))

        def nudged(which: NDArray | slice) -> Floats:
            moved = values[rows[which]]
            shift = nudges[which] * np.where(logarithmic[which], own[which], 1)
            moved[np.arange(len(moved)), columns[which]] += shift
            return moved

        results, layers = self._solve(np.concatenate([values, nudged(slice(None))]), rtol)
        prints = np.where(
            np.isfinite(results[:, tables.COST]),
            results[:, tables.FINGERPRINTS :].sum(axis=1),
            np.nan,
        )
        prints[results[:, tables.STATUS] != 0] = np.nan
        (base_prints, prints), (base, moved) = (
            np.split(prints, [len(values)]),
            np.split(layers, [len(values)], 1),
        )
        strayed = np.flatnonzero((prints != base_prints[rows]) & ~np.isnan(base_prints[rows]))
        if len(strayed):  # over the edge of a rung; the other direction will not be
            nudges[strayed] *= -1
            results, moved[:, strayed] = self._solve(nudged(strayed), rtol)
            prints[strayed] = results[:, tables.FINGERPRINTS :].sum(axis=1)
        usable = prints == base_prints[rows]
        strayed = strayed[~usable[strayed] & ~np.isnan(prints[strayed]) & (own[strayed] != 0)]
        if len(strayed):  # on the very edge, as round values can be
            nudges[strayed] = _COARSE_NUDGE * size[strayed]
            results, moved[:, strayed] = self._solve(nudged(strayed), rtol)
            usable[strayed] = results[:, tables.STATUS] == 0
        with np.errstate(all="ignore"):
            weighted, slopes = self._least_squares(base, moved, rows, residuals.shape[1])
            slopes /= nudges[:, None]
        usable &= np.isfinite(slopes).all(axis=1)
        by_parameter[rows[usable], columns[usable]] = slopes[usable]
        residuals[:] = np.where(np.isnan(base_prints)[:, None], 0, weighted)

    def _least_squares(
        self, base: Floats, moved: Floats, rows: NDArray, terms: int
    ) -> tuple[Floats, Floats]:
        """Residuals and their changes, weighted as in Fisher scoring."""
        r = base[tables.RESIDUALS]
        weight = np.where(self._is_laplace, np.maximum(abs(r), _LAPLACE_CORE) ** -0.5, 1)
        if terms == self._columns:
            return r * weight, (moved[tables.RESIDUALS] - r[rows]) * weight[rows]
        widening = moved[tables.SIGMAS] / base[tables.SIGMAS][rows]
        shift = (moved[tables.RESIDUALS] * widening - r[rows]) * weight[rows]
        # The cost's slope in log σ is 1 - misfit. This curvature makes its Newton step exact.
        misfit = np.where(self._is_laplace, abs(r), r * r)
        far = np.maximum(misfit, 1.001)
        stiffness = np.sqrt(np.where(self._is_laplace, 1, 2) * (far - 1) / np.log(far))
        return (
            np.hstack([r * weight, (1 - misfit) / stiffness]),
            np.hstack([shift, (widening - 1) * stiffness[rows]]),
        )
