"""Turns kernel text into machine code for this processor."""

from functools import cache

import llvmlite.binding as llvm

from toposieve.engine.emitter import ENTRY
from toposieve.engine.instructions import Lanes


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
    """`address` is the entry point, for as long as this object lives."""

    def __init__(self, text: str) -> None:
        machine = target_machine(llvm.get_default_triple())
        # The text is already free of repeats and dead code, so no optimiser pass runs on it.
        self._engine = llvm.create_mcjit_compiler(llvm.parse_assembly(text), machine)
        self._engine.finalize_object()
        self.address: int = self._engine.get_function_address(ENTRY)
