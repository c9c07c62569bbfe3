"""The machine operations that kernels use. The builder's `lowering` has their instructions.

LLVM turns the vector operations into AVX-512 where the CPU has it, and into narrower code
elsewhere. A function that takes an array and a position touches a fixed span from there, so
buffers end in `PADDING` spare elements. The bodies here run only in the `interpreter`.
"""

from typing import Any

import numpy as np

from parallel_arm.runtime.kernels.calling import Callback, inline
from parallel_arm.runtime.kernels.interpreter import Vector, Word

LANES = 8
"""The 64-bit words in a vector."""
PADDING = 64
_ALL_BITS = (1 << 64) - 1


def load(words: Any, at: int) -> Vector:
    """Return the 64 bytes from an element on, as a vector."""
    return Vector(map(Word, words.span(at, 64 // words.itemsize).view("<i8")))


def store(words: Any, at: int, vector: Vector) -> None:
    words.span(at, 64 // words.itemsize).view("<i8")[:] = vector


def zeros() -> Vector:
    return Vector([Word(0)] * LANES)


def repeated(word: int) -> Vector:
    return Vector([Word(word)] * LANES)


def spread(bits: int, value: int) -> Vector:
    """Return 16 half words: the low half of `value` where `bits` has a bit, and otherwise 0."""
    halves = [int(value) & 0xFFFFFFFF if bits >> half & 1 else 0 for half in range(2 * LANES)]
    return Vector(map(Word, np.array(halves, "<u4").view("<i8")))


def ones(value: Any) -> Any:
    """Count the set bits of a word, or of each lane of a vector."""
    if isinstance(value, Vector):
        return Vector(map(ones, value))
    return Word((int(value) & _ALL_BITS).bit_count())


def total(vector: Vector) -> int:
    """Add up the lanes."""
    return sum(vector)


def lowest_bit(word: int) -> int:
    """Return the position of the lowest set bit, or 64."""
    return ones(~word & word - 1)


def shift_right(word: Any, bits: int) -> Any:
    """Shift zeros in from the left, into a word or into each lane of a vector."""
    if isinstance(word, Vector):
        return Vector(shift_right(lane, bits) for lane in word)
    return Word((int(word) & _ALL_BITS) >> int(bits))


def has_fast_pext() -> int:
    """Say whether `pext` may be used. It is a constant of each level."""
    return 0


def pext(word: int, mask: int) -> int:
    """Do `extract_bits` in one instruction."""
    return extract_bits(word, mask)


def load_word(text: Any, at: int) -> int:
    """Return 8 bytes as a little-endian word."""
    return Word(text.span(at, 8).view("<i8")[0])


def store_word(text: Any, at: int, word: int) -> None:
    """Write a word as 8 little-endian bytes."""
    text.span(at, 8).view("<i8")[0] = Word(word)


def copy_16(target: Any, to: int, source: Any, at: int) -> None:
    """Copy 16 bytes."""
    target.span(to, 16)[:] = source.span(at, 16)


def copy_32(target: Any, to: int, source: Any, at: int) -> None:
    """Copy 32 bytes."""
    target.span(to, 32)[:] = source.span(at, 32)


def copy_64(target: Any, to: int, source: Any, at: int) -> None:
    """Copy 64 bytes."""
    target.span(to, 64)[:] = source.span(at, 64)


def equal_bits(values: Any, at: int, value: int) -> int:
    """Return a bit for each element of the next 64 bytes: set if it equals `value`."""
    return _as_word(values.span(at, 64 // values.itemsize) == int(value))


def less_bits(values: Any, at: int, value: int) -> int:
    """Return a bit for each element of the next 64 bytes: set if it is below `value`."""
    return _as_word(values.span(at, 64 // values.itemsize) < int(value))


def _as_word(flags: np.ndarray) -> int:
    return Word(int.from_bytes(np.packbits(flags, bitorder="little").tobytes(), "little"))


def prefetch(values: Any, at: int) -> None:
    """Start to bring an element into the cache."""


def try_call(callback: Callback, value: int) -> int:
    """Run Python code. Return 1 if it returned, and otherwise 0, with its exception pending."""
    callback(int(value))
    return 1


def try_pulse(steps: int) -> int:
    """Do `pulse`, and return as `try_call` does."""
    return 1


@inline
def call(callback: Callback, value: int) -> None:
    """Run Python code, and leave the kernel if it raised."""
    if not try_call(callback, value):
        raise RuntimeError


@inline
def pulse(steps: int) -> None:
    """Note some steps of work. Every few million, let Python handle signals and show progress.

    Every loop whose time can grow faster than its input does this.
    """
    if not try_pulse(steps):
        raise RuntimeError


@inline
def extract_bits(word: int, mask: int) -> int:
    """Pack the bits of `word` that `mask` selects into the low end."""
    if has_fast_pext():
        return pext(word, mask)
    packed = 0
    for position in range(ones(mask)):
        packed |= (word >> lowest_bit(mask) & 1) << position
        mask &= mask - 1
    return packed
