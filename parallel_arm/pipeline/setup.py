"""The end of pass 1: number the frequent items, recode the rows, and set up the search."""

from collections.abc import Iterable

import numpy as np

from parallel_arm.model import tuning
from parallel_arm.model.items import Items
from parallel_arm.model.options import Query
from parallel_arm.model.parameters import TARGETS, UNLIMITED, SearchParameters
from parallel_arm.model.transactions import Rows, RowStore
from parallel_arm.pipeline.first_pass import ItemCounts
from parallel_arm.runtime.comm import Comm
from parallel_arm.runtime.context import RunContext
from parallel_arm.runtime.kernels import I32, I64
from parallel_arm.strategies.steps.balance import rebalance
from parallel_arm.strategies.steps.job import Problem
from parallel_arm.ttree.counting.recode import DROPPED, recode
from parallel_arm.ttree.search.growth import FirstLevel
from parallel_arm.ttree.storage.entries import FLAG, entry


def parameters(query: Query, min_count: int) -> SearchParameters:
    least, most = (min(n or UNLIMITED, UNLIMITED) for n in (query.min_length, query.max_length))
    target, prunes = TARGETS[query.target], not query.needs_subsets
    return SearchParameters(min(min_count, 1 << 31), least, most, target, query.method, prunes)


def set_up(
    context: RunContext, params: SearchParameters, raw: Iterable[Rows], counts: ItemCounts
) -> tuple[Items, Problem, RowStore]:
    """Return the frequent items, what is left to do, and this rank's rows. This is collective."""
    items, codes = counts.frequent(params.min_count)
    branches, method = items.counts.size, params.method
    context.meter.hold(1, branches if method.counters else counts.size.items, context.comm.size)

    # Items that are in every transaction are the root's perfect extensions.
    universal = int(np.count_nonzero(items.counts == counts.rows)) if method.extensions else 0
    codes[codes < universal] = DROPPED
    rows, pairs = RowStore(context.spill), []
    if params.target.guards or params.max_length > 1:
        pairs = recode(raw, codes, counts.where, rows)
    rebalance(context, rows, pairs, branches, counts.speed)

    first_level, pending = FirstLevel(items.counts, universal), np.arange(branches) >= universal
    pairs_in_rows = context.comm.sum(sum(pairs))
    has_long_rows = pairs_in_rows > tuning.PAIRS_WORTH_A_SCAN * int(items.counts.sum())
    if has_long_rows and params.target.guards and params.prunes and method.extensions:
        pending &= ~_has_later_twin(context.comm, rows, items.counts)
    return (
        items,
        Problem(params, first_level, counts.rows, pairs_in_rows, pending.view(np.uint8)),
        rows,
    )


def _has_later_twin(comm: Comm, rows: RowStore, counts: I32) -> np.ndarray:
    """Mark the items that have a later one in all their rows, and so no closed set in their branch.

    Counting would show the same, but only after a pass over the pairs in each one's rows.
    """
    from parallel_arm.ttree.counting import twins

    last = twins.last_alike(comm.allreduce(twins.signatures(rows, counts.size, comm.rank)))
    return (last > np.arange(counts.size)) & (
        comm.allreduce(twins.count_with(rows, last)) == counts
    )


def root_of(problem: Problem) -> I64:
    """Return the entries of the tree's root."""
    target, (counts, universal) = problem.params.target, problem.first_level
    reported = not target.maximal or universal == counts.size
    extensions = np.arange(0 if target.generators else universal)
    node = entry(max(problem.transactions, 1), 0, 0, FLAG if reported else 0)
    return np.append(node, entry(0, extensions, 0, 0 if target.guards else FLAG))
