"""Turns kernel text into machine code for this processor."""

from functools import cache

import llvmlite
import llvmlite.binding as llvm

from toposieve.engine.code_cache import cached
from toposieve.engine.emitter import ENTRY
from toposieve.engine.instructions import Lanes
from toposieve.engine.listing import Listing

_HEADER = 8  # bytes before the object code, which hold the number of slots


@cache
def host_lanes() -> Lanes:
    """Eight doubles with AVX-512. Four with AVX2, and as two registers with NEON."""
    width = 8 if llvm.get_host_cpu_features().get("avx512f") else 4
    return Lanes(width, stride=width)


def target_machine(triple: str) -> llvm.TargetMachine:
    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    # On Windows MCJIT takes only ELF objects, and the system's routines may lie at any distance.
    is_windows = "windows" in triple
    return llvm.Target.from_triple(f"{triple}-elf" if is_windows else triple).create_target_machine(
        cpu=llvm.get_host_cpu_name(),
        features=llvm.get_host_cpu_features().flatten(),
        opt=1,
        codemodel="large" if is_windows else "small",
        reloc="static" if is_windows else "pic",
        jit=True,
    )


class MachineCode:
    """`address` is the entry point, for as long as this object lives. It works on `slots` slots."""

    def __init__(self, listing: Listing) -> None:
        triple = llvm.get_default_triple()
        machine = target_machine(triple)

        def compiled() -> bytes:
            text, slots = listing.emitted
            # The text is already free of repeats and dead code, so no optimiser pass runs on it.
            return slots.to_bytes(_HEADER) + machine.emit_object(llvm.parse_assembly(text))

        processor = triple, llvm.get_host_cpu_name(), llvm.get_host_cpu_features().flatten()
        code = cached(repr([listing.digest(), processor, llvmlite.__version__]), compiled)
        self.slots = int.from_bytes(code[:_HEADER])
        self._engine = llvm.create_mcjit_compiler(llvm.parse_assembly(""), machine)
        self._engine.add_object_file(llvm.ObjectFileRef.from_data(code[_HEADER:]))
        self._engine.finalize_object()
        self.address: int = self._engine.get_function_address(ENTRY)
