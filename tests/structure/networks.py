"""Small studies written out in full, and random ones."""

import math

import numpy as np

from toposieve.problem.expression import ONE, TIME, number, symbol, symbols_in
from toposieve.problem.network import Event, Network, Reaction, Species
from toposieve.problem.space import Hypothesis, ModelSpace
from toposieve.problem.study import Experiment, Measurement, Parameter, Period, Study

PLAIN = (Experiment("e", (Period(0.0),)),)


def study_of(reactions, initial, measurements, experiments=PLAIN, events=()):
    """Reactions are (rate, stoichiometry). Every name not in `initial` is estimated."""
    formulas = [rate for rate, _ in reactions] + [number(each) for each in initial.values()]
    formulas += [part for each in measurements for part in (each.formula, each.noise)]
    formulas += [f for e in experiments for period in e.periods for f in period.changes.values()]
    formulas += [f for each in events for f in (each.trigger, *each.assignments.values())]
    names = sorted(set(symbols_in(*formulas)) - {*initial, TIME.name})
    network = Network(
        initial={"cell": ONE}
        | {k: number(v) for k, v in (dict.fromkeys(names, 1) | initial).items()},
        species=dict.fromkeys(initial, Species("cell")),
        reactions=tuple(
            Reaction(f"r{index}", rate, {name: number(each) for name, each in change.items()})
            for index, (rate, change) in enumerate(reactions)
        ),
        events=tuple(events),
    )
    parameters = tuple(Parameter(name, 1.0, 0.5, 2.0, "log", True) for name in names)
    return Study(network, parameters, tuple(experiments), tuple(measurements))


def measured(formula, value=1.0, noise=0.1, time=1.0, experiment="e", **rest):
    return Measurement(experiment, "signal", time, value, formula, number(noise), **rest)


def space_of(names, **requires):
    """Names that start with K are off at infinity."""
    return ModelSpace(
        tuple(
            Hypothesis(name, {name: math.inf if name[0] == "K" else 0.0}, requires.get(name, ()))
            for name in names
        )
    )


def random_problem(seed):
    rng = np.random.default_rng(seed)
    names = list("ABCDE")

    def constant(kind="k"):
        return symbol(f"{kind}{rng.integers(7 if kind == 'k' else 2)}")

    def reaction():
        a, b, c = rng.choice(names, 3, replace=False).tolist()
        A, B, C, k, K = symbol(a), symbol(b), symbol(c), constant(), constant("K")
        return [
            (k * A, {a: -1, b: 1}),
            (k * A, {a: -1}),
            (k * constant() * A, {a: -1, b: 1}),
            (k * A * B - constant() * C, {a: -1, b: -1, c: 1}),
            (k * A / (K + A), {b: 1}),
            (k * A * K**2 / (K**2 + B**2), {a: -1, c: 1}),
        ][rng.integers(6)]

    def species():
        return str(rng.choice(names))

    initial = {name: [0, 0, 0, 1, constant()][rng.integers(5)] for name in names}
    dosed = (Period(0.0), Period(0.5, {species(): constant()}))
    experiments = [*PLAIN, Experiment("dosed", dosed)]
    events = [Event("pulse", TIME > 0.7, {species(): constant() * symbol(species())})]
    measurements = [
        measured(symbol(species()), rng.uniform(0, 1), noise, time, experiment.id)
        for experiment in experiments[: rng.integers(1, 3)]
        for time, noise in [(0.3, 0.1), (1.5, symbol("sigma"))]
    ]
    reactions = [reaction() for _ in range(4)]
    study = study_of(reactions, initial, measurements, experiments, events[: rng.integers(2)])
    switchable = [name for name in study.parameter_ids if name != "sigma"]
    first, second = rng.choice(switchable, 2).tolist()
    return study, space_of(switchable, **({first: (second,)} if seed % 2 else {}))
