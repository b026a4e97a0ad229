"""What a generation needs: its proposals, a way to solve, and the price of a step."""

from typing import NamedTuple

import numpy as np

from toposieve.fitting.global_fits import step_work
from toposieve.problem.evaluator import Accuracy, Evaluator
from toposieve.ranking.joint import Joint
from toposieve.sampling.glides import Glides
from toposieve.sampling.non_centred import NonCentred, Target
from toposieve.sampling.posterior import Sample
from toposieve.sampling.reference import Features, Reference
from toposieve.sampling.reference_fit import fit_reference
from toposieve.sampling.ridge_walk import hessians_at
from toposieve.sampling.tolerance import loosest_rtol

_ANCHORS, _TRIED = 160, 32  # samples for the glides, and those of them to try tolerances on
_SOLVER_ERROR = 0.15  # in the cost
# Far more steps than any sample takes are spent only on wild oscillations that fit nothing.
_STEPS_AT_FULL_SHARE, _LEAST_STEP_SHARE = 4000, 0.03
_COMPONENTS = (8, 64)  # of the finest mixture, as far as its density stays cheaper than a solve


class Preparation(NamedTuple):
    reference: Reference
    glides: Glides
    accuracy: Accuracy
    price: float  # of one particle's step, in seconds of a typical core


def prepare(
    joint: Joint, coordinates: NonCentred, training: Sample, held_out: Sample, evaluator: Evaluator
) -> Preparation:
    unit, switches = held_out.at_most(_ANCHORS)
    active, fixed, _ = joint.structure(switches)
    unit = Target(joint, coordinates, Accuracy()).scored(unit, active, fixed, np.inf, evaluator)[1]
    values = joint.values(unit, active, fixed)
    glides = Glides.at(
        unit, active, hessians_at(joint, values, active, evaluator), coordinates.relative
    )
    values = values[:: max(len(values) // _TRIED, 1)]
    rtol = loosest_rtol(values, _SOLVER_ERROR, evaluator)
    steps = np.asarray(evaluator(values, rtol=rtol).steps)
    share = float(np.clip(steps.max() / _STEPS_AT_FULL_SHARE, _LEAST_STEP_SHARE, 1))

    # In microseconds, as measured on published problems.
    size, per_point = len(joint.columns), 0.02 + 0.1 * coordinates.relative.any()
    solve = np.quantile(steps, 0.7) * step_work(joint.study) + 2 + 0.1 * size
    solve += per_point * len(joint.study.measurements)
    per_component = 0.01 + size * (2e-3 + 6e-5 * size)

    sets = [
        Features.of(unit, joint.structure(own)[0], own, joint.optional)
        for unit, own in (training, held_out)
    ]
    most = int(np.clip(solve / 4 / per_component, *_COMPONENTS))
    reference = fit_reference(sets[0], sets[1], joint.optional, joint.odds, most)
    price = 1e-6 * float(solve + per_component * len(reference))
    return Preparation(reference, glides, Accuracy(rtol, share), price)
