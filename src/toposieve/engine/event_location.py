"""Event location: finds the moment within a step at which a switch flips."""

from collections.abc import Callable

from toposieve.engine.slots import Layout, Slot
from toposieve.engine.statements import Assign, Routine, Statement, WhileAny, only_where
from toposieve.engine.switches import Switches
from toposieve.problem.expression import TIME, Expr, where

_NOW, _UNTIL, _CROSSED = Slot.NOW.symbol, Slot.UNTIL.symbol, Slot.CROSSED.symbol
_PROBES, _MOST_PROBES = 4, 70


def locate(
    switches: Switches,
    noise: Callable[[Expr], Expr],
    layout: Layout,
    interpolate: Routine,
    start: Expr,
    length: Expr,
) -> list[Statement]:
    """Probes an accepted step at a few points, then bisects to the first flip."""
    if not switches.located:
        return []
    searching, low, probes = map(layout.scalar, ("searching", "low", "probes"))
    flips = switches.any_flips(noise)
    ahead = where(probes >= _PROBES - 1, _NOW, low + length / _PROBES)
    new_low, new_high = where(flips, low, TIME), where(flips, TIME, _UNTIL)
    middle, crossed = (new_low + new_high) * 0.5, _CROSSED | flips
    unfinished = where(crossed, (new_low < middle) & (middle < new_high), new_low < _NOW)
    narrowed = {
        low: new_low,
        _UNTIL: new_high,
        _CROSSED: crossed,
        probes: probes + 1,
        searching: unfinished & (probes < _MOST_PROBES),
    }
    probe: list[Statement] = [
        Assign({TIME: where(_CROSSED, (low + _UNTIL) * 0.5, ahead)}),
        interpolate,
        Assign(only_where(searching, narrowed)),
    ]
    return [
        Assign({searching: Slot.ACCEPTED.symbol, low: start, probes: 0, _CROSSED: 0}),
        WhileAny(searching, probe),
        Assign({Slot.ATTEND.symbol: Slot.ATTEND.symbol | _CROSSED}),
    ]
