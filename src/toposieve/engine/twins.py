"""Experiments that differ only in name, as the blots of one treatment do, are solved once."""

import math
from dataclasses import replace

from toposieve.problem.study import Study


def with_twins_joined(study: Study) -> Study:
    """The first of such experiments gets the measurements of all. Their order stays."""
    earliest: dict[str, float] = {}
    for point in study.measurements:
        earliest[point.experiment] = min(point.time, earliest.get(point.experiment, math.inf))
    first_of: dict[tuple, str] = {}
    joined = {}
    for each in study.experiments:
        start = next((period.start for period in each.periods if period.start > -math.inf), 0)
        if earliest.get(each.id, -math.inf) >= start:  # else its last time decides where it starts
            treatment = tuple((p.start, frozenset(p.changes.items())) for p in each.periods)
            joined[each.id] = first_of.setdefault(treatment, each.id)
    if len(first_of) == len(joined):
        return study
    data = (
        replace(x, experiment=joined.get(x.experiment, x.experiment)) for x in study.measurements
    )
    return replace(study, measurements=tuple(data))
