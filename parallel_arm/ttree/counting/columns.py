"""A block of rows as one bit matrix, with a bit row for every item.

Unless the items are many and each is rare, it is cheaper to go through 64 rows at a time for each
pair of items that matters than through each pair in each row.
"""

import numpy as np

from parallel_arm.model import tuning
from parallel_arm.model.transactions import Rows
from parallel_arm.runtime.arrays import Buffer
from parallel_arm.runtime.kernels import I32, I64, helper, inline, kernel
from parallel_arm.runtime.kernels.machine import extract_bits, ones, pulse, shift_right
from parallel_arm.ttree.counting.support import View
from parallel_arm.ttree.storage.matrices import stride_of

_MOST_WORDS = 1 << 19
_TILE = 512
PLAN_WORDS = 3 * (_TILE + 1)


class Transposer:
    """Transposes blocks of rows, and leaves out the items from some number on."""

    def __init__(self, items: int) -> None:
        self._items, self._words = items, Buffer(np.int64)

    def pays(self, rows: Rows, a_word: float, an_item: float, a_pair: float) -> bool:
        """Compare the cycles for each 64 rows with those for each item and pair in a row."""
        stride, size = stride_of(rows.height + 63 >> 6), rows.items.size
        by_bits = stride * (a_word + self._items) + tuning.TRANSPOSED_ITEM * size
        by_rows = size * (an_item + a_pair * size / max(2 * rows.height, 1))
        return self._items * stride <= _MOST_WORDS and by_bits < by_rows

    def __call__(self, rows: Rows) -> View:
        """Return a block's matrix, which is valid until the next call."""
        stride = stride_of(rows.height + 63 >> 6)
        view = View(self._words.take((self._items + 1) * stride), 0, stride, stride, 0)
        view.words[:] = 0
        _set_bits(rows, self._items, view)
        return view


@kernel
def _set_bits(rows: Rows, spare: int, view: View) -> None:
    for row in range(rows.offsets.size - 1):
        word, bit = row >> 6, 1 << (row & 63)
        for at in range(rows.offsets[row], rows.offsets[row + 1]):
            view.words[min(rows.items[at], spare) * view.stride + word] |= bit


@helper
def copy_columns(
    view: View, masks: I64, mask: int, rows: I32, step: int, target: View, filled: int, plan: I64
) -> int:
    """Append a mask's columns of every `step`th of some rows to the target's `filled` columns.

    Return how many are filled then. The `plan` lists the mask's words that have any columns, each
    with its place, its bits and its first column in the target. Four rows share each reading of it.
    """
    words, out, last = view.words, target.words, (rows.size - 1) // step
    for tile in range(0, view.width, _TILE):
        size, before = 0, filled
        for word in range(tile, min(tile + _TILE, view.width)):
            columns = masks[mask + word]
            plan[size], plan[size + 1], plan[size + 2] = word, columns, filled
            size, filled = size + 3 * (columns != 0), filled + ones(columns)
        plan[size + 2] = filled
        for i in range(0, last + 1 if size else 0, 4):
            j, k, m = min(i + 1, last), min(i + 2, last), min(i + 3, last)
            at_a, at_b = _start(view, rows[i * step]), _start(view, rows[j * step])
            at_c, at_d = _start(view, rows[k * step]), _start(view, rows[m * step])
            to = _start(target, i), _start(target, j), _start(target, k), _start(target, m)
            a = b = c = d = 0
            if before & 63:  # reading a page before its first write would cost a second fault
                word = before >> 6
                a, b = out[to[0] + word], out[to[1] + word]
                c, d = out[to[2] + word], out[to[3] + word]
            for at in range(0, size, 3):
                word, columns, column = plan[at], plan[at + 1], plan[at + 2]
                a |= extract_bits(words[at_a + word], columns) << (column & 63)
                b |= extract_bits(words[at_b + word], columns) << (column & 63)
                c |= extract_bits(words[at_c + word], columns) << (column & 63)
                d |= extract_bits(words[at_d + word], columns) << (column & 63)
                if (column ^ plan[at + 5]) >> 6:
                    _put(out, to, column >> 6, a, b, c, d)
                    a = _spilled(words[at_a + word], columns, column)
                    b = _spilled(words[at_b + word], columns, column)
                    c = _spilled(words[at_c + word], columns, column)
                    d = _spilled(words[at_d + word], columns, column)
            if filled & 63:
                _put(out, to, filled >> 6, a, b, c, d)
        pulse(last * size)
    return filled


@inline
def _start(view: View, row: int) -> int:
    return view.start + row * view.stride


@inline
def _put(out: I64, to: tuple[int, ...], word: int, a: int, b: int, c: int, d: int) -> None:
    out[to[0] + word], out[to[1] + word], out[to[2] + word], out[to[3] + word] = a, b, c, d


@inline
def _spilled(word: int, columns: int, column: int) -> int:
    """Return the bits that did not fit the target's word."""
    return shift_right(shift_right(extract_bits(word, columns), 1), 63 - (column & 63))
