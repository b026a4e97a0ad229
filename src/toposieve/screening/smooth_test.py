"""Neyman's smooth test (1937), for the distances of rows from an invariant's surface.

Noise scatters the rows to both sides, while a wrong model leaves neighbouring rows on the same
side. So a few smooth patterns in the distances hold most of a misfit, and little of the noise.

The patterns are those that the coefficients can make, and the smoothest of the rest. The statistic
is the part of the fitted distances that lies in their span. Given the face of the cone on which
the fit ends, it is χ² with the dimensions that this face leaves (Al Mohamad et al. 2020).

That needs distances without bias, which are therefore orthogonal ones. Patterns are functions of
each row's foot on the surface, which noise across the surface does not move.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import chdtri

from toposieve.problem.evaluator import Floats, Mask
from toposieve.screening.misfit import Misfit, monomials

# How many further patterns to test. Nobody knows how smooth a misfit is, so the count doubles from
# test to test (Baraud et al. 2003). What is rougher still is left to the misfit itself.
_RUNGS = (1, 2, 4, 8, 16)
_CENTRES = 2 * _RUNGS[-1]  # of the kernels that the patterns are made of
# A row's distance is normal if the surface has no centre of curvature, and no point halfway to
# another of its sheets, within this many standard deviations. They hold 95% of the noise.
_REACH = 2.0
_FOLDING = 2 / np.pi  # the χ² that two sheets, at ±E|z|, save on a row and can spend on a pattern
_LOG_BIAS = 0.5  # noise of mean 1, rather than of median 1, shifts a logarithm by this times σ²
_PROJECTIONS, _OFF_SURFACE = 3, 0.1  # Newton's steps to a foot, and the miss that adds 1% to χ²
_FAINTEST = 1e-6  # a pattern that is a smaller share of its functions than this is rounding
_MOST_REFITS, _SETTLED = 12, 0.1  # a step that moves the distances by less, in χ², is the last


class ChiSquare(NamedTuple):
    """For a true model and a noise level of 1, `statistic` is at most χ² with `freedom`."""

    statistic: float
    freedom: float


class _Feet(NamedTuple):
    places: Floats
    errors: Floats
    normals: Floats  # the change in the logarithms that one unit of noise makes across the surface
    gaps: Floats  # from each foot to its row, less what curvature adds on average
    slopes: Floats  # of the distances, by the coefficients
    wobbles: Floats  # the variance of what curvature adds, over that of the noise
    is_sound: Mask


def smooth_tests(misfit: Misfit, b: Floats, least: float) -> list[ChiSquare]:
    """One for each rung that has twice as many rows as patterns. `b` reaches the misfit `least`.

    At high noise that `b` is biased, so it is refitted to the orthogonal distances, and the weakest
    tests on the way count. The stated noise level plays no part.
    """
    count, places = misfit.logs.shape[1], misfit.logs
    level, found = np.sqrt(least / count) + 1e-15, []
    for _ in range(_MOST_REFITS):
        feet = _feet(misfit, b, places, level)
        if (sound := feet.is_sound).sum() < count / 2:
            return []
        places, doubt = np.where(sound, feet.places, misfit.logs), 0.0
        if len(misfit.rays) > 2:  # with one ratio to fit, it cannot place two sheets
            doubt = _FOLDING * np.sum(~sound | _is_folded(misfit, b, feet, level))
        feet = _Feet(*(each.compress(sound, axis=-1) for each in feet))
        # The length of b is fixed by keeping the mean length of the gradient.
        normal = (feet.slopes * (misfit.invariant.exponents @ feet.normals)).mean(axis=1)
        old, distances = b / (normal @ b), feet.slopes + normal[:, None] * feet.gaps
        if (weights := misfit.weights(distances / level / count, normal)) is None:
            break
        b, steps = weights @ misfit.rays, misfit.rays - np.outer(misfit.rays @ normal, old)
        steps /= np.linalg.norm(misfit.rays @ feet.slopes, axis=1, keepdims=True) + 1e-150
        # The feet miss the surface a little, as the noise has it: no pattern may be made of that.
        blur = 10 * np.sqrt(np.mean((old @ feet.slopes) ** 2)) * feet.errors.max()
        moves, face, residuals = steps @ feet.slopes, weights > 0, b @ distances
        own, fitted = _whitening(moves, blur) @ moves, _whitening(moves[face], blur) @ steps[face]
        freedom = max(len(own) - len(fitted), 0) + doubt + _bias(misfit, feet, fitted, level)
        further = _smoothest(feet.places, own, blur)[: max(len(residuals) // 2 - len(own), 0)]
        sums = np.sum((own @ residuals) ** 2) + np.cumsum((further @ residuals) ** 2)
        found.append([ChiSquare(sums[k - 1], freedom + k) for k in _RUNGS if k <= len(further)])
        is_harmless = strength(found[-1]) < level**2 / 2  # the misfit itself would fail first
        if is_harmless or np.sum((old @ distances - residuals) ** 2) < _SETTLED * level**2:
            break
        level = np.sqrt(np.mean(residuals**2)) + 1e-15
    return min(found, key=strength, default=[])


def strength(tests: list[ChiSquare]) -> float:
    """The variance of the noise below which one of them is significant at 1%."""
    return max((each.statistic / chdtri(each.freedom, 0.01) for each in tests), default=0)


def _feet(misfit: Misfit, b: Floats, places: Floats, level: float) -> _Feet:
    """Newton's steps from `places` to the point of the surface that is nearest to each row."""
    logs, errors, exponents = misfit.logs, misfit.errors, misfit.invariant.exponents
    size = len(logs)
    with np.errstate(all="ignore"):
        for step in range(_PROJECTIONS + 1):
            y = monomials(misfit.invariant, places)
            gradients = (exponents.T * b) @ y * errors
            lengths = np.sqrt(np.sum(gradients**2, axis=0))
            normals, slopes = gradients / lengths, y / lengths
            off, gaps = b @ slopes, np.sum((logs - places) / errors * normals, axis=0)
            if step < _PROJECTIONS:  # fmin and fmax also replace NaN
                places = logs - np.fmax(np.fmin((off + gaps) * normals * errors, 3), -3)
        products = (exponents.T[:, None] * exponents.T * b * level).reshape(size**2, -1)
        hessians = (products @ slopes).reshape(size, size, -1) * errors * errors[:, None]
        # The trace and the squared norm of the Hessian within the surface.
        mixed = np.sum(hessians * normals, axis=1)
        across = np.sum(mixed * normals, axis=0)
        bend = np.trace(hessians) - across
        squares = np.sum(hessians**2, axis=(0, 1)) - 2 * np.sum(mixed**2, axis=0) + across**2
        is_sound = (np.abs(off) < _OFF_SURFACE * level) & (squares < _REACH**-2)
        gaps = gaps - 0.5 * level * bend
    return _Feet(places, errors, normals * errors, gaps, slopes, squares / 2, is_sound)


