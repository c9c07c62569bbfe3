"""Turn records into transactions: baskets, one-hot tables and categorical tables."""

import re
from collections import Counter, defaultdict

import numpy as np

from parallel_arm.comm import Comm
from parallel_arm.errors import InputError
from parallel_arm.jit import I32
from parallel_arm.labels import MISSING, Spans, Vocabulary
from parallel_arm.readers.records import Plan, Records, Rename, look_up
from parallel_arm.transactions import Rows, Transactions

_NUMBER = re.compile(r"[-+]?(\d+[.,]?\d*|\.\d+)([eE][-+]?\d{1,2})?", re.ASCII)
_THOUSANDS = re.compile(r"[-+]?[1-9]\d{0,2},\d{3}")


class Baskets:
    """Each record is a basket, and each of its cells an item."""

    def __init__(self, transactions: Transactions) -> None:
        self.transactions = transactions

    def add(self, records: Records, plan: Plan) -> None:
        self.transactions.add(records.baskets(plan.columns, self.transactions.vocabulary))


class OneHot(Baskets):
    """Each column is an item, which the records with a true cell hold."""

    def add(self, records: Records, plan: Plan) -> None:
        ids = self.transactions.vocabulary.intern(Spans.of(map(plan.name, plan.columns)))
        rows, missing = records.true_cells(plan)
        self.transactions.add(Rows(rows.offsets, ids[rows.items]))
        self.transactions.missing_values += missing


class Table(Baskets):
    """Each cell is the item `column=value`."""

    def __init__(self, transactions: Transactions) -> None:
        super().__init__(transactions)
        self._values: dict[str, Vocabulary] = defaultdict(Vocabulary)
        self._ids: dict[str, I32] = defaultdict(lambda: np.array([MISSING], np.int32))

    def add(self, records: Records, plan: Plan) -> None:
        cells = np.column_stack([self._items(records, c, plan.name(c)) for c in plan.columns])
        offsets = np.arange(0, cells.size + 1, len(plan.columns), dtype=np.int32)
        self.transactions.add(Rows(offsets, cells.ravel()))

    def _items(self, records: Records, column: int, name: str) -> I32:
        values = self._values[name]
        numbers = records.ids(column, values)
        if len(values) > self._ids[name].size:
            new = values.spans().take(np.s_[self._ids[name].size :]).strings()
            ids = self.transactions.vocabulary.intern(Spans.of(f"{name}={value}" for value in new))
            self._ids[name] = np.append(self._ids[name], ids)
        return self._ids[name][numbers]

    def binning(self, comm: Comm, bins: int, rename: Rename | None) -> Rename:
        """Return names that put each numeric column's values into bins of about equal counts."""
        counts, own = self.transactions.item_counts, {}
        for name, values in self._values.items():
            tally = zip(
                values.spans().strings()[1:], counts[self._ids[name][1:]].tolist(), strict=True
            )
            own[name] = {v: n for v, n in tally if not rename or rename(f"{name}={v}")}
        columns: dict[str, Counter[str]] = defaultdict(Counter)
        for part in comm.allgather(own):
            for name, tallies in part.items():
                columns[name].update(tallies)
        names = {
            f"{name}={value}": f"{name}={label}"
            for name, tallies in columns.items()
            for value, label in _bins(name, tallies, bins).items()
        }
        return lambda label: look_up(names, label)


def _bins(name: str, counts: Counter[str], bins: int) -> dict[str, str]:
    """Name each number's bin `least..greatest`. Other values, such as NA, stay as they are."""
    numeric = list(filter(_NUMBER.fullmatch, counts))
    commas = [value for value in numeric if "," in value]
    if len(numeric) <= max(bins, len(counts) // 2):
        return {}
    if commas and all(map(_THOUSANDS.fullmatch, commas)):
        raise InputError(
            f"--bins: does {commas[0]} in column {name!r} have a decimal comma, or a thousands "
            "separator? Save the column without separators of thousands, and with a decimal point."
        )
    numbers = {value: float(value.replace(",", ".")) for value in numeric}
    distinct, which = np.unique(list(numbers.values()), return_inverse=True)
    sizes = np.bincount(which, [counts[value] for value in numbers])
    place = ((np.cumsum(sizes) - sizes / 2) * bins / sizes.sum()).astype(int)
    low, high = np.searchsorted(place, place), np.searchsorted(place, place, "right") - 1
    return {
        value: f"{distinct[low[at]]:.15g}..{distinct[high[at]]:.15g}"
        for value, at in zip(numbers, which.tolist(), strict=True)
    }
