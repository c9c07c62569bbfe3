"""Format the tree as an outline, with each node indented under its parent."""

from collections.abc import Iterable

import numpy as np

from parallel_arm.model.items import Items
from parallel_arm.model.labels import Strings
from parallel_arm.runtime.kernels import I64, U8, Callback, kernel
from parallel_arm.runtime.kernels.machine import PADDING, call
from parallel_arm.ttree.listing.digits import LONGEST_NUMBER, put_count, put_string
from parallel_arm.ttree.storage.entries import DEEPEST, count_of, depth_of, item_of
from parallel_arm.writers.formats import text_label
from parallel_arm.writers.text import Write

_FLUSH_BYTES = 1 << 19
_MARKS = ("  ", " (", ")", " + ", "\n", "root")
_INDENT, _OPEN, _CLOSE, _PLUS, _NEWLINE, _ROOT = range(len(_MARKS))
_OFF_PATH = -1


def write_outline(chunks: Iterable[I64], items: Items, write: Write) -> None:
    """Write a line for each node. Its perfect extensions follow its count, each after a `+`."""
    labels, marks = Strings.of(map(text_label, items.labels)), Strings.of(_MARKS)
    line = labels.text.size + DEEPEST * marks.text.size + LONGEST_NUMBER
    out = np.empty(_FLUSH_BYTES + line + PADDING, np.uint8)
    path = np.full(DEEPEST + 2, _OFF_PATH)
    for chunk in chunks:
        _format(chunk, path, labels, marks, out, lambda size: write(out[:size]))
    write(b"\n")


@kernel
def _format(
    chunk: I64, path: I64, labels: Strings, marks: Strings, out: U8, flush: Callback
) -> None:
    """`path` holds the items down to the last node, so that what a chunk repeats is left out."""
    to, is_new = 0, False
    for packed in chunk:
        depth, item, count = depth_of(packed), item_of(packed), count_of(packed)
        if count:
            is_new = path[depth] != item
        if is_new and not count:
            to = put_string(out, put_string(out, to, marks, _PLUS), labels, item)
        elif is_new:
            path[depth], path[depth + 1] = item, _OFF_PATH
            if depth:
                to = put_string(out, to, marks, _NEWLINE)
                for _ in range(depth):
                    to = put_string(out, to, marks, _INDENT)
                to = put_string(out, to, labels, item)
            else:
                to = put_string(out, to, marks, _ROOT)
            to = put_count(out, put_string(out, to, marks, _OPEN), count)
            to = put_string(out, to, marks, _CLOSE)
        if to >= _FLUSH_BYTES:
            call(flush, to)
            to = 0
    call(flush, to)
