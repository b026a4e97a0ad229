"""Models and exact steady states for the tests of the screen."""

import json
from itertools import product
from pathlib import Path

import libsbml
import numpy as np
import pandas as pd

import toposieve
from toposieve.formats.invariants import read_root_model
from toposieve.screening.examination import Elimination
from toposieve.screening.smallest_sets import SetSearch, measurable

EXAMPLES = Path(toposieve.__file__).parent / "examples" / "steady_state"
SUPPORTS = json.loads((EXAMPLES / "supports.json").read_text())


def saved(folder, text, name="model"):
    path = folder / f"{name}.ant"
    path.write_text(text.replace(" | ", "\n") + "\n")
    return path


def derived(path, observed, pooled=True, fixed=None, **options):
    observed = observed.split() if isinstance(observed, str) else observed
    plan = Elimination(read_root_model(path)[0], tuple(observed), pooled, **options)
    return plan.derivation(fixed or {})


def simulated(path, observed, rows, rng, **given):
    """Random rate constants, and the states that random starts settle in."""
    network = read_root_model(path)[0].network
    names = sorted(network.initial.keys() - network.species.keys() - {"default_compartment"})
    values = dict(zip(names, 2 ** rng.normal(size=len(names)), strict=True)) | given
    starts = {f"[{name}]": 2 ** rng.normal(size=rows) for name in network.species}
    courses = toposieve.simulate(path, [1e6, 2e6], pd.DataFrame(starts | values), observed, 1e-9)
    settled = np.isclose(courses[:, 0], courses[:, 1], rtol=1e-8, atol=0).all(axis=1)
    return values, pd.DataFrame(courses[settled, 1], columns=observed)


def relative_residuals(invariant, parameters, states):
    values = states[list(invariant.observables)].to_numpy()
    terms = np.prod(values[:, None] ** invariant.exponents, 2) * invariant.coefficients(parameters)
    return np.abs(terms.sum(axis=1)) / np.abs(terms).sum(axis=1)


def noisy(states, noise, rng):
    return states * np.exp(noise * rng.normal(size=states.shape))


def random_order_phosphorylation(sites):
    forms = ["".join(bits) for bits in product("01", repeat=sites)]
    lines = []
    for form, (enzyme, old, new) in product(forms, ("k01", "f10")):
        bound, free = f"{enzyme}s{form}", f"{enzyme} + s{form}"
        made = [form[:i] + new + form[i + 1 :] for i in range(sites) if form[i] == old]
        lines += [f"{bound} -> {enzyme} + s{each}; c{form}_{each}*{bound}" for each in made]
        if made:
            lines.append(f"{free} -> {bound}; a{bound}*{enzyme}*s{form} - b{bound}*{bound}")
    return "\n".join(lines), [f"s{form}" for form in forms]


def mapk_cascade():
    steps = "E K0 K1, E K1 K2, F K2 K1, F K1 K0, K2 M0 M1, K2 M1 M2, G M2 M1, G M1 M0"
    lines = []
    for i, (enzyme, old, new) in enumerate(map(str.split, steps.split(","))):
        lines.append(f"{enzyme} + {old} -> C{i}; a{i}*{enzyme}*{old} - d{i}*C{i}")
        lines.append(f"C{i} -> {enzyme} + {new}; c{i}*C{i}")
    return "\n".join(lines), ["K0", "K1", "K2", "M0", "M1", "M2"]


def random_network(rng):
    """Conversions, catalysis, binding, autocatalysis, saturation and flows, with one total."""
    species = [f"x{i}" for i in range(rng.integers(3, 7))]
    kinds = [
        "{a} -> {b}; k{i}*{a}",
        "{a} -> {b}; k{i}*{a} - r{i}*{b}",
        "{a} -> {b}; k{i}*{a}*{c}",
        "{a} -> {b}; k{i}*{a}*{b}",
        "{a} + {c} -> y{i}; k{i}*{a}*{c} - r{i}*y{i} | y{i} -> {b} + {c}; c{i}*y{i}",
        "2 {a} -> y{i}; k{i}*{a}^2 - r{i}*y{i} | {a} -> {b}; c{i}*{a}",
        "{a} -> {b}; k{i}*{c}*{a}/(r{i} + {a})",
        "{a} -> {b}; k{i}*{a}/(1 + ({c}/r{i})^2)",
        "-> {a}; k{i} - r{i}*{a} | {a} -> {b}; c{i}*{a}",
    ]
    lines = [f"species {', '.join(species)}", f"total := {' + '.join(species[:3])}"]
    ring = [(a, b) for a, b in zip(species, np.roll(species, 1), strict=True)]
    extra = [rng.permutation(species)[:2] for _ in range(rng.integers(3))]
    for i, (a, b) in enumerate(ring + extra):
        c = rng.choice([each for each in species if each not in (a, b)])
        lines.append(rng.choice(kinds).format(a=a, b=b, c=c, i=i))
    observed = rng.permutation([*species, "total"])[: rng.integers(2, 5)].tolist()
    return "\n".join(lines), observed


def sequential_phosphorylation(sites):
    lines = []
    for i in range(sites):
        for enzyme, old, new in (("E", i, i + 1), ("F", i + 1, i)):
            bound = f"{enzyme}S{old}"
            lines.append(
                f"{enzyme} + S{old} -> {bound}; a{bound}*{enzyme}*S{old} - b{bound}*{bound}"
            )
            lines.append(f"{bound} -> {enzyme} + S{new}; c{bound}*{bound}")
    return "\n".join(lines), [f"S{i}" for i in range(sites + 1)]


# Shinar and Feinberg 2010, Science 327:1389. X is EnvZ and Y is OmpR.
ENVZ_OMPR = """
XD -> X; k1*XD - k2*X
X -> XT; k3*X - k4*XT
XT -> Xp; k5*XT
Xp + Y -> XpY; k6*Xp*Y - k7*XpY
XpY -> X + Yp; k8*XpY
XD + Yp -> XDYp; k9*XD*Yp - k10*XDYp
XDYp -> XD + Y; k11*XDYp
"""


def as_mass_action(sbml):
    """The reactions of an SBML file with a constant for each direction, and no boundary species."""
    document, lines = libsbml.readSBMLFromString(sbml), []
    for index, reaction in enumerate(document.getModel().reactions):
        sides = [
            [(f"s_{x.species}", int(x.stoichiometry)) for x in side]
            for side in (reaction.reactants, reaction.products)
        ]
        for letter, (old, new) in zip(
            "kr", [sides, sides[::-1]][: 1 + reaction.reversible], strict=False
        ):
            left, right = (" + ".join(f"{n} {name}" for name, n in side) for side in (old, new))
            rate = "*".join([f"{letter}{index}", *(f"{name}^{n}" for name, n in old)])
            lines += [f"{left} => {right}; {rate}"] * bool(old or new)
    return "\n".join(lines)


def listed_sets(path, budget=4.0):
    study = read_root_model(path)[0]
    names = measurable(Elimination(study, ()).root)
    return names, SetSearch(Elimination(study, tuple(names), seconds=budget)).sets()


def worst_residual(path, names, cases, rng):
    """At simulated steady states, and how many had one. A case is an invariant with its needs."""
    residuals = {}
    for _ in range(30):  # some rate constants give none
        parameters, states = simulated(path, names, 4, rng)
        for each, needed in cases:
            own = states[(states[[*each.observables, *needed]] > 1e-6).all(axis=1)]
            if len(own) and each not in residuals:
                residuals[each] = relative_residuals(each, parameters, own).max()
        if len(residuals) == len(cases):
            break
    return max(residuals.values(), default=0), len(residuals)
