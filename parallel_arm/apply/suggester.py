"""Suggest the items that baskets lack, each with the best rule whose antecedent they hold."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from parallel_arm.apply.coded_rules import CodedRules
from parallel_arm.apply.tiles import TILE_BYTES, WIDEST, Tile, Tiler
from parallel_arm.model.measures import RANKINGS
from parallel_arm.model.options.parsing import label_of
from parallel_arm.model.transactions import Rows
from parallel_arm.results.rule_tables import best_first, counts_of, rows_at
from parallel_arm.runtime.arrays import aligned, joined
from parallel_arm.runtime.kernels import I32, I64, inline, kernel
from parallel_arm.runtime.kernels.machine import (
    LANES,
    load,
    lowest_bit,
    ones,
    pulse,
    store,
    total,
    zeros,
)


class Suggestions(NamedTuple):
    """By basket, and within that the best first."""

    baskets: I64
    ranks: I64
    items: I32
    rules: I32


class _Workspace(NamedTuple):
    wanted: I64
    """Laid out as the tile: the baskets that neither hold an item nor have it suggested."""
    hungry: I64
    """The baskets that take more suggestions."""
    holders: I64
    """Those of them that hold the antecedent."""
    most: int
    sizes: I32
    picks: I32
    """Each basket has room for `most` positions in the consequents' items."""


class Suggester:
    def __init__(self, table: pa.Table, transactions: int | None, measure: str) -> None:
        if not table["count"].to_numpy().all():  # a scored rule may never have held
            table = table.filter(pc.greater(table["count"], 0))
        if measure not in table.column_names:
            table = table.append_column(
                measure, [RANKINGS[measure].formula(counts_of(table, transactions))]
            )
        self.table, self.order = table, best_first(table, transactions, measure, None)
        coded = CodedRules.of(table)
        self.rules = coded._replace(
            antecedents=coded.antecedents.take(self.order),
            consequents=coded.consequents.take(self.order),
            itemsets=Rows.empty(),
        )
        """The best first. `order` has their rows in the `table`."""
        self._numbers = {label_of(label): number for number, label in enumerate(coded.labels)}
        offsets, items = self.rules.consequents
        self._rule_at = np.repeat(np.arange(table.num_rows, dtype=np.int32), np.diff(offsets))
        self._suggestible = int(np.count_nonzero(np.bincount(items)))

    def for_basket(self, labels: Iterable[str], top: int | None) -> pa.Table:
        """Return each `item` with its rule. Labels that no rule has are passed over."""
        numbers = self._numbers
        items = np.array([numbers[label] for label in labels if label in numbers], np.int32)
        (found,) = self.suggest(Rows(np.array([0, items.size], np.int32), items), top)
        rules = rows_at(self.table, self.order[found.rules])
        return rules.add_column(0, "item", self.rules.values.take(found.items))

    def suggest(
        self, rows: Rows, top: int | None, most_bytes: int = TILE_BYTES
    ) -> Iterator[Suggestions]:
        """Yield the suggestions for some baskets, in batches of about `most_bytes`."""
        rules, most = self.rules, max(min(top or self._suggestible, self._suggestible), 1)
        room = max(most_bytes // 24, most)
        tiler = Tiler(len(rules.labels), most_bytes, min(room // most, rows.height))
        hungry, holders = aligned(WIDEST, np.int64), aligned(WIDEST, np.int64)
        picks = np.empty(tiler.baskets * most, np.int32)
        parts: list[tuple[I64, I64, I32]] = []
        for first, tile in tiler.tiles(rows):
            sizes, wanted = np.zeros(tile.baskets, np.int32), aligned(tile.words.size, np.int64)
            np.invert(tile.words, out=wanted)
            hungry.fill(-1)
            work = _Workspace(wanted, hungry, holders, most, sizes, picks)
            _suggest(rules.antecedents, rules.consequents, tile, work)
            baskets = np.repeat(np.arange(tile.baskets), sizes)
            places = np.arange(baskets.size) - (np.cumsum(sizes) - sizes)[baskets]
            parts.append((baskets + first, places + 1, picks[baskets * most + places]))
            if first + tile.baskets == rows.height or sum(p[0].size for p in parts) >= room // 2:
                baskets, ranks, at = (
                    joined(part, part[0].dtype) for part in zip(*parts, strict=True)
                )
                parts = []
                yield Suggestions(baskets, ranks, rules.consequents.items[at], self._rule_at[at])


@inline
def _holders_of(antecedents: Rows, rule: int, tile: Tile, work: _Workspace) -> int:
    """Fill in the holders, and return how many there are."""
    held = zeros()
    for word in range(0, tile.width, LANES):
        bits = load(work.hungry, word)
        for at in range(antecedents.offsets[rule], antecedents.offsets[rule + 1]):
            bits = bits & load(tile.words, antecedents.items[at] * tile.width + word)
        store(work.holders, word, bits)
        held += ones(bits)
    return total(held)


@kernel
def _suggest(antecedents: Rows, consequents: Rows, tile: Tile, work: _Workspace) -> None:
    """Apply the rules, the best first, each to all baskets at once."""
    for rule in range(antecedents.offsets.size - 1):
        if not _holders_of(antecedents, rule, tile, work):
            continue
        for at in range(consequents.offsets[rule], consequents.offsets[rule + 1]):
            row, takers = consequents.items[at] * tile.width, zeros()
            for word in range(0, tile.width, LANES):
                takers += ones(load(work.holders, word) & load(work.wanted, row + word))
            for word in range(tile.width if total(takers) else 0):
                bits = work.holders[word] & work.wanted[row + word] & work.hungry[word]
                work.wanted[row + word] ^= bits
                while bits:
                    basket = 64 * word + lowest_bit(bits)
                    work.picks[basket * work.most + work.sizes[basket]] = at
                    work.sizes[basket] += 1
                    if work.sizes[basket] == work.most:
                        work.hungry[word] ^= bits & -bits
                    bits &= bits - 1
    pulse(32 * antecedents.offsets.size)
