"""Notices that states which are too faint for error control have begun to multiply.

The experiment is then solved in depth. There only what doubles cannot hold is faint, and the solve
fails if that could grow back before the end.
"""

from collections.abc import Sequence
from functools import reduce
from operator import or_

from toposieve.engine import tableau, tables
from toposieve.engine.elementary import absolute, maximum, minimum
from toposieve.engine.rosenbrock import Rosenbrock
from toposieve.engine.slots import Layout, Slot
from toposieve.engine.statements import Assign, IfAny, Routine, Statement, only_where
from toposieve.problem.evaluator import Status
from toposieve.problem.expression import INFINITY, ONE, ZERO, Expr, where

_NOW, _BEGIN, _DEEP = Slot.NOW.symbol, Slot.BEGIN.symbol, Slot.DEEP.symbol
FALLEN = 10  # a state has fallen if its peak is this many times its faint level
_COARSE_GROWTH = 0.5  # e-foldings in a step, beyond which growth needs error control
_LONG_GROWTH = 10  # e-foldings since the last jump; a chain that fills up from 0 has fewer
_WHOLE_RANGE = 600  # e-foldings from the least double to a size that matters
_FEWEST_STEPS = 8  # across a period, so that a spell of growth cannot fall within one


class Regrowth:
    """`faint` has the level below which each state that may multiply is faint."""

    def __init__(
        self, method: Rosenbrock, faint: dict[int, Expr], peaks: Sequence[Expr], layout: Layout
    ) -> None:
        self._method, self._faint, self._peaks = method, faint, peaks
        self.since, self.has_sunk = layout.scalar("since"), layout.scalar("has_sunk")
        self._is_suspect = layout.scalar("is_suspect")

    def longest_step(self) -> Expr:
        longest = (Slot.END.symbol - _BEGIN) / _FEWEST_STEPS
        return where(self.has_sunk if self._faint else ZERO, longest, INFINITY)

    def check(self) -> list[Statement]:
        """Cheap signs decide whether to look for a growing mode, which spoils the LU factors."""
        if not self._faint:
            return []
        m = self._method
        share = _LONG_GROWTH * m.h / (m.t - self.since)
        exponential = where(share < 1, 1 + maximum(share, _COARSE_GROWTH), INFINITY)
        # A diagonal entry is 1/pivot, and the pivot 1/(γh) less the rate of feeding on itself.
        coarse = m.h / (1 / tableau.GAMMA - _COARSE_GROWTH)
        sunk, signs, faint = [], [], []
        for i, level in self._faint.items():
            old, new = absolute(m.old.items[i]), absolute(m.new.items[i])
            faint.append((minimum(old, new) < level) & maximum(old, new))
            has_fallen = self._peaks[i] > FALLEN * level
            grows = (m.lu.entries[i, i] > coarse) | (new > old * exponential)
            sunk.append(has_fallen & (new < level) & new)
            signs.append((old < level) & old & (grows | (has_fallen & (new > level))))
        has_sunk = reduce(or_, sunk) | (_DEEP & self.has_sunk)
        is_suspect = reduce(or_, signs) | (has_sunk & (Slot.STOP.symbol <= _NOW))
        is_suspect = where(_DEEP, has_sunk, is_suspect)
        accepted = Slot.ACCEPTED.symbol
        values = {self.has_sunk: where(accepted, has_sunk, self.has_sunk)}
        look: list[Statement] = [
            Assign(values | {self._is_suspect: accepted & is_suspect}),
            IfAny(self._is_suspect, [Routine(self._growing_mode())]),
        ]
        return [
            Assign({self._is_suspect: accepted & reduce(or_, faint, self.has_sunk)}),
            IfAny(self._is_suspect, [Routine(look)]),
        ]

    def _growing_mode(self) -> list[Statement]:
        """If the faint states grow by themselves, their block has a negative pivot."""
        m = self._method
        shifted = {m.lu.entries[i, i]: -INFINITY for i in range(m.size)}
        own = [m.lu.entries[i, i] for i in self._faint]
        slowest = where(_DEEP, _WHOLE_RANGE / (Slot.END.symbol - m.t), 1 / (_NOW - _BEGIN))
        for entry, (i, level) in zip(own, self._faint.items(), strict=True):
            exists = m.new.items[i] | (_DEEP & self._peaks[i])
            takes_part = (absolute(m.old.items[i]) < FALLEN * level) & exists
            shifted[entry] = where(takes_part, entry - slowest, -INFINITY)
        return [
            m.linearise,
            Assign(shifted),
            _report(self._is_suspect & reduce(or_, [entry > 0 for entry in own])),
            m.factor,
            _report(self._is_suspect & reduce(or_, [entry < 0 for entry in own])),
        ]


def _report(regrows: Expr) -> Statement:
    status = Slot.STATUS.symbol
    verdict = where(_DEEP, Status.UNDERFLOW, tables.AGAIN)
    values = {_DEEP: ONE, status: verdict, Slot.ATTEND.symbol: ONE}
    return Assign(only_where(regrows & (status >= 0), values))
