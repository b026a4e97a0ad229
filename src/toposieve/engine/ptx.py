"""Turns kernel text into PTX, the assembly language of NVIDIA GPUs."""

import llvmlite.binding as llvm

from toposieve.engine.instructions import Lanes

WARP = 32
# A thread has one column of its warp's workspace, so that a warp reads each slot in one go.
GPU_LANES = Lanes(width=1, stride=WARP)
_TRIPLE = "nvptx64-nvidia-cuda"
_OLDEST_GPU = "sm_70"  # the linker compiles this for whichever GPU there is


def to_ptx(text: str) -> str:
    llvm.initialize_all_targets()
    llvm.initialize_all_asmprinters()
    machine = llvm.Target.from_triple(_TRIPLE).create_target_machine(cpu=_OLDEST_GPU, opt=1)
    module = llvm.parse_assembly(text)
    module.triple, module.data_layout = _TRIPLE, str(machine.target_data)
    return str(machine.emit_assembly(module))
