"""The status of each class that a filter considered, and what follows for the hypotheses."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from toposieve.filtering.inclusion import alternatives, minimal_rows
from toposieve.fitting.findings import Findings
from toposieve.problem.evaluator import Mask
from toposieve.problem.space import OFF, ModelSpace
from toposieve.structure.equivalence import Equivalence

VIABLE, IMPOSSIBLE, NO_FIT, REJECTED, NOT_TRIED = STATUSES = (
    "viable",
    "impossible",
    "no fit found",
    "rejected",
    "not tried",
)


@dataclass(frozen=True)
class Verdicts:
    """A row for each class: viable ones first, the smaller and better first among them."""

    findings: Findings
    irrelevant: Mask
    status: NDArray[np.str_]
    grounds: list[str]  # of those that are impossible or rejected

    @property
    def viable(self) -> Mask:
        return self.status == VIABLE


def verdicts_of(
    findings: Findings,
    equivalence: Equivalence,
    limit: float,
    proofs: dict[int, str],
    rejections: dict[int, str],
) -> Verdicts:
    """`proofs` and `rejections` give the grounds, by row."""
    codes = np.where(findings.evaluations > 0, STATUSES.index(NO_FIT), STATUSES.index(NOT_TRIED))
    codes[list(proofs)] = STATUSES.index(IMPOSSIBLE)
    codes[np.isfinite(findings.cost) & (findings.cost <= limit)] = STATUSES.index(VIABLE)
    codes[list(rejections)] = STATUSES.index(REJECTED)
    order = np.lexsort((findings.cost, (findings.choices != OFF).sum(axis=1), codes))
    ordered = findings.take(order)
    grounds = [rejections.get(row) or proofs.get(row, "") for row in order.tolist()]
    irrelevant = equivalence.classify(ordered.choices)[1]
    return Verdicts(ordered, irrelevant, np.array(STATUSES)[codes[order]], grounds)


def counts_of(verdicts: Verdicts, equivalence: Equivalence) -> dict[str, int]:
    """How many submodels have each status; all that no row stands for were not tried."""
    sizes = equivalence.sizes(verdicts.irrelevant)
    counts = {name: sum(map(int, sizes[verdicts.status == name])) for name in STATUSES[:-1]}
    return counts | {NOT_TRIED: max(equivalence.members.size - sum(counts.values()), 0)}


class Conclusions(NamedTuple):
    """See `Filtering`."""

    minimal: list[list[str]]
    needed: list[str]
    excluded: list[str]
    invisible: list[str]
    either: list[list[str]]


def conclusions_of(verdicts: Verdicts, space: ModelSpace, is_complete: bool) -> Conclusions:
    viable, ids = verdicts.findings.choices[verdicts.viable], np.array(space.ids)
    minimal = viable[minimal_rows(viable)]
    ever_kept = (verdicts.findings.choices != OFF).any(axis=0)
    any_viable = len(viable) > 0
    # Among a few of many minimal submodels, any number of groups cover them all by chance.
    groups = alternatives(minimal != OFF) if is_complete else []
    return Conclusions(
        minimal=[space.labels(row) for row in minimal],
        needed=ids[(viable != OFF).all(axis=0) & any_viable].tolist(),
        excluded=ids[(viable == OFF).all(axis=0) & ever_kept & any_viable].tolist(),
        invisible=ids[verdicts.irrelevant.all(axis=0) & (len(verdicts.status) > 0)].tolist(),
        either=[ids[list(group)].tolist() for group in groups],
    )
