"""Models with bursts, thresholds, deep troughs and saturations, in random units, beside SciPy.

    python benchmarks/drawn_models.py [--models 200] [--rows 25] [--seed 0] [--cache FOLDER]

Each model is drawn from parts, and solved for several parameter vectors. The reference is LSODA at
rtol 1e-10, in units of 1, with no step longer than a third of the narrowest feature. The exit
status is 1 if a solve is off by more than its tolerance allows, or if over 1% fail.
"""

import argparse
import logging
import math
import re
import sys
import tempfile
import warnings
from dataclasses import dataclass
from hashlib import sha1
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.integrate import odeint

import toposieve

# The share of a state's peak by which each tolerance may be off. The loose ones are the searches'.
ALLOWED = {1e-8: 0.01, 1e-6: 0.01, 1e-4: 0.05, 1e-3: 0.2}
TIMES = np.array([0, 0.31, 0.7, 1])
# Each takes s from 0 to 1, or just past, at a speed of at most 4.
DRIVERS = [
    {"s": ("1", "0")},
    {"s": ("v", "0"), "v": ("2", "0")},
    {"s": ("v", "0"), "v": ("-8", "4")},
    {"s": ("1.1 - 0.2*s", "0")},
    {"s": ("3*v", "0"), "v": ("-3*s", "1")},
    {"s": ("-1", "1")},
    {},  # time itself
]
# Of z = (s - a) / w. All but the last three have an area of about w.
SHAPES = [
    "exp(-Z^2)",
    "exp(-Z*Z)",
    "1e20*exp(-46 - Z^2)",
    "1/exp(min(Z^2, 600))",
    "1/(1 + Z^2)",
    "1/(1 + Z^4)",
    "(1 + Z^2)^(-1.5)",
    "1 - tanh(Z)^2",
    "exp(Z - exp(Z))",
    "exp(-abs(Z))",
    "1/(1 + exp(-Z - 1))/(1 + exp(Z - 1))",
    "tanh(Z + 1) - tanh(Z - 1)",
    "arctan(Z + 1) - arctan(Z - 1)",
    "max(0, 1 - abs(Z))",
    "max(0, 1 - Z^2)",
    "min(1, max(0, Z + 2)) - min(1, max(0, Z - 1))",
    "(Z + 1)/sqrt(1 + (Z + 1)^2) - (Z - 1)/sqrt(1 + (Z - 1)^2)",
    "piecewise(1, abs(Z) < 1, 0)",
    "piecewise(1, Z^2 < 1, 0)",
    "piecewise(1, (Z + 1)*(Z - 1) < 0, 0)",
    "max(Z, 0)^6*exp(-max(Z, 0))/720",
    "(s/a)^n/(1 + (s/a)^n)^2",
    "s^n/(a^n + s^n)*(a + w)^n/((a + w)^n + s^n)",
    "(cos(s - a))^(2*floor(1/w^2))",
    "w/(1 + exp(-Z))",
    "w*s^n/(a^n + s^n)",
    "piecewise(w, s > a, 0)",
]
# Each falls by up to `depth` e-foldings and comes back, by itself or by a switch.
TROUGHS = [
    {"N": ("depth*piecewise(-3, time < 0.33, 2)*N*(1 - N/10)", "1")},
    {"N": ("8*depth*(c - 0.45)*N - N^2", "1"), "c": ("1", "0")},
    {
        "I": ("piecewise(0.01, time < 0.3, 4)*3*depth*V/(1 + V) - 3*depth*I", "0.1"),
        "V": ("30*depth*(I - V)", "0.1"),
    },
    {
        "A": ("9*depth*(1 - D)*C/(1 + C) - 4*depth*A", "0.1"),
        "B": ("20*depth*(A - B)", "0"),
        "C": ("20*depth*(B - C)", "0"),
        "D": ("-D^2*(1 - D)*30", "0.9999"),
    },
    {
        "A": ("exp(-depth) + 1.5*depth*A*(1 - A)", "0"),
        "B": ("exp(-depth) + 2*depth*B*(1 - B)", "0"),
    },
    {"A": ("-depth*A", "1"), "B": ("-depth*1.01*B", "1"), "R": ("A/(A + B)", "0")},
]
SATURATIONS = [
    {"x": ("-3*x/(K + x)", "1"), "y": ("x/(K + x)", "0")},
    {"x": ("a - 3*x/(K + x)", "1"), "y": ("x/(K + x)", "0")},
    {"x": ("a - 3*x^2/(K^2 + x^2)", "1"), "y": ("K/(K + x)", "0")},
    {"x": ("3*(1 - x)/(K + 1 - x) - a*x/(K + x)", "0"), "y": ("x", "0")},
    {"x": ("a - 3*tanh(x/K)", "1"), "y": ("x", "0")},
]
_PYTHON = {
    **{name: getattr(math, name) for name in ("tanh", "sqrt", "cos", "floor")},
    "exp": lambda x: math.exp(min(x, 700)),
    "arctan": math.atan,
    "piecewise": lambda then, condition, otherwise: then if condition else otherwise,
}


