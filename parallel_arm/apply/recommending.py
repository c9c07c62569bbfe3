"""Suggest items for every basket of some transactions. Each rank holds all the rules."""

import json

import numpy as np
import pyarrow as pa

from parallel_arm.apply.application import Application, Applied, Request, applying
from parallel_arm.apply.basket_order import has_keys, visit_baskets
from parallel_arm.apply.suggester import Suggester, Suggestions
from parallel_arm.apply.tiles import TILE_BYTES
from parallel_arm.model.label_arrays import packed, unpacked
from parallel_arm.model.labels import Strings
from parallel_arm.model.measures import MEASURES
from parallel_arm.model.options.groups import Query
from parallel_arm.model.transactions import Rows
from parallel_arm.readers.columnar.memory import as_table
from parallel_arm.readers.inputs import Memory
from parallel_arm.readers.layouts.keys import JOINT
from parallel_arm.results.saved import Saved, memory_for
from parallel_arm.rules.batch import SCORE_FIELDS, WHOLE_FIELDS
from parallel_arm.runtime.comm import Comm
from parallel_arm.writers.columns import ColumnBatch, Columns, Texts
from parallel_arm.writers.parquet import METADATA_KEY, PARQUET_VERSION
from parallel_arm.writers.sinks import check_total
from parallel_arm.writers.tables import ColumnSchema

_KIND, _ADVICE = "recommendations", "Ask for fewer items a basket with --top."
_NOTHING = Suggestions(*np.empty((2, 0), np.int64), *np.empty((2, 0), np.int32))


def recommend_all(comm: Comm, rules: str | Saved, request: Request) -> Applied:
    """Apply the rules of a file, or of a table. This is collective."""
    query = request.options.query
    with applying(comm, request, "out", rules) as run:
        context, head = run.context, run.rules.head
        Suggester(head.table, head.transactions, query.ranking)  # to refuse it before any work
        run.read(traced=True)
        # A suggestion's columns and line take about eight times what the suggester needs for it.
        most_bytes = context.budget.block(2 * TILE_BYTES) // 2

        context.meter.switch("rules")
        if whole := run.rules.whole:
            used, offered = whole, whole.table.num_rows
        else:
            used, offered = _used_rules(run, query, most_bytes)
        suggester = Suggester(used.table, used.transactions, query.ranking)
        codes = run.codes(suggester.rules.labels)
        run.check_shared_items()

        context.meter.switch("recommend")
        fields, sink, tally = _Fields(suggester), run.sink, np.zeros(3, np.int64)
        no_names = Strings.of([]) if has_keys(run.transactions) else 0
        empty = fields.columns(_NOTHING, no_names)
        sink.start(ColumnSchema(_KIND, _ADVICE, suggester.rules.values, empty))

        def use(rows: Rows, names: Strings | int) -> None:
            for found in suggester.suggest(rows, query.top, most_bytes):
                if found.baskets.size:
                    sink.add(ColumnBatch(fields.columns(found, names), found.baskets.size))
                tally[:2] += np.array([found.baskets.size, np.sum(found.ranks == 1)])
            tally[2] += rows.height
            sink.expect(int(tally[0]), "at least ")
            context.meter.tick("recommending", min(tally[2] / max(run.transactions.count, 1), 1))

        visit_baskets(context, run.transactions, codes, sink, use)
        check_total(comm, "baskets were looked at", int(tally[2]), run.size.transactions)
        total, served, _ = comm.allreduce(tally).tolist()
        chosen = {"sort_by": query.ranking, **({"top": query.top} if query.top else {})}
        figures = {"rules": offered, "recommendations": total, "served": served}
        return run.finish(total, {"query": chosen, **figures})


def _used_rules(run: Application, query: Query, most_bytes: int) -> tuple[Saved, int]:
    """Return the rules that give some basket a suggestion, and how many there are in all.

    Each part competes with the winners so far, in the file's order, so ties end as in one table.
    """
    context, used, offered, transactions = run.context, list[pa.Table](), 0, None
    for part in run.rules:
        offered, transactions = offered + part.table.num_rows, transactions or part.transactions
        suggester = Suggester(pa.concat_tables([*used, part.table]), transactions, query.ranking)
        codes, wins = run.codes(suggester.rules.labels), np.zeros(suggester.order.size, np.int32)
        for offsets, items in run.transactions.rows:
            for found in suggester.suggest(Rows(offsets, codes.take(items)), query.top, most_bytes):
                wins[suggester.order[found.rules]] = 1
        used = [
            suggester.table.filter(context.comm.allreduce(wins) > 0).select(part.table.column_names)
        ]
        del suggester
        context.budget.require(memory_for(used[0]), "holding the rules that suggest something")
    return part._replace(table=used[0]), offered


def with_types(done: Applied, request: Request) -> pa.Table:
    """Return the table with its record, and with integers where the caller's data had them."""
    assert done.table is not None
    table, source, names = done.table, request.source, request.options.reading.basket_column
    kinds = {"item": table.schema.field("consequent").type.value_type}
    if isinstance(source, Memory) and len(names) == 1 and hasattr(source.data, "columns"):
        data = as_table(
            source.data.head(1) if hasattr(source.data, "head") else source.data,
            request.options.reading,
        )
        if names[0] in data.column_names and pa.types.is_integer(kind := data[names[0]].type):
            kinds["basket"] = kind
    for name, kind in kinds.items():
        table = table.set_column(table.column_names.index(name), name, table[name].cast(kind))
    record = {"version": PARQUET_VERSION, "kind": _KIND, "stats": done.stats}
    return table.replace_schema_metadata({METADATA_KEY: json.dumps(record)})


class _Fields:
    def __init__(self, suggester: Suggester) -> None:
        table, self._rules = suggester.table, suggester.rules
        known = [n for n in table.column_names if n in (*WHOLE_FIELDS, *MEASURES, *SCORE_FIELDS)]
        names = dict.fromkeys(["count", *(name for name in known if name != "rank")])
        self._numbers = {
            name: table[name]
            .to_numpy()[suggester.order]
            .astype(np.int64 if name in WHOLE_FIELDS else np.float64)
            for name in names
        }
        self._labels = Strings.of(self._rules.labels)

    def columns(self, found: Suggestions, names: Strings | int) -> Columns:
        return {
            "basket": found.baskets + names if isinstance(names, int) else _keys(found, names),
            "rank": found.ranks,
            "item": Texts(self._labels, found.items),
            "antecedent": self._rules.antecedents.take(found.rules),
            "consequent": self._rules.consequents.take(found.rules),
            **{name: values[found.rules] for name, values in self._numbers.items()},
        }


def _keys(found: Suggestions, keys: Strings) -> Texts:
    is_first = found.ranks == 1
    served = unpacked(packed(keys.take(found.baskets[is_first])))
    served.text[served.text == JOINT] = ord("|")
    return Texts(served, np.cumsum(is_first, dtype=np.int32) - 1)
