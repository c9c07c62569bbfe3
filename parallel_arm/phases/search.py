"""From transactions to the finished tree: pass 1, a strategy, and the choice of target."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np

from parallel_arm.catalogue import Catalogue
from parallel_arm.errors import TooManyResults
from parallel_arm.forest import Forest
from parallel_arm.items import Items
from parallel_arm.options import Execution, Options
from parallel_arm.phases import top
from parallel_arm.phases.first_pass import ItemCounts
from parallel_arm.phases.planting import start_job
from parallel_arm.phases.textbook import textbook_counters
from parallel_arm.site import Site
from parallel_arm.strategies import STRATEGIES
from parallel_arm.thresholds import spell_count
from parallel_arm.transactions import Transactions
from parallel_arm.ttree.generators import keep_generators
from parallel_arm.ttree.index import Index

if TYPE_CHECKING:
    from parallel_arm.checkpoint import Checkpoint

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


class Search:
    """Every method is collective."""

    def __init__(
        self,
        site: Site,
        transactions: Transactions,
        options: Options,
        checkpoint: "Checkpoint | None",
    ) -> None:
        self._site, self._transactions, self._checkpoint = site, transactions, checkpoint
        self._options, self._query, self._execution = options, options.query, options.execution
        site.meter.switch(1)
        self.counts = ItemCounts(site.comm, transactions, self._query)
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
        items, job = start_job(site, self._options, self._transactions.rows, self.counts, min_count)

        def on_piece() -> None:
            site.comm.poll()
            if watch and query.target != "generators":
                watch(job.forest)

        job.forest.on_piece = on_piece
        job.record.update(strategy=self._execution.strategy, pairs_in_rows=job.pairs_in_rows)
        if self._checkpoint and not query.textbook:  # whose counters need all the work done
            finished = self._checkpoint.restore(job.forest, str(min_count), job.branches)
            job.pending &= 1 - finished
            job.record["resumed_branches"] = int(finished.sum())
        STRATEGIES[self._execution.strategy](job)
        job.forest.on_piece = lambda: None

        site.meter.switch("merge")
        tree = Catalogue.of(job.forest)
        best_pair = int(site.comm.allreduce(np.array([job.best_pair]), largest=True)[0])
        found = Found(items, min_count, tree, tree, job.record, best_pair)
        if query.textbook:
            found.record |= textbook_counters(job, tree)
        if query.target == "generators":
            found.known_index = tree.build_index()
            found.results = _generators(job.forest, found.known_index)
        return found


def _generators(forest: Forest, index: Index) -> Catalogue:
    chosen = forest.fresh()
    for listing in forest.own():
        chosen.add(listing.unit, listing.number, keep_generators(forest.get(listing), index))
    return Catalogue.of(chosen)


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
