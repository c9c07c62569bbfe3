"""A block of split text, as the records that a layout reads."""

from collections.abc import Callable, Sequence
from typing import NoReturn

import numpy as np

from parallel_arm.arrays import Buffer, offsets_of
from parallel_arm.jit import I32
from parallel_arm.labels import MISSING, Spans, Vocabulary
from parallel_arm.readers.records import Plan, not_truth, truth
from parallel_arm.readers.text import tokenizer as t
from parallel_arm.transactions import Rows


class TextRecords:
    """A block of split text."""

    def __init__(
        self, tokens: t.Tokens, trimmed: bool, ids: Buffer, fail: Callable[[int, str], NoReturn]
    ) -> None:
        self._cells, self._offsets = tokens
        self._trimmed, self._ids, self._fail = trimmed, ids, fail

    def check_widths(self, plan: Plan) -> None:
        """Refuse a record that lacks a column, or has more cells than the table is wide."""
        widths = np.diff(self._offsets)
        wrong = widths <= max(plan.columns + plan.keys)
        wide = np.flatnonzero(widths > plan.width)
        if wide.size:
            filled = offsets_of(self._cells.ends > self._cells.starts)
            wrong[wide] = filled[self._offsets[wide + 1]] > filled[self._offsets[wide] + plan.width]
        if wrong.any():
            row = int(wrong.argmax())
            self._fail(
                row,
                f"{widths[row]} cell(s) in a table of {plan.width} columns. Quote cells that hold "
                "the separator, and remove lines that are not data.",
            )

    def baskets(self, dropped: Sequence[int], vocabulary: Vocabulary) -> Rows:
        cells, offsets = self._cells, self._offsets
        if dropped:
            kept = np.ones(cells.starts.size, bool)
            for column in dropped:
                at = offsets[:-1] + column
                kept[at[at < offsets[1:]]] = False
            cells, offsets = cells.take(kept), offsets_of(kept, np.int32)[offsets]
        return Rows(
            offsets, vocabulary.intern(self._trim(cells), self._ids.take(cells.starts.size))
        )

    def column(self, index: int) -> Spans:
        return self._trim(self._cells.take(self._offsets[:-1] + np.int64(index)))

    def ids(self, index: int, vocabulary: Vocabulary) -> I32:
        return vocabulary.intern(self.column(index))

    def true_cells(self, plan: Plan) -> tuple[Rows, int]:
        words, width = Vocabulary(), len(plan.columns)
        cells = (self._offsets[:-1, None] + np.array(plan.columns)).ravel()
        ids = words.intern(self._trim(self._cells.take(cells)))
        labels = words.spans().strings()
        truths = list(map(truth, labels))
        if None in truths:
            row, column = divmod(int(np.argmax(ids == truths.index(None))), width)
            self._fail(row, not_truth(labels[truths.index(None)], plan.name(plan.columns[column])))
        true = np.flatnonzero(np.array(truths)[ids])
        offsets = np.searchsorted(true, np.arange(self._offsets.size) * width)
        rows = Rows(offsets.astype(np.int32), (true % width).astype(np.int32))
        return rows, int(np.count_nonzero(ids == MISSING))

    def _trim(self, cells: Spans) -> Spans:
        if not self._trimmed:
            t.trim(cells)
        return cells
