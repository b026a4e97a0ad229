"""Decides when a lane has reached the steady state that its dynamics lead to."""

from functools import reduce
from operator import and_, or_

from toposieve.engine.elementary import maximum, minimum
from toposieve.engine.rosenbrock import Rosenbrock
from toposieve.engine.slots import Layout, Slot
from toposieve.engine.statements import Assign, ForEach, IfAny, Routine, Statement
from toposieve.engine.switches import Switches
from toposieve.problem.evaluator import Status
from toposieve.problem.expression import INFINITY, ONE, ZERO, Expr, Operand, substitution, where

_NOW = Slot.NOW.symbol
# Rates are relative to the system's fastest one, and times to its inverse.
_AT_REST = 1e-12
_LATE = 1e10
_HORIZON = 1e14  # doubles cannot follow anything slower
# Change relative to a state's peak, while the time grows by a factor of e.
_DRIFT_WHEN_LATE, _DRIFT_AT_HORIZON = 1e-3, 0.03
_LAST_SWITCH = 1e9  # in the model's own time, for inputs whose moment is not known ahead


class SteadyState:
    def __init__(
        self, method: Rosenbrock, switches: Switches, layout: Layout, equilibrates: bool
    ) -> None:
        self._method = method
        # Whether nothing lies ahead but the steady state.
        ahead = minimum(Slot.STOP.symbol, Slot.WAKE.symbol)
        self.is_sought = ~(ahead < INFINITY) if equilibrates else ZERO
        awaits_time = switches.awaits_time or method.is_forced
        self._may_end = self.is_sought & (method.t > _LAST_SWITCH if awaits_time else ONE)
        names = ("fastest_so_far", "motion", "drift", "is_late")
        self.fastest_so_far, self.motion, self._drift, self._is_late = map(layout.scalar, names)
        self.outruns_growth = layout.scalar("outruns_growth")
        # A linear network without negative flows cannot oscillate for ever. If it is stable, a few
        # very long implicit steps solve for its end state, and how they get there does not matter.
        self._is_network = ZERO
        if method.is_linear and equilibrates and not switches.located:
            hoisted = substitution({slot.name: f for slot, f in method.hoist.hoisted.items()})
            flows = [hoisted(f) >= 0 for (i, j), f in method.jacobian.items() if i != j]
            self._is_network = method.hoist(reduce(and_, flows, ONE))
        self.is_direct = self._is_network & self.is_sought

    def horizon(self) -> Expr:
        rate = maximum(self.fastest_so_far, self._method.fastest_rate)
        return where(self._may_end & ~self.is_direct, _HORIZON / rate, INFINITY)

    def before_step(self, end: Expr) -> dict[Expr, Operand]:
        late = maximum(self.horizon() * (_LATE / _HORIZON), Slot.PATIENCE.symbol)
        return {
            self.fastest_so_far: maximum(self.fastest_so_far, self._method.fastest_rate),
            self._is_late: end >= minimum(late, self.horizon()),
            self.motion: 0,
            self._drift: 0,
        }

    def measure_drift(self, size: Expr) -> Statement:
        m = self._method
        drift = {self._drift: self._drift + ((m.new.each - m.old.each) / size) ** 2}
        return IfAny(self._is_late, [ForEach(m.size, drift)])

    def verdict(self) -> tuple[Expr, Expr]:
        """After an accepted step: whether the state rests, and else the status if it never will."""
        m = self._method
        stiffness = m.h * self.fastest_so_far
        most = minimum(where(self.is_direct, 1e-3, 1), _AT_REST * stiffness / Slot.RTOL.symbol)
        is_still = self.motion <= m.size * most**2
        at_rest = is_still & ((stiffness >= 1) | (2 * m.h >= m.t)) & self._may_end
        at_horizon = self.horizon() <= _NOW
        allowed = where(at_horizon, _DRIFT_AT_HORIZON, _DRIFT_WHEN_LATE) * m.h / _NOW
        drifts = self._is_late & (self._drift > allowed**2) & ~at_rest
        status = where(drifts, where(at_horizon, Status.NO_STEADY_STATE, Status.TOO_SLOW), 0)
        return (at_rest | at_horizon) & ~drifts, status

    def check_growth(self) -> list[Statement]:
        """Sets `outruns_growth` if the step damps a growing mode, as if its origin were stable.

        Such a mode turns the determinant of its block negative. States that rest exactly are left
        out.
        """
        m = self._method
        inverse_pivots = [m.lu.entries[i, i] for i in range(m.size)]
        flipped = [(x < 0) & k for x, k in zip(inverse_pivots, m.k[0].items, strict=True)]
        odd = [
            reduce(lambda sign, i: where(flipped[i], -sign, sign), block, ONE) < 0
            for block in m.lu.blocks()
        ]
        outruns = reduce(or_, odd, self._is_network & reduce(or_, flipped, ZERO))
        return [
            Assign({self.outruns_growth: reduce(minimum, inverse_pivots, ZERO) < 0}),
            IfAny(self.outruns_growth, [Routine([Assign({self.outruns_growth: outruns})])]),
        ]
