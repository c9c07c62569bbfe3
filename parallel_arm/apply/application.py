"""What scoring and recommending share: the new transactions, one output, and the record."""

import contextlib
from collections import Counter
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from parallel_arm.apply.rule_parts import RuleParts
from parallel_arm.errors import InputError
from parallel_arm.model.label_arrays import as_list
from parallel_arm.model.labels import Strings
from parallel_arm.model.options import Options, Query
from parallel_arm.model.options.parsing import label_of
from parallel_arm.model.spelling import folded
from parallel_arm.pipeline.first_pass import ItemCounts
from parallel_arm.pipeline.run import Run
from parallel_arm.readers.inputs import Files, Memory
from parallel_arm.readers.layouts.bins import BIN_NAME
from parallel_arm.results.saved import Saved
from parallel_arm.runtime.comm import Comm
from parallel_arm.runtime.kernels import I32
from parallel_arm.runtime.meter import Progress
from parallel_arm.runtime.whole_file import Stamp
from parallel_arm.writers.about import deciding
from parallel_arm.writers.sinks import MemorySink

_LARGEST_PART = 8 << 30
"""So that a part's items can be numbered in 32 bits."""


class Request(NamedTuple):
    source: Files | Memory
    options: Options
    out: str | None
    """Without a file, the results stay in memory."""
    everywhere: bool = False
    progress: Progress | None = None


class Applied(NamedTuple):
    stats: dict[str, Any]
    table: pa.Table | None
    """The results, if they were kept in memory here."""
    stamp: Stamp | None


class Application:
    """Every method is collective.

    A command calls `read`, then `codes` for each part of the `rules`, and `check_shared_items`. It
    starts the `sink` with a `ColumnSchema`, fills it in rounds, and ends with `finish`.
    """

    def __init__(self, run: Run, request: Request, option: str, rules: str | Saved) -> None:
        context = self.context = run.context
        self._run, self._request, self._option = run, request, option
        self.sink = run.sink(option, request.everywhere)
        context.meter.switch("rules")
        self.rules = RuleParts(context.comm, rules, min(context.budget.room // 6, _LARGEST_PART))
        self._is_folded = request.options.reading.fold_case or self.rules.is_folded
        self._known: set[str] = set()
        self._known_elements = 0
        self._examples: list[str] = []
        self._notes: list[str] = []
        self._is_binned = False
        if (bins := request.options.reading.bins) and self.rules.head.table.num_rows:
            self._check_bins(bins)

    def read(self, traced: bool = False) -> None:
        """Read the transactions. Their labels lose their letter case if the rules' did.

        Their numbers are not cut into bins anew: `codes` puts them into those of the rules.
        """
        options = self._request.options
        layout = "table" if options.reading.bins else options.reading.layout
        reading = options.reading._replace(fold_case=self._is_folded, layout=layout, bins=None)
        options = options._replace(reading=reading)
        self.transactions = self._run.read(self._request.source, options, traced)
        self._count_items()

    def codes(self, labels: list[str]) -> I32:
        """Return the position among `labels` of each of this rank's ids, or else their number."""
        transactions, own = self.transactions, list(map(label_of, labels))
        if self._is_folded and own != list(map(folded, own)):
            raise InputError("the rules were not mined with --fold-case, so leave it out.")
        if len(set(own)) < len(own):
            twice = Counter(own).most_common(1)[0][0]
            raise InputError(f"the rules spell the item {twice!r} in two ways. Mine them again.")
        if not self._is_binned and any(map(BIN_NAME.fullmatch, own)):
            self._put_into_bins()
        ids = transactions.vocabulary.intern(Strings.of(own))
        codes = np.full(len(transactions.vocabulary), len(labels), np.int32)
        codes[ids] = np.arange(len(labels))
        counts = self.context.comm.allreduce(transactions.item_counts[ids])
        for label, count in zip(own, counts.tolist(), strict=True):
            if count and label not in self._known:
                self._known.add(label)
                self._known_elements += count
        self._examples = self._examples or labels[:3]
        return codes

    def check_shared_items(self) -> None:
        """Refuse data that has none of the items of all `codes` so far."""
        if self._examples and not self._known:
            commonest = self.context.comm.bcast(as_list(self._counts.commonest(3))[:3])
            raise InputError(
                "the rules and the data share no item. The rules have items like "
                f"{self._examples}, and the data {commonest}. Read the data with the options that "
                "the rules were mined with, such as --item-column, --lookup and --fold-case."
            )

    def finish(self, rows: int, figures: dict[str, Any]) -> Applied:
        """Commit the output, which must have so many `rows`, and the record with its figures.

        Among those is the `query`: the command's own options.
        """
        size, sink = self.size, self.sink
        sink.check(rows)
        described = {
            "notes": self._notes,
            "options": deciding(self._request.options),
            "origin": self.rules.origin,
            "fold_case": self._is_folded,
            "unknown_items": size.items - len(self._known),
            "unknown_elements": size.elements - self._known_elements,
        }
        record = self._run.record(described | size._asdict(), figures, everywhere=True)
        sink.finish(record)
        table = None
        if isinstance(sink, MemorySink) and not sink.file:
            table = sink.schema.table(sink.kept)
        return Applied(record, table, self._run.commit(record).get(self._option))

    def _count_items(self) -> None:
        self._counts = ItemCounts(self.context, self.transactions, Query())
        self.size = self._counts.size

    def _check_bins(self, bins: int) -> None:
        most = max((len(column.bins) for column in self.rules.bins.columns.values()), default=0)
        recorded = self.rules.head.about["input"].get("options", {}).get("bins", bins)
        if not most or most > bins or recorded != bins:
            problem = f"they were not mined with --bins {bins}" if most else "they have none"
            raise InputError(
                f"numbers go into the bins that the rules name, and {problem}. Write "
                "--layout table in place of --bins."
            )

    def _put_into_bins(self) -> None:
        comm, transactions, bins = self.context.comm, self.transactions, self.rules.bins
        counts = transactions.item_counts
        labels = as_list(transactions.vocabulary.labels())
        labels = [label if count else "" for label, count in zip(labels, counts, strict=True)]
        bins.drop_named(comm, labels)
        labels, outside = bins.place(comm, labels)
        if passed := comm.sum(int(counts[outside].sum())):
            self._notes.append(f"{passed:,} number(s) lie in none of the rules' bins.")
        transactions.replace_labels(Strings.of(labels))
        self._count_items()
        self._is_binned = True


@contextlib.contextmanager
def applying(
    comm: Comm, request: Request, option: str, rules: str | Saved
) -> Iterator[Application]:
    """Open the files before any work is done. `option` is what names the output."""
    with Run(comm, request.options, request.progress) as run:
        outputs = {option: request.out, "stats": request.options.outputs.stats}
        run.open(outputs, request.source, rules if isinstance(rules, str) else None)
        yield Application(run, request, option, rules)
