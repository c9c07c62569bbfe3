"""`--fill-down`: an empty cell takes the value above it, in its basket or, for a key, in any.

Most cells find that value in the rows just before them. The others, such as those at the top of a
block, wait until all ranks have read their shares. So no block depends on another while it is read,
and it does not matter where blocks are cut, nor who reads them in what order.
"""

from collections.abc import Iterator
from functools import partial
from typing import NamedTuple, NoReturn

import numpy as np

from parallel_arm.errors import InputError
from parallel_arm.model.label_arrays import concatenated
from parallel_arm.model.labels import Strings
from parallel_arm.readers.layouts.keys import has_value, joined_keys, same_as_above
from parallel_arm.readers.records import Plan, Records
from parallel_arm.readers.shaping.cells import CellColumn, Cells
from parallel_arm.readers.shaping.values_above import (
    PLACE_WORDS,
    Entries,
    filled_down,
    tickets_of,
    values_above,
)
from parallel_arm.runtime.context import RunContext
from parallel_arm.runtime.kernels import I64
from parallel_arm.runtime.spill import Stored


class _Runs(NamedTuple):
    """Stretches of neighbouring rows that belong to one basket."""

    keys: Strings
    is_first: np.ndarray
    place: tuple[int, ...]
    rows: I64

    @classmethod
    def of(cls, keys: list[Strings], place: tuple[int, ...], rows: I64) -> "_Runs":
        """Without columns of keys, all rows are of one basket."""
        is_first = np.diff(rows, prepend=-2) != 1
        if not keys:
            starts = np.zeros(rows.size, np.int32)
            return cls(Strings(Strings.of(["*"]).text, starts, starts + 1), is_first, place, rows)
        return cls(key := joined_keys(keys), is_first | ~same_as_above(key), place, rows)

    def last_values(self, cells: Strings) -> Entries:
        is_last = np.append(self.is_first[1:], True)
        return self.entries(
            cells, np.flatnonzero(is_last & has_value(cells) & has_value(self.keys))
        )

    def lack(self, cells: Strings) -> np.ndarray:
        return has_value(self.keys) & ~has_value(cells)

    def entries(self, cells: Strings, which: I64) -> Entries:
        places = np.zeros((which.size, PLACE_WORDS), np.int64)
        places[:, : len(self.place)], places[:, -1] = self.place, self.rows[which]
        tickets, ranks = np.zeros((2, which.size), np.int32)
        return Entries(self.keys.take(which), cells.take(which), places, tickets, ranks)


class _Waiting(NamedTuple):
    """The rows of a block that still have an empty cell."""

    plan: Plan
    place: tuple[int, ...]
    rows: Stored
    columns: dict[int, Stored]

    def cells(self, column: int) -> Strings:
        return CellColumn.unpack(self.columns[column].get()).labels

    def runs(self, column: int) -> _Runs:
        keys = () if column in self.plan.keys else self.plan.keys
        return _Runs.of(list(map(self.cells, keys)), self.place, self.rows.get())


class FillDown:
    def __init__(self, context: RunContext, plan: Plan) -> None:
        self._context, self._spill, self._count = context, context.spill, 0
        self._is_key = [column in plan.keys for column in plan.filled]
        self._values: list[list[Stored]] = [[] for _ in plan.filled]
        """For each filled column, the last value of every run."""
        self._waiting: list[_Waiting] = []

    def apply(self, records: Records, plan: Plan, place: tuple[int, ...]) -> Records:
        """Return the records that are complete. `place` says which share they go on with."""
        cells = {column: records.column(column) for column in (*plan.keys, *plan.filled)}
        if not (height := cells[plan.keys[0]].starts.size):
            return records
        rows, waits = self._count + np.arange(height), np.zeros(height, bool)
        self._count += height
        for is_key in sorted(set(self._is_key), reverse=True):
            runs = _Runs.of([] if is_key else [cells[key] for key in plan.keys], place, rows)
            for number, column in enumerate(plan.filled):
                if self._is_key[number] == is_key:
                    cells[column] = filled_down(cells[column], runs.is_first)
                    self._note(number, runs.last_values(cells[column]))
                    waits |= runs.lack(cells[column])
        filled = Cells({c: CellColumn(own) for c, own in cells.items()}, records.fail, records)
        if not waits.any():
            return filled
        late = filled.take(np.flatnonzero(waits))
        columns = {
            column: self._spill.put(CellColumn.of(late, column).pack()) for column in plan.used
        }
        self._waiting.append(_Waiting(plan, place, self._spill.put(rows[waits]), columns))
        return filled.take(np.flatnonzero(~waits))

    def rest(self, origin: str) -> Iterator[tuple[Records, Plan]]:
        """Yield the records that waited. This is collective."""
        for number in sorted(range(len(self._is_key)), key=lambda n: not self._is_key[n]):
            self._complete(number)
        while self._waiting:
            plan, _, _, stored = self._waiting.pop()
            columns = {column: CellColumn.unpack(own.get()) for column, own in stored.items()}
            keys = [columns[key].labels for key in plan.keys]
            yield Cells(columns, partial(_fail, origin, keys)), plan

    def _complete(self, number: int) -> None:
        """Fill one column of the waiting rows. Only the first cell of each run has to ask."""
        blanks, count = [], 0
        for block in self._waiting:
            column = block.plan.filled[number]
            runs, cells = block.runs(column), block.cells(column)
            if not self._is_key[number]:  # rows that have only now got their key have values too
                self._note(number, runs.last_values(filled_down(cells, runs.is_first)))
            asking = runs.entries(cells, np.flatnonzero(runs.is_first & runs.lack(cells)))
            asking.tickets[:] = count + 1 + np.arange(asking.tickets.size)
            asking.ranks[:] = self._context.comm.rank
            blanks.append(self._spill.put(asking.pack()))
            count += asking.tickets.size
        answers, ids = values_above(self._context, self._values[number], blanks, count)
        self._values[number] = []
        for block, asked in zip(self._waiting, blanks, strict=True):
            column = block.plan.filled[number]
            runs, cells = block.runs(column), block.cells(column)
            found = answers.take(ids[tickets_of(asked.get())])
            found = CellColumn.unpack(
                CellColumn(found).pack()
            ).labels  # without the other blocks' text
            sources = np.arange(size := runs.rows.size)
            sources[runs.is_first & runs.lack(cells)] = size + np.arange(found.starts.size)
            cells = filled_down(concatenated([cells, found]).take(sources), runs.is_first)
            block.columns[column] = self._spill.put(CellColumn(cells).pack())
            self._context.meter.tick("filling down")

    def _note(self, number: int, values: Entries) -> None:
        if values.tickets.size:
            self._values[number].append(self._spill.put(values.pack()))


def _fail(origin: str, keys: list[Strings], row: int, message: str) -> NoReturn:
    """The line of a row that waited is no longer known."""
    key = "|".join(cells.take(np.s_[row : row + 1]).decoded()[0] for cells in keys)
    raise InputError(f"{origin}, in the basket {key!r}: {message}")
