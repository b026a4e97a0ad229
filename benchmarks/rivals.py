"""Rivals written as separate files, against the same question in one root model.

python benchmarks/rivals.py waves     # the six best submodels, against their closed form
python benchmarks/rivals.py stat5     # Swameye's three rivals, posed both ways
"""

import argparse
import shutil
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from clocks import cpu_seconds

import toposieve


def waves(folder: Path, options: dict) -> pd.DataFrame:
    source = toposieve.example("waves", folder / "waves")
    exact = pd.read_csv(source / "exact.tsv", sep="\t").head(6)
    exact["model"], paths = exact["kept"].str.replace(";", "_"), []
    for row in exact.itertuples():
        own = shutil.copytree(source, folder / row.model, ignore=lambda *_: ["hypotheses.tsv"])
        table = pd.read_csv(own / "parameters.tsv", sep="\t")
        is_off = ~table["parameterId"].isin(row.kept.split(";"))
        table.loc[is_off, ["nominalValue", "estimate"]] = 0
        table.to_csv(own / "parameters.tsv", sep="\t", index=False)
        paths.append(own / "problem.yaml")
    exact["exact"] = exact["probability"] / exact["probability"].sum()
    models = toposieve.load(paths).rank(**options).models
    return models.iloc[:, :5].merge(exact[["model", "exact"]])


def stat5(folder: Path, options: dict) -> pd.DataFrame:
    source = toposieve.example("stat5", folder / "stat5")
    blots = {"data": source / "blots.csv", "input": "pEpoR", "offset": "tSTAT,tpSTAT"}
    names = {"": "no_return", "fast_export": "direct", "recycle": "delayed"}
    rivals = toposieve.init(
        [source / f"{x}.ant" for x in names.values()], out=folder / "a", **blots
    )
    text = (
        (source / "model.ant").read_text().replace("k_deph=0.1; k_ddeph=0.1", "k_deph=0; k_ddeph=0")
    )
    (source / "root.ant").write_text(text)
    root = toposieve.init(
        source / "root.ant", out=folder / "b", excludes="recycle,fast_export", **blots
    )
    columns = ["model", "log_evidence", "log_evidence_error", "probability", "probability_error"]
    together = toposieve.load(root).rank(**options).ranking
    together["model"] = together["kept"].map(names)
    apart = toposieve.load(rivals).rank(**options).models
    return apart[columns].merge(together[columns], "left", "model", suffixes=("", "_in_root"))


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("question", choices=["waves", "stat5"])
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--effort", type=float, default=1)
    parser.add_argument("--workers", type=int)
    options = vars(parser.parse_args())
    question = {"waves": waves, "stat5": stat5}[options.pop("question")]
    with tempfile.TemporaryDirectory() as scratch:
        table = question(Path(scratch), options | {"vary_bounds": False})
    print(table.to_string(index=False, float_format=lambda x: np.format_float_positional(x, 4)))
    print(f"{cpu_seconds():.0f} CPU-seconds")
