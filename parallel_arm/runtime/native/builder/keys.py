"""Hash all that shapes a kernel's machine code, and nothing else.

The key is taken from the functions in memory and not from their files. So it follows helpers and
constants across modules, ignores comments and other functions, and is that of the code that this
process has imported.
"""

import functools
from collections.abc import Callable, Iterator
from enum import Enum, EnumType
from importlib.util import source_hash
from types import CodeType, ModuleType
from typing import Any

import numpy as np

from parallel_arm.runtime.kernels import machine
from parallel_arm.runtime.kernels.calling import DTYPES, HELPERS, parameter_types


@functools.cache
def key(kernel: Callable[..., Any]) -> str:
    functions, facts = [kernel], [machine.LANES, [*map(_type, parameter_types(kernel))]]
    for function in functions:
        own, helpers = _function(function)
        facts.append(own)
        functions += [helper for helper in helpers if helper not in functions]
    return source_hash(repr(facts).encode()).hex()


@functools.cache
def _type(kind: Any) -> object:
    if hasattr(kind, "_fields"):
        return kind._fields, kind._field_defaults, [*map(_type, parameter_types(kind))]
    return DTYPES[kind].char if kind in DTYPES else repr(kind)


@functools.cache
def _function(function: Any) -> tuple[bytes, list[Any]]:
    """Return the hash of a function with the values that it names, and the helpers among those."""
    names: list[str] = []
    helpers = []

    def describe(value: Any) -> object:
        if isinstance(value, CodeType):
            names.extend(value.co_names)
            constants = [each for each in value.co_consts if not _is_docstring(each, function)]
            parameters = value.co_varnames[: value.co_argcount + value.co_kwonlyargcount]
            return value.co_code, value.co_names, parameters, [*map(describe, constants)]
        if isinstance(value, np.ndarray):
            return value.dtype.str, value.shape, source_hash(value.tobytes())
        if isinstance(value, frozenset | EnumType):
            return sorted(map(repr, value))
        if isinstance(value, tuple):
            return getattr(value, "_fields", ()), [*map(describe, value)]
        if isinstance(value, type) and hasattr(value, "_fields"):
            return _type(value)
        if callable(value) and value in HELPERS:
            helpers.append(value)
            return value.__module__, value.__qualname__, HELPERS[value]
        if callable(value) or isinstance(value, ModuleType):
            return getattr(value, "__module__", ""), getattr(value, "__name__", "")
        # numba takes no other constants, so any other name is only that of an attribute too.
        return repr(value) if isinstance(value, _CONSTANTS) else type(value).__name__

    cells = [cell.cell_contents for cell in function.__closure__ or ()]
    facts = [*map(describe, (function.__code__, function.__defaults__, *cells))]
    facts += [(name, describe(value)) for name, value in _named(function.__globals__, names)]
    return source_hash(repr(facts).encode()), helpers


_CONSTANTS = (int, float, complex, str, bytes, slice, Enum, np.generic, np.dtype)


def _is_docstring(constant: object, function: Any) -> bool:
    return isinstance(constant, str) and constant == function.__doc__


def _named(namespace: dict[str, Any], names: list[str]) -> Iterator[tuple[str, Any]]:
    """Yield the globals among `names`, and those in the package's modules that they reach."""
    namespaces = [namespace]
    for scope in namespaces:
        for name in names:
            if name in scope:
                yield name, (value := scope[name])
                is_ours = isinstance(value, ModuleType) and "parallel_arm" in value.__name__
                if is_ours and not any(vars(value) is other for other in namespaces):
                    namespaces.append(vars(value))
