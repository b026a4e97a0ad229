"""Recipes for evaluators. They pickle, and a worker that follows one imports no file reader."""

from collections.abc import Callable
from functools import partial

from toposieve.engine.evaluator import compile_study
from toposieve.engine.restricted import restricted
from toposieve.engine.solver import Device, device_named
from toposieve.problem.evaluator import Evaluator
from toposieve.problem.study import Study

Builder = Callable[[Device], Evaluator]


def built(
    study: Study, unbounded: list[str], misfit_only: bool, for_search: bool, device: Device
) -> Evaluator:
    """One `for_search` admits only what meets the requirements."""
    evaluator = compile_study(study, device, unbounded, misfit_only, for_search)
    return restricted(evaluator, study, device) if for_search else evaluator


def on_device(build: Builder) -> Callable[[str], Evaluator]:
    """`build`, for a device that is given by its name."""
    return partial(_built_on, build)


def _built_on(build: Builder, device: str) -> Evaluator:
    return build(device_named(device))
