"""Work out how many bytes a chunk's itemsets take as lines, without listing them."""

import numpy as np

from parallel_arm.runtime.kernels import F64, I32, I64, kernel
from parallel_arm.ttree.listing.result_counter import Lengths, itemsets_at
from parallel_arm.ttree.storage.entries import DEEPEST, FLAG, count_of, depth_of, item_of

# By depth: the number of fixed and of optional items, and the bytes of each kind.
_FIXED, _OPTIONAL, _FIXED_BYTES, _OPTIONAL_BYTES, _FRAME = range(5)


def text_bytes(chunk: I64, lengths: Lengths, item_bytes: I32, other_bytes: int) -> float:
    """A line takes the bytes of its items, the digits of its count, and some others."""
    total = np.zeros(1)
    _add_up(chunk, lengths, item_bytes, other_bytes, np.zeros(_FRAME * (DEEPEST + 2), int), total)
    return float(total[0])


@kernel
def _add_up(
    chunk: I64, lengths: Lengths, item_bytes: I32, other_bytes: int, stack: I64, total: F64
) -> None:
    at = 0
    while at < chunk.size:
        node = chunk[at]
        own = _FRAME * (depth_of(node) + 1)
        for field in range(own, own + _FRAME):
            stack[field] = stack[field - _FRAME]
        if depth_of(node):
            stack[own + _FIXED] += 1
            stack[own + _FIXED_BYTES] += item_bytes[item_of(node)]
        at += 1
        while at < chunk.size and count_of(chunk[at]) == 0:
            kind = own + (chunk[at] & FLAG)
            stack[kind + _FIXED] += 1
            stack[kind + _FIXED_BYTES] += item_bytes[item_of(chunk[at])]
            at += 1
        if node & FLAG:
            fixed, optional = stack[own + _FIXED], stack[own + _OPTIONAL]
            line, count = stack[own + _FIXED_BYTES] + other_bytes, count_of(node)
            while count:
                line, count = line + 1, count // 10
            total[0] += float(line) * itemsets_at(fixed, optional, lengths)
            if optional:  # each optional item is in as many lines as any other
                holding = itemsets_at(fixed + 1, optional - 1, lengths)
                total[0] += float(stack[own + _OPTIONAL_BYTES]) * holding
