"""From transactions to the finished tree: pass 1, a strategy, and the choice of target."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from importlib import import_module
from typing import TYPE_CHECKING, Any

import numpy as np

from parallel_arm.global_tree.chunks import ROOT_UNIT, LocalTree, claimed_chunks
from parallel_arm.global_tree.merge import GlobalTree, listed
from parallel_arm.global_tree.shared_index import build_shared_index
from parallel_arm.model.items import Items
from parallel_arm.model.options import Options, Query, chosen
from parallel_arm.model.transactions import Transactions
from parallel_arm.pipeline.first_pass import ItemCounts
from parallel_arm.pipeline.limits import Limits, refuse_itemsets
from parallel_arm.pipeline.setup import parameters, root_of, set_up
from parallel_arm.runtime.context import RunContext
from parallel_arm.runtime.kernels import I32, I64
from parallel_arm.strategies.steps.job import Job, Notes, Problem
from parallel_arm.ttree.counting.recode import renumbered
from parallel_arm.ttree.listing.result_counter import ResultCounter
from parallel_arm.ttree.storage.index import Index

if TYPE_CHECKING:
    from parallel_arm.pipeline.checkpoint import Checkpoint
    from parallel_arm.pipeline.top.threshold import Threshold

_FEW_ITEMS = 14
"""All the sets of this many items make a small tree."""
_FEW_ELEMENTS = 1 << 22


@dataclass(eq=False, repr=False)
class Found:
    """What a search found."""

    items: Items
    min_count: int
    tree: GlobalTree
    """The tree, which has the counts of subsets if rules are wanted."""
    results: GlobalTree
    """The itemsets that were asked for."""
    record: dict[str, Any] = field(default_factory=dict)
    best_pair: int = 0
    known_index: Index | None = None


class Search:
    """Every method is collective."""

    def __init__(
        self,
        context: RunContext,
        transactions: Transactions,
        options: Options,
        checkpoint: "Checkpoint | None",
    ) -> None:
        self._context, self._transactions = context, transactions
        self._asked, self._execution = _shortened(options.query), options.execution
        self._query = _for_choosing(self._asked)
        context.meter.switch(1)
        self.counts = ItemCounts(context, transactions, self._query)
        if checkpoint:
            checkpoint.claim({"input": self.counts.fingerprint(), "query": chosen(self._asked)})
        self._checkpoint = None if self._query.method.counters else checkpoint
        self.can_go_on = True
        """Whether the transactions are still there for another search."""

    def run(self) -> Found:
        query = self._query
        floor = query.least_count(self.counts.size.transactions)
        if not query.top:
            found = self._grow(query, self.counts, floor, is_last=not self._is_worth_keeping(floor))
        else:
            found = self._rank(self._grow_top(floor, query.top), floor, query.top)
        refuse_itemsets(found.results.total, self._execution.max_results)
        return found

    def at(self, min_count: int) -> Found:
        """Search at some count, and keep the transactions for another search."""
        return self._grow(self._query, self.counts, min_count)

    def threshold(self, size: int, floor: int, start: int = 0) -> "Threshold":
        """Begin to look for the count that some number of sets reach."""
        from parallel_arm.pipeline.top.threshold import Threshold

        target, highest = self._query.target, self.counts.highest
        watched = target in ("all", "closed")
        start = start or (watched and highest(size)) or highest(min(size, _FEW_ITEMS)) or highest(1)
        start = floor if target == "maximal" else start
        return Threshold(self._context.comm, size, floor, start, watched)

    def under(self, threshold: "Threshold") -> Found:
        """Search at a threshold, and raise it if far too many sets reach it."""
        from parallel_arm.pipeline.top.threshold import ThresholdTooLow

        kind = "filtered " if self._query != self._asked and self._query.containing else ""
        query = self._query._replace(top=threshold.size)
        while True:
            count = threshold.count
            with self._context.comm.attempt(ThresholdTooLow):
                return self._grow(query, self.counts, count, threshold.watch, f"{kind}{count}")
            threshold.rise()

    def _is_worth_keeping(self, min_count: int) -> bool:
        """Say if the transactions cost little to keep, for advice in case nothing is found."""
        elements = self.counts.size.elements
        return elements <= _FEW_ELEMENTS or 4 * self.counts.elements_at(min_count) <= elements

    def _grow_top(self, floor: int, size: int) -> Found:
        """Lower the threshold until enough sets reach it."""
        threshold = self.threshold(size, floor)
        while True:
            found = self.under(threshold)
            if threshold.accepts(found.results):
                return found
            del found  # or the next search would run beside this tree and its index

    def _rank(self, found: Found, floor: int, size: int) -> Found:
        """Replace the results by the top few, in order."""
        from parallel_arm.pipeline.top.selection import select_top

        refuse_itemsets(size := min(size, found.results.total), self._execution.max_results)
        top, least = select_top(found.results, found.min_count, size, len(found.items.labels))
        buckets = top.stretches(size)
        if least and self._query != self._asked:
            found, codes = self._count_subsets(found.items, *top.extent(), least)
            buckets = ((n, sets._replace(rows=renumbered(sets.rows, codes))) for n, sets in buckets)
        found.results = listed(self._context, buckets)
        found.min_count = floor if self._query.target == "maximal" else least or floor
        return found

    def _count_subsets(
        self, items: Items, used: I64, longest: int, least: int
    ) -> tuple[Found, I32]:
        """Grow the tree that the top sets' rules need. Return it, and its number for each item."""
        labels = [items.labels[item] for item in used.tolist()]
        query = Query(max_length=longest, top=self._query.top)
        found = self._grow(query, self.counts.among(labels), least, name=f"subsets {least}")
        numbers = {label: number for number, label in enumerate(found.items.labels)}
        codes = np.zeros(len(items.labels), np.int32)
        codes[used] = [numbers[label] for label in labels]
        return found, codes

    def _grow(
        self, query: Query, counts: ItemCounts, min_count: int,
        watch: Callable[[LocalTree], None] = lambda tree: None, name: str = "",
        is_last: bool = False,
    ) -> Found:  # fmt: skip
        """`name` is the tree's name in a checkpoint, if that is more than its count.

        The last search uses the transactions up.
        """
        context, params, raw = self._context, parameters(query, min_count), self._transactions.rows
        context.meter.switch(1)
        context.meter.forget_candidates()
        self.can_go_on = not is_last
        items, problem, rows = set_up(context, params, raw.drain() if is_last else raw, counts)
        limits = Limits(context, query, self._execution.max_results)

        def on_chunk(tree: LocalTree) -> None:
            context.comm.poll()
            watch(tree)
            limits.watch(tree)

        counter = ResultCounter(params, items.marks(query.containing), len(query.containing))
        job = self._start_job(problem, counter, on_chunk, name or str(min_count))
        import_module(f"parallel_arm.strategies.{self._execution.strategy}").mine(job, rows)

        context.meter.switch("merge")
        tree = GlobalTree.of(job.tree)
        limits.check(tree)
        best_pair = int(context.comm.allreduce(np.array([job.notes.best_pair]), largest=True)[0])
        found = Found(items, min_count, tree, tree, job.notes.record, best_pair)
        if params.method.counters:
            from parallel_arm.pipeline.textbook import textbook_counters

            found.record |= textbook_counters(job, tree, items, query.form, counts.top_level)
        if params.target.generators:
            found.known_index = build_shared_index(tree.local)
            found.results = _generators(job.tree, found.known_index)
        return found

    def _start_job(
        self,
        problem: Problem,
        counter: ResultCounter,
        watch: Callable[[LocalTree], None],
        name: str,
    ) -> Job:
        """Begin a tree with its root, and with what the checkpoint has of it."""
        context, checkpoint, root = self._context, self._checkpoint, root_of(problem)
        tree = LocalTree(
            context, root, counter, watch, partial(checkpoint.save, name) if checkpoint else None
        )
        if context.comm.is_root:
            tree.add(ROOT_UNIT, 0, root)
        notes = Notes(
            {"strategy": self._execution.strategy, "pairs_in_rows": problem.pairs_in_rows}
        )
        if checkpoint:
            finished = checkpoint.restore(name, tree, problem.pending.size)
            problem = problem._replace(pending=problem.pending & 1 - finished)
            notes.record["resumed_branches"] = int(finished.sum())
        return Job(context, self._execution, problem, tree, notes)


def _generators(local: LocalTree, index: Index) -> GlobalTree:
    from parallel_arm.ttree.search.generators import keep_generators

    chosen = local.fresh()
    with claimed_chunks(local, [(info, None) for info in local.own()]) as claims:
        for info, chunk, _ in claims:
            chosen.add(info.unit, info.number, keep_generators(chunk, index))
    return GlobalTree.of(chosen)


def _shortened(query: Query) -> Query:
    """Where only rules are wanted, no set need be longer than they may be."""
    if not (query.no_itemsets and query.longest_rule) or query.top:
        return query
    longest = max(query.longest_rule, query.min_length)
    return query._replace(max_length=min(query.max_length or longest, longest))


def _for_choosing(query: Query) -> Query:
    """The top sets are chosen as if no rules were wanted, so that the same ones win the ties."""
    alone = query._replace(no_rules=True)
    is_cut = query.containing or query.min_length > 1 or query.target != "all"
    return alone if query.top and is_cut and not alone.needs_subsets else query
