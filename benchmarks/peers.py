"""RoadRunner and AMICI, set up to do the same jobs as toposieve."""

import logging
import math
import time
from pathlib import Path

import libsbml
import numpy as np
import roadrunner

from toposieve.formats.models import open_model
from toposieve.problem.expression import TIME, evaluate, symbols_in
from toposieve.structure.noise import normalising_term

roadrunner.Logger.disableLogging()
FOREVER = 1e9  # RoadRunner reaches steady states by integrating this far


def sbml_with_inputs(path, names):
    """The model as text in which a plain parameter sets each of `names`, and those parameters."""
    document = open_model(path).document
    model, inputs = document.getModel(), {}
    for name in names:
        model.removeInitialAssignment(name)
        inputs[name] = name
        if model.getParameter(name) is not None:
            model.getParameter(name).setValue(1)
        if model.getParameter(name) is None or model.getRateRule(name) is not None:
            inputs[name] = f"initial_value_of_{name}"
            parameter = model.createParameter()
            parameter.setId(inputs[name]), parameter.setValue(1), parameter.setConstant(True)
            assignment = model.createInitialAssignment()
            assignment.setSymbol(name), assignment.setMath(libsbml.parseL3Formula(inputs[name]))
    return libsbml.writeSBMLToString(document), inputs


def set_tolerances(runner, rtol, atol):
    runner.integrator.relative_tolerance = rtol
    runner.integrator.absolute_tolerance = atol
    runner.integrator.maximum_num_steps = 200_000


class RoadRunnerScorer:
    """Scores a PEtab problem in RoadRunner, one parameter vector at a time.

    It covers constant compartments, with parameters that do not set initial values.
    """

    def __init__(self, problem, rtol=1e-9, atol=1e-12):
        self.study = problem.study
        self.runner = roadrunner.RoadRunner(sbml_with_inputs(problem.files.index.model, [])[0])
        set_tolerances(self.runner, rtol, atol)
        self.seconds = 0.0  # spent integrating

    def __call__(self, values):
        """(nllh, χ²) for a value of each of the study's parameters; NaN if the solve fails."""
        try:
            return self._score(dict(zip(self.study.parameter_ids, values, strict=True)))
        except RuntimeError:
            return math.nan, math.nan

    def _score(self, parameters):
        nllh = chi2 = 0.0
        equilibria = {}
        for experiment in self.study.experiments:
            data = [m for m in self.study.measurements if m.experiment == experiment.id]
            self.runner.resetAll()
            self._set(
                {
                    name: value
                    for name, value in parameters.items()
                    if name in self.study.network.initial
                }
            )
            *before, period = experiment.periods
            for earlier in before:
                self._change(earlier, parameters)
                key = frozenset(earlier.changes.items())
                if key not in equilibria:
                    self._simulate([0, FOREVER], ["time"])
                    equilibria[key] = self.runner.model.getFloatingSpeciesAmounts()
                self.runner.model.setFloatingSpeciesAmounts(equilibria[key])
            self._change(period, parameters)
            formulas = [formula for m in data for formula in (m.formula, m.noise)]
            names = [name for name in symbols_in(*formulas) if name in self.study.network.names]
            times = sorted({0, *(min(m.time, FOREVER) for m in data)})
            rows = self._simulate(times, ["time", *map(self._selection, names)])
            for m in data:
                row = rows[times.index(min(m.time, FOREVER))]
                known = {**parameters, **dict(zip([TIME.name, *names], row, strict=True))}
                scale = {"lin": float, "log": np.log, "log10": np.log10}[m.scale]
                sigma = evaluate(m.noise, known)
                residual = (scale(evaluate(m.formula, known)) - scale(m.value)) / sigma
                misfit = residual**2 / 2 if m.distribution == "normal" else abs(residual)
                nllh += misfit + math.log(sigma) + normalising_term(m)
                chi2 += residual**2
        return nllh, chi2

    def _simulate(self, times, selections):
        if len(times) == 1:
            return [[0, *(self.runner[name] for name in selections[1:])]]
        self.runner.selections = selections
        started = time.process_time()
        rows = self.runner.simulate(times=times)
        self.seconds += time.process_time() - started
        return np.array(rows)

    def _change(self, period, parameters):
        self._set({name: evaluate(value, parameters) for name, value in period.changes.items()})

    def _set(self, values):
        for name, value in values.items():
            self.runner[self._selection(name)] = float(value)

    def _selection(self, name):
        species = self.study.network.species.get(name)
        return f"[{name}]" if species and not species.is_amount else name


class RoadRunnerCourses:
    """Time courses from given starting values. Only `simulate` itself is timed."""

    name = "RoadRunner"

    def __init__(self, job):
        self.job, self.runner = job, roadrunner.RoadRunner(str(job.model))
        self.runner.selections = job.variables
        self.starts = job.starting_values()

    def __call__(self, rows, rtol, atol):
        set_tolerances(self.runner, rtol, atol)
        times, seconds = list(self.job.times), 0.0
        result = np.full((rows, len(times), len(self.job.variables)), np.nan)
        for row, (_, start) in enumerate(self.starts[:rows].iterrows()):
            self.runner.resetAll()
            for name, value in start.items():
                self.runner[name] = value
            started = time.process_time()
            try:
                course = self.runner.simulate(times=times)
            except RuntimeError:
                course = np.nan
            seconds += time.process_time() - started
            result[row] = course
        return result, seconds


class AmiciCourses:
    """The same in AMICI, which builds each model once into `cache`."""

    name = "AMICI"

    def __init__(self, job, cache):
        import amici
        from amici.importers.sbml import SbmlImporter
        from amici.sim import sundials

        logging.getLogger("amici.sim.sundials._swig_wrappers").disabled = True
        folder = Path(cache) / job.name
        if not list(folder.glob("*/*.so")):
            SbmlImporter(str(job.model)).sbml2amici(
                job.name, folder, generate_sensitivity_code=False, compute_conservation_laws=False
            )
        self.job, self._run = job, sundials.run_simulation
        self.model = amici.import_model_module(job.name, folder).get_model()
        self.model.set_timepoints(job.times)
        self.solver = self.model.create_solver()
        self.solver.set_max_steps(200_000)
        states = self.model.get_state_ids()
        self.columns = [states.index(name.strip("[]")) for name in job.variables]

    def __call__(self, rows, rtol, atol):
        self.solver.set_relative_tolerance(rtol)
        self.solver.set_absolute_tolerance(atol)
        known, seconds = set(self.model.get_free_parameter_ids()), 0.0
        result = np.empty((rows, len(self.job.times), len(self.columns)))
        for row, (_, values) in enumerate(self.job.parameters[:rows].iterrows()):
            for name in known.intersection(values.index):
                self.model.set_free_parameter_by_id(name, values[name])
            started = time.process_time()
            solution = self._run(self.model, self.solver)
            seconds += time.process_time() - started
            result[row] = solution.x[:, self.columns]
        return result, seconds
