"""Keep each module's machine code on disk, and load it.

A file's name holds the module's fingerprint. Files appear by rename, and end in a checksum.
"""

import contextlib
import fcntl
import functools
import os
import time
import zlib
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from parallel_arm.log import log
from parallel_arm.runtime.jit.fingerprint import fingerprint
from parallel_arm.runtime.jit.llvm import link
from parallel_arm.runtime.whole_file import whole_file

if TYPE_CHECKING:
    from parallel_arm.runtime.jit.child import Child

PROBE = "parallel_arm.runtime.jit.probe"
"""The module that the compiler checks against a known answer. No other is compiled before it."""

INTERPRETED = os.environ.get("NUMBA_DISABLE_JIT", "0") not in ("", "0")

_POLL_SECONDS, _LOCK_SECONDS = 0.02, 120
_code: dict[str, bytes] = {}
_engines: dict[str, Any] = {}

Poll = Callable[[], None]
"""Runs again and again during a wait, and may raise to end it."""


def folder() -> Path:
    """Return the folder that holds the machine code."""
    if chosen := os.environ.get("PARALLEL_ARM_CACHE"):
        return Path(chosen)
    return Path(os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache"), "parallel-arm")


def address(module: str, name: str, poll: Poll) -> int:
    """Return the address of a kernel, compiling its module first if need be."""
    if module not in _engines:
        if not _load(module):
            _compile_all([module], poll)
        _engines[module] = link(_code[module])
    return int(_engines[module].get_function_address(f"{module}.{name}"))


def prepare(modules: Sequence[str], poll: Poll, turn: int = 0) -> None:
    """Compile those modules that have no machine code yet.

    Processes that do this at once take different `turn`s, so as not to queue for one module.
    """
    missing = [module for module in modules if module not in _code and not _path(module).exists()]
    if missing and not INTERPRETED:
        _compile_all(missing[:: -1 if turn % 2 else 1], poll)


def _compile_all(modules: Sequence[str], poll: Poll) -> None:
    """Keep a few compilers busy, each from a thread of its own."""
    from concurrent.futures import FIRST_EXCEPTION, CancelledError, ThreadPoolExecutor, wait

    from parallel_arm.runtime.jit.child import Child

    def stop_if_left() -> None:
        if left:
            raise CancelledError

    def work(child: Child) -> None:
        for module in waiting:
            _obtain(module, child, stop_if_left)

    log.info("compiling %d kernel module(s) for this CPU; later runs skip this", len(modules))
    waiting, left, workers = iter(modules), False, min(os.cpu_count() or 1, len(modules), 4)
    with contextlib.ExitStack() as stack:
        children = [stack.enter_context(contextlib.closing(Child())) for _ in range(workers)]
        _obtain(PROBE, children[0], poll)
        pool = stack.enter_context(ThreadPoolExecutor(workers))
        try:
            jobs = {pool.submit(work, child) for child in children}
            while jobs:
                poll()
                done, jobs = wait(jobs, _POLL_SECONDS, FIRST_EXCEPTION)
                for job in done:
                    job.result()
        finally:
            left = True


@functools.cache
def _path(module: str) -> Path:
    return folder() / f"{module}-{fingerprint(module)}.o"


def _load(module: str) -> bool:
    """Bring a module's machine code into memory, if there is any."""
    if code := _code.get(module) or _read(_path(module)):
        _code[module] = code
    return bool(code)


def _obtain(module: str, child: "Child", poll: Poll) -> None:
    if not _load(module):
        with _locked(_path(module).with_suffix(".lock"), poll):
            if not _load(module):
                _code[module] = child.compile(module, poll)
                _write(_path(module), _code[module])


@contextlib.contextmanager
def _locked(path: Path, poll: Poll) -> Iterator[None]:
    """The lock only spares ranks from all compiling at once, so go on where there is none."""
    with contextlib.ExitStack() as stack:
        file, deadline = None, time.monotonic() + _LOCK_SECONDS
        while time.monotonic() < deadline:  # a host that has died may hold it for ever
            poll()
            try:
                path.parent.mkdir(parents=True, exist_ok=True)
                file = file or stack.enter_context(open(path, "w"))
                fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
                break
            except BlockingIOError:
                time.sleep(_POLL_SECONDS)
            except OSError:
                break
        yield


def _checksum(code: bytes) -> bytes:
    return zlib.crc32(code).to_bytes(4)


def _read(path: Path) -> bytes:
    try:
        stored = path.read_bytes()
    except OSError:
        return b""
    return stored[:-4] if stored[-4:] == _checksum(stored[:-4]) else b""


def _write(path: Path, code: bytes) -> None:
    try:
        with whole_file(path) as file:
            file.write(code + _checksum(code))
    except OSError as error:
        log.warning(
            "cannot keep compiled code in %s (%s); set PARALLEL_ARM_CACHE to a writable folder",
            path.parent,
            error.strerror,
        )
