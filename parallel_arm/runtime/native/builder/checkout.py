"""Find a checkout's libraries, and run the builder where one is missing or stale."""

import contextlib
import ctypes
import functools
import os
import signal
import sys
from collections.abc import Callable
from importlib.util import source_hash

from parallel_arm.runtime.native.levels import CpuLevel
from parallel_arm.runtime.native.loader import MODE, UnfitNode, open_library, symbol

CHECKOUT = __file__.rsplit(os.sep, 5)[0]
_COMPILER = "../levels", "compiler", "lowering", "linking"
"""The sources that shape every kernel."""

_libraries: list[ctypes.CDLL] = []


@functools.cache
def folder() -> str:
    """Return the folder for what this compiler builds, with this version of Python."""
    sources = b""
    for name in _COMPILER:
        with open(f"{os.path.dirname(__file__)}/{name}.py", "rb", buffering=0) as file:
            sources += file.read()
    build = os.environ.get("PARALLEL_ARM_BUILD") or f"{CHECKOUT}/build"
    platform = f"{sys.implementation.cache_tag}-{os.uname().machine}"
    return f"{os.path.abspath(build)}/kernels-{platform}/{source_hash(sources).hex()}"


def library_path(level: CpuLevel) -> str:
    """Return the path of a link to the latest library. One path can be loaded only once."""
    return f"{folder()}/{level.name}{'-checked' * (MODE == 'checked')}.so"


def key_symbol(kernel: Callable[..., object]) -> str:
    """Return the symbol that a library has only if it was built from this form of a kernel."""
    from parallel_arm.runtime.native.builder.keys import key

    return f"{symbol(kernel)}.{key(kernel)}"


def cpu_library() -> ctypes.CDLL:
    if not os.path.exists(path := f"{folder()}/cpu.so"):
        _build()
    return open_library(path)


def library_of(kernel: Callable[..., object], level: CpuLevel) -> ctypes.CDLL:
    def is_loaded() -> bool:
        return bool(_libraries) and hasattr(_libraries[-1], key_symbol(kernel))

    def load() -> bool:
        with contextlib.suppress(OSError):
            name = os.readlink(library_path(level))
            _libraries.append(ctypes.PyDLL(f"{folder()}/{name}"))
        return is_loaded()

    if not (is_loaded() or load()):
        _build()
        if not load():
            raise UnfitNode(
                f"{symbol(kernel)} is not as it is on disk. If it was edited, restart Python."
            )
    return _libraries[-1]


def _build() -> None:
    """A process of its own reads the sources afresh, and keeps numba out of this one."""
    import subprocess

    from parallel_arm import log

    log.info("building the kernels that have changed")
    # Detached, the builder is spared the signals that are meant for the run.
    with subprocess.Popen(
        [sys.executable, "-m", __package__], cwd=CHECKOUT, start_new_session=True, text=True,
        env={**os.environ, "PARALLEL_ARM_BUILD": folder().rsplit("/", 2)[0]},
        stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=subprocess.STDOUT,
    ) as builder:  # fmt: skip
        try:
            said = builder.communicate()[0]
        finally:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(builder.pid, signal.SIGKILL)
    if builder.returncode:
        raise UnfitNode(f"cannot build the kernels of the checkout {CHECKOUT}: {said.strip()}")
