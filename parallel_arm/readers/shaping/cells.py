"""Records with other cells than were read, and records that outlive their block."""

from collections.abc import Callable, Sequence
from typing import NamedTuple, NoReturn

import numpy as np

from parallel_arm.model.label_arrays import packed, unpacked
from parallel_arm.model.labels import Strings, Vocabulary
from parallel_arm.model.transactions import Rows
from parallel_arm.readers.records import Plan, Records, row_of
from parallel_arm.runtime.arrays import pack, unpack
from parallel_arm.runtime.kernels import I32, I64


class CellColumn(NamedTuple):
    """Labels. In a column of lists, each level of `offsets` groups those of the next."""

    labels: Strings
    offsets: tuple[I32, ...] = ()

    @classmethod
    def of(cls, records: Records, index: int) -> "CellColumn":
        if not (nested := records.flattened(index)):
            return cls(records.column(index))
        inner = cls.of(nested[1], index)
        return cls(inner.labels, (nested[0], *inner.offsets))

    def take(self, rows: np.ndarray) -> "CellColumn":
        levels = []
        for offsets in self.offsets:
            offsets, rows = Rows(offsets, np.arange(offsets[-1], dtype=np.int32)).take(rows)
            levels.append(offsets)
        return CellColumn(self.labels.take(rows), tuple(levels))

    def pack(self) -> I32:
        return pack([packed(self.labels), *self.offsets])

    @classmethod
    def unpack(cls, message: I32) -> "CellColumn":
        labels, *offsets = unpack(message)
        return cls(unpacked(labels), tuple(offsets))


class Cells:
    """Records of the long layout, given by column. Other columns are those of the `rest`."""

    def __init__(
        self, columns: dict[int, CellColumn], fail: Callable[[int, str], NoReturn],
        rest: Records | None = None,
    ) -> None:  # fmt: skip
        self._columns, self._fail, self._rest = columns, fail, rest

    def fail(self, row: int, message: str) -> NoReturn:
        self._fail(row, message)

    def take(self, rows: I64) -> "Cells":
        columns = {index: column.take(rows) for index, column in self._columns.items()}
        rest = self._rest and self._rest.take(rows)
        return Cells(columns, lambda row, why: self.fail(rows[row], why), rest)

    def column(self, index: int) -> Strings:
        if self._rest and index not in self._columns:
            return self._rest.column(index)
        return self._columns[index].labels

    def ids(self, index: int, vocabulary: Vocabulary) -> I32:
        if self._rest and index not in self._columns:
            return self._rest.ids(index, vocabulary)
        return vocabulary.intern(self.column(index))

    def flattened(self, index: int) -> tuple[I32, Records] | None:
        if self._rest and index not in self._columns:
            return self._rest.flattened(index)
        labels, levels = self._columns[index]
        if not levels:
            return None
        inner = {index: CellColumn(labels, levels[1:])}
        return levels[0], Cells(inner, lambda at, why: self.fail(row_of(levels[0], at), why))

    def baskets(self, dropped: Sequence[int], vocabulary: Vocabulary) -> Rows:
        raise NotImplementedError

    def true_cells(self, plan: Plan) -> tuple[Rows, int]:
        raise NotImplementedError
