"""The root model, with SBML's meaning but none of its syntax."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from toposieve.problem.expression import ONE, Expr


@dataclass(frozen=True)
class Species:
    """In formulas a species stands for its concentration, or its amount if `is_amount`."""

    compartment: str
    is_amount: bool = False
    conversion: Expr = ONE  # amount per unit of reaction extent


@dataclass(frozen=True)
class Reaction:
    """`stoichiometry` is the net change per unit of extent; boundary species are left out."""

    id: str  # in formulas, the reaction's rate
    rate: Expr  # extent per time
    stoichiometry: Mapping[str, Expr]


@dataclass(frozen=True)
class Event:
    """Assignments made at the instant that `trigger` turns true."""

    id: str
    trigger: Expr
    assignments: Mapping[str, Expr]
    priority: Expr | None = None
    initially_true: bool = True  # if so, a trigger that holds at the start does not fire
    persistent: bool = True
    values_from_trigger_time: bool = True


@dataclass(frozen=True)
class Network:
    """Each name is a key of exactly one of `initial` and `rules`, or a reaction's id.

    Formulas may refer to any name, in any order, as long as nothing is defined by itself.
    """

    initial: Mapping[str, Expr]  # species, compartments and parameters at the start
    rules: Mapping[str, Expr] = field(default_factory=dict)  # values that hold at all times
    rates: Mapping[str, Expr] = field(default_factory=dict)  # time derivatives given outright
    species: Mapping[str, Species] = field(default_factory=dict)
    reactions: tuple[Reaction, ...] = ()
    events: tuple[Event, ...] = ()

    @property
    def names(self) -> set[str]:
        return {*self.initial, *self.rules, *(reaction.id for reaction in self.reactions)}
