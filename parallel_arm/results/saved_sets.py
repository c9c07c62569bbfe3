"""A rank's share of saved itemsets, as numbers, in parts that may spill."""

from collections.abc import Iterator
from itertools import chain

import numpy as np
import pyarrow.compute as pc

from parallel_arm.errors import InputError
from parallel_arm.model.items import Items, item_order
from parallel_arm.model.transactions import Rows
from parallel_arm.results.blocks import Portion
from parallel_arm.results.rule_tables import dictionary_of
from parallel_arm.results.saved import SMALL_PART, Saved, read_parts
from parallel_arm.runtime.arrays import offsets_of
from parallel_arm.runtime.context import RunContext
from parallel_arm.runtime.spill import Stored
from parallel_arm.ttree.listing.itemsets import Itemsets
from parallel_arm.ttree.storage.entries import ITEM_BITS

_BYTES_A_LABEL = 200


class SavedSets:
    def __init__(self, context: RunContext, path: str) -> None:
        self._context, self._path, comm = context, path, context.comm
        self._ids: dict[str, int] = {}
        self._singles: dict[str, int] = {}
        self._parts: list[list[Stored]] = []
        """Each part's lengths, counts and items."""
        self._store, self._bytes = context.spill.apart(context.budget.resident // 4), 0
        self.extremes: list[tuple[int, int, int | None]] = []
        """For each part, its least and its greatest count, and the transactions that it implies."""
        most_bytes = min(context.budget.room // 4, SMALL_PART)
        for part in read_parts(path, "itemsets", most_bytes, Portion(comm.rank, comm.size)):
            self.head = part._replace(table=part.table.schema.empty_table())
            if part.table.num_rows:
                self._add(part)
            context.budget.require(self._bytes, "holding the labels", at_least=True)
            context.meter.tick("reading")

    @property
    def size(self) -> int:
        return sum(counts.size for _, counts, _ in self._parts)

    def __iter__(self) -> Iterator[Itemsets]:
        """Yield the parts, once they have been through `number_items`."""
        for sizes, counts, items in self._parts:
            self._context.meter.tick()
            rows = Rows(offsets_of(sizes.get(), np.int32), items.get().astype(np.int32))
            yield Itemsets(rows, counts.get())

    def number_items(self, transactions: int) -> Items:
        """Number the items as a search does, so that the rules come out in the same order.

        This is collective.
        """
        comm, own = self._context.comm, self._ids
        # In a whole file each item is a set of its own, so its label need come from only one rank.
        known = dict(chain(*comm.allgather(list(self._singles.items()))))
        known |= dict.fromkeys(chain(*comm.allgather([x for x in own if x not in known])), 0)
        labels, item_counts = list(known), np.array(list(known.values()), np.int32)
        order = item_order(labels, item_counts)
        items = Items([labels[at] for at in order], item_counts[order], transactions)
        numbers = {label: number for number, label in enumerate(items.labels)}
        codes = np.array([numbers[label] for label in own], np.int64)
        for part in self._parts:
            sizes, ids = part[0].get(), part[2].get()
            keys = np.sort(np.repeat(np.arange(sizes.size), sizes) << ITEM_BITS | codes[ids])
            part[2] = self._store.put(keys & (1 << ITEM_BITS) - 1, np.min_scalar_type(len(labels)))
        return items

    def _add(self, part: Saved) -> None:
        sets, counts = part.table["items"], part.table["count"].to_numpy()
        sizes, coded = pc.list_value_length(sets).to_numpy(), dictionary_of(pc.list_flatten(sets))
        if coded.null_count or not sizes.all():
            raise InputError(f"{self._path} has an empty itemset or a missing item.")
        self.extremes.append((int(counts.min()), int(counts.max()), part.transactions))
        labels, codes = coded.dictionary.to_pylist(), coded.indices.to_numpy()
        alone = codes[offsets_of(sizes)[:-1][sizes == 1]].tolist()
        self._singles |= zip((labels[c] for c in alone), counts[sizes == 1].tolist(), strict=True)
        self._bytes += sum(_BYTES_A_LABEL + len(x) for x in labels if x not in self._ids)
        ids = np.array([self._ids.setdefault(label, len(self._ids)) for label in labels], np.int32)
        narrow, put = np.min_scalar_type(len(self._ids)), self._store.put
        self._parts.append([put(sizes), put(counts, np.int32), put(ids[codes], narrow)])
