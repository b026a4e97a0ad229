"""What a steady-state screen found, and what that tells `filter`."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from toposieve.errors import InputError
from toposieve.problem.evaluator import Floats
from toposieve.problem.network import Network
from toposieve.problem.space import Choices, ModelSpace
from toposieve.runs.encoding import digest
from toposieve.runs.results import Result, stored
from toposieve.runs.store import Store
from toposieve.scoring.naming import choices_by_label

REJECTED, NOT_REJECTED, NO_INVARIANT = "rejected", "not rejected", "no invariant"


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class Screening(Result):
    """Which models the steady states reject. It prints as its `summary`."""

    tag = "screen"
    tables = ("verdicts", "time_course")

    verdicts: pd.DataFrame
    """A row for each model and submodel."""
    time_course: pd.DataFrame | None = None
    """The same at each time, if the data have a column of times."""
    root: str | None = None  # the `identity` of the model whose submodels were screened

    @property
    def test(self) -> str:
        """Either "cone" or "paper"."""
        return self.settings["test"]


def rejected_submodels(store: Store, network: Network, space: ModelSpace) -> tuple[Choices, Floats]:
    """The submodels of this root model that the run's screen rejected, and the p of each."""
    screening = stored(store, Screening)
    if not screening or not screening.root:
        raise InputError(f"{store.folder}: no screen of submodels here; run `screen PROBLEM` first")
    if screening.root != identity(network, space):
        cause = "its screen was of another model or other hypotheses; run `screen PROBLEM`"
        raise InputError(f"{store.folder}: {cause}")
    if screening.test != "cone":
        raise InputError(f"{store.folder}: --test paper can reject true models; screen without it")
    table, places = screening.verdicts, choices_by_label(space)
    table = table[(table["verdict"] == REJECTED) & table["kept"].notna()]
    choices = np.zeros((len(table), len(space.hypotheses)), np.int8)
    for row, kept in zip(choices, table["kept"], strict=True):
        for index, choice in (places[label] for label in kept.split(";") if label):
            row[index] = choice
    return choices, table["p"].to_numpy(float)


def identity(network: Network, space: ModelSpace) -> str:
    """All that a submodel's verdict says something about, in whatever order it was listed."""
    reactions = [(each.rate, sorted(each.stoichiometry.items())) for each in network.reactions]
    switches = [(each.id, sorted(each.off_values.items())) for each in space.hypotheses]
    return digest(
        sorted(map(repr, [*reactions, *network.rates.items(), *network.rules.items(), *switches]))
    )
