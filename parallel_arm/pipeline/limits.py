"""Hold a search to `--max-results` and to the memory that its tree will need."""

from parallel_arm.errors import FEWER_ITEMSETS, TooManyResults
from parallel_arm.global_tree.chunks import LocalTree
from parallel_arm.global_tree.merge import GlobalTree
from parallel_arm.global_tree.shared_index import check_index
from parallel_arm.model.options import Query
from parallel_arm.model.thresholds import format_count
from parallel_arm.runtime.context import RunContext
from parallel_arm.writers.forecast import Forecast

_CHEAP_ENTRIES = 1 << 22
"""Up to this size a tree is finished even past the limit, so that a refusal can be exact."""
_FREE_ENTRIES = 1 << 24
"""A tree of this size is never refused for the sets that it holds besides its results."""
_WATCHED_SECONDS, _BARELY_BEGUN = 5.0, 1 / 64


class Limits:
    def __init__(self, context: RunContext, query: Query, max_results: int) -> None:
        self._context, self._query, self._most = context, query, max_results
        self._forecast: Forecast | None = None
        self._reports_all = not (query.top or query.target == "generators")

    def watch(self, tree: LocalTree) -> None:
        """Judge a growing tree by this rank's part of it."""
        step = f"the search, in which rank 0 has met {format_count(tree.lines)} sets so far,"
        if self._forecast:
            self._forecast.update(step, self._context.meter.done or _BARELY_BEGUN)
        elif tree.nodes > 1:  # the root comes before pass 2, whose time says nothing of the rest
            self._forecast = Forecast(self._context, FEWER_ITEMSETS, patience=_WATCHED_SECONDS)
        if tree.entries > _CHEAP_ENTRIES:
            if self._reports_all:
                refuse_itemsets(tree.lines, self._most, "at least ")
            self._refuse_detour(tree.entries)
            if self._query.needs_subsets and not self._query.top:
                check_index(self._context, tree.nodes, self._context.comm.node_ranks, at_least=True)

    def check(self, tree: GlobalTree) -> None:
        """Judge a finished tree, as it would be on any number of ranks. This is collective."""
        if self._reports_all:
            refuse_itemsets(tree.total, self._most)
        self._refuse_detour(self._context.comm.sum(tree.local.entries))

    def _refuse_detour(self, entries: int) -> None:
        if entries > max(_FREE_ENTRIES, 2 * self._most):
            raise TooManyResults(
                f"the search has to keep over {entries:,} sets on the way to its results, far more "
                f"than --max-results ({self._most:,}). Raise the support, or set --max-length."
            )


def refuse_itemsets(total: int, most: int, bound: str = "") -> None:
    if total > most:
        power = f" (2^{total.bit_length()} - 1)" if total & total + 1 == 0 and not bound else ""
        raise TooManyResults(
            f"there are {bound}{format_count(total)}{power} frequent itemsets, more than "
            f"--max-results ({most:,}). {FEWER_ITEMSETS}"
        )
