"""The default filter on a problem of the published size, against witnesses from RoadRunner."""

import numpy as np
import pandas as pd
from small_runs import EXAMPLES

import toposieve


def test_every_submodel_known_to_be_viable_is_found():
    problem = toposieve.load(EXAMPLES / "tor_core" / "problem.yaml")
    found, ids = problem.filter(), problem.space.ids
    kept, irrelevant = (
        np.array([np.isin(ids, cell.split(";")) for cell in found.viable[column]])
        for column in ("kept", "irrelevant")
    )
    known = pd.read_csv(EXAMPLES / "tor_core" / "known_viable.tsv", sep="\t")[ids].to_numpy() != 0
    missed = [row for row in known if not ((kept == row) | irrelevant).all(axis=1).any()]
    assert found.complete and len(known) == 59 and not missed
    assert found.viable["chi2"].max() <= 31.4105  # the 95% quantile for 20 data points
