"""Declare kernels, and pass Python values to their machine code."""

import ctypes
import functools
import struct
from collections.abc import Callable
from typing import Any, ParamSpec, TypeAlias, TypeVar, cast

import numpy as np

from parallel_arm.jit import cache
from parallel_arm.jit.fingerprint import sources_hash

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
"""The functions that kernels call, and whether each must be inlined."""

# numba's calling convention: status = function(&result, &exception, arguments).
_Entry = ctypes.CFUNCTYPE(ctypes.c_int32, ctypes.c_void_p, ctypes.c_void_p, ctypes.c_char_p)
_Hook = ctypes.CFUNCTYPE(ctypes.c_int64, ctypes.c_int64)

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


def kernel(function: Callable[P, R]) -> Callable[P, R]:
    """Run `function` as machine code. Arguments are positional."""
    KERNELS.setdefault(function.__module__, []).append(function)
    kinds = parameter_types(function)
    sources_hash(function.__module__)

    @functools.cache
    def entry() -> Any:
        return _Entry(cache.address(function.__module__, function.__name__))

    @functools.wraps(function)
    def run(*values: Any) -> int:
        call = _Call()
        call.pack(kinds, values)
        result = (ctypes.c_int64 * 2)()
        block = struct.pack(f"{len(call.words)}q", *call.words)
        if entry()(result, ctypes.byref(result, 8), block):
            raise call.raised[0] if call.raised else IndexError(f"in kernel {function.__name__}")
        return int(result[0])

    return cast(Callable[P, R], run)


class _Call:
    """A kernel's arguments as 64-bit words: one a scalar, and address and length an array."""

    def __init__(self) -> None:
        self.words: list[int] = []
        self.hooks: list[Any] = []
        self.raised: list[BaseException] = []

    def pack(self, kinds: list[Any], values: tuple[Any, ...]) -> None:
        for kind, value in zip(kinds, values, strict=True):
            if kind is int or kind is bool:
                self.words.append(int(value))
            elif kind is float:
                self.words += struct.unpack("q", struct.pack("d", value))
            elif isinstance(value, np.ndarray):
                if value.dtype != DTYPES[kind] or value.ndim != 1 or not value.flags.c_contiguous:
                    raise TypeError(f"expected a flat {DTYPES[kind]} array, got {value!r}")
                self.words += value.ctypes.data, value.size
            elif isinstance(value, tuple):
                self.pack(parameter_types(kind), value)
            else:
                self.hooks.append(_Hook(functools.partial(_guarded, value, self.raised)))
                self.words.append(ctypes.c_int64.from_buffer(self.hooks[-1]).value)


def _guarded(callback: Callback, raised: list[BaseException], value: int) -> int:
    """Keep an exception, which cannot cross machine code. Return 1 if all went well."""
    try:
        callback(value)
    except BaseException as error:
        raised.append(error)
        return 0
    return 1
