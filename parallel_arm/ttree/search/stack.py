"""What the depth-first searches share: the groups on the path, and the entries to be written."""

from typing import NamedTuple

from parallel_arm.runtime.kernels import I32, I64, Callback, inline
from parallel_arm.runtime.kernels.machine import call
from parallel_arm.ttree.storage.groups import Survivors

FLUSH_ENTRIES = 1 << 16


class Stack(NamedTuple):
    """The groups on the current path, and the entries that are not yet written."""

    frames: I64
    groups: I32
    arena: I64
    """Each group's mask in turn. A squeezed group adds a narrower, full mask and then its rows."""
    squeeze_words: int
    """How far into the arena rows may be squeezed."""
    plan: I64
    """Room for `copy_columns`."""
    words: I64
    """The bit rows of a group that has few transactions."""
    counts: I32
    survivors: Survivors
    candidates: I64
    """How many candidates were counted, by their size."""
    out: I64


@inline
def make_room(stack: Stack, size: int, flush: Callback) -> int:
    """Write the entries if there are many. Return how many are left."""
    if size < FLUSH_ENTRIES:
        return size
    call(flush, size)
    return 0
