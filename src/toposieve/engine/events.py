"""Flips switches and fires events, one at a time by priority, until nothing is left to do."""

from toposieve.engine.elementary import absolute, equal
from toposieve.engine.slots import Layout, Slot
from toposieve.engine.statements import Assign, Statement, WhileAny, only_where
from toposieve.engine.system import System
from toposieve.problem.evaluator import Status
from toposieve.problem.expression import (
    INFINITY,
    NAN,
    ONE,
    ZERO,
    Expr,
    Operand,
    symbol,
    walk,
    where,
)

MOST_ROUNDS = 10_000
# Firings pile up once two pauses in a row are these shares of the time so far, or less.
_SHORT_PAUSE, _SHORTER_PAUSE = 1e-2, 1e-6
_NO_RESET = 1e-3  # a jump, as a share of how far the state moves between two firings


def trigger_memory(system: System) -> dict[Expr, float]:
    """The symbols that remember each trigger, with their values at an experiment's start."""
    return {symbol(f"@was_true.{i}"): e.initially_true for i, e in enumerate(system.events)}


def forget(system: System, layout: Layout) -> Statement:
    """Clears what switches and events remember of an earlier period."""
    values: dict[Expr, Operand] = dict.fromkeys(system.switches.sliding.values(), 0)
    for index in range(len(system.events)):
        values |= dict.fromkeys(_history(layout, index), NAN)
    return Assign(only_where(Slot.CHOSEN.symbol, values))


def _history(layout: Layout, index: int) -> list[Expr]:
    """When an event last fired, and the pause before that."""
    return [layout.place(symbol(f"@{name}.{index}")) for name in ("fired_at", "pause")]


def settle(system: System, layout: Layout) -> list[Statement]:
    chosen, crossed, status = Slot.CHOSEN.symbol, Slot.CROSSED.symbol, Slot.STATUS.symbol
    flips = system.switches.actual()
    if not system.events:
        return [Assign(only_where(chosen, flips))]
    again, rounds = layout.scalar("again"), layout.scalar("rounds")
    # An equality holds for an instant while its two sides cross.
    instant = crossed & equal(rounds, 0)
    for held in system.switches.equalities:
        flips[held] = where(instant & (held * flips[held] < 0), 0, flips[held])
    queue = [_Queued(system, layout, *pair) for pair in enumerate(trigger_memory(system))]
    firing, fired = _fire_first(queue)
    unfinished = again & (fired | instant)
    endless = unfinished & (rounds >= MOST_ROUNDS)
    bookkeeping = {
        again: unfinished & ~endless,
        rounds: rounds + 1,
        status: where(endless, Status.ENDLESS_EVENTS, status),
    }
    return [
        Assign({again: chosen, rounds: 0, **{each.waiting: ZERO for each in queue}}),
        WhileAny(
            again,
            [
                Assign(only_where(again, flips)),
                *(Assign(only_where(again, each.notice())) for each in queue),
                Assign(only_where(again, firing) | bookkeeping),
            ],
        ),
    ]


class _Queued:
    """An event, with how often it is waiting to fire and the values it will assign."""

    def __init__(self, system: System, layout: Layout, index: int, was_true: Expr) -> None:
        self.event = event = system.events[index]
        self._was_true = was_true
        self._fired_at, self._pause = _history(layout, index)
        self.waiting = layout.scalar("waiting")
        self._kept = {
            name: layout.scalar("kept")
            for name in event.assignments
            if event.values_from_trigger_time
        }
        self.effects = system.after_event({**event.assignments, **self._kept})
        gaps = [system.switches.gap_of.get(each, each) for each in walk([event.trigger])]
        jumps, watched = system.after_event(event.assignments), set(walk(gaps))
        self._resets = [
            (jumps[x] - x, rate)
            for x, rate in zip(system.states, system.derivatives, strict=True)
            if x in jumps and x in watched
        ]

    def notice(self) -> dict[Expr, Operand]:
        event = self.event
        rises = event.trigger & ~self._was_true
        stays = ONE if event.persistent else event.trigger
        now, status = Slot.NOW.symbol, Slot.STATUS.symbol
        pause, elapsed = now - self._fired_at, now - Slot.BEGIN.symbol
        is_later = rises & ~equal(pause, 0)
        quickens = (pause < 0.999 * self._pause) & (self._pause < _SHORT_PAUSE * elapsed)
        piles_up = is_later & quickens & (pause < _SHORTER_PAUSE * elapsed)
        # One that resets what triggers it runs out by itself, once the reset no longer suffices.
        for jump, speed in self._resets:
            piles_up &= absolute(jump) <= _NO_RESET * absolute(speed) * pause
        return {
            status: where(piles_up, Status.ENDLESS_EVENTS, status),
            **only_where(is_later, {self._fired_at: now, self._pause: pause}),
            self._was_true: where(event.trigger, 1, 0),
            self.waiting: where(stays, self.waiting + rises, 0),
            **only_where(rises, {slot: event.assignments[n] for n, slot in self._kept.items()}),
        }


def _fire_first(queue: list[_Queued]) -> tuple[dict[Expr, Operand], Expr]:
    """The assignments of the most urgent waiting event, and whether there is one."""
    first, highest, any_waiting = -ONE, -INFINITY, ZERO
    for index, each in enumerate(queue):
        priority = -INFINITY if each.event.priority is None else each.event.priority
        leads = (each.waiting > 0) & (~any_waiting | (priority > highest))
        first, highest = where(leads, index, first), where(leads, priority, highest)
        any_waiting = any_waiting | leads
    values: dict[Expr, Operand] = {}
    for index, each in enumerate(queue):
        for target, value in {**each.effects, each.waiting: each.waiting - 1}.items():
            values[target] = where(equal(first, index), value, values.get(target, target))
    return values, any_waiting
