"""The nllh of a PEtab 1 problem from libpetab, RoadRunner and SciPy, with none of our engine."""

import warnings
from functools import cache

import numpy as np
import petab.v1 as petab
import roadrunner
import sympy
from peers import FOREVER, sbml_with_inputs, set_tolerances
from petab.v1.math import sympify_petab
from petab.v1.yaml import load_yaml
from scipy import stats

SCALES = {"lin": np.asarray, "log": np.log, "log10": np.log10}
SLOPES = {"lin": np.ones_like, "log": np.reciprocal, "log10": lambda y: 1 / (y * np.log(10))}
DENSITIES = {"normal": stats.norm, "laplace": stats.laplace}


def nllh_in_roadrunner(path, estimates):
    with warnings.catch_warnings(action="ignore"):  # petab's own, about newer pandas
        problem = petab.Problem.from_yaml(path)
    values = {**problem.parameter_df["nominalValue"].to_dict(), **estimates}
    simulator = Simulator(path, problem, values)
    data = problem.measurement_df.astype({"time": float})
    before = data.get("preequilibrationConditionId", data["time"].map(lambda _: "")).fillna("")
    total = 0.0
    for conditions, rows in data.groupby([before, "simulationConditionId"]):
        states = simulator.states(*conditions, rows["time"].unique())
        for _, row in rows.iterrows():
            observable = problem.observable_df.loc[row["observableId"]].dropna()
            total -= log_density(row, observable, values | states[row["time"]])
    return total


def log_density(row, observable, known):
    for kind in ("observable", "noise"):
        for place, each in enumerate(
            petab.split_parameter_replacement_list(row.get(f"{kind}Parameters")), 1
        ):
            known[f"{kind}Parameter{place}_{observable.name}"] = known.get(each, each)
    signal = known[observable.name] = formula(observable["observableFormula"])(known)
    scale, noise = observable.get("observableTransformation", "lin"), observable["noiseFormula"]
    density = DENSITIES[observable.get("noiseDistribution", "normal")]
    measured, onto = float(row["measurement"]), SCALES[scale]
    on_scale = density.logpdf(onto(measured), onto(signal), formula(noise)(known))
    return on_scale + np.log(SLOPES[scale](measured))


@cache
def formula(text):
    parsed = sympify_petab(text)
    symbols = list(parsed.free_symbols)
    function = sympy.lambdify(symbols, parsed)
    return lambda known: float(function(*(known[each.name] for each in symbols)))


class Simulator:
    def __init__(self, path, problem, values):
        model, self.values = problem.sbml_model, values
        self.conditions = problem.condition_df.drop(columns="conditionName", errors="ignore")
        names = [name for name in [*values, *self.conditions] if model.getElementBySId(name)]
        file = path.parent / load_yaml(path)["problems"][0]["sbml_files"][0]
        text, self.inputs = sbml_with_inputs(file, dict.fromkeys(names))
        self.runner = roadrunner.RoadRunner(text)
        set_tolerances(self.runner, 1e-10, 1e-10)  # at less, it cannot get past a step input
        parts = (*model.getListOfParameters(), *model.getListOfCompartments())
        self.selections = {"time": "time"} | {each.getId(): each.getId() for each in parts}
        for each in model.getListOfSpecies():
            name = each.getId()
            self.selections[name] = name if each.getHasOnlySubstanceUnits() else f"[{name}]"

    def states(self, before, condition, times):
        """For each time, the value of everything in the model."""
        runner = self.runner
        for name, value in (self.values | self.changes(before or condition)).items():
            if name in self.inputs:
                runner.model[f"init({self.inputs[name]})"] = value
        runner.resetAll()
        if before:
            runner.simulate(times=[0, FOREVER])
            for name, value in self.changes(condition).items():
                if name in self.selections:
                    runner[self.selections[name]] = value
        # Stops all along the way keep the solver from stepping over an input that is switched on.
        last = max((each for each in times if each < np.inf), default=0) or 1
        grid = np.unique([*np.linspace(0, last, 101), *np.minimum(times, FOREVER)])
        course = runner.simulate(times=grid, selections=list(self.selections.values()))
        rows = np.array(course)[np.searchsorted(grid, np.minimum(times, FOREVER))]
        return {
            time: self.changes(condition) | dict(zip(self.selections, row, strict=True))
            for time, row in zip(times, rows, strict=True)
        }

    def changes(self, condition):
        cells = self.conditions.loc[condition].dropna()
        return {name: float(self.values.get(cell, cell)) for name, cell in cells.items()}
