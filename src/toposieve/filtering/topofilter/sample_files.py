"""Writes every viable sample of a search as it is found, since they would not fit in memory."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from toposieve.formats.tables import write_table
from toposieve.problem.space import Choices, ModelSpace
from toposieve.problem.study import Parameter
from toposieve.sampling.region import Samples


@dataclass(frozen=True)
class SampleFiles:
    """A table for each round in `folder`. A round that is done again replaces its own table."""

    folder: Path
    space: ModelSpace
    parameters: Sequence[Parameter]

    def __call__(self, number: int, choices: Choices, samples: list[Samples]) -> None:
        values = np.concatenate([each.values for each in samples])
        table = pd.DataFrame(values, columns=[each.id for each in self.parameters])
        table = table.loc[:, [each.estimated for each in self.parameters]]
        kept = [";".join(self.space.labels(each)) for each in choices]
        about = {
            "kept": np.repeat(kept, [len(each.cost) for each in samples]),
            "cost": np.concatenate([each.cost for each in samples]),
        }
        self.folder.mkdir(parents=True, exist_ok=True)
        table = pd.concat([pd.DataFrame(about), table], axis=1)
        write_table(table, self.folder / f"{number:06}.tsv")
