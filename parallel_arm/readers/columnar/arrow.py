"""Read Arrow tables, which is what Parquet, JSONL and data frames arrive as."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import NoReturn

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from parallel_arm.errors import InputError
from parallel_arm.model.labels import MISSING, Strings, Vocabulary
from parallel_arm.model.options import Reading
from parallel_arm.model.transactions import Rows
from parallel_arm.readers.recognition.asking import settle
from parallel_arm.readers.recognition.columns import plan_columns
from parallel_arm.readers.recognition.sample import Sample, called_columns
from parallel_arm.readers.records import Plan, not_truth, row_of, true_ids
from parallel_arm.readers.text.tokenizer import trim_blanks
from parallel_arm.runtime.arrays import joined, offsets_of
from parallel_arm.runtime.kernels import I32, I64
from parallel_arm.runtime.kernels.machine import PADDING

BATCH_ROWS = 1 << 16
SAMPLE_ROWS = 500
WAS_ONE_HOT = b"parallel_arm.one_hot"
"""Marks a table that lists the true cells of each row of a matrix."""
_SAMPLE_CELLS = 20_000
_LIST_TYPES = (
    pa.ListType | pa.LargeListType | pa.FixedSizeListType | pa.ListViewType | pa.LargeListViewType
)
_UUID_DASHES = [8, 12, 16, 20]

Place = Callable[[int], str]
"""Names the place of a row in the input."""


def is_list(kind: pa.DataType) -> bool:
    return isinstance(kind, _LIST_TYPES)


def numbered_rows(origin: str, before: int) -> Place:
    return lambda row: f"{origin}, row {before + row + 1}"


def plan_table(origin: str, table: pa.Table, reading: Reading, partitions: int = 0) -> Plan:
    """Plan a table from its first rows. Its last few columns may come from `partitions`."""
    names = tuple(name.strip() for name in table.column_names)
    if not names:
        raise InputError(f"{origin} has no columns.")
    if WAS_ONE_HOT in (table.schema.metadata or {}):
        if called_columns(reading) or reading.split or reading.layout not in (None, "onehot"):
            raise InputError(
                "the matrix is one-hot, so other layouts and the options for columns and cells "
                "have no effect on it. Slice the matrix, or pass it as a frame."
            )
        reading = reading._replace(layout=None)
    lists = tuple(column for column, kind in enumerate(table.schema.types) if is_list(kind))
    saved = (table.schema.pandas_metadata or {}).get("index_columns", [])
    index = tuple(column for column, name in enumerate(table.column_names) if name in saved)
    kinds = [kind for column, kind in enumerate(table.schema.types) if column not in index]
    if not (reading.layout or reading.item_column) and all(map(pa.types.is_boolean, kinds)):
        reading = reading._replace(layout="onehot")
    height = min(table.num_rows, SAMPLE_ROWS, max(4, _SAMPLE_CELLS // len(names)))
    if lists and len(names) == 1:
        height = 0
    elif reading.basket_column and reading.item_column:  # it only has to show lists in the cells
        height = min(height, 100)
    cells = (_shown(column.slice(0, height).combine_chunks()) for column in table.columns)
    folders = tuple(range(len(names) - partitions, len(names)))
    sample = Sample(origin, [names, *zip(*cells, strict=True)], True, True, lists, index, folders)
    return settle(partial(plan_columns, sample, header=True), reading)


def item_type(schema: pa.Schema, plan: Plan) -> pa.DataType | None:
    """Return the type that the items come in, if they are cells of one type."""
    if plan.names_items or plan.split or plan.layout == "onehot":
        return None
    columns = plan._replace(keys=(), tested=()).used
    kinds = {schema.field(column).type for column in columns}
    kind = kinds.pop() if len(kinds) == 1 else None
    while kind and (is_list(kind) or pa.types.is_dictionary(kind)):
        kind = kind.value_type
    return kind


def _shown(array: pa.Array) -> list[str]:
    try:
        return _labels(array).decoded()
    except pa.ArrowException:
        return ["..."] * len(array)


class ArrowRecords:
    """A batch of rows. `columns` has the plan's numbering, and None where none is needed."""

    def __init__(self, place: Place, columns: Sequence[pa.Array | None], plan: Plan) -> None:
        self._place, self._columns, self._plan = place, list(columns), plan

    @classmethod
    def batches(cls, table: pa.Table, plan: Plan, before: int) -> Iterator["ArrowRecords"]:
        """Yield data in memory, which begins after some rows."""
        used = plan.used
        for batch in table.to_batches(BATCH_ROWS * (4 if plan.layout == "long" else 1)):
            columns = [array if c in used else None for c, array in enumerate(batch.columns)]
            yield cls(numbered_rows("the data", before), columns, plan)
            before += batch.num_rows

    def fail(self, row: int, message: str) -> NoReturn:
        raise InputError(f"{self._place(row)}: {message}") from None

    def take(self, rows: I64) -> "ArrowRecords":
        which = pa.Array.from_buffers(pa.int64(), rows.size, [None, pa.py_buffer(rows)])
        columns = [None if c is None else _without_views(c).take(which) for c in self._columns]
        return ArrowRecords(lambda row: self._place(rows[row]), columns, self._plan)

    def baskets(self, dropped: Sequence[int], vocabulary: Vocabulary) -> Rows:
        kept = [column for column in range(len(self._columns)) if column not in dropped]
        cells = np.column_stack([self.ids(column, vocabulary) for column in kept])
        # Missing cells at the end of a row only pad it.
        inside = np.logical_or.accumulate(cells[:, ::-1] != MISSING, axis=1)[:, ::-1]
        return Rows(offsets_of(inside.sum(axis=1), np.int32), cells[inside])

    def flattened(self, index: int) -> "tuple[I32, ArrowRecords] | None":
        lists = self._array(index)
        if not is_list(lists.type):
            return None
        sizes = pc.list_value_length(lists)
        offsets = offsets_of(
            (sizes.fill_null(0) if sizes.null_count else sizes).to_numpy(), np.int32
        )
        columns = [None] * index + [lists.flatten()]
        return offsets, ArrowRecords(
            lambda at: self._place(row_of(offsets, at)), columns, self._plan
        )

    def column(self, index: int) -> Strings:
        return self._spans(self._array(index), index)

    def ids(self, index: int, vocabulary: Vocabulary) -> I32:
        array = self._array(index)
        if pa.types.is_primitive(array.type) and array.type not in (pa.null(), pa.float16()):
            array = array.dictionary_encode()
        if not pa.types.is_dictionary(array.type) or len(array.dictionary) > len(array):
            return vocabulary.intern(self._spans(array, index))
        ids = np.append(vocabulary.intern(self._spans(array.dictionary, index)), np.int32(MISSING))
        codes = array.indices
        if array.null_count:
            codes = codes.cast(pa.int32()).fill_null(ids.size - 1)
        return ids.take(codes.to_numpy())

    def true_cells(self, plan: Plan) -> tuple[Rows, int]:
        arrays = [self._array(column) for column in plan.columns]
        true = list(map(self._true_rows, plan.columns))
        columns = Rows(offsets_of([rows.size for rows in true], np.int32), joined(true, np.int32))
        return columns.transposed(len(arrays[0])), sum(array.null_count for array in arrays)

    def _array(self, index: int) -> pa.Array:
        return self._columns[index]

    def _true_rows(self, index: int) -> np.ndarray:
        if pa.types.is_boolean(self._array(index).type):
            return pc.indices_nonzero(self._array(index)).to_numpy().view(np.int64)

        def refuse(row: int, label: str) -> NoReturn:
            self.fail(row, not_truth(label, self._plan.name(index)))

        words = Vocabulary()
        return true_ids(words, self.ids(index, words), refuse)

    def _spans(self, array: pa.Array, index: int) -> Strings:
        try:
            return _labels(array) if len(array) else Strings.of([])
        except pa.ArrowException:
            self.fail(
                0,
                f"column {self._plan.name(index)!r} holds {array.type}, which cannot be labels. "
                "Use text or numbers.",
            )


