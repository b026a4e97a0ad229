"""Invariants of the BioModels that Feliu and Henriksson analysed, taken as mass action.

    python benchmarks/screen_networks.py SUITES [BUDGET] [MODEL ...]

Each listed invariant, and each that `--observe` gives for the first set, is checked at simulated
steady states. Exits with 1 unless all were checked, and hold.
"""

import logging
import sys
import tarfile
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from steady_models import as_mass_action, derived, listed_sets, saved, worst_residual


def examined(path, budget):
    start = time.process_time()
    names, sets = listed_sets(path, budget)
    seconds = time.process_time() - start
    cases = [(each.invariant, each.provided) for each in sets.relations]
    first = [*sets.relations[0].species, *sets.relations[0].provided] if cases else names
    asked = derived(path, first, seconds=budget)
    cases += [(each, asked.needed) for each in asked.invariants]
    residual, checked = worst_residual(path, names, cases, np.random.default_rng(0))
    return {
        "sets": len(sets.relations),
        "underived": len(sets.underived),
        "robust": sum(each.has_one_value for each in sets.relations),
        "observed": len(asked.invariants),
        "invariants": len(cases),
        "checked": checked,
        "residual": residual,
        "seconds": seconds,
    }


def main(suites, budget=4.0, *models):
    logging.disable(logging.WARNING)
    known = pd.read_csv(Path(suites, "crnt/results.csv"), index_col="ID")
    known = known.loc[list(models)] if models else known
    rows = {}
    with (
        tarfile.open(Path(suites, "biomodels.tar.xz")) as archive,
        tempfile.TemporaryDirectory() as scratch,
    ):
        for member in archive:
            if (name := Path(member.name).stem) in known.index:
                text = as_mass_action(archive.extractfile(member).read().decode())
                rows[name] = examined(saved(Path(scratch), text, name), float(budget))
    table = pd.DataFrame(rows).T.sort_index().assign(ACR=known["ACR"])
    print(table.to_string(float_format="%.3g"))
    print(
        f"{(table['observed'] > 0).sum()} of {len(known)} networks have an invariant, and "
        f"{(table['robust'][table['ACR']] > 0).sum()} of the {known['ACR'].sum()} with ACR a "
        f"robust species. {table['checked'].sum():.0f} of {table['invariants'].sum():.0f} "
        f"invariants were checked; the worst residual is {table['residual'].max():.1e}."
    )
    sys.exit(int(not (table["checked"].eq(table["invariants"]) & (table["residual"] < 1e-6)).all()))


if __name__ == "__main__":
    main(*sys.argv[1:])
