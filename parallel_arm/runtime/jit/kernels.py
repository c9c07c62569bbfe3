"""Declare kernels, and pass Python values to their machine code."""

import contextlib
import ctypes
import functools
import struct
from collections.abc import Callable, Iterator
from contextvars import ContextVar
from typing import Any, ParamSpec, TypeAlias, TypeVar, cast

import numpy as np

from parallel_arm.runtime.jit import cache
from parallel_arm.runtime.jit.fingerprint import sources_hash
from parallel_arm.runtime.jit.interpreter import interpret
from parallel_arm.runtime.jit.llvm import PULSE_SYMBOL, define_symbol

U8: TypeAlias = np.ndarray[Any, np.dtype[np.uint8]]
I32: TypeAlias = np.ndarray[Any, np.dtype[np.int32]]
I64: TypeAlias = np.ndarray[Any, np.dtype[np.int64]]
F64: TypeAlias = np.ndarray[Any, np.dtype[np.float64]]
Callback: TypeAlias = Callable[[int], object]
"""Python code that a kernel runs with `machine.call`. What it raises, the kernel raises."""

DTYPES: dict[Any, np.dtype] = {
    U8: np.dtype(np.uint8),
    I32: np.dtype(np.int32),
    I64: np.dtype(np.int64),
    F64: np.dtype(np.float64),
}
KERNELS: dict[str, list[Callable[..., Any]]] = {}
"""The entry points, by module."""
HELPERS: dict[Callable[..., Any], bool] = {}
"""Functions that kernels call, until the compiler takes them, and whether to inline each."""

# numba's calling convention: status = function(&result, &exception, arguments). As for a function
# of Python's own API, ctypes then raises whatever exception a callback has left pending.
_Entry = ctypes.PYFUNCTYPE(ctypes.c_int32, ctypes.c_void_p, ctypes.c_void_p, ctypes.c_char_p)
_listener: ContextVar[Callable[[], None]] = ContextVar("listener", default=lambda: None)

P = ParamSpec("P")
R = TypeVar("R")


def helper(function: Callable[P, R]) -> Callable[P, R]:
    """Let kernels call `function`."""
    HELPERS[function] = False
    return function


def inline(function: Callable[P, R]) -> Callable[P, R]:
    """Let kernels call `function`, and compile it into each caller."""
    HELPERS[function] = True
    return function


@functools.cache
def parameter_types(function: Callable[..., Any]) -> list[Any]:
    """Return the annotations of a kernel's parameters, or of a `NamedTuple`'s fields."""
    return [kind for name, kind in function.__annotations__.items() if name != "return"]


@contextlib.contextmanager
def listening(listener: Callable[[], None]) -> Iterator[None]:
    """Have kernels that run for long call `listener` many times a second. It may raise."""
    token = _listener.set(listener)
    try:
        yield
    finally:
        _listener.reset(token)


def _pulse(_: int) -> None:
    _listener.get()()


define_symbol(PULSE_SYMBOL, id(_pulse))


def kernel(function: Callable[P, R]) -> Callable[P, R]:
    """Run `function` as machine code. Arguments are positional."""
    KERNELS.setdefault(function.__module__, []).append(function)
    sources_hash(function.__module__)

    @functools.cache
    def address() -> int:
        return cache.address(function.__module__, function.__name__, _listener.get())

    @functools.wraps(function)
    def run(*values: Any) -> int:
        if cache.INTERPRETED:
            return interpret(function, values)
        return call_at(address(), function, values)

    return cast(Callable[P, R], run)


def call_at(address: int, function: Callable[..., Any], values: tuple[Any, ...]) -> int:
    """Call the machine code of a kernel."""
    words: list[int] = []
    _pack(parameter_types(function), values, words)
    result = (ctypes.c_int64 * 2)()
    if _entry(address)(result, ctypes.byref(result, 8), struct.pack(f"{len(words)}q", *words)):
        raise IndexError(f"in kernel {function.__name__}")
    return int(result[0])


_entry = functools.cache(_Entry)


def _pack(kinds: list[Any], values: tuple[Any, ...], words: list[int]) -> None:
    """Append 64-bit words: a scalar's value, an array's address and length, a callback's id."""
    for kind, value in zip(kinds, values, strict=True):
        if kind is int or kind is bool:
            words.append(int(value))
        elif kind is float:
            words += struct.unpack("q", struct.pack("d", value))
        elif isinstance(value, np.ndarray):
            if value.dtype != DTYPES[kind] or value.ndim != 1 or not value.flags.c_contiguous:
                raise TypeError(f"expected a flat {DTYPES[kind]} array, got {value!r}")
            words += value.ctypes.data, value.size
        elif isinstance(value, tuple):
            _pack(parameter_types(kind), value, words)
        else:
            words.append(id(value))
