"""Step control: sizes, acceptance, steady states and the search for a flipped switch."""

from functools import reduce
from operator import and_, or_

from toposieve.engine import tableau
from toposieve.engine.elementary import (
    absolute,
    clip,
    floor,
    maximum,
    minimum,
    rough_exp2,
    rough_log2,
)
from toposieve.engine.rosenbrock import Rosenbrock
from toposieve.engine.slots import Layout, Slot
from toposieve.engine.statements import (
    Assign,
    ForEach,
    IfAny,
    Routine,
    Statement,
    WhileAny,
    only_where,
)
from toposieve.engine.switches import Switches
from toposieve.problem.evaluator import Status
from toposieve.problem.expression import (
    INFINITY,
    ONE,
    TIME,
    ZERO,
    Expr,
    Operand,
    substitution,
    where,
)


RTOL, ATOL, NOW, STOP = Slot.RTOL.symbol, Slot.ATOL.symbol, Slot.NOW.symbol, Slot.STOP.symbol
WAKE, END, UNTIL = Slot.WAKE.symbol, Slot.END.symbol, Slot.UNTIL.symbol
ACCEPTED, CROSSED, CHOSEN = Slot.ACCEPTED.symbol, Slot.CROSSED.symbol, Slot.CHOSEN.symbol

_UNHURRIED = ~(minimum(STOP, WAKE) < INFINITY)  # nothing lies ahead but the steady state

# Step sizes come from a fixed ladder, so that nearby parameter vectors take the very same steps
# and their difference is a derivative, however loose the tolerance.
_RUNGS_PER_DOUBLING = 8
_SAFETY, _MOST_GROWTH, _MOST_SHRINKAGE = -0.25, 5, -5  # as powers of two
_AT_REST = 1e-12  # rate of change, relative to the system's fastest rate
_HORIZON = 1e14  # in units of the fastest rate; doubles cannot follow anything slower
_ETERNITY = 1e30
_DIRECT_FIRST, _DIRECT_GROWTH = 1e4, 7
_PROBES, _MOST_PROBES = 4, 70


