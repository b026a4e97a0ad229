"""Give each curated BioModel its own curves as data, and see whether `init` keeps their meaning.

    python benchmarks/own_curves.py [--only NAME ...] [--lint]

The model is simulated as it is. The concentrations, with deviations of 1% of each peak, go through
`init`, and the problem is scored at its nominal values. `--lint` also has libpetab check it.
"""

import argparse
import logging
import os
import shutil
import sys
import tempfile
import warnings
from collections import Counter
from pathlib import Path

import numpy as np
import pandas as pd
from conformance import suites_folder

import toposieve
from toposieve.formats.models import read_model

TIMES = [0, 0.3, 1.1, 3.7, 9.1]  # off the round times at which models switch
MOST_CHI2 = 0.01  # for each data point: an error of 0.1% of the peak


def own_curves(model):
    network = read_model(model)
    names = [f"[{each}]" for each in network.species] or list(network.rates)
    (values,) = toposieve.simulate(model, TIMES, variables=names, rtol=1e-9)
    table = pd.DataFrame(values, columns=names)
    peaks = table.abs().max()
    # Far below the largest species, the solver's absolute tolerance is all that is left.
    deviations = 0.01 * np.maximum(peaks, 1e-9 * peaks.max() or 1)
    return table, deviations, network


def outcome(model, lint=False):
    """What became of the model, and why."""
    try:
        table, deviations, network = own_curves(model)
    except toposieve.InputError as error:
        return "does not simulate", str(error)
    if table.empty or not np.isfinite(table.to_numpy()).all():
        return "does not simulate", ""
    changing = {*network.rules, *network.rates}
    changing.update(*(each.stoichiometry for each in network.reactions))
    changing.update(*(each.assignments for each in network.events))
    sds = {f"{x} SD": deviations[x] for x in table if x.strip("[]") in changing}
    data = pd.concat([pd.DataFrame({"time": TIMES, **sds}), table], axis=1)
    data.to_csv(path := model.with_suffix(".csv"), index=False)
    try:
        problem = toposieve.init(model, path, out=model.with_suffix(""))
    except toposieve.InputError as error:
        return "refused", str(error).replace(f"{model.parent}{os.sep}", "")
    chi2 = toposieve.load(problem).score(rtol=1e-9)["chi2"].item()
    if not chi2 <= MOST_CHI2 * len(problem.measurements):
        return "wrong", f"χ² = {chi2:.3g} for {len(problem.measurements)} points"
    if lint and not is_valid(problem):
        return "wrong", "libpetab finds fault with it"
    return "passes", f"χ² = {chi2:.1g}"


def is_valid(problem):
    import petab.v1 as petab

    with warnings.catch_warnings(action="ignore"):  # its own, about newer pandas
        return not petab.lint_problem(petab.Problem.from_yaml(problem.path))


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--only", nargs="+", default=[""], help="endings of names, such as 0012")
    parser.add_argument("--lint", action="store_true")
    options, counts = parser.parse_args(), Counter()
    logging.getLogger("toposieve").setLevel(logging.ERROR)
    with tempfile.TemporaryDirectory() as folder:
        shutil.unpack_archive(suites_folder() / "biomodels.tar.xz", folder, filter="data")
        for model in sorted(Path(folder).rglob("*.xml")):
            if model.stem.endswith(tuple(options.only)):
                try:
                    verdict, cause = outcome(model, options.lint)
                except Exception as error:
                    verdict, cause = "wrong", repr(error)
                counts[verdict] += 1
                print(model.stem, verdict, cause.partition("\n")[0][:200], sep="\t", flush=True)
    print(dict(counts))
    return int(counts["wrong"] > 0)


if __name__ == "__main__":
    sys.exit(main())
