"""Load the library of kernels that suits this CPU.

A wheel has its libraries in `lib/`. A checkout has the builder, which keeps them up to date.
"""

import ctypes
import functools
import os
from collections.abc import Callable

from parallel_arm.errors import InputError
from parallel_arm.runtime.native.levels import CPU_LEVELS, CpuLevel, features

LISTENER_SYMBOL = "parallel_arm_listener"
"""The library's variable that holds the Python function behind `machine.pulse`."""
MODE = os.environ.get("PARALLEL_ARM_KERNELS", "")
"""For developers: `python` interprets the kernels, and `checked` builds in bounds checks."""

_HERE = os.path.dirname(__file__)
_IN_CHECKOUT = os.path.isdir(f"{_HERE}/builder")


class UnfitNode(InputError):
    """The kernels cannot run here, although they may on the job's other nodes."""


@functools.cache
def level() -> CpuLevel:
    """Return the best level that this CPU has, or the one that `PARALLEL_ARM_CPU` names."""
    if MODE not in ("", "python") and not (MODE == "checked" and _IN_CHECKOUT):
        raise UnfitNode(f"PARALLEL_ARM_KERNELS is python or, in a checkout, checked; not {MODE!r}")
    if MODE == "python":
        return CpuLevel("python")
    if _IN_CHECKOUT:
        from parallel_arm.runtime.native.builder import checkout

        found = features(checkout.cpu_library())
    else:
        found = features(_shipped("cpu"))
    runnable = {level.name: level for level in CPU_LEVELS if level.needs <= found}
    if not runnable:
        lacking = ", ".join(sorted(CPU_LEVELS[0].needs - found))
        raise UnfitNode(
            f"the CPU of {os.uname().nodename} is below {CPU_LEVELS[0].name}: it lacks {lacking}. "
            "Use another node or, in a virtual machine, pass the host's CPU model through."
        )
    name = os.environ.get("PARALLEL_ARM_CPU") or list(runnable)[-1]
    if name not in runnable:
        raise UnfitNode(
            f"PARALLEL_ARM_CPU is {name!r}, but the CPU of {os.uname().nodename} runs only "
            + ", ".join(runnable)
        )
    return runnable[name]


def symbol(kernel: Callable[..., object]) -> str:
    return f"{kernel.__module__}.{kernel.__name__}"


def library_of(kernel: Callable[..., object]) -> ctypes.CDLL:
    """Return the library that has a kernel's machine code."""
    if _IN_CHECKOUT:
        from parallel_arm.runtime.native.builder import checkout

        return checkout.library_of(kernel, level())
    return _shipped(level().name)


@functools.cache
def _shipped(name: str) -> ctypes.CDLL:
    return open_library(f"{_HERE}/lib/{name}.so")


def open_library(path: str) -> ctypes.CDLL:
    try:
        # Its functions let go of the interpreter themselves, and may leave an exception pending.
        return ctypes.PyDLL(path)
    except OSError as error:
        raise UnfitNode(
            f"cannot load the kernels on {os.uname().nodename}: {error}. Install parallel-arm "
            "again, on a file system that allows programs to run."
        ) from None