def _without_views(array: pa.Array) -> pa.Array:
    """Arrow cannot `take` from views of strings."""
    if isinstance(array.type, pa.ListType | pa.LargeListType | pa.FixedSizeListType):
        is_view = pa.types.is_string_view(array.type.value_type)
        return array.cast(pa.large_list(pa.large_string())) if is_view else array
    is_view = array.type in (pa.string_view(), pa.binary_view())
    return array.cast(pa.large_string()) if is_view else array


def _labels(array: pa.Array) -> Strings:
    if pa.types.is_dictionary(array.type):
        array = _without_views(array.dictionary).take(array.indices)
    if isinstance(array.type, pa.BaseExtensionType):
        array = array.storage
    if array.type == pa.binary(16):
        return _uuids(array)
    if pa.types.is_floating(array.type):
        array = array.cast(pa.float32()) if array.type == pa.float16() else array
        array = pc.if_else(pc.is_nan(array), None, array)
        whole = pc.and_(pc.equal(pc.floor(array), array), pc.less(pc.abs(array), 2.0**63))
        as_integers = array.cast(pa.int64(), safe=False).cast(pa.string())
        array = pc.if_else(whole, as_integers, array.cast(pa.string()))
    array = array.cast(pa.large_string())
    array = array.fill_null("") if array.null_count else array
    if not len(array):
        return Strings.of([])
    _, offset_buffer, data = array.buffers()
    offsets = np.frombuffer(offset_buffer, np.int64)[array.offset :][: len(array) + 1]
    text = np.frombuffer(data or b"", np.uint8)[offsets[0] : offsets[-1]]
    offsets = (offsets - offsets[0]).astype(np.int32)
    spans = Strings(np.pad(text, (0, PADDING)), offsets[:-1].copy(), offsets[1:])
    trim_blanks(spans)
    return spans


def _uuids(array: pa.Array) -> Strings:
    raw = memoryview(array.buffers()[1] or b"")[16 * array.offset :][: 16 * len(array)]
    digits = np.frombuffer(raw.hex().encode(), np.uint8).reshape(-1, 32)
    text = np.insert(digits, _UUID_DASHES, ord("-"), axis=1)
    starts = np.arange(0, text.size, text.shape[1], dtype=np.int32)
    sizes = array.is_valid().to_numpy(zero_copy_only=False) * np.int32(text.shape[1])
    return Strings(np.pad(text.ravel(), (0, PADDING)), starts, starts + sizes)
