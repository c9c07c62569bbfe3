"""One run, from input to output: read, search, write the itemsets, make the rules, record."""

import contextlib
import json
import os
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

from parallel_arm import sinks
from parallel_arm.checkpoint import Checkpoint
from parallel_arm.comm import Comm
from parallel_arm.errors import InputError
from parallel_arm.first_pass import Items, Size
from parallel_arm.inputs import Input
from parallel_arm.jit import I64
from parallel_arm.labels import Spans
from parallel_arm.log import log
from parallel_arm.options import Options, Outputs
from parallel_arm.precompile import prepare_core
from parallel_arm.readers.checks import case_note
from parallel_arm.readers.sources import Source
from parallel_arm.rule_phase import RulePhase, RuleSummary
from parallel_arm.rules.batch import Rules
from parallel_arm.search import Found, Search
from parallel_arm.site import Site
from parallel_arm.stats import STATS_VERSION, Progress
from parallel_arm.strategies.hybrid import group_size
from parallel_arm.transactions import Transactions
from parallel_arm.ttree.itemsets import Itemsets
from parallel_arm.version import __version__
from parallel_arm.writers.output_file import OutputFile

_SMALL_OUTPUT, _SLICE_LINES = 1 << 15, 1 << 19


class Keep(NamedTuple):
    """What the caller wants in memory afterwards, on rank 0 or `everywhere`."""

    itemsets: bool = False
    rules: bool = False
    tree: bool = False
    best_rules: int | None = 0
    """How many rules to rank. None is all."""
    everywhere: bool = False
    data: Callable[[Site, Transactions], None] | None = None
    """Sees the transactions as they were read, on every rank."""

    @classmethod
    def for_result(cls, options: Options, everywhere: bool) -> "Keep":
        """Keep whatever does not go to a file."""
        itemsets = not (options.outputs.itemsets or options.query.no_itemsets)
        return cls(itemsets=itemsets, rules=not options.outputs.rules, everywhere=everywhere)


@dataclass
class Outcome:
    items: Items
    labels: Spans
    """Every item that occurs."""
    stats: dict[str, Any] = field(default_factory=dict)
    itemsets: list[Itemsets] = field(default_factory=list)
    rules: list[Rules] = field(default_factory=list)
    tree: list[I64] = field(default_factory=list)
    rule_summary: RuleSummary | None = None
    best_counts: tuple[int, int] = (0, 0)
    """The highest count of an item, and of a pair if it is known."""


def execute(
    source: Input, options: Options, comm: Comm, keep: Keep, progress: Progress | None = None
) -> Outcome:
    """Mine. This is collective, and belongs inside `comm.together`."""
    if options.reading.fold_case:
        options = options._replace(query=options.query.folded())
    if options.outputs.itemsets or keep.itemsets or keep.tree:
        options = options._replace(query=replace(options.query, no_itemsets=False))
    with Run(options, comm, progress) as run:
        site, execution = run.site, options.execution
        group_size(execution.group_size, comm.size)
        run.open_outputs(source.find(comm))
        checkpoint = Checkpoint(site, execution.checkpoint) if execution.checkpoint else None
        if checkpoint and options.query.textbook:
            log.warning(
                "--textbook saves nothing in the checkpoint: its counters need one whole run"
            )
        prepare_core(comm)

        site.meter.switch("read")
        transactions = source.load(site, options.reading)
        if keep.data:
            keep.data(site, transactions)
        search = Search(site, transactions, options, checkpoint)
        labels = search.counts.labels()
        notes = comm.from_root(lambda: case_note(labels))
        found = search.run()

        outcome = Outcome(found.items, comm.bcast(labels) if keep.everywhere else labels)
        outcome.best_counts = search.counts.highest(1), found.best_pair
        described: dict[str, Any] = {
            "description": comm.bcast(transactions.description),
            "notes": notes,
        }
        described["fold_case"] = options.reading.fold_case
        run.deliver(found, search.counts.size, described, keep, outcome)
        return outcome


