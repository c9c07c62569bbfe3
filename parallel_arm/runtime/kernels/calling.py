"""Declare kernels, and pass Python values to their machine code."""

import contextlib
import ctypes
import functools
import struct
from collections.abc import Callable, Iterator
from contextvars import ContextVar
from typing import Any, ParamSpec, TypeAlias, TypeVar, cast

import numpy as np

from parallel_arm.runtime.native import loader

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
"""Functions that kernels call, and whether to inline each."""

_listener: ContextVar[Callable[[], None]] = ContextVar("listener", default=lambda: None)

P = ParamSpec("P")
R = TypeVar("R")


def helper(function: Callable[P, R]) -> Callable[P, R]:
    """Let kernels call `function`, and keep it a function of its own."""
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


def kernel(function: Callable[P, R]) -> Callable[P, R]:
    """Run `function` as machine code. Arguments are positional."""
    KERNELS.setdefault(function.__module__, []).append(function)

    @functools.cache
    def implementation() -> Callable[[tuple[Any, ...]], int]:
        if loader.MODE == "python":
            from parallel_arm.runtime.kernels.interpreter import interpret

            return functools.partial(interpret, function)
        return bind(loader.library_of(function), function)

    @functools.wraps(function)
    def run(*values: Any) -> int:
        return implementation()(values)

    return cast(Callable[P, R], run)


def bind(library: ctypes.CDLL, function: Callable[..., Any]) -> Callable[[tuple[Any, ...]], int]:
    """Return what calls a kernel's machine code on a tuple of arguments."""
    ctypes.c_int64.in_dll(library, loader.LISTENER_SYMBOL).value = id(_pulse)
    entry, kinds = library[loader.symbol(function)], parameter_types(function)

    def call(values: tuple[Any, ...]) -> int:
        words: list[int] = []
        _pack(kinds, values, words)
        result = (ctypes.c_int64 * 2)()
        # numba's calling convention: status = function(&result, &exception, arguments).
        if entry(result, ctypes.byref(result, 8), struct.pack(f"{len(words)}q", *words)):
            raise IndexError(f"in kernel {function.__name__}")
        return int(result[0])

    return call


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
