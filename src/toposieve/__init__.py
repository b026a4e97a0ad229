"""Which submodels of an ODE model fit the data, and which mechanisms the data need."""

from importlib import import_module
from typing import Any

# Imported on first use, so that each command starts with only what it needs.
_HOMES = {
    "InputError": "errors",
    "Simulations": "engine.custom",
    "example": "drafting.examples",
    "export": "exporting.export",
    "init": "drafting.init",
    "invariants": "screening.invariants",
    "evidence": "ranking.evidence",
    "load": "scoring.problem",
    "rank": "ranking.rank",
    "write_report": "report.writing",
    "screen": "screening.screen",
    "suggest": "suggesting.suggest",
    "simulate": "scoring.simulation",
    "volume": "filtering.volume",
}

__all__ = sorted(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'toposieve' has no attribute {name!r}")
    return getattr(import_module(f"toposieve.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
