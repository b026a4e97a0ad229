"""Problems of any size, with synthetic data."""

import re

import numpy as np
import pandas as pd

import toposieve


def _read(folder, name):
    return pd.read_csv(folder / f"{name}.tsv", sep="\t", dtype=str, keep_default_na=False)


def _write(folder, name, table):
    table.to_csv(folder / f"{name}.tsv", sep="\t", index=False)


def _from_example(name, folder):
    toposieve.example(name, folder)
    index = folder / "problem.yaml"
    index.write_text(index.read_text().replace("model.xml", "model.ant"))
    return index


def many_waves(folder, count=24):
    """`waves` with more hypotheses, so that the space is too large to list. Three are true."""
    index = _from_example("waves", folder)
    names, speeds = [f"k{each}" for each in range(count)], 0.4 + 0.4 * np.arange(count)
    rate = " + ".join(f"{k}*cos({speed:.2f}*time)" for k, speed in zip(names, speeds, strict=True))
    (folder / "model.ant").write_text(
        f"x' = {rate}; x = 0; " + "; ".join(f"{k} = 0" for k in names)
    )
    first = _read(folder, "parameters").iloc[[0] * count]
    _write(folder, "parameters", first.assign(parameterId=names))
    _write(folder, "hypotheses", pd.DataFrame({"parameterId": names}))
    data = _read(folder, "measurements")
    times = data["time"].to_numpy(float)
    truth = sum(2 * np.sin(speed * times) / speed for speed in speeds[[1, 4, 7]])
    noise = np.random.default_rng(0).normal(0, 0.3, len(times))
    _write(folder, "measurements", data.assign(measurement=truth + noise))
    return index


def tor_copies(folder, copies):
    """One network of several TOR networks in a ring, each passing Tap42 on to the next.

    They share their rate constants, and the first is measured.
    """
    index = _from_example("tor_extended", folder)
    species = toposieve.load(index).study.network.species
    text = re.sub(r"//.*", "", (folder / "model.ant").read_text())
    lines = text.strip().splitlines()[1:-1]
    names = re.compile(rf"\b({'|'.join(species)}|\w+(?=:))\b")
    own = [line for line in lines if names.search(line)]
    for copy in range(1, copies):
        lines += [names.sub(rf"\1_{copy}", line) for line in own]
    ring = ["Tap42", *(f"Tap42_{copy}" for copy in range(1, copies))]
    if copies > 1:
        lines += [f"{a} -> {b}; 0.001*{a}" for a, b in zip(ring, np.roll(ring, 1), strict=True)]
    (folder / "model.ant").write_text("\n".join(lines))
    conditions = _read(folder, "conditions")
    doses = {f"Rap_{copy}": conditions["Rap"] for copy in range(1, copies)}
    _write(folder, "conditions", conditions.assign(**doses))
    return index


def tor_with_more_data(folder, times_as_much):
    """Each measurement of `tor_extended` is joined by others at slightly later times."""
    index = _from_example("tor_extended", folder)
    data = _read(folder, "measurements")
    later = [data["time"].astype(float) + 0.5 * n / times_as_much for n in range(times_as_much)]
    _write(folder, "measurements", pd.concat([data.assign(time=each) for each in later]))
    return index
