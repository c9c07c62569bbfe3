"""Count saved rules in other transactions, as Count Distribution counts its candidates.

Every rank counts all rules in its own transactions, and writes its own slice of them.
"""

import numpy as np
import pyarrow as pa

from parallel_arm.apply.application import Application, Applied, Request, applying
from parallel_arm.apply.coded_rules import CodedRules
from parallel_arm.apply.set_counts import SetCounter
from parallel_arm.apply.tiles import TILE_BYTES, Tiler
from parallel_arm.model.measures import MEASURES, STANDARD_MEASURES, Counts
from parallel_arm.model.measures.fisher import change_p
from parallel_arm.model.transactions import Rows
from parallel_arm.results.rule_tables import counts_of
from parallel_arm.results.saved import Saved
from parallel_arm.rules.batch import COUNT_FIELDS
from parallel_arm.runtime.comm import Comm
from parallel_arm.writers.columns import ColumnBatch, Columns
from parallel_arm.writers.sinks import slice_of
from parallel_arm.writers.tables import ColumnSchema, table_of

_KIND, _ADVICE = "scored rules", "Score fewer rules, or with fewer --measures."
_BATCH = 1 << 16


def score(
    comm: Comm, rules: str | Saved, request: Request, shown: int = 0
) -> tuple[Applied, pa.Table]:
    """Score the rules of a file, or of a table. This is collective.

    Also return the first few, to be shown.
    """
    with applying(comm, request, "rules", rules) as run:
        first, head = run.rules.head, None
        counts_of(first.table, first.transactions)  # so that text is refused before any work
        run.read()
        own = [name for name in first.table.column_names if name in MEASURES]
        measures = list(dict.fromkeys([*STANDARD_MEASURES, *own, *request.options.query.measures]))
        sink, tally = run.sink, np.zeros(3, np.int64)
        for saved in run.rules:
            run.context.meter.switch("count")
            coded, old = CodedRules.of(saved.table), counts_of(saved.table, saved.transactions)
            new = _count(run, coded)
            tally += np.array([new.a.size, np.sum(new.a == 0), np.sum(new.both > 0)])

            run.context.meter.switch("write")
            if head is None:
                columns = _columns(coded, new, old, measures, 0, min(shown, new.a.size))
                head = table_of(columns, coded.values)
            empty = _columns(coded, new, old, measures, 0, 0)
            sink.start(ColumnSchema(_KIND, _ADVICE, coded.values, empty))
            sink.expect(int(tally[0]), "at least ")
            share = max(-(-new.a.size // comm.size), sink.least_rows)
            start, end = (min(share * rank, new.a.size) for rank in (comm.rank, comm.rank + 1))
            with slice_of([sink], comm.rank):
                for at in range(start, end, _BATCH):
                    last = min(at + _BATCH, end)
                    sink.add(ColumnBatch(_columns(coded, new, old, measures, at, last), last - at))
                    run.context.meter.tick("writing", (last - start) / (end - start))
            sink.end_round(comm.size)
        run.check_shared_items()
        total, untested, seen = tally.tolist()
        figures = {"query": {}, "min_count": 0, "itemsets": 0, "by_length": [], "rules": total}
        figures["scored"] = {"untested": untested, "seen": seen}
        return run.finish(total, figures), head


def _count(run: Application, rules: CodedRules) -> Counts:
    context, transactions, codes = run.context, run.transactions, run.codes(rules.labels)
    counter = SetCounter(rules.itemsets, rules.antecedents, rules.consequents)
    tiler, done = Tiler(len(rules.labels), context.budget.block(TILE_BYTES)), 0
    for offsets, items in transactions.rows:
        for _, tile in tiler.tiles(Rows(offsets, codes.take(items))):
            counter.add(tile)
            done += tile.baskets
            context.meter.tick("counting", done / transactions.count)
    counts = context.comm.allreduce(counter.counts).astype(np.int64)
    both, a, c = (counts[nodes] for nodes in counter.nodes)
    return Counts(both, a, c, run.size.transactions)


def _columns(
    rules: CodedRules, new: Counts, old: Counts, measures: list[str], first: int, last: int
) -> Columns:
    new, old = new.take(np.arange(first, last)), old.take(np.arange(first, last))
    p_values = change_p(new.both, new.a, old.both, old.a)
    return {
        "antecedent": rules.antecedents.cut(first, last),
        "consequent": rules.consequents.cut(first, last),
        **dict(zip(COUNT_FIELDS, new[:3], strict=True)),
        **{name: MEASURES[name].or_nan(new) for name in measures},
        "old_count": old.both,
        "old_confidence": MEASURES["confidence"].or_nan(old),
        "old_lift": MEASURES["lift"].or_nan(old),
        "change_p": np.where((new.a > 0) & (old.a > 0), p_values, np.nan),
    }