class Run(contextlib.ExitStack):
    """The output side of a run. Files that are not finished vanish when it ends."""

    def __init__(self, options: Options, comm: Comm, progress: Progress | None) -> None:
        super().__init__()
        self.site, self._options = Site.open(comm, options.execution, progress), options
        self._files: dict[str, OutputFile] = {}

    def open_outputs(self, inputs: list[Source]) -> None:
        outputs = self._options.outputs
        _check_outputs(outputs, inputs)
        for name, path in vars(outputs).items():
            if path:
                self._files[name] = OutputFile(self.site, path)
                self.callback(self._files[name].close)
                self._files[name].open()

    def deliver(
        self, found: Found, size: Size, described: dict[str, Any], keep: Keep, outcome: Outcome
    ) -> None:
        """Write the itemsets, the rules and the record, and fill in the outcome."""
        site, files, query = self.site, self._files, self._options.query
        if keep.tree:
            outcome.tree = list(found.tree.pieces(site.comm.is_root)())
        used: list[sinks.Sink[Any]] = [*self._write_itemsets(found, keep, outcome)]
        if not query.no_rules:
            site.meter.switch("rules")
            targets = (
                [sinks.keeping(site, Rules, outcome.rules, keep.everywhere)] if keep.rules else []
            )
            if "rules" in files:
                targets.append(sinks.rule_file(site, files["rules"], found.items, query, self))
            phase = RulePhase(site, found, query, self._options.execution, size.items)
            outcome.rule_summary = phase.run(targets, keep.best_rules)
            used += targets

        outcome.stats = self._record(found, size, described, outcome.rule_summary)
        for sink in used:
            sink.finish(outcome.stats)
        if "stats" in files and site.comm.is_root:
            files["stats"].write(json.dumps(outcome.stats, indent=1).encode() + b"\n")
        for file in files.values():
            file.end_round()
            file.flush()
        site.comm.poll = lambda: None  # it is too late to stop
        for file in files.values():
            file.commit()

    def _write_itemsets(
        self, found: Found, keep: Keep, outcome: Outcome
    ) -> list[sinks.Sink[sinks.Span]]:
        site, results, targets = self.site, found.results, []
        lengths = results.forest.census.lengths
        site.meter.switch("itemsets")
        if "itemsets" in self._files:
            targets.append(
                sinks.itemset_file(site, self._files["itemsets"], found.items, lengths, self)
            )
        if keep.itemsets:
            kept = sinks.keeping(site, Itemsets, outcome.itemsets, keep.everywhere)
            targets.append(sinks.listing(kept, found.items, lengths))
        if targets:
            workers = 1 if results.total < _SMALL_OUTPUT else site.comm.size
            lines = min(_SLICE_LINES, site.budget.block(1 << 30) // 64)
            rounds = results.total // (workers * lines) + 1
            for number, spans in enumerate(results.rounds(rounds, workers)):
                for sink in targets:
                    for span in spans:
                        sink.add(sinks.Span(*span))
                    sink.end_round()
                site.meter.tick("writing", (number + 1) / rounds)
        return targets

    def _record(
        self, found: Found, size: Size, described: dict[str, Any], rules: RuleSummary | None
    ) -> dict[str, Any]:
        site = self.site
        return {
            "version": STATS_VERSION,
            "parallel_arm": __version__,
            "input": {**described, **size._asdict()},
            "query": self._options.query.record(),
            "transactions": size.transactions,
            "min_count": found.min_count,
            "itemsets": found.results.total,
            "by_length": found.results.by_length,
            "rules": rules.total if rules else 0,
            **({"tests": rules.tests} if rules and rules.tests is not None else {}),
            "ranks": site.comm.size,
            "ranks_share_cores": site.comm.crowded,
            "memory_bytes": site.budget.limit,
            "spilled_bytes": site.comm.sum(site.shelf.spilled_bytes),
            **found.record,
            **site.meter.record(found.results.by_length),
        }


def _check_outputs(outputs: Outputs, inputs: list[Source]) -> None:
    """Refuse an output that would replace an input, or another output."""
    taken: dict[str, str] = {}
    for name, path in vars(outputs).items():
        if path and os.path.isfile(path):
            inode = os.stat(path).st_ino
            if any(s.identity[0] == inode and os.path.samefile(path, s.path) for s in inputs):
                raise InputError(f"--{name} {path} is also an input. Choose another name.")
        if path and (real := os.path.realpath(path)) != os.devnull:
            if real in taken:
                raise InputError(
                    f"--{taken[real]} and --{name} are both {path}. Give each its own."
                )
            taken[real] = name
