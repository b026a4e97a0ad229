"""The samplers by name. Each explores viable regions, and measures their volume."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

from toposieve.sampling import volume, walkers
from toposieve.sampling.hyperspace import sampler as hyperspace
from toposieve.sampling.region import Samples, Volume

SamplerName = Literal["walkers", "hyperspace"]


@dataclass(frozen=True)
class Sampler:
    explore: Callable[..., list[Samples]]
    volume: Callable[..., Volume]


SAMPLERS: dict[SamplerName, Sampler] = {
    "walkers": Sampler(walkers.explore, volume.volume),
    "hyperspace": Sampler(hyperspace.explore, hyperspace.volume),
}
