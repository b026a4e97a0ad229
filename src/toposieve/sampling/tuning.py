"""How long the steps of each kind of move are, and how many turns each kind gets.

Which moves carry far differs widely between models, so they get turns by how they have done.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from toposieve.problem.evaluator import Floats, Mask, Rows
from toposieve.sampling.non_centred import Target
from toposieve.sampling.reference import Reference

_ACCEPTANCE = 0.3
_WELL_KNOWN = 0.1  # the weight of a non-centred coordinate, as any reference suits it
_STEADFAST = 0.35  # the share of the first odds: a move may suit a few particles that no other does
# Of each kind of move, at first and on the way from the prior, which gives no shape to follow.
_ODDS = {
    "glide": (0.27, 0.4),
    "linear_glide": (0.08, 0.1),
    "stride": (0.1, 0.25),
    "nudge": (0.2, 0.0),
    "shift": (0.1, 0.025),
    "slide": (0.1, 0.1),
    "switch": (0.05, 0.0),
    "switch_alone": (0.05, 0.075),
    "switch_and_glide": (0.05, 0.05),
}
MOVES = tuple(_ODDS)
_OFTEN = 5  # times that a switch must have turned, to have its full say in the odds


@dataclass
class Tuning:
    """The logs of step sizes, and how well the moves have done."""

    nudge: Floats  # by component
    shift: Floats  # (components, coordinates)
    glide: Floats  # (2 kinds, coordinates)
    turns: Floats  # like `Proposals.odds`
    travel: Floats  # (2, kinds, coordinates and switches): the squared distances covered
    stride: Floats = field(default_factory=lambda: np.full(1, -1.0))
    jump_rate: float = 0.5  # the share of fresh draws that are accepted

    @classmethod
    def first(cls, reference: Reference) -> "Tuning":
        (count, size), kinds = reference.deviations.shape, len(_ODDS)
        steps = (
            np.full(count, -np.log(size + 1) / 2),
            np.zeros((count, size)),
            np.full((2, size), -2.5),
        )
        return cls(
            *steps, np.zeros((2, kinds)), np.zeros((2, kinds, size + reference.log_odds.shape[1]))
        )


def odds_of_moves(target: Target, tunings: Sequence[Tuning], from_prior: bool = False) -> Floats:
    """Those that maximise the product of all coordinates' speeds, so that none is left behind."""
    first = np.array([each[from_prior] for each in _ODDS.values()])
    first[-3:] *= ((target.posterior.odds > 0).sum(axis=1) > 1).any()
    first /= first.sum()
    odds, size = np.tile(first, (2, 1)), len(target.posterior.columns)
    for phase, own in enumerate(odds if tunings else ()):
        turns = np.maximum(np.sum([each.turns[phase] for each in tunings], axis=0), 1)
        travel = np.sum([each.travel[phase] for each in tunings], axis=0)
        totals, speeds = travel.sum(axis=0), travel / turns[:, None]
        weights = np.r_[interest(target) * (totals[:size] > 0), (totals[size:] / _OFTEN).clip(0, 1)]
        for _ in range(30 if weights.any() else 0):
            own *= speeds @ (weights / (own @ speeds + 1e-300)) / weights.sum()
    return (1 - _STEADFAST) * odds + _STEADFAST * first


def interest(target: Target) -> Floats:
    return np.where(target.coordinates.relative, _WELL_KNOWN, 1)


def adapt(logs: Floats, places: Rows, moved: Mask, gain: float) -> None:
    """The step sizes at `places` were tried, and some `moved`."""
    trials = np.bincount(places, minlength=len(logs))
    logs += gain * np.bincount(places, moved - _ACCEPTANCE, len(logs)) / (trials + 2)
    logs.clip(-25, 1, out=logs)
