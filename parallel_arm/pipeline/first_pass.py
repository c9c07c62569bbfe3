"""Pass 1: add up the ranks' item counts, and number the frequent items."""

import copy
from collections.abc import Iterable
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from parallel_arm.errors import InputError, LimitError, suggest
from parallel_arm.model.items import Items
from parallel_arm.model.label_arrays import as_list, concatenated, ordered, packed, unpacked
from parallel_arm.model.labels import MISSING, Strings, Vocabulary
from parallel_arm.model.options import Query, flag
from parallel_arm.model.options.groups import ITEM_OPTIONS
from parallel_arm.model.regex import regex
from parallel_arm.model.thresholds import MOST_TRANSACTIONS
from parallel_arm.model.transactions import Transactions
from parallel_arm.readers.label_owners import LabelOwners
from parallel_arm.runtime.arrays import joined
from parallel_arm.runtime.comm import Comm
from parallel_arm.runtime.context import RunContext
from parallel_arm.runtime.kernels import I32, I64
from parallel_arm.ttree.counting.recode import DROPPED
from parallel_arm.ttree.counting.row_filter import ALL_ROWS, RowFilter, count_items
from parallel_arm.ttree.storage.entries import MOST_ITEMS

_COLUMN = regex(r"[1-9][0-9]{0,8}")
_SUGGESTED_FROM = 50_000
_BYTES_AN_ITEM = 160


class Size(NamedTuple):
    """The whole input, over all ranks."""

    transactions: int
    items: int
    elements: int
    missing_values: int
    blank_rows: int


