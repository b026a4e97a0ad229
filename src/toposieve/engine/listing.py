"""A model's kernels, known by a digest, so that their text is only written if it is needed."""

from collections.abc import Sequence
from dataclasses import fields
from functools import cached_property
from hashlib import sha256
from typing import Any

from toposieve.engine.emitter import Emitter
from toposieve.engine.instructions import Lanes
from toposieve.engine.slots import Layout
from toposieve.engine.statements import Routine, Statement
from toposieve.problem.expression import Expr, walk


class Listing:
    def __init__(
        self, kernels: Sequence[Sequence[Statement]], layout: Layout, lanes: Lanes
    ) -> None:
        self._kernels, self._layout, self._lanes = kernels, layout, lanes

    @cached_property
    def emitted(self) -> tuple[str, int]:
        """The LLVM text, and the number of slots that it uses."""
        emitter = Emitter(self._layout, self._lanes)
        return emitter.module(self._kernels), emitter.slots_used

    def digest(self) -> str:
        """Of all that the emitter reads. A symbol counts by its slot, whatever its name."""
        layout = self._layout
        known: dict[Any, object] = {**layout.slots}
        known |= {each: f"[{slot}]" for each, slot in layout.looped.items()}
        lines: list[object] = [self._lanes, len(layout)]

        def describe(part: Any) -> object:
            if isinstance(part, Expr):
                for each in () if part in known else walk([part], known):
                    lines.append((each.op, each.value, *[known[arg] for arg in each.args]))
                    known[each] = -len(lines)
                return known[part]
            if isinstance(part, Routine):
                if part not in known:
                    lines.append(describe(part.body))
                    known[part] = f"routine {len(lines)}"
                return known[part]
            if isinstance(part, list | tuple | dict):
                return list(map(describe, part.items() if isinstance(part, dict) else part))
            if isinstance(part, Statement):
                return type(part).__name__, [describe(getattr(part, f.name)) for f in fields(part)]
            return repr(part)

        lines.append(describe(self._kernels))
        return sha256(repr(lines).encode()).hexdigest()
