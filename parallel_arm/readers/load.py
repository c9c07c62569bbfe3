"""Load a rank's transactions from files or from memory. Everything here is collective."""

from collections import Counter
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np

from parallel_arm.errors import InputError
from parallel_arm.model.options import Reading
from parallel_arm.model.spelling import folded
from parallel_arm.model.transactions import Origin, Rows, Transactions
from parallel_arm.readers import describing, effects, relabelling
from parallel_arm.readers.checks import check_split
from parallel_arm.readers.files import FileReader
from parallel_arm.readers.layouts.baskets import Baskets, Categorical, OneHot
from parallel_arm.readers.recognition.first_lines import Watch
from parallel_arm.readers.records import Plan, Records
from parallel_arm.readers.shaping.lookup import Lookup
from parallel_arm.readers.shares import Blocks, input_name, kinds_of, plan_first, read_shares
from parallel_arm.readers.sources import Visible
from parallel_arm.runtime.context import RunContext

if TYPE_CHECKING:
    from parallel_arm.readers.layouts.long_form import LongForm
    from parallel_arm.readers.shaping.fill_down import FillDown
    from parallel_arm.readers.shaping.where import Where


def load_files(
    context: RunContext, files: Visible, reading: Reading, is_dynamic: bool, traced: bool = False
) -> Transactions:
    comm, reader = context.comm, FileReader(reading)
    first, origin = plan_first(comm, reader, files), input_name(comm, files)
    places = files.places(comm.rank)

    def place() -> tuple[int, ...]:
        assert reader.share
        return *places[reader.share.source], reader.share.start

    loader = _Loader(context, reading, first.plan, kinds_of(comm, files), place, traced)
    is_claimed = read_shares(comm, reader, files, loader.consume, is_dynamic)
    transactions = loader.finish(origin, [first.remark], reader.left_out, reader.item_names)
    transactions.left_out += describing.files(files.all)
    transactions.is_claimed = is_claimed
    return transactions


def load_memory(
    context: RunContext, data: Any, reading: Reading, whole: bool, traced: bool = False
) -> Transactions:
    """The data is this rank's share or, with `whole`, a list of all its tables."""
    import pyarrow as pa

    from parallel_arm.readers.columnar.frames import Frames
    from parallel_arm.readers.columnar.memory import as_tables

    comm, rows = context.comm, None
    frames = Frames(data if whole else as_tables(data, reading), reading)
    if not (plans := list(filter(None, comm.allgather(frames.plan)))):
        raise InputError("the data holds no transactions.")
    if len({plan.family for plan in plans}) > 1:
        raise InputError("the ranks' shares seem to have different layouts. Pass layout= on all.")
    if whole:
        size = -(-sum(map(len, data)) // comm.size)
        rows = range(comm.rank * size, (comm.rank + 1) * size)
    loader = _Loader(context, reading, plans[0], {effects.MEMORY}, lambda: (comm.rank,), traced)
    loader.consume(frames.blocks(rows))
    transactions = loader.finish("data in memory", [], Counter(), None)
    kinds = set().union(*comm.allgather(frames.item_types)) - {pa.null()}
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
        kinds: set[str], place: Callable[[], tuple[int, ...]], traced: bool,
    ) -> None:  # fmt: skip
        """`place` says where the last records came from, in containers of some `kinds`."""
        self._context, self._reading, self._plan = context, reading, plan
        self._place, self._traced = place, traced
        self._lookup = relabelling.read_lookup(context, reading, plan) if reading.lookup else None
        effects.check_containers(reading, kinds, self._lookup.kinds if self._lookup else ())
        effects.check_plan(reading, plan, len(kinds) == 1)
        self._where: Where | None = None
        self._fill: FillDown | None = None

    def consume(self, blocks: Blocks) -> None:
        """Take this rank's records, in place of any that came before."""
        if self._reading.where:
            from parallel_arm.readers.shaping.where import Where

            self._where = Where(self._reading)
        if self._plan.filled:
            from parallel_arm.readers.shaping.fill_down import FillDown

            self._fill = FillDown(self._context, self._plan)
        self._layout, self._watch = _layout(self._context, self._plan), Watch(self._plan)
        transactions = self._layout.transactions
        origins: list[Origin] = []
        transactions.origins = origins if self._traced else None
        for records, plan in blocks:
            before = transactions.count
            self._add(
                self._fill.apply(records, plan, self._place()) if self._fill else records, plan
            )
            if self._traced and (height := transactions.count - before):
                origins.append(Origin(height, self._place()))

    def finish(
        self, origin: str, remarks: list[str], left_out: Counter[str], names: Lookup | None
    ) -> Transactions:
        """Complete the baskets. `names` are those that the input itself gives to its items."""
        comm, reading, layout = self._context.comm, self._reading, self._layout
        transactions = layout.transactions
        transactions.blank_rows = left_out["blank line"]
        if not isinstance(layout, Baskets):
            self._group(layout, origin)
        elif reading.keep_empty:
            transactions.add(Rows.empty(transactions.blank_rows))
            transactions.blank_rows = 0
        tallies = [transactions.count, bool(names), self._where.rejected if self._where else 0]
        tallies += [left_out[what] for what in describing.LEFT_OUT]
        count, has_names, rejected, *others = comm.allreduce(np.array(tallies, np.int64)).tolist()
        if not count:
            raise InputError(describing.nothing(origin, self._plan, reading, rejected))
        transactions.left_out = describing.rows(others, rejected, reading)

        if isinstance(layout, Categorical) and reading.bins:
            layout.bin(self._context, reading.bins)
        relabelling.compose(transactions)
        if has_names and names is not None:
            _, unnamed = relabelling.look_up(comm, transactions, names)
            remarks.append(describing.labels("@ITEM names", unnamed))
        if self._lookup:
            unknown = self._lookup.apply(comm, transactions)
            remarks.append(describing.labels(f"labels from {reading.lookup}", unknown))
        elif not (
            reading.layout or reading.sep or reading.split or reading.no_fill_down or has_names
        ):
            check_split(comm, transactions, self._plan)
        if reading.fold_case:
            transactions.relabel(folded)
        transactions.description = (
            f"{origin} ({'; '.join([describing.layout(self._plan), *remarks])})"
        )
        return transactions

    def _add(self, records: Records, plan: Plan) -> None:
        layout, where, blanks = self._layout, self._where, self._blanks()
        layout.add(where.apply(records, plan) if where else records, plan)
        if plan.layout == "long":
            self._watch.add(records, plan, self._blanks() > blanks)
        size = layout.transactions.label_bytes
        self._context.budget.require(size, "holding the distinct labels", 0.4)
        self._context.meter.tick("reading")

    def _blanks(self) -> int:
        """Count the empty keys and the empty cells under `--where` so far."""
        keyless = 0 if isinstance(self._layout, Baskets) else self._layout.keyless_rows
        return keyless + (self._where.empty_cells if self._where else 0)

    def _group(self, layout: "LongForm", origin: str) -> None:
        comm = self._context.comm
        for records, plan in self._fill.rest(origin) if self._fill else ():
            self._add(records, plan)
        layout.group()
        lines, baskets = map(comm.sum, (layout.keyed_rows, layout.transactions.count))
        self._watch.check(comm, origin, lines, baskets)


def _layout(context: RunContext, plan: Plan) -> "Baskets | LongForm":
    transactions = Transactions(context.spill)
    if plan.layout == "long":
        from parallel_arm.readers.layouts.long_form import LongForm

        return LongForm(transactions, context)
    return {"baskets": Baskets, "onehot": OneHot, "table": Categorical}[plan.family](transactions)