class Stepper:
    def __init__(
        self,
        method: Rosenbrock,
        switches: Switches,
        layout: Layout,
        scale: Expr,
        equilibrates: bool,
    ) -> None:
        self._method, self._switches, self._layout = method, switches, layout
        self._scale, self._equilibrates = scale, equilibrates
        self._peak = layout.array("peak", method.size)
        self._inverse_weight = layout.array("inverse_weight", method.size)
        scalar = layout.scalar
        self._next_h, self._rate_so_far = scalar("next_h"), scalar("rate_so_far")
        self._error, self._motion, self._bulge = scalar("error"), scalar("motion"), scalar("bulge")
        self._of_peak, self._floor = scalar("of_peak"), scalar("floor")
        self._invalid, self._interpolates = scalar("invalid"), scalar("interpolates")
        self._is_late, self._travel, self._extent = map(scalar, ("is_late", "travel", "extent"))
        self._compartmental = method.hoist(self._has_no_negative_flows())
        weights = [scalar("weight") for _ in method.k]
        self.interpolate = Routine(method.interpolate(weights, scalar("theta")))

    def step(self) -> list[Statement]:
        m = self._method
        old, peak = where(ACCEPTED, m.new.each, m.old.each), self._peak.each
        return [
            ForEach(
                m.size, {m.old.each: old, m.trial.each: old, peak: maximum(peak, absolute(old))}
            ),
            Assign(dict.fromkeys([m.t, TIME], where(ACCEPTED, NOW, m.t))),
            m.linearise(),
            Assign(self._size() | {self._invalid: self._takes_root_of_negative()}),
            *m.stages(),
            ForEach(m.size, self._measure()),
            IfAny(self._interpolates, [ForEach(m.size, self._measure_interpolant())]),
            IfAny(self._is_late, [ForEach(m.size, self._measure_creep())]),
            Assign(self._verdict()),
            *self._locate(),
        ]

    def begin_period(self) -> list[Statement]:
        automatic = ATOL < 0
        # A value is followed down to a fraction of its own peak, or of the smallest initial value.
        depth = minimum(1e-2, 100 * RTOL)
        values = {
            self._of_peak: where(automatic, RTOL * depth, 0),
            self._floor: where(automatic, RTOL * depth * 1e-3 * self._scale, ATOL) + 1e-300,
            self._rate_so_far: ZERO,
        }
        reset = ForEach(self._method.size, only_where(CHOSEN, {self._peak.each: 0}))
        return [Assign(only_where(CHOSEN, values)), reset]

    def restart(self) -> dict[Expr, Operand]:
        """Forgets the step size, as after a jump."""
        stop = minimum(END, self._switches.next_time(NOW))
        flags = {ACCEPTED: 1, Slot.SETTLED.symbol: 1, CROSSED: 0, Slot.STEADY.symbol: 0}
        return {**flags, self._next_h: 0, STOP: stop, UNTIL: NOW}

    def _size(self) -> dict[Expr, Operand]:
        m = self._method
        room = STOP - m.t
        first = 2 * rough_exp2(rough_log2(RTOL) * 0.2) / m.fastest_rate
        # One long implicit step is a direct solve, and a stable linear network has no other end.
        first = where(self._compartmental & _UNHURRIED, _DIRECT_FIRST / m.fastest_rate, first)
        first = minimum(first, where(room < INFINITY, room / 16, INFINITY))
        first = maximum(where(first < INFINITY, first, 1), absolute(m.t) * 1e-13)
        h = where(self._next_h > 0, self._next_h, rough_exp2(floor(rough_log2(first))))
        if m.is_forced:  # a smooth pulse must not fall between two steps
            h = minimum(h, (END - Slot.BEGIN.symbol) / 16)
        rate = maximum(self._rate_so_far, m.fastest_rate)
        horizon = where(_UNHURRIED & ~self._too_early(), _HORIZON / rate, INFINITY)
        stop = where(horizon > m.t, minimum(STOP, horizon), STOP)
        now = where(h * where(ACCEPTED, 1.1, 1) >= stop - m.t, stop, m.t + h)
        return {
            m.h: now - m.t,
            NOW: now,
            self._rate_so_far: rate,
            self._interpolates: ONE if self._switches.located else WAKE < now,
            self._is_late: now >= horizon,
            **dict.fromkeys(
                [self._error, self._motion, self._bulge, self._travel, self._extent], 0
            ),
        }

    def _measure(self) -> dict[Expr, Operand]:
        m = self._method
        old, last = m.old.each, m.k[-1].each
        new = m.trial.each + last
        size = maximum(absolute(old), absolute(new))
        inverse = 1 / (RTOL * size + (self._of_peak * self._peak.each + self._floor))
        values: dict[Expr, Operand] = {m.new.each: new, self._inverse_weight.each: inverse}
        values[self._error] = self._error + (last * inverse) ** 2
        if self._equilibrates:
            values[self._motion] = self._motion + ((new - old) * inverse) ** 2
        return values

    def _measure_interpolant(self) -> dict[Expr, Operand]:
        highest = self._method.combination(tableau.DENSE[-1]) * self._inverse_weight.each
        return {self._bulge: self._bulge + highest**2}

    def _measure_creep(self) -> dict[Expr, Operand]:
        old, new = self._method.old.each, self._method.new.each
        return {self._travel: self._travel + (new - old) ** 2, self._extent: self._extent + new**2}

    def _too_early(self) -> Expr:
        return self._method.t < 1e9 if self._switches.awaits_time else ZERO

    def _verdict(self) -> dict[Expr, Operand]:
        m, left = self._method, Slot.STEPS_LEFT.symbol
        mean = 1 / max(m.size, 1)
        is_number = self._error < INFINITY
        error = rough_log2(self._error * mean) * 0.5
        # A stiff state can end a step exactly while its interpolant is poor. The interpolant's
        # last term is of fourth order; this extrapolates to the fifth.
        bulge = rough_log2(self._bulge * mean) * 0.625 + rough_log2(RTOL) * 0.25 - 6
        error = where(self._interpolates, maximum(error, bulge), error)
        direct = self._compartmental & _UNHURRIED & ~self._outruns_growth()
        error = where(direct, -100, error)
        error = where(is_number, where(self._outruns_growth(), maximum(error, 8), error), 15)
        accepted = (error <= 0) & ~self._invalid & Slot.ACTIVE.symbol
        most = where(direct, _DIRECT_GROWTH, _MOST_GROWTH)
        growth = clip(_SAFETY - 0.2 * error, _MOST_SHRINKAGE, where(ACCEPTED, most, 0))
        rung = floor((rough_log2(m.h) + growth) * _RUNGS_PER_DOUBLING + 0.4)
        next_h = rough_exp2(rung * (1 / _RUNGS_PER_DOUBLING))
        steady = accepted & self._is_at_rest(mean)

        stuck = ~accepted & ~(next_h > absolute(m.t) * 2e-16 + 1e-200)
        exhausted = ((left <= 0) | (NOW > _ETERNITY)) & ~steady
        status = where(stuck, where(is_number, Status.STEP_TOO_SMALL, Status.NOT_A_NUMBER), 0)
        status = where(exhausted, Status.TOO_MANY_STEPS, status)
        status = where(
            (is_number | exhausted) & status & _UNHURRIED, Status.NO_STEADY_STATE, status
        )
        status = where(self._invalid, Status.NOT_A_NUMBER, status)
        return {
            ACCEPTED: accepted,
            self._next_h: next_h,
            UNTIL: NOW,
            Slot.SETTLED.symbol: ZERO if self._switches.values else ONE,
            left: left - 1,
            Slot.STEADY.symbol: steady,
            Slot.STATUS.symbol: status,
            Slot.ATTEND.symbol: status | (accepted & (steady | (NOW >= minimum(WAKE, STOP)))),
            Slot.FINGERPRINT.symbol: Slot.FINGERPRINT.symbol + rung * (rung + left),
            Slot.STEPS.symbol: Slot.STEPS.symbol + 1,
        }

    def _is_at_rest(self, mean: float) -> Expr:
        if not self._equilibrates:
            return ZERO
        m = self._method
        stiffness = m.h * self._rate_so_far
        still = self._motion * mean <= minimum(
            where(self._compartmental, 1e-6, 1), (_AT_REST * stiffness / RTOL) ** 2
        )
        long_enough = (stiffness >= 1) | (2 * m.h >= m.t)
        long_enough &= ~self._too_early()
        # What still creeps at the horizon counts as resting, unless it keeps growing.
        bounded = self._travel <= self._extent * (0.1 * m.h / m.t) ** 2
        return (still & long_enough & _UNHURRIED) | (self._is_late & bounded)

    def _outruns_growth(self) -> Expr:
        """Whether the step is long enough to damp a growing mode, and settle on an unstable state.

        Such a mode turns the determinant negative. States that rest exactly are left out.
        """
        m = self._method
        flipped = [(m.lu.entries[i, i] > 0) & m.k[0].items[i] for i in range(m.size)]
        odd = reduce(lambda sign, flips: where(flips, -sign, sign), flipped, ONE) < 0
        return odd | (self._compartmental & reduce(or_, flipped, ZERO))

    def _has_no_negative_flows(self) -> Expr:
        m = self._method
        if not (m.is_linear and self._equilibrates) or self._switches.located:
            return ZERO
        hoisted = substitution({slot.name: value for slot, value in m.hoist.hoisted.items()})
        return reduce(and_, [hoisted(f) >= 0 for (i, j), f in m.jacobian.items() if i != j], ONE)

    def _takes_root_of_negative(self) -> Expr:
        """Whether that is so even once states within their tolerance of 0 count as 0."""
        m = self._method
        slack = [1e3 * self._floor + 10 * RTOL * peak for peak in self._peak.items]
        rounded = substitution(
            {x.name: where(x > -most, maximum(x, 0), x) for x, most in zip(m.trial.items, slack)}
        )
        return reduce(or_, [guard & rounded(guard) for guard in m.guards], ZERO)

    def _locate(self) -> list[Statement]:
        """Probes an accepted step at a few points, then bisects to the first flip."""
        if not self._switches.located:
            return []
        m, values = self._method, self._switches.values
        searching, low, probes = map(self._layout.scalar, ("searching", "low", "probes"))
        differs = [(values[held] < held) | (values[held] > held) for held in self._switches.located]
        flips = reduce(or_, differs)
        ahead = where(probes >= _PROBES - 1, NOW, low + m.h / _PROBES)
        new_low, new_high = where(flips, low, TIME), where(flips, TIME, UNTIL)
        middle = (new_low + new_high) * 0.5
        crossed = CROSSED | flips
        unfinished = where(crossed, (new_low < middle) & (middle < new_high), new_low < NOW)
        narrowed = {low: new_low, UNTIL: new_high, CROSSED: crossed, probes: probes + 1}
        probe = [
            Assign({TIME: where(CROSSED, (low + UNTIL) * 0.5, ahead)}),
            self.interpolate,
            Assign(
                only_where(searching, narrowed | {searching: unfinished & (probes < _MOST_PROBES)})
            ),
        ]
        return [
            Assign({searching: ACCEPTED, low: m.t, probes: 0, CROSSED: 0}),
            WhileAny(searching, probe),
            Assign({Slot.ATTEND.symbol: Slot.ATTEND.symbol | CROSSED}),
        ]
