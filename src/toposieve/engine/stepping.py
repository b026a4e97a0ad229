"""Step control: how long each lane's step is, and whether it is accepted."""

from functools import reduce
from operator import or_

from toposieve.engine import tableau, tables
from toposieve.engine.bends import Bends
from toposieve.engine.elementary import (
    absolute,
    clip,
    equal,
    floor,
    maximum,
    minimum,
    rough_exp2,
    rough_log2,
)
from toposieve.engine.event_location import locate
from toposieve.engine.poles import Poles
from toposieve.engine.positivity import Positivity
from toposieve.engine.rosenbrock import Rosenbrock
from toposieve.engine.sharp_features import SharpFeatures
from toposieve.engine.slots import Layout, Slot
from toposieve.engine.small_quantities import Tolerances
from toposieve.engine.statements import Assign, ForEach, IfAny, Routine, Statement, only_where
from toposieve.engine.steady_state import SteadyState
from toposieve.engine.step_span import StepSpan
from toposieve.engine.system import System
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
ACCEPTED, CHOSEN, LEFT = Slot.ACCEPTED.symbol, Slot.CHOSEN.symbol, Slot.STEPS_LEFT.symbol

# Step sizes come from a fixed ladder, so that nearby parameter vectors take the very same steps
# and their difference is a derivative, however loose the tolerance.
_RUNGS_PER_DOUBLING = 8
_SAFETY, _MOST_GROWTH, _DIRECT_GROWTH, _MOST_SHRINKAGE = -0.25, 5, 7, -5  # as powers of two
_DIRECT_FIRST = 1e4  # times the inverse of the fastest rate
_FEWEST_STEPS = 16  # across a period that is driven by a wave, a burst or the like
_LEAST_STEP = 1e-15  # relative to the time; any less, and a shortened step rounds back up
_TIME_ROUNDING = 1e-14
_ETERNITY = 1e30
_FEWEST_THOROUGH = 64  # steps across any period of a model that is not polynomial
# Errors on the way to a steady state mostly die away, so a search allows ten times as much there.
_SEARCHES_FROM_RTOL, _LOOSEST_APPROACH, _APPROACH_BITS = 1e-5, 1e-3, 3.3
_JUMP = 1e-13  # a feature narrower than this share of the time is passed like a switch
_STALL, _MOST_STALLS = 1e-7, 100  # a switch chatters if it ends so many steps at this share


