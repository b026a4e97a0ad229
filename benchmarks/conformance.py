"""Check toposieve against other people's test suites.

    python benchmarks/conformance.py [sbml] [petab] [published] [--only NAME ...] [--rtol 1e-8]

Each case passes, is refused by name, fails with a reason, or is wrong. The exit status is 1 if
any case failed or was wrong. The tests run a sample of the same checks.
"""

import argparse
import io
import os
import sys
import tarfile
import tempfile
from collections import Counter
from functools import cache
from pathlib import Path, PurePosixPath

import numpy as np
import pandas as pd
import yaml

import toposieve
from toposieve.sampling.priors import Priors, bounded

PUBLISHED_RTOL = 1e-4
PRIOR_ATOL = 1e-8  # ranking cuts 1e-9 off each end of an unbounded prior
_DEFAULT_SUITES = Path(__file__).resolve().parents[2] / "shared" / "suites"


class Failed(Exception):
    """No number came out."""


class Wrong(Exception):
    """A number came out, and it was not the expected one."""


def compare(what, actual, expected, absolute=0.0, relative=0.0):
    actual, expected = np.asarray(actual, float), np.asarray(expected, float)
    if actual.shape != expected.shape:
        raise Wrong(f"{what} has shape {actual.shape}, not {expected.shape}")
    close = np.isclose(actual, expected, rtol=relative, atol=absolute, equal_nan=True)
    if not close.all():
        at = np.unravel_index(close.argmin(), close.shape)
        kind = Wrong if np.isfinite(actual[~close]).any() else Failed
        raise kind(f"{what}{list(map(int, at))} is {actual[at]:.10g}, not {expected[at]:.10g}")


@cache
def _sbml_archive(suites):
    """The contents of each case's files, by the last word of their names."""
    cases = {}
    with tarfile.open(suites / "sbml-semantic.tar.xz") as archive:
        for member in filter(tarfile.TarInfo.isfile, archive):
            path = PurePosixPath(member.name)
            if path.parent.name.isdigit():
                kind = "model" if path.suffix == ".xml" else path.stem.split("-")[-1]
                cases.setdefault(path.parent.name, {})[kind] = archive.extractfile(member).read()
    return cases


def sbml_cases(suites):
    return sorted(_sbml_archive(suites))


def check_sbml(suites, name, **options):
    case = _sbml_archive(suites)[name]
    lines = (line.partition(":") for line in case["settings"].decode().splitlines())
    settings = {key: value.replace(",", " ").split() for key, _, value in lines}
    start, duration, steps, absolute, relative = (
        float(settings[key][0]) for key in ("start", "duration", "steps", "absolute", "relative")
    )
    times = start + duration * np.arange(steps + 1) / steps
    variables = [f"[{x}]" if x in settings["concentration"] else x for x in settings["variables"]]
    expected = np.loadtxt(io.BytesIO(case["results"]), delimiter=",", skiprows=1)[:, 1:]
    with tempfile.TemporaryDirectory() as folder:
        model = Path(folder) / f"{name}.xml"
        model.write_bytes(case["model"])
        (actual,) = toposieve.simulate(model, times, variables=variables, **options)
    compare(",".join(variables), actual, expected, absolute, relative)


def petab_cases(suites):
    folders = sorted(suites.glob("petab/v*/0*"))
    return [f"{folder.parent.name}/{folder.name}" for folder in folders]


def check_petab(suites, name, **options):
    folder = suites / "petab" / name
    solution = yaml.safe_load((folder / f"_{folder.name}_solution.yaml").read_text())
    problem = toposieve.load(folder / f"_{folder.name}.yaml")
    score = problem.score(**options)
    expected = pd.concat(pd.read_csv(folder / x, sep="\t") for x in solution["simulation_files"])
    actual = problem.simulate(**options)
    order = ["observableId", "time", "simulation"]
    actual, expected = (table.sort_values(order).simulation for table in (actual, expected))
    compare("simulation", actual, expected, solution["tol_simulations"])
    compare("llh", -score.nllh, [solution["llh"]], solution["tol_llh"])
    compare("chi2", score.chi2, [solution["chi2"]], solution["tol_chi2"])
    if "log_prior" in solution:
        actual, expected = log_priors(problem.study.parameters), solution["log_prior"]
        compare("log_prior", [actual[x] for x in expected], list(expected.values()), PRIOR_ATOL)


