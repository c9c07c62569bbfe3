"""From transactions to the finished tree: pass 1, a strategy, and the choice of target."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from parallel_arm import top
from parallel_arm.catalogue import Catalogue
from parallel_arm.checkpoint import Checkpoint
from parallel_arm.errors import TooManyResults
from parallel_arm.first_pass import ItemCounts, Items
from parallel_arm.forest import ROOT_UNIT, Forest
from parallel_arm.jit import I64
from parallel_arm.options import Execution, Options, Query
from parallel_arm.site import Site
from parallel_arm.strategies import STRATEGIES
from parallel_arm.strategies.balance import rebalance
from parallel_arm.strategies.job import Job
from parallel_arm.thresholds import spell_count
from parallel_arm.transactions import RowStore, Transactions
from parallel_arm.ttree.census import Census, Lengths
from parallel_arm.ttree.entries import FLAG, entry
from parallel_arm.ttree.generators import keep_generators
from parallel_arm.ttree.groups import UNLIMITED, Shape
from parallel_arm.ttree.growth import Top
from parallel_arm.ttree.index import Index
from parallel_arm.ttree.recode import DROPPED, recode
from parallel_arm.ttree.textbook import storage_bytes

_CHEAP_ENTRIES = 1 << 22
"""Up to this size a tree is finished even past the limit, so that a refusal can be exact."""


@dataclass
class Found:
    """What a search found."""

    items: Items
    min_count: int
    tree: Catalogue
    """The tree, which has the counts of subsets if rules are wanted."""
    results: Catalogue
    """The itemsets that were asked for."""
    record: dict[str, Any] = field(default_factory=dict)
    best_pair: int = 0
    known_index: Index | None = None


def needs_subsets(query: Query) -> bool:
    return not query.no_rules or query.target == "generators" or query.textbook


class Search:
    """Every method is collective."""

    def __init__(
        self,
        site: Site,
        transactions: Transactions,
        options: Options,
        checkpoint: Checkpoint | None,
    ) -> None:
        self._site, self._transactions, self._checkpoint = site, transactions, checkpoint
        self._query, self._execution = options.query, options.execution
        site.meter.switch(1)
        self.counts = ItemCounts(site.comm, transactions, self._query, needs_subsets(self._query))
        if checkpoint:
            checkpoint.claim({"input": self.counts.fingerprint(), "query": self._query.record()})

    def run(self) -> Found:
        query = self._query
        floor = query.least_count(self.counts.size.transactions)
        if not query.top:
            found = self._grow(floor, lambda forest: _refuse_early(forest, self._execution))
        else:
            found = self._grow_top(floor, query.top)
            found.results, least = top.select(found.results, query.top, len(found.items.labels))
            found.min_count = floor if query.target == "maximal" else least or floor
        if found.results.total > self._execution.max_results:
            raise _too_many(found.results.total, "", self._execution)
        return found

    def _grow_top(self, floor: int, size: int) -> Found:
        """Lower the threshold until enough sets reach it, and raise it if far too many do."""
        target = self._query.target
        watched = target in ("all", "closed")
        start = self.counts.highest(size) if watched else 0
        count = floor if target == "maximal" else max(floor, start or self.counts.highest(1))
        while True:
            try:
                with self._site.comm.together(top.Plenty):
                    found = self._grow(count, top.watcher(size, count) if watched else None)
            except top.Plenty as plenty:
                count = plenty.args[0]
                continue
            if found.results.total >= size or count == floor:
                return found
            count = max(floor, count // 2 if watched else count * 4 // 5)

    def _grow(self, min_count: int, watch: Callable[[Forest], None] | None) -> Found:
        site, query = self._site, self._query
        site.meter.switch(1)
        site.meter.forget_candidates()
        items, job = self._start(min_count)

        def on_piece() -> None:
            site.comm.poll()
            if watch and query.target != "generators":
                watch(job.forest)

        job.forest.on_piece = on_piece
        record: dict[str, Any] = {"strategy": self._execution.strategy}
        if self._checkpoint and not query.textbook:  # whose counters need all the work done
            finished = self._checkpoint.restore(job.forest, str(min_count), job.branches)
            job.pending &= 1 - finished
            record["resumed_branches"] = int(finished.sum())
        STRATEGIES[self._execution.strategy](job)
        job.forest.on_piece = lambda: None

        site.meter.switch("merge")
        tree = Catalogue.of(job.forest)
        best_pair = int(site.comm.allreduce(np.array([job.best_pair]), largest=True)[0])
        found = Found(items, min_count, tree, tree, {**record, **job.choices}, best_pair)
        if query.textbook:
            found.record |= _textbook_counters(job, tree)
        if query.target == "generators":
            found.known_index = tree.build_index()
            generators = job.forest.fresh()
            for listing in job.forest.own():
                piece = keep_generators(job.forest.get(listing), found.known_index)
                generators.add(listing.unit, listing.number, piece)
            found.results = Catalogue.of(generators)
        return found

    def _start(self, min_count: int) -> tuple[Items, Job]:
        """Finish pass 1: number the frequent items, recode the rows, and plant the root."""
        site, query, counts = self._site, self._query, self.counts
        items, codes = counts.frequent(min_count)
        shape = _shape(query, min_count)
        distinct = items.counts.size if query.textbook else counts.size.items
        site.meter.hold(1, distinct, site.comm.size)

        # Items that are in every transaction are the root's perfect extensions.
        universal = int(np.count_nonzero(items.counts == counts.rows)) if shape.extensions else 0
        codes[codes < universal] = DROPPED
        raw, rows = self._transactions.rows, RowStore(site.shelf)
        blocks = iter(raw) if query.top else raw.drain()
        pairs = (
            recode(blocks, codes, counts.where, rows)
            if shape.guarded or shape.max_length > 1
            else []
        )
        rebalance(site, rows, pairs, items.counts.size)

        root = _root(counts.rows, universal, items.counts.size, shape)
        lengths = Lengths(shape.min_length, shape.max_length)
        census = Census(
            lengths,
            items.marks(query.containing),
            len(query.containing),
            shape.cuts and shape.guarded,
        )
        forest = Forest(site, root, census)
        if site.comm.is_root:
            forest.add(ROOT_UNIT, 0, root)
        pending = (np.arange(items.counts.size) >= universal).view(np.uint8)
        return items, Job(
            site, self._execution, shape, Top(items.counts, universal), rows,
            site.comm.sum(sum(pairs)), pending, forest, query.textbook,
        )  # fmt: skip


def _shape(query: Query, min_count: int) -> Shape:
    return Shape(
        min_count=min(min_count, 1 << 31),
        min_length=min(query.min_length, UNLIMITED),
        max_length=min(query.max_length or UNLIMITED, UNLIMITED),
        guarded=query.target in ("closed", "maximal"),
        maximal=query.target == "maximal",
        extensions=not query.textbook,
        list_extensions=query.target != "generators",
        cuts=not needs_subsets(query),
    )


def _root(transactions: int, universal: int, frequent: int, shape: Shape) -> I64:
    reported = not shape.maximal or universal == frequent
    extensions = np.arange(universal if shape.list_extensions else 0)
    node = entry(max(transactions, 1), 0, 0, FLAG if reported else 0)
    return np.append(node, entry(0, extensions, 0, 0 if shape.guarded else FLAG))


def _textbook_counters(job: Job, tree: Catalogue) -> dict[str, int]:
    comm = job.comm
    levels = comm.allreduce(np.array([job.site.meter.candidates.get(k, 0.0) for k in range(256)]))
    last_level = int(np.flatnonzero(levels).max(initial=1))
    pieces = tree.pieces(comm.is_root)
    return {
        "nodes": round(levels.sum()),
        "updates": int(job.top.counts.sum()) + job.pairs_in_rows + comm.sum(job.updates),
        "storage_bytes": comm.from_root(lambda: storage_bytes(pieces, job.branches, last_level)),
    }


def _refuse_early(forest: Forest, execution: Execution) -> None:
    if forest.lines > execution.max_results and forest.entries > _CHEAP_ENTRIES:
        raise _too_many(forest.lines, "at least ", execution)


def _too_many(total: int, bound: str, execution: Execution) -> TooManyResults:
    number = spell_count(total)
    if total & total + 1 == 0 and not bound:
        number += f" (2^{total.bit_length()} - 1)"
    return TooManyResults(
        f"there are {bound}{number} frequent itemsets, more than --max-results "
        f"({execution.max_results:,}). Raise the support, set --max-length or --top, or ask for "
        "fewer sets that say the same with --target closed --no-rules."
    )
