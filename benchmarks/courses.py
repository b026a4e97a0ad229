"""One time course of a PEtab problem, as a job that any SBML simulator can do."""

import os
from collections import Counter
from pathlib import Path

import numpy as np
import pandas as pd
from peers import sbml_with_inputs

import toposieve
from toposieve.problem.box import Box
from toposieve.problem.equations import Equations
from toposieve.problem.expression import evaluate

SUITES = Path(os.environ.get("TOPOSIEVE_SUITES", Path(__file__).parents[2] / "shared" / "suites"))
EXAMPLES = Path(toposieve.__file__).parent / "examples"
_STEADY = 1000.0  # stands in for steady-state measurements


def problem_files():
    published = sorted((SUITES / "published").glob("*/*.yaml"))
    named = {path.parent.name.split("_")[0]: path for path in published}
    return {"tor_core": EXAMPLES / "tor_core" / "problem.yaml", **named}


class Job:
    """The experiment with the most measurement times, from the model's initial state.

    Estimated parameters lie within `decades` of nominal, or with None, anywhere in their bounds.
    """

    def __init__(self, name, folder, rows, decades=0.5, seed=0):
        problem = toposieve.load(problem_files()[name])
        self.name, study, rng = name, problem.study, np.random.default_rng(seed)
        moments = {
            (m.experiment, min(m.time, _STEADY) if m.time == np.inf else m.time)
            for m in study.measurements
        }
        counts = Counter(experiment for experiment, _ in sorted(moments))
        chosen = next(e for e in study.experiments if e.id == counts.most_common(1)[0][0])
        self.times = np.array(
            sorted({0, *(time for each, time in moments if each == chosen.id)}), float
        )

        box, nominal = Box.of(study.parameters), np.array([p.nominal for p in study.parameters])
        draws = rng.random((rows, len(nominal)))
        if decades is None:
            vectors = box.from_unit(draws)
        else:
            vectors = nominal * 10 ** (decades * (2 * draws - 1) * box.estimated)
        values = dict(zip(study.parameter_ids, vectors.T, strict=True))
        settings = {
            name: column for name, column in values.items() if name in study.network.initial
        }
        for period in chosen.periods:
            settings |= {
                name: evaluate(v, values) + np.zeros(rows) for name, v in period.changes.items()
            }
        text, inputs = sbml_with_inputs(problem.files.index.model, settings)
        self.model = Path(folder) / f"{name}.xml"
        self.model.write_text(text, encoding="utf-8")
        self.parameters = pd.DataFrame({inputs[name]: column for name, column in settings.items()})

        self.network = network = study.network
        flowing = {name.removesuffix("@amount") for name in Equations(network).derivatives}
        self.variables = [self._selection(name) for name in network.initial if name in flowing]

    def starting_values(self):
        """Every value at time 0, since RoadRunner recompiles to redo an initial assignment."""
        names = sorted(self.network.initial, key=lambda name: name in self.network.species)
        names = [
            self._selection(name)
            for name in names
            if self.network.initial[name].op != "number"
            or name in self.network.species
            or name in self.parameters
            or f"initial_value_of_{name}" in self.parameters
        ]
        return pd.DataFrame(
            toposieve.simulate(self.model, [0], self.parameters, names)[:, 0], columns=names
        )

    def _selection(self, name):
        species = self.network.species.get(name)
        return f"[{name}]" if species and not species.is_amount else name
