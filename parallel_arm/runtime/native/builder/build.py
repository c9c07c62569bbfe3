"""Compile each kernel that has no object code yet, on all cores, and link each level's library."""

import contextlib
import ctypes
import fcntl
import importlib
import multiprocessing
import os
import shutil
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from importlib.metadata import version
from importlib.util import source_hash
from pathlib import Path
from typing import Any

from parallel_arm.errors import ArmError
from parallel_arm.runtime.kernels.calling import KERNELS
from parallel_arm.runtime.native import loader
from parallel_arm.runtime.native.builder import checkout, linking, probe
from parallel_arm.runtime.native.levels import CPU_LEVELS, CpuLevel, features
from parallel_arm.runtime.whole_file import whole_file

_MOST_WORKERS = 4
"""Each takes up to 450 MB, and compiles the common helpers again."""
_TOOLS = f"numba{version('numba')}-llvmlite{version('llvmlite')}"


def build(wheel: str | None) -> None:
    """Build this CPU's level, or all of them and copy them to the folder `wheel`."""
    folder = Path(checkout.folder())
    folder.mkdir(parents=True, exist_ok=True)
    with open(folder.parent / "lock", "w") as lock:
        # All ranks of a job may find an edit at once. pip must work on a disk without locks too.
        with contextlib.suppress(OSError):
            fcntl.lockf(lock, fcntl.LOCK_EX)
        for other in folder.parent.glob("*/"):
            if other != folder:
                shutil.rmtree(other, ignore_errors=True)
        cpu = _build_cpu_library(folder)
        levels = CPU_LEVELS if wheel else [loader.level()]
        _import_kernels()
        _compile_missing(levels)
        found = features(ctypes.CDLL(cpu))
        for level in levels:
            _link(level, is_runnable=level.needs <= found)
        if wheel:
            for path in (cpu, *map(checkout.library_path, levels)):
                shutil.copy(path, wheel)


def _build_cpu_library(folder: Path) -> str:
    code, draft, library = folder / "cpu.o", folder / "cpu.draft", folder / "cpu.so"
    if not library.exists():
        code.write_bytes(linking.cpu_object())
        linking.link([code], draft)
        draft.replace(library)
    return str(library)


def _import_kernels() -> None:
    for path in sorted(Path(checkout.CHECKOUT, "parallel_arm").rglob("*.py")):
        if b"\n@kernel\n" in path.read_bytes():
            importlib.import_module(
                ".".join(path.relative_to(checkout.CHECKOUT).with_suffix("").parts)
            )


def _object(kernel: Callable[..., Any], level: CpuLevel) -> Path:
    objects = checkout.library_path(level).removesuffix(".so")
    return Path(objects, f"{checkout.key_symbol(kernel)}.{_TOOLS}.o")


def _missing(
    module: str, levels: list[CpuLevel]
) -> Iterator[tuple[Callable[..., Any], list[CpuLevel]]]:
    for kernel in KERNELS[module]:
        if wanted := [level for level in levels if not _object(kernel, level).exists()]:
            yield kernel, wanted


def _compile_missing(levels: list[CpuLevel]) -> None:
    modules = [module for module in KERNELS if any(_missing(module, levels))]
    if modules:
        from parallel_arm.runtime.native.builder import compiler

        compiler.set_up(checks_bounds=loader.MODE == "checked")
        workers = min(os.cpu_count() or 1, len(modules), _MOST_WORKERS)
        with ProcessPoolExecutor(workers, multiprocessing.get_context("fork")) as pool:
            list(pool.map(_compile_module, modules, [levels] * len(modules)))


def _compile_module(module: str, levels: list[CpuLevel]) -> None:
    """numba's work on a kernel, which is the most, serves every level."""
    from parallel_arm.runtime.native.builder import compiler

    for kernel, wanted in _missing(module, levels):
        source = compiler.llvm_source(kernel)
        for level in wanted:
            path = _object(kernel, level)
            path.parent.mkdir(exist_ok=True)
            with whole_file(path) as file:
                file.write(linking.object_code(source, level))


def _link(level: CpuLevel, is_runnable: bool) -> None:
    """Make the level's link point to a library of today's objects, and drop all else."""
    objects = sorted(_object(kernel, level) for kernels in KERNELS.values() for kernel in kernels)
    link, folder = Path(checkout.library_path(level)), objects[0].parent
    library = folder / f"{source_hash(str([path.name for path in objects]).encode()).hex()}.so"
    if link.resolve() == library.resolve() and library.exists():
        return
    linking.link(objects, library)
    if is_runnable and not probe.works(ctypes.PyDLL(str(library))):
        raise ArmError(f"numba {version('numba')} compiles a known kernel to a wrong answer.")
    draft = folder / "link"
    draft.unlink(missing_ok=True)
    draft.symlink_to(library.relative_to(link.parent))
    draft.replace(link)
    for path in set(folder.iterdir()) - {*objects, library}:
        path.unlink()
