"""The frequent items' labels, in the forms that writers need.

Every rank needs them all, so they are worked on as one text and not one by one.
"""

from functools import cached_property

import numpy as np

from parallel_arm.model.label_arrays import ordered
from parallel_arm.model.labels import Strings
from parallel_arm.model.transactions import Rows
from parallel_arm.runtime.arrays import offsets_of
from parallel_arm.runtime.comm import Comm
from parallel_arm.runtime.kernels import I32, I64, kernel
from parallel_arm.runtime.kernels.machine import PADDING, lowest_bit
from parallel_arm.ttree.counting.recode import renumbered
from parallel_arm.writers.formats import LineFormat

_MANY_LABELS = 1 << 12
_SPARE_BYTES = 16
"""Lines of itemsets are built from the right, with copies that begin before a label."""


class Labels:
    """Label order is the same in every run, so that results join."""

    def __init__(self, labels: list[str], comm: Comm | None = None) -> None:
        """With `comm`, `formatted` is collective, and each rank formats a share of many labels."""
        self._labels = labels
        self._comm = comm if comm and len(labels) >= _MANY_LABELS else Comm()
        self._formatted: dict[LineFormat, Strings] = {}

    @cached_property
    def order(self) -> I64:
        """The items in label order."""
        return ordered(self.encoded)

    @cached_property
    def _places(self) -> I32:
        places = np.empty(self.order.size, np.int32)
        places[self.order] = np.arange(places.size)
        return places

    def sort(self, rows: Rows) -> Rows:
        """Return rows of items as ascending positions in `order`."""
        return in_order(rows, self._places)

    @cached_property
    def encoded(self) -> Strings:
        """Each item's label as it is."""
        whole = "".join(self._labels)
        text = np.frombuffer(whole.encode() + bytes(PADDING), np.uint8)
        offsets = offsets_of(np.fromiter(map(len, self._labels), np.int32), np.int32)
        if not whole.isascii():
            offsets = np.flatnonzero(text & 0xC0 != 0x80)[offsets].astype(np.int32)
        return Strings(text, offsets[:-1], offsets[1:])

    def formatted(self, line_format: LineFormat) -> Strings:
        """Return each item's label as a format writes it, and then the separator."""
        if line_format not in self._formatted:
            self._formatted[line_format] = self._format(line_format)
        return self._formatted[line_format]

    def _format(self, line_format: LineFormat) -> Strings:
        comm, size = self._comm, len(self._labels)
        own = self._labels[size * comm.rank // comm.size : size * (comm.rank + 1) // comm.size]
        lines = np.frombuffer(f"{line_format.labels(own)}\n".encode() if own else b"", np.uint8)
        spare, padding = np.zeros(_SPARE_BYTES, np.uint8), np.zeros(PADDING, np.uint8)
        text = np.concatenate([spare, *comm.allgather_arrays(lines), padding])
        breaks = np.flatnonzero(text == ord("\n"))
        text[breaks] = ord(line_format.separator)
        offsets = np.append(_SPARE_BYTES, breaks + 1).astype(np.int32)
        return Strings(text, offsets[:-1], offsets[1:])


def in_order(rows: Rows, places: I32) -> Rows:
    """Return rows of the items' places, ascending."""
    if rows.items.size == rows.height and np.diff(rows.offsets).all():
        return Rows(rows.offsets, places[rows.items])
    if places.size > 128:
        return renumbered(rows, places)
    items = np.empty_like(rows.items)
    _sort_as_bits(rows, places, items)
    return Rows(rows.offsets, items)


@kernel
def _sort_as_bits(rows: Rows, places: I32, items: I32) -> None:
    """Long sets come from dense data, whose few items fit the bits of two words."""
    at = to = 0
    for row in range(rows.offsets.size - 1):
        low = high = 0
        while at < rows.offsets[row + 1]:
            place, at = places[rows.items[at]], at + 1
            bit = 1 << (place & 63)
            low, high = low | bit & (place >> 6) - 1, high | bit & -(place >> 6)
        while low:
            items[to], to, low = lowest_bit(low), to + 1, low & low - 1
        while high:
            items[to], to, high = 64 + lowest_bit(high), to + 1, high & high - 1