@dataclass
class Draw:
    equations: dict  # for each state, its rate and its initial value
    rows: pd.DataFrame

    def antimony(self):
        """With a unit for time and for each state."""
        names = "|".join(["time", *self.equations])
        lines = [f"{name} = 1" for name in self.rows]
        for x, (rate, start) in self.equations.items():
            rate = re.sub(rf"\b({names})\b", r"(\1/unit_\1)", rate)
            lines += [f"{x}' = unit_{x}/unit_time*({rate})", f"{x} = unit_{x}*{start}"]
        return "\n".join(lines)

    def reference(self, row):
        rates = ", ".join(f"{rate} + 1e-100" for rate, _ in self.equations.values())  # no underflow
        source = f"lambda {', '.join(self.equations)}, time: [{rates}]".replace("^", "**")
        slope = eval(
            re.sub(r"\bs\*\*n|\(s/a\)\*\*n", lambda m: f"abs({m[0][:-3]})**n", source),
            _PYTHON | row,
        )
        start = [float(start) for _, start in self.equations.values()]
        floors = [
            1e-200 if x in "NIVAB" else 1e-100 if x == "C" else 1e-9 if x == "P" else 1e-14
            for x in self.equations
        ]
        times = np.union1d(TIMES, np.linspace(0, 1, 201))
        longest = row["w"] / 12 if "P" in self.equations else 1e-3
        options = {"rtol": 1e-10, "atol": floors, "hmax": longest, "h0": 1e-12, "mxstep": 10**6}
        with warnings.catch_warnings(action="error"):
            course = odeint(lambda y, t: slope(*y.tolist(), t), start, times, **options)
        return np.vstack([course[np.isin(times, TIMES)], abs(course).max(axis=0)])


def draw(rng, rows):
    def pick(parts):
        return parts[rng.integers(len(parts))]

    def decades(low, high):
        return 10 ** rng.uniform(low, high, rows)

    kinds, equations = rng.random(3) < [0.7, 0.2, 0.2], {}
    shape = pick(SHAPES)
    if kinds[0] or not kinds.any():
        driver, rate = pick(DRIVERS), shape.replace("Z", "((s - a)/w)")
        rate = rate if driver else re.sub(r"\bs\b", "time", rate)
        equations |= driver | {"P": (f"({rate})/w + background - loss*P", "0")}
    equations |= (pick(TROUGHS) if kinds[1] else {}) | (pick(SATURATIONS) if kinds[2] else {})
    width = decades(-1.9, -1.3) if "^n" in shape else decades(-3, -1.3)
    table = {
        "a": rng.uniform(0.3, 0.98, rows),
        "w": width,
        "n": np.round(1 / width),
        "background": decades(-3, 0) * rng.integers(2, size=rows),
        "loss": decades(-2, 0) * rng.integers(2, size=rows),
        "depth": rng.uniform(5, 80, rows),
        "K": decades(-7, -1),
        "unit_time": np.full(rows, 10 ** rng.uniform(-6, 6)),
    }
    return Draw(equations, pd.DataFrame(table | {f"unit_{x}": decades(-9, 9) for x in equations}))


def errors(drawn, folder, rtols):
    """For each tolerance and row, the largest deviation as a share of the peak, or NaN."""
    text, names = drawn.antimony(), list(drawn.equations)
    model = folder / f"{sha1((text + drawn.rows.to_csv()).encode()).hexdigest()}.ant"
    if not (kept := model.with_suffix(".npy")).exists():
        np.save(kept, [drawn.reference(row) for row in drawn.rows.to_dict("records")])
    model.write_text(text)
    truth, peaks = np.split(np.load(kept), [-1], axis=1)
    units = drawn.rows[[f"unit_{x}" for x in names]].to_numpy()[:, None]
    times = TIMES * drawn.rows.unit_time[0]
    courses = [toposieve.simulate(model, times, drawn.rows, names, rtol) / units for rtol in rtols]
    return np.max(abs(np.array(courses) - truth) / peaks, axis=(2, 3))


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--models", type=int, default=200)
    parser.add_argument("--rows", type=int, default=25, help="parameter vectors for each model")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--cache", type=Path, help="a folder that keeps SciPy's solutions")
    options = parser.parse_args()
    logging.getLogger("toposieve").setLevel(logging.ERROR)
    rtols, allowed, found = [*ALLOWED, 1e-2], np.array([*ALLOWED.values(), np.inf])[:, None], []
    with tempfile.TemporaryDirectory() as folder:
        for index in range(options.models):
            drawn = draw(np.random.default_rng([options.seed, index]), options.rows)
            found.append(errors(drawn, options.cache or Path(folder), rtols))
            if (bad := ~(found[-1] <= allowed)).any():
                print(
                    index,
                    bad.sum(axis=1),
                    np.nan_to_num(found[-1]).max(axis=1).round(3),
                    drawn.equations,
                )
    table = np.hstack(found)
    print("| rtol | Failed | Off by 1% | Off by 20% | Largest error |\n" + "| --- " * 5 + "|")
    for rtol, own in zip(rtols, table, strict=True):
        counts = np.isnan(own).sum(), (own > 0.01).sum(), (own > 0.2).sum()
        print(f"| {rtol:.0e} |", " | ".join(map(str, counts)), f"| {np.nanmax(own):.1e} |")
    sys.exit(bool((table > allowed).any() or np.isnan(table).mean(axis=1).max() > 0.01))


if __name__ == "__main__":
    main()
