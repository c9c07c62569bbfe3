"""Keep each module's machine code on disk, and load it.

A file's name holds a hash of all that shaped the code: the module's source, the source of every
package module that it imports, the CPU, and numba's settings. So an upgrade or a mixed cluster
never meets the wrong code. Files appear by rename, and end in a checksum.
"""

import contextlib
import fcntl
import functools
import os
import re
import sys
import zlib
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import llvmlite.binding as llvm

from parallel_arm.log import log

_ROOT = Path(__file__).parents[2]
_compiled: set[str] = set()
_IMPORT = re.compile(rb"^from (parallel_arm[\w.]*) import (\([^)]*|.*)", re.MULTILINE)


def folder() -> Path:
    """Return the folder that holds the machine code."""
    if chosen := os.environ.get("PARALLEL_ARM_CACHE"):
        return Path(chosen)
    return Path(os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache"), "parallel-arm")


@functools.cache
def cpu() -> tuple[str, str]:
    """Return the name and features of the CPU to compile for, with numba's overrides."""
    name = os.environ.get("NUMBA_CPU_NAME")
    features = "" if name else llvm.get_host_cpu_features().flatten()
    return name or llvm.get_host_cpu_name(), os.environ.get("NUMBA_CPU_FEATURES", features)


def target_machine() -> Any:
    """Return a new LLVM code generator for that CPU."""
    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    name, features = cpu()
    target = llvm.Target.from_triple(llvm.get_process_triple())
    return target.create_target_machine(name, features, opt=3, codemodel="jitdefault", jit=True)


def address(module: str, name: str) -> int:
    """Return the address of a kernel, compiling its module first if need be."""
    return int(load(module).get_function_address(f"{module}.{name}"))


@functools.cache
def load(module: str) -> Any:
    """Link a module's machine code into this process."""
    prepare([module])
    engine = llvm.create_mcjit_compiler(llvm.parse_assembly(""), target_machine())
    engine.add_object_file(llvm.ObjectFileRef.from_data(_machine_code(module)))
    engine.finalize_object()
    return engine


def prepare(modules: Sequence[str], turn: int = 0) -> int:
    """Compile side by side those modules that have no machine code yet. Return how many.

    Processes that do this at once take different `turn`s, so as not to queue for one module.
    """
    missing = [
        module for module in modules if module not in _compiled and not _path(module).exists()
    ]
    if missing:
        from concurrent.futures import ThreadPoolExecutor

        log.info("compiling %d kernel module(s) for this CPU; later runs skip this", len(missing))
        _compiled.update(missing)
        with ThreadPoolExecutor(min(os.cpu_count() or 1, 4)) as pool:
            list(pool.map(_machine_code, missing[:: -1 if turn % 2 else 1]))
    return len(missing)


def _path(module: str) -> Path:
    return folder() / f"{module}-{_fingerprint(module)}.o"


@functools.cache
def _machine_code(module: str) -> bytes:
    path = _path(module)
    if code := _read(path):
        return code
    with contextlib.ExitStack() as stack:
        # The lock only spares ranks from all compiling at once, so go on where there is none.
        with contextlib.suppress(OSError):
            path.parent.mkdir(parents=True, exist_ok=True)
            fcntl.flock(stack.enter_context(open(path.with_suffix(".lock"), "w")), fcntl.LOCK_EX)
        if not (code := _read(path)):
            code = _compile(module)
            _write(path, code)
    return code


def _compile(module: str) -> bytes:
    import subprocess

    command = [sys.executable, "-P", "-m", "parallel_arm.jit.compiler", module]
    search_path = os.pathsep.join([str(_ROOT), *filter(None, sys.path)])
    environment = {**os.environ, "PYTHONPATH": search_path, "NUMBA_DISABLE_JIT": "0"}
    # Detached, the compiler is spared the signals that are meant for the run.
    child = subprocess.run(
        command, input=b"", capture_output=True, env=environment, start_new_session=True
    )
    if child.returncode:
        raise RuntimeError(f"cannot compile {module}:\n{child.stderr.decode(errors='replace')}")
    return child.stdout


def _checksum(code: bytes) -> bytes:
    return zlib.crc32(code).to_bytes(4)


def _read(path: Path) -> bytes:
    try:
        stored = path.read_bytes()
    except OSError:
        return b""
    return stored[:-4] if stored[-4:] == _checksum(stored[:-4]) else b""


def _write(path: Path, code: bytes) -> None:
    draft = path.with_suffix(f".{os.urandom(8).hex()}")
    try:
        draft.write_bytes(code + _checksum(code))
        draft.replace(path)
    except OSError as error:
        log.warning(
            "cannot keep compiled code in %s (%s); set PARALLEL_ARM_CACHE to a writable folder",
            path.parent,
            error.strerror,
        )


@functools.cache
def _fingerprint(module: str) -> str:
    import hashlib

    settings = sorted(item for item in os.environ.items() if item[0].startswith("NUMBA_"))
    digest = hashlib.blake2b(repr((cpu(), settings)).encode(), digest_size=12)
    names = [module, "parallel_arm.jit.compiler"]
    for name in names:
        source, imports = _source(name)
        digest.update(source)
        names += [other for other in imports if other not in names]
    return digest.hexdigest()


@functools.cache
def _source(module: str) -> tuple[bytes, list[str]]:
    """Return a module's source and the names that it imports, some of which are modules."""
    stem = os.path.join(_ROOT, *module.split("."))
    if not os.path.exists(stem + ".py"):
        return b"", []
    source = Path(stem + ".py").read_bytes()
    imports = []
    for parent, names in _IMPORT.findall(source):
        is_package = os.path.isdir(os.path.join(_ROOT, *parent.decode().split(".")))
        members = re.findall(rb"\w+", names) if is_package else []
        imports += [b".".join([parent, member]).decode() for member in members] or [parent.decode()]
    return source, imports
