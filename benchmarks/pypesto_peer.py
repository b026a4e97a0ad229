"""pyPESTO with Fides and AMICI, set up to fit the same problems as toposieve."""

import logging
import time
import warnings
from contextlib import suppress
from pathlib import Path

import fides
import numpy as np
import petab.v1 as petab
from pypesto.hierarchical.petab import validate_hierarchical_petab_problem
from pypesto.optimize import FidesOptimizer, OptimizeOptions
from pypesto.petab import PetabImporter

logging.disable()  # failed solves would be charged for their messages
warnings.simplefilter("ignore")


def petab_problem(path):
    """Without priors, which also leaves the starts uniform within the bounds."""
    problem = petab.Problem.from_yaml(path)
    table = problem.parameter_df
    problem.parameter_df = table.drop(columns=[each for each in table if "Prior" in each])
    # PEtab lets the condition table overrule an initial assignment, and AMICI does not (Liu).
    for name in problem.condition_df:
        if problem.sbml_model.getParameter(name) is not None:
            problem.sbml_model.removeInitialAssignment(name)
    if petab.lint.measurement_table_has_timepoint_specific_mappings(
        problem.measurement_df, allow_scalar_numeric_noise_parameters=True
    ):
        petab.flatten_timepoint_specific_output_overrides(problem)
    return problem


def mark_inner_parameters(problem, observational):
    """Marks each of `observational` as the scale, offset or sigma that pyPESTO accepts it for."""
    bounds = dict.fromkeys([petab.LOWER_BOUND, petab.UPPER_BOUND], float)
    table = problem.parameter_df = problem.parameter_df.astype(bounds)
    data = problem.measurement_df
    table["parameterType"] = np.full(len(table), np.nan, object)
    for name in observational:
        for kind, column in (
            ("sigma", petab.NOISE_PARAMETERS),
            ("scaling", petab.OBSERVABLE_PARAMETERS),
            ("offset", petab.OBSERVABLE_PARAMETERS),
        ):
            if column not in data or not any(name in str(cell).split(";") for cell in data[column]):
                continue
            before = table.loc[name].copy()
            table.loc[name, ["parameterType", petab.PARAMETER_SCALE]] = kind, petab.LIN
            if kind == "sigma":  # it takes no bounds for these
                table.loc[name, [petab.LOWER_BOUND, petab.UPPER_BOUND]] = 0, np.inf
            try:
                validate_hierarchical_petab_problem(problem)
                break
            except (ValueError, NotImplementedError):
                table.loc[name] = before
    return table["parameterType"].notna().any()


def pypesto_problem(path, models, observational=()):
    """AMICI builds the model once, into `models`. None if no `observational` can be inner."""
    problem, name = petab_problem(path), Path(path).parent.name
    options = {"output_folder": str(Path(models) / name), "model_name": name}
    PetabImporter(problem, **options).create_objective_creator().create_model(verbose=False)
    if observational and not mark_inner_parameters(problem, observational):
        return None
    importer = PetabImporter(
        problem, hierarchical=bool(observational), validate_petab=False, **options
    )
    created = importer.create_problem(verbose=False)
    set_tolerances(created, 1e-8, 1e-8)  # its default of 1e-16, absolute, is slower
    return created


def set_tolerances(problem, rtol, atol):
    problem.objective.amici_solver.set_relative_tolerance(rtol)
    problem.objective.amici_solver.set_absolute_tolerance(atol)


class _Success(Exception):
    pass


def local_fit(problem, target, seed):
    """(CPU-seconds, best nllh) of a fit from a uniform start. It is stopped at the `target`."""
    evaluate, best = problem.objective.call_unprocessed, np.inf

    def watched(*arguments, **options):
        nonlocal best
        result = evaluate(*arguments, **options)
        best = np.fmin(best, result.get("fval", np.inf))
        if best <= target:
            raise _Success
        return result

    problem.objective.call_unprocessed = watched
    start = np.random.default_rng(seed).uniform(problem.lb, problem.ub)
    optimizer = FidesOptimizer(verbose=logging.ERROR, options={fides.Options.XTOL: 1e-6})
    options, started = OptimizeOptions(allow_failed_starts=False), time.process_time()
    with suppress(_Success):
        optimizer.minimize(problem, x0=start, id="0", optimize_options=options)
    seconds = time.process_time() - started
    del problem.objective.call_unprocessed
    return seconds, float(best)


def amici_gradients(path, models, names, rows):
    """For each of `rows`, the nllh and its derivatives by `names`, all on linear scale."""
    problem = pypesto_problem(path, models)
    set_tolerances(problem, 1e-10, 1e-14)
    free = problem.x_free_indices
    assert [problem.x_names[each] for each in free] == list(names)
    scales = [problem.x_scales[each] for each in free]
    per_log = np.array([{"lin": 0, "log": 1, "log10": np.log(10)}[each] for each in scales])
    results = [problem.objective(np.array([*petab.map_scale(r, scales)]), (0, 1)) for r in rows]
    nllh, slopes = (np.array(each) for each in zip(*results, strict=True))
    nllh[~np.isfinite(nllh)] = np.nan
    return nllh, slopes / np.where(per_log, per_log * rows, 1)
