"""Turn LLVM modules into object code for a level, and objects into a shared library."""

import os
import re
import subprocess
import sys
import tempfile
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import llvmlite.binding as llvm

from parallel_arm.runtime.native.levels import IS_X86, CpuLevel

_ARCHITECTURE = os.uname().machine.replace("arm64", "aarch64")
_TARGET = f"{_ARCHITECTURE}-{'macos' if sys.platform == 'darwin' else 'linux-gnu.2.17'}"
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


# Most loops are short. Unrolled, each becomes two whose ends the CPU mispredicts.
llvm.set_option("", "-unroll-runtime=false")
# A copy of a loop for each outcome of a test that cannot change formats dense sets a fifth faster.
llvm.set_option("", "-unswitch-threshold=400")
llvm.initialize_native_target()
llvm.initialize_native_asmprinter()
llvm.initialize_native_asmparser()


def cpu_object() -> bytes:
    """Return the code by which `levels.features` asks the CPU. It runs on any."""
    return object_code(_CPU if IS_X86 else "", CpuLevel("cpu"))


def object_code(source: str, level: CpuLevel) -> bytes:
    """Optimise a module, given as text, for a level."""
    machine = llvm.Target.from_triple(llvm.get_process_triple()).create_target_machine(
        level.model, ",".join(f"+{name}" for name in level.extensions),
        opt=3, reloc="pic", codemodel="small",
    )  # fmt: skip
    if level.tuning:  # which only a function's attribute can set
        source = re.sub(r"(?m)^(define .*) \{$", rf'\1 "tune-cpu"="{level.tuning}" {{', source)
    module = llvm.parse_assembly(source)
    module.triple, module.data_layout = machine.triple, str(machine.target_data)
    has_pext = int("fast-pext" in level.needs)
    module.link_in(llvm.parse_assembly(f"@{PEXT_SYMBOL} = constant i64 {has_pext}"))
    module.get_global_variable(PEXT_SYMBOL).linkage = "internal"

    def pass_builder() -> Any:
        options = llvm.create_pipeline_tuning_options(speed_level=3)
        options.loop_vectorization, options.slp_vectorization = True, False
        return llvm.create_pass_builder(machine, options)

    # Loops come out tighter if each function is simplified before it is inlined.
    for function in module.functions:
        if not function.is_declaration:
            passes = pass_builder()
            passes.getFunctionPassManager().run(function, passes)
    passes = pass_builder()
    passes.getModulePassManager().run(module, passes)
    return bytes(machine.emit_object(module))


def link(objects: Iterable[Path], library: Path) -> None:
    """Zig brings a linker and the symbols of an old glibc, so nothing need be installed."""
    with tempfile.TemporaryDirectory() as cache:
        subprocess.run(
            [
                sys.executable, "-m", "ziglang", "build-lib", "-dynamic", *objects,
                "-target", _TARGET, "-lc",
                "-fno-compiler-rt", "-fno-ubsan-rt",  # the system's memset and log, not Zig's
                "-fallow-shlib-undefined", "--name", "kernels", f"-femit-bin={library}",
                "--cache-dir", cache, "--global-cache-dir", cache,
            ],
            check=True,
        )  # fmt: skip
