"""Turn LLVM modules into object code for a level, and objects into a shared library."""

import os
import subprocess
import sys
import tempfile
from collections.abc import Iterable
from pathlib import Path

import llvmlite.binding as llvm

from parallel_arm.runtime.native.levels import IS_X86, Level

OLDEST_GLIBC = "2.17"
PEXT_SYMBOL = "has_fast_pext"
"""The constant behind `machine.has_fast_pext`: all that tells the levels' LLVM code apart."""

_CPU = """
define void @cpuid(i32 %leaf, ptr %registers) {
  %values = call {i32, i32, i32, i32} asm "cpuid", "={ax},={bx},={cx},={dx},0,2"(i32 %leaf, i32 0)
  store {i32, i32, i32, i32} %values, ptr %registers
  ret void
}

define i32 @xcr0() {
  %low = call i32 asm "xgetbv", "={ax},{cx},~{dx}"(i32 0)
  ret i32 %low
}
"""


def cpu_object() -> bytes:
    """Return the code by which `levels.features` asks the CPU. It runs on any."""
    return object_code(_CPU if IS_X86 else "", Level("cpu", "", (), set()))


def object_code(source: str, level: Level) -> bytes:
    """Optimise a module, given as text, for a level."""
    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    llvm.initialize_native_asmparser()
    machine = llvm.Target.from_triple(llvm.get_process_triple()).create_target_machine(
        level.model, ",".join(f"+{name}" for name in level.extensions),
        opt=3, reloc="pic", codemodel="small",
    )  # fmt: skip
    pext = f"@{PEXT_SYMBOL} = constant i64 {int('fast-pext' in level.needs)}"
    module = llvm.parse_assembly(source)
    module.triple, module.data_layout = machine.triple, str(machine.target_data)
    module.link_in(llvm.parse_assembly(pext))
    module.get_global_variable(PEXT_SYMBOL).linkage = "internal"
    tuning = llvm.create_pipeline_tuning_options(speed_level=3)
    tuning.loop_vectorization, tuning.slp_vectorization = True, False
    passes = llvm.create_pass_builder(machine, tuning)
    passes.getModulePassManager().run(module, passes)
    return bytes(machine.emit_object(module))


def link(objects: Iterable[Path], library: Path) -> None:
    """Zig brings a linker and the symbols of an old glibc, so nothing need be installed."""
    with tempfile.TemporaryDirectory() as cache:
        subprocess.run(
            [
                sys.executable, "-m", "ziglang", "build-lib", "-dynamic", *objects,
                "-target", f"{os.uname().machine}-linux-gnu.{OLDEST_GLIBC}", "-lc",
                "-fno-compiler-rt", "-fno-ubsan-rt",  # the system's memset and log, not Zig's
                "-fallow-shlib-undefined", "-fno-soname", f"-femit-bin={library}",
                "--cache-dir", cache, "--global-cache-dir", cache,
            ],
            check=True,
        )  # fmt: skip