class ItemCounts:
    """Every item's count, on the rank that owns its label. Each method is collective.

    Constraints prune the search here. An item can only be in a result if it is frequent among
    the transactions that hold what every result must hold. And where no rule or generator needs
    the counts of subsets, the other transactions are not counted at all.
    """

    def __init__(self, context: RunContext, transactions: Transactions, query: Query) -> None:
        comm = self._comm = context.comm
        self._budget, self._transactions, self._query = context.budget, transactions, query
        focus = query.containing or (
            query.consequent if query.no_itemsets and not query.top else ()
        )
        focus_ids = transactions.vocabulary.intern(Strings.of(focus))
        self._owners = LabelOwners(context, transactions.vocabulary)
        self._counts = self._occurrences = self._owners.sum(transactions.item_counts)
        tallies = [transactions.count, np.count_nonzero(self._counts), self._counts.sum()]
        tallies += [transactions.missing_values, transactions.blank_rows]
        self.size = Size(*comm.allreduce(np.array(tallies, np.int64)).tolist())
        self.rows = self.size.transactions
        """The number of transactions that the search counts."""
        self.speed = transactions.rows.items if transactions.is_claimed else 1
        """This rank's speed, as far as the reading shows it."""
        self._check(query)
        self.top_level = None if query.form == "pruned" else self._columns()

        self.where = ALL_ROWS
        self._reach = self._counts.copy()
        if focus:
            marked = np.zeros(len(transactions.vocabulary), np.uint8)
            marked[focus_ids] = 1
            where = RowFilter(marked, len(query.containing) or 1)
            local, rows = count_items(transactions.rows, marked.size, where)
            self._reach = self._owners.sum(local)
            if not query.needs_subsets:
                self.where, self._counts, self.rows = where, self._reach, comm.sum(rows)
        self._reach[self._owned(query.exclude)] = 0

    def among(self, labels: list[str]) -> "ItemCounts":
        """Return the counts in all transactions, with only some items left to be frequent."""
        plain = copy.copy(self)
        plain.where, plain.rows, plain._counts = ALL_ROWS, self.size.transactions, self._occurrences
        plain._reach = np.zeros_like(self._reach)
        ids = self._owned(self._comm.bcast(labels))
        plain._reach[ids] = self._occurrences[ids]
        return plain

    def highest(self, place: int) -> int:
        """Return the count of the item in some place from the top, or 0 if there are fewer."""
        return _in_place(self._comm, self._reach, place)

    def elements_at(self, min_count: int) -> int:
        """Return how often the items that are frequent at some count occur."""
        return self._comm.sum(int(self._occurrences[self._reach >= min_count].sum()))

    def frequent(self, min_count: int) -> tuple[Items, I32]:
        """Return the frequent items, and the number of each of this rank's ids, or `DROPPED`."""
        ids = np.flatnonzero(self._reach >= min_count)
        before, size = self._comm.exscan(ids.size)
        if size > MOST_ITEMS:
            raise LimitError(f"more than {MOST_ITEMS:,} items are frequent. Raise the support.")
        self._budget.require(size * _BYTES_AN_ITEM, f"ordering {size:,} frequent items")
        ids, labels, counts, order = self._merged(ids, self._counts, self._comm.allgather_arrays)
        numbers, codes = np.empty(size, np.int32), np.full(self._reach.size, DROPPED, np.int32)
        numbers[order] = np.arange(size)
        codes[ids] = numbers[before : before + ids.size]
        names, integers = as_list(labels.take(order)), self._transactions.integer_labels
        items = Items(names, counts[order].astype(np.int32), self.size.transactions, integers)
        return items, self._owners.spread(codes)

    def commonest(self, most: int) -> Strings:
        """Return, on rank 0, about so many labels of the most frequent items, in their order."""
        counts, comm = self._occurrences, self._comm
        least = max(_in_place(comm, counts, most), 1)
        ids = np.flatnonzero(counts > least)
        tied = np.flatnonzero(counts == least)[: 2 * most // comm.size + 64]
        _, labels, _, order = self._merged(np.append(ids, tied), counts, comm.gather_arrays)
        return labels.take(order)

    def labels(self) -> Strings:
        """Return, on rank 0, the label of every item that occurs."""
        own = self._owners.owned.labels().take(np.flatnonzero(self._occurrences))
        return concatenated(list(map(unpacked, self._comm.gather_arrays(packed(own)))))

    def _columns(self) -> tuple[int, int]:
        """Return the width of Apriori-T's unpruned top level, and the sum of its counts.

        Items that are numbers from 1 on are its columns, so the highest is the width.
        """
        counts = self._occurrences.copy()
        counts[self._owned(self._query.exclude)] = 0
        labels = as_list(self._owners.owned.labels().take(np.flatnonzero(counts)))
        other = next((label for label in labels if not _COLUMN.fullmatch(label)), None)
        if other and self._query.form == "given":
            raise InputError(f"--form given takes items that are numbers from 1 on, not {other!r}.")
        highest = 0 if other else max(map(int, labels), default=0)
        most = self._comm.allreduce(np.array([bool(other), highest]), largest=True)
        distinct, total = self._comm.allreduce(np.array([len(labels), counts.sum()])).tolist()
        return distinct if most[0] else int(most[1]), total

    def fingerprint(self) -> str:
        """Return a hash of the transactions that no order, sharding or rank count changes."""
        total = sum(self._comm.allgather(self._transactions.checksum()))
        return f"{self.size.transactions}-{total % (1 << 64):016x}"

    def _owned(self, names: Iterable[str]) -> I32:
        """Return the ids of those names that this rank owns."""
        ids = self._owners.owned.intern(Strings.of(names))
        return ids[ids < self._occurrences.size]

    def _merged(self, ids: I64, counts: I64, gather: Any) -> tuple[I64, Strings, I64, I64]:
        """Sort this rank's ids. Return them, and all ranks' labels and counts with their order."""
        own, reorders = self._owners.owned.labels(), self._query.form != "given"
        ids = ids[ordered(own.take(ids), counts[ids] * reorders)]
        labels = concatenated(list(map(unpacked, gather(packed(own.take(ids))))))
        counts = joined(gather(counts[ids]), np.int64)
        return ids, labels, counts, ordered(labels, counts * reorders)

    def _check(self, query: Query) -> None:
        if self.size.transactions > MOST_TRANSACTIONS:
            raise LimitError(f"the input has more than {MOST_TRANSACTIONS:,} transactions.")
        if not self.size.transactions:
            raise InputError("the input holds no transactions.")
        for option in filter(partial(getattr, query), ITEM_OPTIONS):
            names = getattr(query, option)
            ids = self._owners.owned.intern(Strings.of(names))
            counts = np.append(self._occurrences, 0)[np.minimum(ids, self._occurrences.size)]
            if not self._comm.allreduce(counts).all():
                known = as_list(self.commonest(_SUGGESTED_FROM))
                raise _no_such_item(option, names[int(counts.argmin())], known)


def _in_place(comm: Comm, counts: I64, place: int) -> int:
    """Return the count in some place from the top over all ranks, or 0. Few counts are distinct."""
    top = np.partition(counts, -place)[-place:] if place < counts.size else counts
    parts = comm.allgather_arrays(np.column_stack(np.unique(top, return_counts=True)).ravel())
    values, numbers = joined(parts, np.int64).reshape(-1, 2).T
    order = np.argsort(-values)
    return int(np.append(values[order], 0)[np.searchsorted(np.cumsum(numbers[order]), place)])


def _no_such_item(option: str, name: str, known: list[str]) -> InputError:
    return InputError(f"{flag(option)} {name!r}: the input has no such item.{suggest(name, known)}")


def check_items(query: Query, vocabulary: Vocabulary, counts: np.ndarray) -> None:
    """Refuse a constraint that names an item which no transaction holds."""
    for option in filter(partial(getattr, query), ITEM_OPTIONS):
        names = getattr(query, option)
        for name, number in zip(names, vocabulary.intern(Strings.of(names)), strict=True):
            if number == MISSING or number >= counts.size or not counts[number]:
                common = np.argsort(-counts)[: min(_SUGGESTED_FROM, np.count_nonzero(counts))]
                raise _no_such_item(option, name, as_list(vocabulary.labels().take(common)))
