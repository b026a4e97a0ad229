"""Synthetic steady states for the screen's benchmarks, drawn as in Harrington et al. 2012."""

import json
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd

import toposieve
from toposieve.formats.invariants import read_root_model
from toposieve.problem.steady_states import SteadyStates, from_replicates
from toposieve.screening.examination import Elimination

FOLDER = Path(toposieve.__file__).parent / "examples" / "steady_state"
SUPPORTS = json.loads((FOLDER / "supports.json").read_text())
PHOSPHORYLATION = ("PP", "PD", "DP", "DD")
CELL_DEATH = ("crosslinking", "cluster")


def observables(model):
    return tuple(SUPPORTS[model]["observables"])


@cache
def study(model):
    return read_root_model(FOLDER / f"{model}.ant")[0]


@cache
def derivation(model, pooled=True):
    return Elimination(study(model), observables(model), pooled).derivation({})


def draw(model, rows, rng, times=(1e7,)):
    """Random rate constants, and the observables (times, rows, columns) from random starts.

    Both are log-normal with median 1 and a factor of 2 as standard deviation.
    """
    network = study(model).network
    constants = [n for n in network.initial if n not in {*network.species, "default_compartment"}]
    values = dict(zip(constants, 2 ** rng.normal(size=len(constants)), strict=True))
    starts = {f"[{name}]": 2 ** rng.normal(size=rows) for name in network.species}
    variables = [f"[{name}]" if name in network.species else name for name in observables(model)]
    table = pd.DataFrame(starts | values)
    courses = toposieve.simulate(FOLDER / f"{model}.ant", times, table, variables, rtol=1e-7)
    return values, courses.swapaxes(0, 1)


def with_noise(names, states, noise, rng):
    values = states * np.exp(noise * rng.normal(size=states.shape))
    return SteadyStates(names, values, np.full(states.shape, noise), noise)


def measured(model, states, noise, rng):
    return with_noise(observables(model), states, noise, rng)


def triplicates(names, states, noise, rng):
    values = with_noise(names, np.repeat(states, 3, axis=0), noise, rng).values
    return from_replicates(names, values, np.repeat(np.arange(len(states)), 3))
