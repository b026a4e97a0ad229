"""Experiments and data as a modeller records them, before they become a study."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from toposieve.problem.expression import Expr
from toposieve.problem.network import Event


@dataclass(frozen=True)
class Protocol:
    """How one experiment departs from the model as written."""

    name: str
    place: str = ""  # where it was defined
    settings: Mapping[str, Expr] = field(default_factory=dict)  # from the model's own parameters
    changes: Mapping[str, Expr] = field(default_factory=dict)  # parameters that vary in time
    events: tuple[Event, ...] = ()


@dataclass(frozen=True, slots=True)
class Reading:
    """One measured value."""

    place: str
    quantity: str
    time: float
    value: float
    sd: float  # NaN if none is given
    label: str = ""  # the condition's name
    settings: tuple[tuple[str, float], ...] = ()  # model values that its row sets
    rested_in: str = ""  # the condition in which the system came to rest beforehand
