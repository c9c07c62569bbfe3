"""The output side of a run: its files, the results that go into them, and its record."""

import contextlib
import os
from typing import TYPE_CHECKING, Any

from parallel_arm.errors import DiskFull, InputError, TooManyResults
from parallel_arm.model.options import Options, Query, chosen
from parallel_arm.pipeline.first_pass import Size
from parallel_arm.pipeline.output import sinks
from parallel_arm.pipeline.output.bookmark import Bookmark, remove_bookmarks
from parallel_arm.pipeline.output.hints import is_empty, why_empty
from parallel_arm.pipeline.output.itemsets import first_itemsets, send_itemsets
from parallel_arm.pipeline.output.outcome import Advice, Keep, Outcome, RuleSummary
from parallel_arm.pipeline.search import Found
from parallel_arm.readers.input_file import Source
from parallel_arm.readers.sources import find
from parallel_arm.rules.batch import Rules
from parallel_arm.runtime.comm import Comm
from parallel_arm.runtime.context import RunContext
from parallel_arm.runtime.meter import STATS_VERSION
from parallel_arm.ttree.listing.itemsets import Itemsets
from parallel_arm.version import __version__
from parallel_arm.writers.committing import commit
from parallel_arm.writers.labels import Labels

if TYPE_CHECKING:
    from parallel_arm.pipeline.checkpoint import Checkpoint
    from parallel_arm.writers.output_file import OutputFile