def _is_folded(misfit: Misfit, b: Floats, feet: _Feet, level: float) -> Mask:
    """The rows near which the surface has another sheet."""
    step = 2 * _REACH * level * np.where(feet.is_sound, feet.normals, 0)
    above, below = (b @ monomials(misfit.invariant, feet.places + x) for x in (step, -step))
    return (above <= 0) | (below >= 0)


def _bias(misfit: Misfit, feet: _Feet, fitted: Floats, level: float) -> float:
    """The χ² that noise of second order may add to the patterns.

    `fitted` are the changes of b that were free, with orthonormal effects. If a share ρ of such an
    effect is only the noise of the feet, the fit follows that noise and strays from the truth by
    ρ/(1 - ρ), as with weak instruments (Bekker 1994). Sampling blurs ρ by 1/√rows.
    """
    exponents, slopes = misfit.invariant.exponents, feet.slopes
    across = slopes * (exponents @ feet.normals)
    along = -across @ across.T
    for powers, errors in zip(exponents.T, feet.errors, strict=True):
        along += np.outer(powers, powers) * (slopes * errors**2 @ slopes.T)
    shares = (np.linalg.eigvalsh(fitted @ along @ fitted.T) * level**2).clip(0, 1)
    straying = shares / np.maximum(1 - shares, len(feet.gaps) ** -0.5)
    shifts = _LOG_BIAS * level * feet.errors.max(axis=0)
    return straying.sum() + feet.wobbles.sum() + shifts @ shifts


def _smoothest(places: Floats, own: Floats, blur: float) -> Floats:
    """Orthonormal functions of `places`, orthogonal to `own`, the smoothest first.

    They are made of Gaussian bumps, as wide as the typical distance between two rows.
    """
    spread = places - places.mean(axis=1, keepdims=True)
    width = np.sqrt(2 * np.sum(spread**2) / spread.shape[1]) + 1e-9
    spread /= width
    halves = np.sum(spread**2, axis=0) / 2
    order = np.argsort(halves)  # so that the order of the rows and columns changes nothing
    centres = order[np.linspace(0, len(order) - 1, min(_CENTRES, len(order))).astype(int)]
    bumps = np.exp(spread[:, centres].T @ spread - halves - halves[centres, None])
    bumps /= np.linalg.norm(bumps, axis=1, keepdims=True)
    bumps -= bumps @ own.T @ own
    return _whitening(bumps, blur / width)[: _RUNGS[-1]] @ bumps


def _whitening(functions: Floats, faintest: float) -> Floats:
    """Their orthonormal combinations, the strongest first. Each function had a length of 1."""
    squares, vectors = np.linalg.eigh(functions @ functions.T)
    kept = np.flatnonzero(squares > max(faintest, _FAINTEST) ** 2 * len(functions))[::-1]
    return (vectors[:, kept] / np.sqrt(squares[kept])).T
