"""Sort runs of distinct numbers, inside a kernel."""

from parallel_arm.runtime.kernels import I32, U8, inline
from parallel_arm.runtime.kernels.machine import (
    equal_bits,
    less_bits,
    lowest_bit,
    ones,
    pulse,
    store,
    zeros,
)


@inline
def sort_distinct(items: I32, start: int, size: int, ordered: I32) -> None:
    """Place each item at the number of smaller ones, which is quadratic but needs no branches.

    This reads up to 32 items past the run.
    """
    full = size - 1 & -32
    inside = (1 << size - full) - 1
    if size <= 16:
        for at in range(start, start + size):
            ordered[start + ones(less_bits(items, start, items[at]) & inside)] = items[at]
        return
    for at in range(start, start + size):
        item = items[at]
        smaller = ones(_less_32(items, start + full, item) & inside)
        if full:
            pulse(full >> 3)
            for step in range(0, full, 32):
                smaller += ones(_less_32(items, start + step, item))
        ordered[start + smaller] = item


@inline
def sort_by_marks(items: I32, start: int, size: int, marks: U8, ordered: I32) -> None:
    """Mark each item, and read the marks in order. They fill vectors, and are 0 between uses."""
    for at in range(start, start + size):
        marks[items[at]] = 1
    for base in range(0, marks.size, 64):
        marked = equal_bits(marks, base, 1)
        store(marks, base, zeros())
        while marked:
            ordered[start] = base + lowest_bit(marked)
            start, marked = start + 1, marked & marked - 1


@inline
def _less_32(items: I32, at: int, item: int) -> int:
    return less_bits(items, at, item) | less_bits(items, at + 16, item) << 16
