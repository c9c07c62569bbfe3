"""Run kernels as plain Python, for a debugger or for coverage.

Compiled code computes in 64-bit words that wrap round. Python's integers never do, and NumPy's do
at their own width. So every number that a kernel takes or loads is made a `Word`.
"""

import operator
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np


class Word(int):
    """An integer whose arithmetic wraps round at 64 bits."""

    def __new__(cls, value: Any) -> "Word":
        return super().__new__(cls, _wrapped(int(value), 64))


def _wrapped(value: int, bits: int) -> int:
    return (int(value) + (1 << bits - 1)) % (1 << bits) - (1 << bits - 1)


def _wrapping(operation: Callable[..., Any]) -> Callable[..., Any]:
    def method(*operands: Any) -> Any:
        result = operation(*operands)
        return result if result is NotImplemented else Word(result)

    return method


for _name in ("add", "sub", "mul", "floordiv", "mod", "lshift", "rshift", "and", "or", "xor"):
    for _method in (f"__{_name}__", f"__r{_name}__"):
        setattr(Word, _method, _wrapping(getattr(int, _method)))
for _method in ("__neg__", "__invert__"):
    setattr(Word, _method, _wrapping(getattr(int, _method)))


class Vector(tuple[Word, ...]):
    """Words that are combined lane by lane."""

    def __and__(self, other: "Vector") -> "Vector":
        return Vector(map(operator.and_, self, other))

    def __or__(self, other: "Vector") -> "Vector":
        return Vector(map(operator.or_, self, other))

    def __xor__(self, other: "Vector") -> "Vector":
        return Vector(map(operator.xor, self, other))

    def __add__(self, other: Any) -> "Vector":
        return Vector(map(operator.add, self, other))

    def __lshift__(self, bits: int) -> "Vector":
        return Vector(Word(word << bits) for word in self)


class Array:
    """A flat array whose elements are words, and whose bounds are checked at both ends."""

    def __init__(self, array: np.ndarray) -> None:
        self.array, self.size, self.itemsize = array, Word(array.size), array.itemsize

    def __getitem__(self, at: Any) -> Any:
        if isinstance(at, slice):
            return Array(self.array[at])
        value = self.span(at, 1).item()
        return Word(value) if isinstance(value, int) else value

    def __setitem__(self, at: int, value: Any) -> None:
        self.span(at, 1)[:] = np.array(Word(value) if isinstance(value, int) else value)

    def __iter__(self) -> Iterator[Any]:
        return map(self.__getitem__, range(self.size))

    def span(self, at: int, size: int) -> Any:
        if not 0 <= at <= self.size - size:
            raise IndexError(f"{size} element(s) at {at}, in an array of {self.size}")
        return self.array[at : at + size]


def interpret(function: Callable[..., Any], values: tuple[Any, ...]) -> int:
    return int(Word(function(*map(_as_argument, values)) or 0))


def _as_argument(value: Any) -> Any:
    if isinstance(value, np.ndarray):
        return Array(value)
    if isinstance(value, tuple):
        return type(value)(*map(_as_argument, value))
    return Word(value) if isinstance(value, int | np.integer | np.bool_) else value
