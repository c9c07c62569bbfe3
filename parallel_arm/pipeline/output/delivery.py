"""The output side of a run that mines: its itemsets, its rules, and their record."""

from typing import TYPE_CHECKING, Any

from parallel_arm.errors import DiskFull, TooManyResults
from parallel_arm.model.options import Query, chosen
from parallel_arm.pipeline.first_pass import Size
from parallel_arm.pipeline.output.bookmark import Bookmark, remove_bookmarks
from parallel_arm.pipeline.output.hints import is_empty, why_empty
from parallel_arm.pipeline.output.itemsets import first_itemsets, send_itemsets
from parallel_arm.pipeline.output.outcome import Advice, Keep, Outcome, RuleSummary
from parallel_arm.pipeline.run import Run
from parallel_arm.pipeline.search import Found
from parallel_arm.writers.labels import Labels
from parallel_arm.writers.schemas import ItemsetSchema, RuleSchema, Schema
from parallel_arm.writers.sinks import MemorySink, Sink

if TYPE_CHECKING:
    from parallel_arm.pipeline.checkpoint import Checkpoint


class Delivery:
    """Every method is collective."""

    def __init__(
        self, run: Run, query: Query, keep: Keep, checkpoint: "Checkpoint | None" = None
    ) -> None:
        """The query has items where the run's first one had patterns."""
        self._run, self._context, self._query, self._keep = run, run.context, query, keep
        self._checkpoint = None if query.method.counters else checkpoint
        self._sinks: list[Sink] = []
        self._resumed: dict[str, int] = {}
        run.push(self._drop_drafts)

    def deliver(
        self, found: Found, size: Size, described: dict[str, Any], outcome: Outcome
    ) -> None:
        """Write the itemsets, the rules and the record, and fill in the outcome."""
        context, query = self._context, self._query
        labels = Labels(found.items.labels, context.comm)
        if query.diverse:
            found.items = outcome.items = found.items.with_families()
        if most := self._keep.first_itemsets:
            outcome.first_itemsets = first_itemsets(found.results, len(found.items.labels), most)
        if self._keep.tree:
            outcome.tree = list(found.tree.chunks(context.comm.is_root)())

        context.meter.switch("itemsets")
        self._send_itemsets(found, labels, outcome)
        if not query.no_rules:
            context.meter.switch("rules")
            self._send_rules(found, labels, size.items, outcome)
        if self._checkpoint:
            found.record["resumed_output"] = self._resumed

        figures = _figures(found, query, outcome.rule_summary)
        outcome.stats = self._run.record(described | size._asdict(), figures, self._keep.everywhere)
        _add_hint(outcome, query, Advice(0, 0))
        for sink in self._sinks:
            sink.finish(outcome.stats)
        if outcome.advise and is_empty(outcome):
            # The results do not wait for the search for advice, which only the record needs.
            if self._run.files.keys() - {"stats"}:
                outcome.stamps |= self._run.commit(keeping="stats")
            _add_hint(outcome, query, outcome.advise())
        outcome.stamps |= self._run.commit(outcome.stats)
        if self._checkpoint and context.comm.is_root:
            for step in ("itemsets", "rules"):
                remove_bookmarks(self._checkpoint, step)

    def _send_itemsets(self, found: Found, labels: Labels, outcome: Outcome) -> None:
        context, results = self._context, found.results
        schema = ItemsetSchema(found.items, labels, results)
        sinks, outcome.itemsets = self._sinks_for(schema, self._keep.itemsets)
        if sinks:
            bookmark = Bookmark(context, self._checkpoint, "itemsets", sinks, [results.by_length])
            send_itemsets(context, results, sinks, bookmark, self._run.options.execution.is_dynamic)
            for sink in sinks:
                sink.check(results.total)
            self._resumed["itemsets"] = bookmark.resumed_lines

    def _send_rules(self, found: Found, labels: Labels, items: int, outcome: Outcome) -> None:
        from parallel_arm.pipeline.output.rules import RulePhase

        context, query, best = self._context, self._query, self._keep.best_rules
        schema = RuleSchema(found.items, query, labels)
        sinks, outcome.rules = self._sinks_for(schema, self._keep.rules)
        checkpoint = None if best is None or query.is_thinned else self._checkpoint
        bookmark = Bookmark(context, checkpoint, "rules", sinks, [found.results.by_length, best])
        phase = RulePhase(context, found, self._run.options._replace(query=query), items)
        outcome.rule_summary = phase.run(sinks, best, bookmark)
        for sink in sinks:
            sink.check(outcome.rule_summary.total)
        self._resumed["rules"] = bookmark.resumed_lines

    def _sinks_for(self, schema: Schema, is_kept: bool) -> tuple[list[Sink], list[Any]]:
        """Return the sinks of some results, the file's first, and the list that keeps them."""
        memory = MemorySink(self._context, None, self._keep.everywhere)
        sinks = [self._run.sink(schema.name)] if schema.name in self._run.files else []
        sinks += [memory] * is_kept
        for sink in sinks:
            sink.start(schema)
        self._sinks += sinks
        return sinks, memory.kept

    def _drop_drafts(self, kind: object, error: BaseException | None, trace: object) -> None:
        """Output that is too large would only fill the disk. An earlier run's always stays."""
        if isinstance(error, TooManyResults | DiskFull):
            for sink in self._sinks:
                if sink.file and not sink.file.is_resumed:
                    sink.file.drop_draft()


def _figures(found: Found, query: Query, rules: RuleSummary | None) -> dict[str, Any]:
    return {
        "query": chosen(query),
        "min_count": found.min_count,
        "itemsets": found.results.total,
        "by_length": found.results.by_length,
        "rules": rules.total if rules else 0,
        **({"tests": rules.tests} if rules and rules.tests is not None else {}),
        **found.record,
    }


def _add_hint(outcome: Outcome, query: Query, advice: Advice) -> None:
    if is_empty(outcome) and (hint := why_empty(outcome, query, advice)):
        outcome.stats["hint"] = hint
