"""Give the items that were read their final labels. Everything here is collective."""

from functools import partial
from typing import NamedTuple, NoReturn

import numpy as np

from parallel_arm.errors import InputError
from parallel_arm.model.label_arrays import composed
from parallel_arm.model.labels import Strings
from parallel_arm.model.options import Reading
from parallel_arm.model.transactions import Transactions
from parallel_arm.readers.files import FileReader
from parallel_arm.readers.records import LOOKUP, Plan
from parallel_arm.readers.shaping.lookup import Lookup
from parallel_arm.readers.shares import Blocks, kinds_of, plan_first, read_shares
from parallel_arm.readers.sources import find
from parallel_arm.runtime.comm import Comm
from parallel_arm.runtime.context import RunContext


class LookupTable(NamedTuple):
    """This rank's share of the table of `--lookup`."""

    path: str
    lookup: Lookup
    prefix: str
    """What the items that it serves begin with."""
    kinds: set[str]

    def apply(self, comm: Comm, transactions: Transactions) -> int:
        """Replace items by their labels, and return how many have none."""
        known, unknown = look_up(comm, transactions, self.lookup, self.prefix)
        if not known:
            examples = transactions.vocabulary.labels().take(np.s_[1:4]).decoded()
            raise InputError(
                f"--lookup {self.path} has no effect: none of its keys is an item. The items are "
                f"like {next(filter(None, comm.allgather(examples)), [])}. Name the column that "
                "holds those with --lookup-key. Among column=value items, it must be named like "
                "their column."
            )
        return unknown


def read_lookup(context: RunContext, reading: Reading, data: Plan) -> LookupTable:
    comm, path = context.comm, str(reading.lookup)
    columns, files = (reading.lookup_key, reading.lookup_label), find(comm, [path])
    keys, labels = (tuple(filter(None, [column])) for column in columns)

    def planned(header: bool | None) -> tuple[FileReader, str]:
        reader = FileReader(Reading(LOOKUP, keys, labels, encoding=reading.encoding, header=header))
        plan = plan_first(comm, reader, files).plan
        return reader, _prefix_of(data, plan.name(plan.keys[0]))

    # A header that is taken for a row only adds a key that no item has.
    is_named = any(name and not name.isdigit() for name in columns)
    reader, prefix = planned(None if is_named else False)
    if data.names_items and not (is_named or prefix) and (headed := planned(True))[1]:
        reader, prefix = headed

    lookups: list[Lookup] = []

    def consume(blocks: Blocks) -> None:
        lookups[:] = [lookup := Lookup(partial(_refuse_labels, path))]
        for records, plan in blocks:
            lookup.add(records, plan)
            context.budget.require(lookup.nbytes, "holding the lookup", 0.2)
            context.meter.tick("reading")

    read_shares(comm, reader, files, consume)
    return LookupTable(path, lookups[0], prefix, kinds_of(comm, files))


def compose(transactions: Transactions) -> None:
    """Merge the labels that Unicode calls the same."""
    labels = transactions.vocabulary.labels()
    if (same := composed(labels)) is not labels:
        transactions.replace_labels(same)


def look_up(
    comm: Comm, transactions: Transactions, lookup: Lookup, prefix: str = ""
) -> tuple[int, int]:
    """Replace items by their labels, and return how many have one and how many have none."""
    ids = np.flatnonzero(transactions.item_counts)
    found, known, unknown = lookup.join(comm, transactions.vocabulary.labels().take(ids), prefix)
    labels = Strings(found.text, *np.zeros((2, len(transactions.vocabulary)), np.int32))
    labels.starts[ids], labels.ends[ids] = found.starts, found.ends
    transactions.replace_labels(labels)
    return known, unknown


def _prefix_of(plan: Plan, key: str) -> str:
    """Among `column=value` items, a lookup serves the column that is named like its key."""
    names = [plan.name(column) for column in plan.columns if plan.names_items]
    return next((f"{name}=" for name in names if name.casefold() == key.casefold()), "")


def _refuse_labels(path: str, key: str, one: str, other: str) -> NoReturn:
    raise InputError(
        f"--lookup {path}: the key {key!r} has two labels, {one!r} and {other!r}. Keep one row for "
        "each key, or choose other columns with --lookup-key and --lookup-label."
    )
