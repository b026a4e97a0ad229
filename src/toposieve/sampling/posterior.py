"""A posterior over structure and parameters, as the samplers see it."""

from collections.abc import Iterable
from typing import NamedTuple, Protocol

import numpy as np

from toposieve.problem.box import Box
from toposieve.problem.evaluator import Floats, Mask, Rows
from toposieve.sampling.reference import Settings


class Posterior(Protocol):
    odds: Floats  # (switches, settings), under the prior
    optional: Rows  # the coordinates that switches can remove
    whole_box: Box  # of the parameter vector
    columns: Rows  # the coordinates, as places in that

    def structure(self, switches: Settings) -> tuple[Mask, Floats, Floats]:
        """The coordinates that exist, the parameter vector as far as it is fixed, the log prior."""

    def log_prior(self, unit: Floats, active: Mask) -> Floats: ...

    def values(self, unit: Floats, active: Mask, fixed: Floats) -> Floats: ...

    def free(self, active: Mask) -> Mask:
        """The same coordinates, marked in the parameter vector."""

    def unit(self, values: Floats) -> Floats: ...

    def flipped(self, switches: Settings, how_many: Rows, rng: np.random.Generator) -> Settings:
        """The way back must be just as likely."""


class Sample(NamedTuple):
    unit: Floats
    switches: Settings

    @classmethod
    def joined(cls, parts: Iterable["Sample"]) -> "Sample":
        return cls(*map(np.concatenate, zip(*parts, strict=True)))

    def take(self, rows: Rows | Mask | slice) -> "Sample":
        return Sample(self.unit[rows], self.switches[rows])

    def at_most(self, count: int) -> "Sample":
        """Evenly spaced."""
        return self.take(slice(None, None, -(-len(self.unit) // count)))
