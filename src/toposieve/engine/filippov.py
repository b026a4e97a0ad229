"""Sliding along a switch that both of its sides push towards (Filippov 1988).

A drain that runs at full speed while anything is left would flip for ever once it has caught up
with the supply. In the limit the state stays on the switch, with the blend of the two sides' rates
that keeps it there.
"""

from collections.abc import Sequence

from toposieve.engine.elementary import absolute, equal
from toposieve.engine.slots import Slot
from toposieve.engine.switches import Switches
from toposieve.problem.calculus import gradients
from toposieve.problem.equations import Dependence
from toposieve.problem.expression import (
    ONE,
    TIME,
    ZERO,
    Expr,
    Rewriter,
    add,
    substitution,
    walk,
    where,
)
from toposieve.problem.network import Event

_ON_SWITCH = 1e-13  # what is left of a gap, relative to its terms, once its zero has been located
# Each switch can double the formulas of those before it. Any beyond this fail if they chatter.
_MOST_GROWTH, _SMALL = 3, 3000


def with_sliding(
    rates: Sequence[Expr], states: Sequence[Expr], switches: Switches, events: Sequence[Event]
) -> list[Expr]:
    """Adds to `switches` one for each that can slide, which says whether it does."""
    n, budget = len(states), _MOST_GROWTH * len(walk(rates)) + _SMALL
    others = set(walk([*(event.trigger for event in events), *switches.gaps]))
    formulas, sliding = list(rates), []  # after the rates come both sides' pushes on each gap
    for held, gap in switches.comparisons.items():
        (slopes,) = gradients([gap], [*states, TIME])
        sides = [list(map(substitution({held.name: side}), formulas)) for side in (-1, 1)]
        speeds = [dict(zip([TIME, *states], [ONE, *side], strict=False)) for side in sides]
        below, above = (add(*(slopes[x] * speed[x] for x in slopes)) for speed in speeds)
        if held in others or below is above:
            continue
        slides, share = switches.sliding_symbol(held), below / (below - above)
        blended = [
            own if low is high else where(slides, low + share * (high - low), own)
            for own, low, high in zip(formulas, *sides, strict=True)
        ]
        if len(walk(blended)) <= budget:
            formulas = [*blended, below, above]
            sliding.append((held, gap, add(*(absolute(slopes[x] * x) for x in slopes))))
    pushes = zip(formulas[n::2], formulas[n + 1 :: 2], strict=True)
    for (held, gap, size), (below, above) in zip(sliding, pushes, strict=True):
        slides = switches.sliding_symbol(held)
        reach = _ON_SWITCH * (size + absolute(TIME) * (below - above))
        is_near = absolute(gap) <= reach + where(slides, Slot.RTOL.symbol * size, 0)
        switches.add_sliding(held, is_near & (below > 0) & (above < 0), [below, above])
    return formulas[:n]


def with_clamps(
    rates: Sequence[Expr], states: Sequence[Expr], switches: Switches, events: Sequence[Event]
) -> list[Expr]:
    """An event such as `at x < 0: x = 0` would fire without end. It holds x at the bound instead.

    The triggers of `events` are as written, with no switch held.
    """
    rate_of, varies = dict(zip(states, rates, strict=True)), Dependence(TIME, *states)
    for event in events:
        for test in (each for each in walk([event.trigger]) if each.op == "lt"):
            low, high = test.args
            for side, x, bound in ((-1, low, high), (1, high, low)):
                if x in rate_of and event.assignments.get(x.name) is bound and not varies(bound):
                    outward = where(switches.hold(equal(low, high)), side * rate_of[x], -1) > 0
                    is_armed = switches.hold(_given(event.trigger, test))
                    rate_of[x] = where(is_armed & switches.hold(outward), 0, rate_of[x])
    return list(rate_of.values())


def _given(trigger: Expr, test: Expr) -> Expr:
    """Whether the trigger rises if `test` turns true."""
    true = Rewriter(lambda f: ONE if f is test else f)(trigger)
    return true & ~Rewriter(lambda f: ZERO if f is test else f)(trigger)
