"""A small problem with a known answer: A decays by `loss`, and `leak` shows only under the drug."""

import math

import pandas as pd

from toposieve.formats.models import read_model
from toposieve.formats.petab_writer import write_petab
from toposieve.formats.sbml_writer import to_sbml

MODEL = """
species A = 1, B = 0
drug = 0; loss = 1; leak = 1
convert: A => B; loss*A
escape: B => ; leak*drug*B
"""


def write_problem(folder, leak="leak", shift=0.0):
    times = [0.5, 1, 2]
    tables = {
        "parameters": {
            "parameterId": ["loss", "leak"],
            "parameterScale": "log10",
            "lowerBound": 0.5,
            "upperBound": 4,
            "nominalValue": 1,
            "estimate": 1,
        },
        "conditions": {"conditionId": ["plain", "treated"], "drug": [0, 1]},
        "observables": {
            "observableId": ["a", "b", "ratio"],
            "observableFormula": ["A", "B", "B/(1 - A)"],
            "noiseFormula": ["noiseParameter1_a", "noiseParameter1_b", 0.1],
        },
        "measurements": {
            "observableId": ["a", "a", "a", "b"],
            "simulationConditionId": ["plain", "plain", "treated", "treated"],
            "time": [*times, 0.01],
            "measurement": [*(math.exp(-0.5 * time) + shift for time in times), 0.005],
            "noiseParameters": 0.02,
        },
        "hypotheses": {"parameterId": ["loss", "leak"], "hypothesisId": ["loss", leak]},
    }
    (folder / "model.ant").write_text(MODEL)
    sbml = to_sbml(read_model(folder / "model.ant"))
    return write_petab(folder, sbml, {name: pd.DataFrame(each) for name, each in tables.items()})
