"""Keep each module's machine code on disk, and load it.

A file's name holds the module's fingerprint. Files appear by rename, and end in a checksum.
"""

import contextlib
import fcntl
import functools
import os
import sys
import zlib
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from parallel_arm.jit.fingerprint import ROOT, fingerprint, sources_hash
from parallel_arm.jit.llvm import link
from parallel_arm.log import log

_compiled: set[str] = set()


def folder() -> Path:
    """Return the folder that holds the machine code."""
    if chosen := os.environ.get("PARALLEL_ARM_CACHE"):
        return Path(chosen)
    return Path(os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache"), "parallel-arm")


def address(module: str, name: str) -> int:
    """Return the address of a kernel, compiling its module first if need be."""
    return int(load(module).get_function_address(f"{module}.{name}"))


@functools.cache
def load(module: str) -> Any:
    """Link a module's machine code into this process."""
    prepare([module])
    return link(_machine_code(module))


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


@functools.cache
def _path(module: str) -> Path:
    return folder() / f"{module}-{fingerprint(module)}.o"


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

    command = [
        sys.executable,
        "-P",
        "-m",
        "parallel_arm.jit.compiler",
        module,
        sources_hash(module),
    ]
    search_path = os.pathsep.join([ROOT, *filter(None, sys.path)])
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
