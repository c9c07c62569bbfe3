"""Load a rank's transactions from files or from memory. Everything here is collective."""

from collections import Counter
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np

from parallel_arm.errors import InputError
from parallel_arm.model.options import Reading
from parallel_arm.model.transactions import Origin, Rows, Transactions
from parallel_arm.readers import describing, relabelling
from parallel_arm.readers.checks import check_split
from parallel_arm.readers.files import FileReader
from parallel_arm.readers.layouts.baskets import Baskets
from parallel_arm.readers.layouts.onehot import OneHot
from parallel_arm.readers.layouts.table import Table
from parallel_arm.readers.records import Plan
from parallel_arm.readers.shaping.lookup import Lookup
from parallel_arm.readers.shares import Blocks, origin_of, plan_first, read_shares
from parallel_arm.readers.sources import Visible
from parallel_arm.runtime.context import RunContext

if TYPE_CHECKING:
    from parallel_arm.readers.layouts.long_form import LongForm


def load_files(
    context: RunContext, files: Visible, reading: Reading, is_dynamic: bool, traced: bool = False
) -> Transactions:
    comm, reader = context.comm, FileReader(reading)
    first, origin = plan_first(comm, reader, files), origin_of(comm, files)
    places = files.places(comm.rank) if traced else {}

    def place() -> tuple[int, ...]:
        assert reader.share
        return *places[reader.share.source], reader.share.start

    loader = _Loader(context, reading, first.plan, place if traced else None)
    is_claimed = read_shares(comm, reader, files, loader.consume, is_dynamic)
    transactions = loader.finish(origin, [first.remark], reader.left_out, reader.item_names)
    transactions.left_out += describing.files(files.all)
    transactions.is_claimed = is_claimed
    return transactions


def load_memory(
    context: RunContext, data: Any, reading: Reading, whole: bool, traced: bool = False
) -> Transactions:
    """The data is this rank's share or, with `whole`, all of it."""
    import pyarrow as pa

    from parallel_arm.readers.columnar.arrow import ArrowRecords, item_type, plan_table
    from parallel_arm.readers.columnar.memory import as_table

    table = as_table(data, reading)
    plan = plan_table("the data", table, reading) if table.num_rows else None
    kind = plan and item_type(table.schema, plan)
    seen = [part for part in context.comm.allgather(plan and (plan, kind)) if part]
    if not seen:
        raise InputError("the data holds no transactions.")
    if len({other.family for other, _ in seen}) > 1:
        raise InputError("the ranks' shares seem to have different layouts. Pass layout= on all.")
    before = 0
    if whole:
        size = -(-table.num_rows // context.comm.size)
        table = table.slice(before := min(context.comm.rank * size, table.num_rows), size)
    loader = _Loader(
        context, reading, seen[0][0], (lambda: (context.comm.rank,)) if traced else None
    )
    loader.consume(((r, plan) for r in ArrowRecords.batches(table, plan, before)) if plan else [])
    transactions = loader.finish("data in memory", [], Counter(), None)
    kinds = [kind for _, kind in seen if kind != pa.null()]
    transactions.integer_labels = (
        bool(kinds)
        and not reading.lookup
        and all(kind and pa.types.is_integer(kind) and kind != pa.uint64() for kind in kinds)
    )
    return transactions


class _Loader:
    """Makes transactions of records: keeps some, lays them out, and gives items their labels."""

    def __init__(
        self, context: RunContext, reading: Reading, plan: Plan,
        place: Callable[[], tuple[int, ...]] | None,
    ) -> None:  # fmt: skip
        """To trace the baskets' origins, `place` says where the last records came from."""
        self._context, self._reading, self._plan, self._place = context, reading, plan, place
        self._lookup = relabelling.read_lookup(context, reading) if reading.lookup else None

    def consume(self, blocks: Blocks) -> None:
        """Take this rank's records, in place of any that came before."""
        context, where = self._context, None
        if self._reading.where:
            from parallel_arm.readers.shaping.where import Where

            where = Where(self._reading)
        layout = self._layout = _layout(context, self._plan)
        origins: list[Origin] = []
        layout.transactions.origins = origins if self._place else None
        for records, plan in blocks:
            before = layout.transactions.count
            layout.add(where.apply(records, plan) if where else records, plan)
            if self._place and (height := layout.transactions.count - before):
                origins.append(Origin(height, self._place()))
            context.budget.require(
                layout.transactions.label_bytes, "holding the distinct labels", 0.4
            )
            context.meter.tick("reading")
        self._rejected = where.rejected if where else 0

    def finish(
        self, origin: str, remarks: list[str], left_out: Counter[str], names: Lookup | None
    ) -> Transactions:
        """Complete the baskets. `names` are those that the input itself gives to its items."""
        comm, reading, layout = self._context.comm, self._reading, self._layout
        transactions = layout.transactions
        transactions.blank_rows = left_out["blank line"]
        if not isinstance(layout, Baskets):
            layout.group()
        elif reading.keep_empty and not reading.where:
            transactions.add(Rows.empty(transactions.blank_rows))
            transactions.blank_rows = 0
        tallies = [transactions.count, bool(names), self._rejected]
        tallies += [left_out[what] for what in describing.LEFT_OUT]
        count, has_names, rejected, *others = comm.allreduce(np.array(tallies, np.int64)).tolist()
        if not count:
            raise InputError(describing.nothing(origin, self._plan, reading, rejected))
        transactions.left_out = describing.rows(others, rejected, reading)

        if isinstance(layout, Table) and reading.bins:
            layout.bin(self._context, reading.bins)
        relabelling.compose(transactions)
        if has_names and names is not None:
            unnamed = relabelling.look_up(comm, transactions, names)
            remarks.append(describing.labels("@ITEM names", unnamed))
        if self._lookup:
            lookup, key = self._lookup
            prefix = relabelling.prefix_of(self._plan, key)
            unknown = relabelling.look_up(comm, transactions, lookup, prefix)
            remarks.append(describing.labels(f"labels from {reading.lookup}", unknown))
        elif not (reading.layout or reading.sep or reading.split or has_names):
            check_split(comm, transactions, self._plan)
        if reading.fold_case:
            transactions.relabel(str.casefold)
        transactions.description = (
            f"{origin} ({'; '.join([describing.layout(self._plan), *remarks])})"
        )
        return transactions


def _layout(context: RunContext, plan: Plan) -> "Baskets | LongForm":
    transactions = Transactions(context.spill)
    if plan.layout == "long":
        from parallel_arm.readers.layouts.long_form import LongForm

        return LongForm(transactions, context)
    return {"baskets": Baskets, "onehot": OneHot, "table": Table}[plan.family](transactions)
