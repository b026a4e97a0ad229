"""The measurements that were last suggested."""

from dataclasses import dataclass

import pandas as pd

from toposieve.runs.results import Result


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class Advice(Result):
    tag = "suggest"

    suggestions: pd.DataFrame
    ensemble: str  # the fingerprint of the one that they rest on
