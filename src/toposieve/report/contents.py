"""What goes on the page. Any of the stages may be missing."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import pandas as pd

from toposieve.predicting.ensemble import Ensemble
from toposieve.problem.space import OFF, ModelSpace
from toposieve.problem.study import Study
from toposieve.report.figures.data import Panel


@dataclass
class Contents:
    name: str
    stages: dict[str, dict[str, Any]]  # the records of screen, filter and rank
    input_hashes: dict[str, str]
    seed: int
    study: Study | None = None
    space: ModelSpace | None = None
    ensemble: Ensemble | None = None
    panels: list[Panel] = field(default_factory=list)
    suggestions: pd.DataFrame | None = None
    notes: list[str] = field(default_factory=list)  # on what is left out

    @cached_property
    def support(self) -> pd.DataFrame | None:
        """The ranking's; without one, the share of the viable classes that keep each hypothesis."""
        if "rank" in self.stages:
            return self.stages["rank"]["support"]
        if self.ensemble is None or self.space is None:
            return None
        shares = (self.ensemble.choices != OFF).mean(axis=0)
        return pd.DataFrame({"hypothesisId": self.space.ids, "probability": shares})