class Stepper:
    """`scale` holds the smallest initial value that is not 0."""

    def __init__(
        self,
        method: Rosenbrock,
        system: System,
        layout: Layout,
        scale: Expr,
        equilibrates: bool,
        has_data: bool,
    ) -> None:
        switches = system.switches
        self._method, self._switches, self._layout, self._scale = method, switches, layout, scale
        self._steady_state = SteadyState(method, switches, layout, equilibrates)
        self._is_search = RTOL >= _SEARCHES_FROM_RTOL if has_data else ZERO
        self._positivity = Positivity(method, layout)
        self._bends = Bends(switches.gaps | dict.fromkeys(system.derivatives, ONE), method.varies)
        self._tolerances = Tolerances(method, system, self._bends, layout, has_data)
        self.peak, self._floor = self._tolerances.peak, self._tolerances.floor
        self._span = StepSpan(method, self._tolerances.slack)
        self._poles = Poles(method, self._span, self._bends, layout)
        features = SharpFeatures(method, self._span, self._bends, self._steady_state.is_sought)
        self._may_hide, self._longest = (
            features.may_hide(switches.gaps),
            features.longest_step(method.t),
        )
        self._inverse_weight = layout.array("inverse_weight", method.size)
        scalar = layout.scalar
        self._next_h, self._error, self._bulge = scalar("next_h"), scalar("error"), scalar("bulge")
        self._rtol, self._stalls = scalar("rtol"), scalar("stalls")
        self._invalid, self._interpolates = scalar("invalid"), scalar("interpolates")
        self.interpolate = Routine(method.interpolate(set(system.states)))

    def step(self) -> list[Statement]:
        m = self._method
        old, peak = where(ACCEPTED, m.new.each, m.old.each), self.peak.each
        highest_term = m.combination(tableau.DENSE[-1]) * self._inverse_weight.each
        return [
            ForEach(
                m.size, {m.old.each: old, m.trial.each: old} | self._tolerances.before_step(old)
            ),
            Assign(self._tolerances.of_covariances()),
            Assign(dict.fromkeys([m.t, TIME], where(ACCEPTED, NOW, m.t))),
            m.linearise,
            Assign(self._size() | {self._invalid: self._takes_root_of_negative()}),
            *m.stages(),
            ForEach(m.size, self._measure()),
            IfAny(
                self._interpolates, [ForEach(m.size, {self._bulge: self._bulge + highest_term**2})]
            ),
            *self._positivity.check(self.peak.items, self._floor),
            *self._poles.check(),
            *self._steady_state.check_growth(),
            self._steady_state.measure_drift(peak + 1e-3 * self._scale),
            Assign(self._verdict()),
            *self._tolerances.check(),
            *locate(self._switches, self._span.noise, self._layout, self.interpolate, m.t, m.h),
            self._poles.fail(),
        ]

    def begin_period(self, faintest: float) -> list[Statement]:
        values = {self._steady_state.fastest_so_far: 0, self._stalls: 0}
        return [
            Assign(only_where(CHOSEN, values)),
            *self._tolerances.begin_period(faintest, self._scale),
        ]

    def count_stalls(self) -> dict[Expr, Operand]:
        """On moving to a switch, at UNTIL."""
        m, status = self._method, Slot.STATUS.symbol
        stalls = where(Slot.CROSSED.symbol & (UNTIL - m.t < _STALL * m.h), self._stalls + 1, 0)
        return {self._stalls: stalls, status: where(stalls > _MOST_STALLS, Status.CHATTERS, status)}

    def restart(self) -> dict[Expr, Operand]:
        """Forgets the step size, as after a jump."""
        return {
            **dict.fromkeys([ACCEPTED, Slot.SETTLED.symbol], 1),
            **dict.fromkeys([Slot.CROSSED.symbol, Slot.STEADY.symbol, self._next_h], 0),
            STOP: minimum(END, self._switches.next_time(NOW)),
            UNTIL: NOW,
            **self._tolerances.restart(),
        }

    def _size(self) -> dict[Expr, Operand]:
        m, steady_state = self._method, self._steady_state
        reach = where(steady_state.is_direct, _DIRECT_FIRST, 2 * rough_exp2(rough_log2(RTOL) * 0.2))
        first = minimum(reach / m.fastest_rate, (STOP - m.t) / _FEWEST_STEPS)
        first = maximum(where(first < INFINITY, first, 1), absolute(m.t) * 1e-13)
        h = where(self._next_h > 0, self._next_h, rough_exp2(floor(rough_log2(first))))
        if m.is_forced and not self._bends.is_tame_in_time():
            h = minimum(h, (END - Slot.BEGIN.symbol) / _FEWEST_STEPS)
        if self._may_hide is not ZERO or self._bends.divisors:
            longest = (END - Slot.BEGIN.symbol) / _FEWEST_THOROUGH
            h = where(equal(ATOL, tables.THOROUGH), minimum(h, longest), h)
        if self._longest is not INFINITY:
            longest = clip(self._longest, absolute(m.t) * _JUMP, _ETERNITY)
            h = minimum(h, _on_ladder(floor(rough_log2(longest) * _RUNGS_PER_DOUBLING)))
        h = minimum(h, self._tolerances.regrowth.longest_step())
        stop = where(steady_state.horizon() > m.t, minimum(STOP, steady_state.horizon()), STOP)
        # A step may stretch to arrive, but not one that has just been shortened.
        now = where(h * where(ACCEPTED, 1.1, 1) >= stop - m.t, stop, m.t + h)
        # Amid a sharp feature the error estimate can vanish by chance. The bulge does not.
        looks_inside = self._switches.located or self._may_hide is not ZERO
        return {
            m.h: now - m.t,
            NOW: now,
            # No step is more accurate than the rounding of its times, which counts late in a run.
            self._rtol: RTOL + minimum(_TIME_ROUNDING * absolute(now) / (now - m.t), 1e-3),
            self._interpolates: ONE if looks_inside else now > WAKE,
            self._error: 0,
            self._bulge: 0,
            **steady_state.before_step(now),
        }

    def _measure(self) -> dict[Expr, Operand]:
        m, motion = self._method, self._steady_state.motion
        old, last = m.old.each, m.k[-1].each
        new = m.trial.each + last
        size = maximum(absolute(old), absolute(new))
        inverse = 1 / (self._rtol * size + self._tolerances.slack.each)
        values: dict[Expr, Operand] = {m.new.each: new, self._inverse_weight.each: inverse}
        values[self._error] = self._error + (last * inverse) ** 2
        if self._steady_state.is_sought is not ZERO:
            values[motion] = motion + ((new - old) * inverse) ** 2
        return values

    def _log2_error(self) -> Expr:
        """Relative to the tolerance."""
        mean = 1 / max(self._method.size, 1)
        error = rough_log2(self._error * mean) * 0.5
        # A stiff state can end a step exactly while its interpolant is poor. The interpolant's
        # last term is of fourth order; this extrapolates to the fifth.
        bulge = rough_log2(self._bulge * mean) * 0.625 + rough_log2(RTOL) * 0.25 - 6
        error = where(self._interpolates, maximum(error, bulge), error)
        allowance = clip(rough_log2(_LOOSEST_APPROACH / RTOL), 0, _APPROACH_BITS)
        error -= where(self._is_search & self._steady_state.is_sought, allowance, 0)
        error = where(self._steady_state.is_direct, -100, error)
        is_astray = self._steady_state.outruns_growth | self._positivity.happened
        span = where(END < INFINITY, END - Slot.BEGIN.symbol, 0)
        is_long = self._method.h > _JUMP * (absolute(NOW) + span)
        is_astray |= is_long & (self._may_hide | self._poles.is_crossed)
        error = where(is_astray, maximum(error, 8), error)
        return where(self._error < INFINITY, error, 15)

    def _verdict(self) -> dict[Expr, Operand]:
        m, steady_state, error = self._method, self._steady_state, self._log2_error()
        accepted = (error <= 0) & ~self._invalid & Slot.ACTIVE.symbol
        most = where(ACCEPTED, where(steady_state.is_direct, _DIRECT_GROWTH, _MOST_GROWTH), 0)
        growth = clip(_SAFETY - 0.2 * error, _MOST_SHRINKAGE, most)
        rung = floor((rough_log2(m.h) + growth) * _RUNGS_PER_DOUBLING + 0.4)
        next_h = _on_ladder(rung)
        steady, restless = (where(accepted, each, 0) for each in steady_state.verdict())

        stuck = ~(next_h > absolute(m.t) * _LEAST_STEP + 1e-200) & ~steady
        stuck = stuck & ~(accepted & (STOP <= NOW))
        exhausted = ((LEFT <= 0) | (NOW > _ETERNITY)) & ~steady
        status = where(exhausted, Status.TOO_MANY_STEPS, where(stuck, Status.STEP_TOO_SMALL, 0))
        status = where(status & steady_state.is_sought, Status.NO_STEADY_STATE, status + restless)
        outgrew = steady_state.is_sought & (m.t > 0)
        no_number = self._invalid | (stuck & ~(self._error < INFINITY) & ~outgrew)
        status = where(no_number, Status.NOT_A_NUMBER, status)
        return {
            ACCEPTED: accepted,
            self._next_h: next_h,
            UNTIL: NOW,
            LEFT: LEFT - 1,
            Slot.SETTLED.symbol: ZERO if self._switches.values else ONE,
            Slot.STEADY.symbol: steady,
            Slot.STATUS.symbol: status,
            Slot.ATTEND.symbol: status | steady | (accepted & (minimum(WAKE, STOP) <= NOW)),
            Slot.FINGERPRINT.symbol: Slot.FINGERPRINT.symbol + rung * (rung + LEFT),
            Slot.STEPS.symbol: Slot.STEPS.symbol + 1,
        }

    def _takes_root_of_negative(self) -> Expr:
        """Whether that is so even once states within their tolerance of 0 count as 0."""
        m, rounded = self._method, {}
        for x, peak in zip(m.trial.items, self.peak.items, strict=True):
            rounded[x.name] = where(x > -1e3 * self._floor - 10 * RTOL * peak, maximum(x, 0), x)
        forgiving = substitution(rounded)
        return reduce(or_, [guard & forgiving(guard) for guard in m.guards], ZERO)


def _on_ladder(rung: Expr) -> Expr:
    return rough_exp2(rung * (1 / _RUNGS_PER_DOUBLING))