class Delivery(contextlib.ExitStack):
    """Every method is collective. Files that are not finished vanish when the context ends."""

    def __init__(self, context: RunContext, options: Options, keep: Keep) -> None:
        super().__init__()
        self._context, self._options, self._keep = context, options, keep
        self._files: dict[str, OutputFile] = {}

    @property
    def drafts(self) -> list[str]:
        return [draft for file in self._files.values() if (draft := file.named_draft)]

    def open(self, inputs: list[Source]) -> None:
        """Open the files before any work is done, so that a wrong name costs nothing."""
        outputs = self._options.outputs
        if lookup := self._options.reading.lookup:
            inputs = inputs + find(self._context.comm, [lookup]).all
        check_outputs(outputs._asdict(), inputs)
        alone = sum(map(bool, outputs)) == 1
        for name, path in outputs._asdict().items():
            if path:
                from parallel_arm.writers.output_file import OutputFile

                self._files[name] = OutputFile(self._context, path, alone)
                self.callback(self._files[name].close)
                self._files[name].open()

    def ask(self, query: Query) -> None:
        """Deliver for this query, which has items where the first one had patterns."""
        self._options = self._options._replace(query=query)

    def deliver(
        self, found: Found, size: Size, described: dict[str, Any], outcome: Outcome,
        checkpoint: "Checkpoint | None" = None,
    ) -> None:  # fmt: skip
        """Write the itemsets, the rules and the record, and fill in the outcome."""
        context, query, results = self._context, self._options.query, found.results
        checkpoint = None if query.method.counters else checkpoint
        labels = Labels(found.items.labels, context.comm)
        self.push(self._drop_drafts)
        if query.diverse:
            found.items = outcome.items = found.items.with_families()
        if most := self._keep.first_itemsets:
            outcome.first_itemsets = first_itemsets(results, len(found.items.labels), most)
        if self._keep.tree:
            outcome.tree = list(found.tree.chunks(context.comm.is_root)())

        context.meter.switch("itemsets")
        used: list[sinks.Sink[Any]] = self._itemset_sinks(found, labels, outcome)
        self.callback(_close, used)
        resumed = {}
        if used:
            bookmark = Bookmark(context, checkpoint, "itemsets", used, [results.by_length])
            send_itemsets(context, results, used, bookmark, self._options.execution.is_dynamic)
            self._check(used, "itemsets", results.total)
            resumed["itemsets"] = bookmark.resumed_lines
        if not query.no_rules:
            from parallel_arm.pipeline.output.rules import RulePhase

            context.meter.switch("rules")
            rule_sinks, best = self._rule_sinks(found, labels, outcome), self._keep.best_rules
            used += rule_sinks
            can_resume = best is not None and not query.is_thinned
            bookmark = Bookmark(
                context, checkpoint if can_resume else None, "rules", rule_sinks,
                [results.by_length, best],
            )  # fmt: skip
            phase = RulePhase(context, found, self._options, size.items, self._files.get("rules"))
            outcome.rule_summary = phase.run(rule_sinks, best, bookmark)
            self._check(rule_sinks, "rules", outcome.rule_summary.total)
            resumed["rules"] = bookmark.resumed_lines
        if checkpoint:
            found.record["resumed_output"] = resumed

        outcome.stats = self._record(found, size, described, outcome.rule_summary)
        _add_hint(outcome, query, Advice(0, 0))
        for sink in used:
            sink.finish(outcome.stats)
        waiting = list(self._files)
        if outcome.advise and is_empty(outcome):
            # The results do not wait for the search for advice, which only the record needs.
            if finished := [name for name in waiting if name != "stats"]:
                self._commit(finished, outcome)
            waiting = [name for name in waiting if name == "stats"]
            _add_hint(outcome, query, outcome.advise())
        write_record(context.comm, self._files.get("stats"), outcome.stats)
        self._commit(waiting, outcome)
        if checkpoint and context.comm.is_root:
            for step in ("itemsets", "rules"):
                remove_bookmarks(checkpoint, step)

    def _commit(self, names: list[str], outcome: Outcome) -> None:
        stamps = commit(self._context.comm, [self._files[name] for name in names])
        outcome.stamps |= zip(names, stamps, strict=True)

    def _drop_drafts(self, kind: object, error: BaseException | None, trace: object) -> None:
        """Output that is too large would only fill the disk. An earlier run's always stays."""
        if isinstance(error, TooManyResults | DiskFull):
            for file in self._files.values():
                if not file.is_resumed:
                    file.drop_draft()

    def _check(self, used: list[sinks.Sink[Any]], kind: str, counted: int) -> None:
        for sink in used:
            sink.held.release()
            if sink.is_counted:
                what = f"{kind} were written"
                sinks.check_count(self._context.comm, what, sink.delivered, counted)

    def _itemset_sinks(
        self, found: Found, labels: Labels, outcome: Outcome
    ) -> list[sinks.Sink[sinks.Part]]:
        context, items, results, chosen = self._context, found.items, found.results, []
        if file := self._files.get("itemsets"):
            from parallel_arm.pipeline.output.file_sinks import itemset_file

            chosen.append(itemset_file(context, file, items, labels, results))
        if self._keep.itemsets:
            kept = sinks.MemorySink(context, Itemsets, outcome.itemsets, self._keep.everywhere)
            chosen.append(sinks.listing(kept, items, results.local.counter.lengths))
        return chosen

    def _rule_sinks(
        self, found: Found, labels: Labels, outcome: Outcome
    ) -> list[sinks.Sink[Rules]]:
        context, query, chosen = self._context, self._options.query, []
        if file := self._files.get("rules"):
            from parallel_arm.pipeline.output.file_sinks import rule_file

            chosen.append(rule_file(context, file, found.items, labels, query))
        if self._keep.rules:
            chosen.append(sinks.MemorySink(context, Rules, outcome.rules, self._keep.everywhere))
        return chosen

    def _record(
        self, found: Found, size: Size, described: dict[str, Any], rules: RuleSummary | None
    ) -> dict[str, Any]:
        figures = {
            "query": chosen(self._options.query),
            "min_count": found.min_count,
            "itemsets": found.results.total,
            "by_length": found.results.by_length,
            "rules": rules.total if rules else 0,
            **({"tests": rules.tests} if rules and rules.tests is not None else {}),
            **found.record,
        }
        data, everywhere = {**described, **size._asdict()}, self._keep.everywhere
        return run_record(self._context, data, figures, found.results.by_length, everywhere)


def _add_hint(outcome: Outcome, query: Query, advice: Advice) -> None:
    if is_empty(outcome) and (hint := why_empty(outcome, query, advice)):
        outcome.stats["hint"] = hint


def _close(used: list[sinks.Sink[Any]]) -> None:
    for sink in used:
        sink.close()


def run_record(
    context: RunContext, data: dict[str, Any], figures: dict[str, Any], by_length: list[int],
    everywhere: bool,
) -> dict[str, Any]:  # fmt: skip
    """Return the stats: the input, the figures and the costs. This is collective."""
    return {
        "version": STATS_VERSION,
        "parallel_arm": __version__,
        "input": data,
        "transactions": data["transactions"],
        **figures,
        "ranks": context.comm.size,
        "ranks_share_cores": context.comm.crowded,
        "memory_bytes": context.budget.limit,
        "spilled_bytes": context.comm.sum(context.spill.spilled_bytes),
        **context.meter.record(by_length, everywhere),
    }


def write_record(comm: Comm, file: "OutputFile | None", record: dict[str, Any]) -> None:
    if file and comm.is_root:
        import json

        file.write(json.dumps(record, indent=1).encode() + b"\n")


def check_outputs(outputs: dict[str, str | None], inputs: list[Source]) -> None:
    """Refuse an output that would replace an input, or another output."""
    taken: dict[str, str] = {}
    for name, path in outputs.items():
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
