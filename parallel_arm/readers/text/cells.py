"""A block of split text, as the records that a layout reads."""

from collections.abc import Callable, Sequence
from typing import NoReturn

import numpy as np

from parallel_arm.model.labels import MISSING, Strings, Vocabulary, label_key
from parallel_arm.model.transactions import Rows
from parallel_arm.readers.records import FALSE_WORDS, Plan, not_truth, row_of, true_ids
from parallel_arm.readers.text import tokenizer as t
from parallel_arm.runtime.arrays import Buffer, offsets_of
from parallel_arm.runtime.kernels import I32, I64, U8, kernel

_SAMPLED_CELLS = 20
_ALL_ROWS = np.empty(0, np.int64)


class TextRecords:
    """A block of split text."""

    def __init__(
        self, tokens: t.Tokens, trimmed: bool, ids: Buffer, fail: Callable[[int, str], NoReturn]
    ) -> None:
        self._cells, self._offsets = tokens
        self._trimmed, self._ids, self._fail = trimmed, ids, fail

    def fail(self, row: int, message: str) -> NoReturn:
        self._fail(row, message)

    def take(self, rows: I64) -> "_Selection":
        return _Selection(self, rows)

    def copy_of(self, rows: I64) -> "TextRecords":
        text, *edges = self._cells
        (offsets, starts), (_, ends) = (Rows(self._offsets, each).take(rows) for each in edges)
        tokens = t.Tokens(Strings(text, starts, ends), offsets)
        return TextRecords(tokens, self._trimmed, self._ids, lambda r, m: self.fail(rows[r], m))

    def first_bytes(self) -> U8:
        return self._cells.text[self._cells.starts[self._offsets[:-1]]]

    def lines(self, rows: I64) -> list[str]:
        """Return some unquoted records as they were written."""
        text, starts, ends = self._cells
        return Strings(
            text, starts[self._offsets[rows]], ends[self._offsets[rows + 1] - 1]
        ).decoded()

    def flattened(self, index: int) -> None:
        return None

    def check_widths(self, plan: Plan) -> None:
        """Refuse a record that lacks a column, or has more cells than the table is wide."""
        widths, needed = np.diff(self._offsets), max(plan.columns + plan.keys + plan.tested) + 1
        if needed <= widths.min(initial=needed) and widths.max(initial=0) <= plan.width:
            return
        wrong = widths < needed
        wide = np.flatnonzero(widths > plan.width)
        if wide.size:
            filled = offsets_of(self._cells.ends > self._cells.starts)
            wrong[wide] |= (
                filled[self._offsets[wide + 1]] > filled[self._offsets[wide] + plan.width]
            )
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

    def column(self, index: int, rows: I64 = _ALL_ROWS) -> Strings:
        height = self._offsets.size - 1 if rows is _ALL_ROWS else rows.size
        picked = Strings(self._cells.text, *np.empty((2, height), np.int32))
        _pick_column(t.Tokens(self._cells, self._offsets), index, rows, picked)
        return picked

    def ids(self, index: int, vocabulary: Vocabulary) -> I32:
        return vocabulary.intern(self.column(index))

    def true_cells(self, plan: Plan) -> tuple[Rows, int]:
        cells, offsets, positions = self._without_usual_false(np.array(plan.columns, np.int32))

        def refuse(cell: int, label: str) -> NoReturn:
            column = plan.name(plan.columns[positions[cell]])
            self._fail(row_of(offsets, cell), not_truth(label, column))

        words = Vocabulary()
        ids = words.intern(self._trim(cells))
        true = true_ids(words, ids, refuse)
        rows = Rows(np.searchsorted(true, offsets).astype(np.int32), positions[true])
        return rows, int(np.count_nonzero(ids == MISSING))

    def _without_usual_false(self, columns: I32) -> tuple[Strings, I32, I32]:
        """Return the columns' cells, each row's offset among them, and their columns' positions.

        Nearly all cells are the same word for false, which is left out.
        """
        first_row = self._cells.take(columns[: _SAMPLED_CELLS * (self._offsets.size > 1)])
        false = [word for word in first_row.decoded() if word and word.casefold() in FALSE_WORDS]
        size = columns.size * (self._offsets.size - 1)
        starts, ends, positions = self._ids.take(3 * size).reshape(3, size)
        kept = Strings(self._cells.text, starts, ends)
        rows = Rows(np.zeros_like(self._offsets), positions)
        tokens = t.Tokens(self._cells, self._offsets)
        word = Strings.of(false[:1] or [bytes(1)])  # no cell is a NUL
        _pick_cells(tokens, columns, word, kept, rows)
        return kept.take(np.s_[: rows.offsets[-1]]), rows.offsets, positions

    def _trim(self, cells: Strings) -> Strings:
        if not self._trimmed:
            t.trim_blanks(cells)
        return cells


class _Selection:
    """Some records of a block. Most layouts read a few columns, so nothing is copied in advance."""

    def __init__(self, block: TextRecords, rows: I64) -> None:
        self._block, self._rows = block, rows

    def fail(self, row: int, message: str) -> NoReturn:
        self._block.fail(self._rows[row], message)

    def take(self, rows: I64) -> "_Selection":
        return _Selection(self._block, self._rows[rows])

    def flattened(self, index: int) -> None:
        return None

    def column(self, index: int) -> Strings:
        return self._block.column(index, self._rows)

    def ids(self, index: int, vocabulary: Vocabulary) -> I32:
        return vocabulary.intern(self.column(index))

    def baskets(self, dropped: Sequence[int], vocabulary: Vocabulary) -> Rows:
        return self._block.copy_of(self._rows).baskets(dropped, vocabulary)

    def true_cells(self, plan: Plan) -> tuple[Rows, int]:
        return self._block.copy_of(self._rows).true_cells(plan)


@kernel
def _pick_column(tokens: t.Tokens, column: int, rows: I64, picked: Strings) -> None:
    """Trim a column's cells in some rows, or in all if `rows` is empty. A short row's is empty."""
    text, starts, ends = tokens.cells
    for at in range(picked.starts.size):
        row = rows[at] if rows.size else at
        cell, start, end = tokens.offsets[row] + column, 0, 0
        if cell < tokens.offsets[row + 1]:
            start, end = t.trimmed(text, starts[cell], ends[cell])
        picked.starts[at], picked.ends[at] = start, end


@kernel
def _pick_cells(tokens: t.Tokens, columns: I32, word: Strings, kept: Strings, rows: Rows) -> None:
    """Keep the cells of some columns that are not one word of under 8 bytes, whose key is exact."""
    text, starts, ends = tokens.cells
    skipped, size = label_key(word.text, word.starts[0], word.ends[0]), 0
    for row in range(rows.offsets.size - 1):
        for position in range(columns.size):
            cell = tokens.offsets[row] + columns[position]
            start, end = starts[cell], ends[cell]
            kept.starts[size], kept.ends[size], rows.items[size] = start, end, position
            size += label_key(text, start, end) != skipped
        rows.offsets[row + 1] = size
