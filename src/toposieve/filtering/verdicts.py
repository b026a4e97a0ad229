"""The status of each class that a filter considered."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from toposieve.fitting.findings import Findings
from toposieve.problem.evaluator import Mask
from toposieve.problem.space import OFF, ModelSpace
from toposieve.structure.equivalence import Equivalence

VIABLE, IMPOSSIBLE, NO_FIT, COULD_NOT_SIMULATE, REJECTED, NOT_TRIED = STATUSES = (
    "viable",
    "impossible",
    "no fit found",
    "could not simulate",
    "rejected",
    "not tried",
)


@dataclass(frozen=True)
class Verdicts:
    """A row for each class: viable ones first, the smaller and better first among them."""

    space: ModelSpace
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
    # A solve that succeeds gives no score either, if it breaks a requirement.
    excusable = findings.evaluations // 2 if equivalence.study.requirement_words else 0
    has_failed = (findings.cost == np.inf) & (findings.failed_solves > excusable)
    codes[has_failed] = STATUSES.index(COULD_NOT_SIMULATE)
    codes[list(proofs)] = STATUSES.index(IMPOSSIBLE)
    codes[np.isfinite(findings.cost) & (findings.cost <= limit)] = STATUSES.index(VIABLE)
    codes[list(rejections)] = STATUSES.index(REJECTED)
    order = np.lexsort((findings.cost, (findings.choices != OFF).sum(axis=1), codes))
    ordered = findings[order]
    grounds = [rejections.get(row) or proofs.get(row, "") for row in order.tolist()]
    irrelevant = equivalence.classify(ordered.choices)[1]
    status = np.array(STATUSES)[codes[order]]
    return Verdicts(equivalence.members.space, ordered, irrelevant, status, grounds)


def counts_of(verdicts: Verdicts, equivalence: Equivalence) -> dict[str, int]:
    """How many submodels have each status; all that no row stands for were not tried."""
    sizes = equivalence.sizes(verdicts.irrelevant)
    counts = {name: sum(map(int, sizes[verdicts.status == name])) for name in STATUSES[:-1]}
    return counts | {NOT_TRIED: max(equivalence.members.size - sum(counts.values()), 0)}
