"""One profile, and all intervals at a glance."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from toposieve.optimize.profile_likelihood import THRESHOLD
from toposieve.plotting.style import (
    BLUE,
    FAINT,
    INK,
    ORANGE,
    PANEL,
    RULE,
    WASH,
    axes,
    list_axes,
    number_axis,
    title,
)
from toposieve.profiling.identifiability import IDENTIFIABLE, UNDECIDED


def curve(interval: pd.Series, points: pd.DataFrame, logarithmic: bool, ax: Axes | None) -> Axes:
    ax, values, rise = axes(ax, *PANEL), points["value"].to_numpy(), points["above_best"].to_numpy()
    colour = BLUE if interval["verdict"] == IDENTIFIABLE else ORANGE
    scaled = np.log(values) if logarithmic else values
    # Between its points a profile is nearly a parabola, and so its root nearly straight.
    fine = np.interp(np.arange(0, len(values) - 0.99, 0.125), range(len(values)), scaled)
    smooth = np.interp(fine, scaled, np.sqrt(rise)) ** 2
    fine = np.exp(fine) if logarithmic else fine
    ends = interval[["lower", "upper"]].to_numpy(float)
    if interval["verdict"] != UNDECIDED:
        ax.axvspan(*np.where(np.isnan(ends), values[[0, -1]], ends), color=WASH, lw=0)
    ax.axhline(THRESHOLD, color=FAINT, ls="--", lw=0.7)
    ax.plot(fine, smooth, color=colour)
    ax.plot(values, rise, "o", color=colour, ms=2)
    ax.plot(interval["estimate"], 0, "o", color=INK, ms=4.5)
    shown = np.r_[fine[smooth < 1.6 * THRESHOLD], interval["estimate"], ends[~np.isnan(ends)]]
    number_axis(ax, "x", shown.min(), shown.max(), logarithmic)
    ax.set(
        ylim=(-0.15, 3),
        yticks=[0, 1, 2, 3],
        ylabel="above the best fit",
        xlabel=interval["verdict"],
    )
    title(ax, interval["parameterId"])
    return ax


def intervals(table: pd.DataFrame, profiles: pd.DataFrame, ax: Axes | None) -> Axes:
    """An end that reaches its bound has an arrowhead there."""
    ax, rows = list_axes(ax, table["parameterId"].tolist(), 3), np.arange(len(table))
    reach = profiles.groupby("parameterId")["value"].agg(["min", "max"]).loc[table["parameterId"]]
    ends = table[["lower", "upper"]].to_numpy(float)
    is_known = (table["verdict"] != UNDECIDED).to_numpy()[:, None]
    is_open = np.isnan(ends) & is_known
    ends = np.where(is_open, reach, np.where(is_known, ends, table[["estimate"]]))
    colours = [BLUE if each == IDENTIFIABLE else ORANGE for each in table["verdict"]]
    if len(sizes := abs(ends[ends != 0])):
        # On a log scale, an interval that reaches 0 goes further left than any other.
        if logarithmic := ends.min() >= 0 and sizes.max() > 100 * sizes.min():
            ends = ends.clip(sizes.min() / 3)
        number_axis(ax, "x", ends.min(), ends.max(), logarithmic)
    ax.hlines(rows, ends[:, 0], ends[:, 1], colours, lw=2)
    for side, marker in enumerate("<>"):
        ax.plot(ends[is_open[:, side], side], rows[is_open[:, side]], marker, color=ORANGE, ms=6)
    ax.plot(table["estimate"].clip(lower=ends.min()), rows, "o", color=INK, ms=3.5)
    ax.set(xlabel="estimate and 95% interval", axisbelow=True)
    ax.grid(axis="x", color=RULE)
    return ax
