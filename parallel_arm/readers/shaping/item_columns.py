"""Turn the cells of the columns that hold items into each record's items."""

from collections import defaultdict
from collections.abc import Callable
from typing import NoReturn

import numpy as np

from parallel_arm.model.labels import MISSING, Strings, Vocabulary
from parallel_arm.model.transactions import Rows
from parallel_arm.readers.records import Plan, Records, Spelling, row_of
from parallel_arm.readers.shaping.splitting import CellSplitter, element
from parallel_arm.runtime.kernels import I32


class Respelling:
    """Cells as they are `written`, and the item of each, which is worked out only once."""

    def __init__(self, items: Vocabulary, prefix: str, *spellings: Spelling) -> None:
        self.written = Vocabulary()
        self.prefix = prefix
        self.item_ids = np.array([MISSING], np.int32)
        self._items, self._spellings = items, spellings

    def items(self, cells: I32, fail: Callable[[int, str], NoReturn]) -> I32:
        """Return the items of some cells, which are ids in `written`."""
        if (known := self.item_ids.size) < len(self.written):
            labels = self.written.labels().take(np.s_[known:]).decoded()
            for spell in self._spellings:
                for at, label in enumerate(labels):
                    try:
                        labels[at] = label and spell(label)
                    except ValueError as error:
                        fail(int(np.argmax(cells == known + at)), str(error))
            new = Strings.of(label and self.prefix + label for label in labels)
            self.item_ids = np.append(self.item_ids, self._items.intern(new))
        return self.item_ids.take(cells)

    def rows(self, cells: Rows, records: Records) -> Rows:
        """Do the same for records that have any number of cells."""
        items = self.items(
            cells.items, lambda at, why: records.fail(row_of(cells.offsets, at), why)
        )
        return Rows(cells.offsets, items)


class ItemColumns:
    def __init__(self, vocabulary: Vocabulary) -> None:
        self._vocabulary = vocabulary
        self._respellings: dict[tuple[object, ...], Respelling] = {}
        self._splitter = CellSplitter()

    def cells(self, records: Records, plan: Plan) -> Rows:
        """Return the items of ragged baskets, in which every cell is one."""
        respelling = self._respelling("", *plan.spellings[:1])
        if not respelling:
            return records.baskets(plan.columns, self._vocabulary)
        return respelling.rows(records.baskets(plan.columns, respelling.written), records)

    def rows(self, records: Records, plan: Plan) -> Rows:
        """Return each record's items."""
        parts = [self._column(records, plan, column) for column in plan.columns]
        if all(isinstance(part, np.ndarray) for part in parts):
            cells = np.column_stack(parts)
            return Rows(np.arange(0, cells.size + 1, len(parts), dtype=np.int32), cells.ravel())
        lists = list(map(_as_rows, parts))
        if len(lists) == 1:
            return lists[0]
        by_record = np.arange(len(lists) * lists[0].height).reshape(len(lists), -1).T.ravel()
        offsets, items = Rows.join(lists).take(by_record)
        return Rows(offsets[:: len(lists)].copy(), items)

    def pairs(self, records: Records, plan: Plan, keys: Strings) -> tuple[Strings, I32]:
        """Return every item beside its record's key. A record without any has a missing one."""
        if len(plan.columns) > 1:
            found: I32 | Rows = self.rows(records, plan)
        else:
            found = self._column(records, plan, plan.columns[0])
        if not isinstance(found, Rows):
            return keys, found
        sizes = np.diff(found.offsets)
        items = np.insert(found.items, found.offsets[:-1][sizes == 0], MISSING)
        starts, ends = (np.repeat(edges, np.maximum(sizes, 1)) for edges in keys[1:])
        return Strings(keys.text, starts, ends), items

    def by_column(self) -> dict[str, I32]:
        """Return the ids of the items that begin with each `column=`."""
        ids = defaultdict(list)
        for respelling in self._respellings.values():
            ids[respelling.prefix].append(respelling.item_ids[respelling.item_ids != MISSING])
        return {prefix: np.concatenate(parts) for prefix, parts in ids.items()}

    def _column(self, records: Records, plan: Plan, column: int) -> I32 | Rows:
        """Return an item for each record, or a row of them if cells hold several."""
        if nested := records.flattened(column):
            offsets, values = nested
            inner = plan._replace(split=None) if plan.split == "list" else plan
            found = self._column(values, inner, column)
            if isinstance(found, Rows):
                return Rows(found.offsets[offsets], found.items)
            return Rows(offsets, found)
        prefix = f"{plan.name(column)}=" if plan.names_items else ""
        if plan.split and column not in plan.unsplit:
            return self._pieces(records, column, plan.split, prefix)
        if respelling := self._respelling(prefix, *plan.spellings[column : column + 1]):
            return respelling.items(records.ids(column, respelling.written), records.fail)
        return records.ids(column, self._vocabulary)

    def _pieces(self, records: Records, column: int, split: str, prefix: str) -> Rows:
        offsets, pieces = self._splitter.split(records.column(column), split, records.fail)
        respelling = self._respelling(prefix, *[element] * (split == "list"))
        if not respelling:
            return Rows(offsets, self._vocabulary.intern(pieces))
        return respelling.rows(Rows(offsets, respelling.written.intern(pieces)), records)

    def _respelling(self, prefix: str, *spellings: Spelling) -> Respelling | None:
        """Return None if cells are their own items."""
        key = (prefix, *spellings)
        if key not in self._respellings and key != ("",):
            self._respellings[key] = Respelling(self._vocabulary, prefix, *spellings)
        return self._respellings.get(key)


def _as_rows(part: I32 | Rows) -> Rows:
    return part if isinstance(part, Rows) else Rows(np.arange(part.size + 1, dtype=np.int32), part)