def log_priors(parameters):
    """The densities that ranking uses, at the nominal values and per linear unit."""
    estimated = [each for each in bounded(parameters) if each.estimated]
    priors, values = Priors(estimated), np.array([each.nominal for each in estimated])
    stretch = priors.box.widths * np.where(priors.box.logarithmic, values, 1)
    densities = priors.log_density(priors.box.to_unit(values[None]))[0] - np.log(stretch)
    return {each.id: density for each, density in zip(estimated, densities, strict=True)}


def published_cases(suites):
    return sorted(path.parent.name for path in suites.glob("published/*/reference.tsv"))


def check_published(suites, name, **options):
    folder = suites / "published" / name
    reference = pd.read_csv(folder / "reference.tsv", sep="\t")
    nllh = toposieve.load(folder / f"{name}.yaml").score(reference, **options).nllh
    expected, peer = reference.nllh, "AMICI"
    if name == "Liu_IFACPapersOnLine2025":
        infected = liu_in_roadrunner(folder, reference, control_dose=1e9)
        compare("AMICI's nllh, taken for an infected control", infected, expected, relative=1e-8)
        expected, peer = liu_in_roadrunner(folder, reference, control_dose=0), "RoadRunner"
    compare("nllh", nllh, expected, relative=PUBLISHED_RTOL)
    return f"differs from {peer} by at most {abs(nllh / expected - 1).max():.1e}"


def liu_in_roadrunner(folder, vectors, control_dose):
    """The reference ignores the control's `u_2` = 0, which overrides an initial assignment."""
    import libsbml
    import roadrunner

    document = libsbml.readSBMLFromFile(str(folder / "model.xml"))
    document.getModel().removeInitialAssignment("u_2")
    document.getModel().getParameter("u_2").setValue(0)
    runner = roadrunner.RoadRunner(document.toSBML())
    runner.integrator.relative_tolerance = 1e-10
    cells, nllh = ["U", "I_1", "I_2", "I_3", "I_4", "I_5"], np.zeros(len(vectors))
    data = pd.read_csv(folder / "measurements.tsv", sep="\t")
    for row, vector in vectors.iterrows():
        for condition, rows in data.groupby("simulationConditionId"):
            values = vector.drop(["nllh", "sigma_a", "sigma_b"]).to_dict()
            values["u_2"] = control_dose if condition == "ctrl" else 1e9
            for name, value in values.items():
                runner.model[f"init({name})"] = value
            runner.resetAll()
            times, positions = np.unique(rows.time.astype(float), return_inverse=True)
            tumour = np.sum(runner.simulate(times=times, selections=cells), axis=1)[positions]
            variance = vector.sigma_a**2 + (vector.sigma_b * tumour) ** 2
            squares = (tumour - rows.measurement) ** 2 / variance
            nllh[row] += 0.5 * np.sum(np.log(2 * np.pi * variance) + squares)
    return nllh


SUITES = {
    "sbml": (sbml_cases, check_sbml),
    "petab": (petab_cases, check_petab),
    "published": (published_cases, check_published),
}


def outcome(check, *arguments, **options):
    try:
        return "passed", check(*arguments, **options)
    except toposieve.InputError as error:
        return "refused", error
    except Wrong as error:
        return "wrong", error
    except Exception as error:
        return "failed", repr(error)


def suites_folder():
    folder = Path(os.environ.get("TOPOSIEVE_SUITES", _DEFAULT_SUITES))
    if not folder.is_dir():
        sys.exit(f"no test suites at {folder}: set TOPOSIEVE_SUITES")
    return folder


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("suites", nargs="*", help=f"of {', '.join(SUITES)}; all by default")
    parser.add_argument("--only", nargs="+", default=[""], help="cases with these in their name")
    parser.add_argument("--rtol", type=float, help="instead of toposieve's default")
    given = parser.parse_args()
    folder = suites_folder()
    options = {"rtol": given.rtol} if given.rtol else {}
    bad = 0
    for suite in given.suites or SUITES:
        cases, check = SUITES[suite]
        counts = Counter()
        for name in (x for x in cases(folder) if any(part in x for part in given.only)):
            verdict, remark = outcome(check, folder, name, **options)
            counts[verdict] += 1
            if remark:
                print(f"{suite} {name} {verdict}: {remark}", flush=True)
        print(f"{suite}:", ", ".join(f"{n} {verdict}" for verdict, n in counts.most_common()))
        bad += counts["wrong"] + counts["failed"]
    sys.exit(bool(bad))


if __name__ == "__main__":
    main()
