"""What can be chosen about topological filtering."""

from dataclasses import dataclass
from typing import Literal, get_args

from toposieve.errors import Faults
from toposieve.sampling.samplers import SAMPLERS, SamplerName

Enumeration = Literal["conservative", "balanced", "aggressive"]

_MOST_EVALUATIONS = 1_000_000


@dataclass(frozen=True)
class TopoFilterOptions:
    rank: int = 1  # switch off up to this many hypotheses at once, in every combination
    enumeration: Enumeration = "balanced"  # which viable submodels are reduced further
    backtrack: bool = False  # where a union fails, try what it skipped over
    recursive: bool = True  # otherwise only the root model is reduced
    refit: bool = True  # where no sample survives any reduction, fit each; not in the paper
    sampler: SamplerName = "walkers"
    evaluations: int = 1000  # for each sampling of a submodel
    min_samples: int | None = None  # sample anew below this; by default evaluations / 20
    max_samples: int | None = None  # by default evaluations / 10
    repeats: int = 1
    save_samples: bool = False

    def __post_init__(self) -> None:
        faults = Faults()
        for name in ("rank", "evaluations", "min_samples", "max_samples", "repeats"):
            value = getattr(self, name)
            if value is not None and not (value >= 1 and value == int(value)):
                faults.add(name, f"must be a whole number of at least 1, not {value}")
        for name, known in (("enumeration", get_args(Enumeration)), ("sampler", tuple(SAMPLERS))):
            if getattr(self, name) not in known:
                faults.add(name, f"must be one of {', '.join(known)}, not '{getattr(self, name)}'")
        if not 20 <= self.evaluations <= _MOST_EVALUATIONS:
            faults.add("evaluations", f"must lie between 20 and {_MOST_EVALUATIONS:,}")
        if self.min_samples and self.max_samples and self.min_samples > self.max_samples:
            faults.add("min_samples", "must not exceed max_samples")
        faults.raise_any()

    @property
    def fewest(self) -> int:
        return int(self.min_samples or min(self.evaluations // 20, self.most))

    @property
    def most(self) -> int:
        return int(self.max_samples or max(self.evaluations // 10, self.min_samples or 0))
