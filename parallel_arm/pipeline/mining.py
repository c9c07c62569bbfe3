"""A run that mines: read, search, write the itemsets, make the rules, record."""

from typing import TYPE_CHECKING

from parallel_arm import log
from parallel_arm.model.options import Options
from parallel_arm.model.options.conflicts import check_rules_wanted
from parallel_arm.pipeline import item_patterns
from parallel_arm.pipeline.output.delivery import Delivery
from parallel_arm.pipeline.output.outcome import Advice, Keep, Outcome
from parallel_arm.pipeline.run import Run
from parallel_arm.pipeline.search import Search
from parallel_arm.readers.checks import label_notes
from parallel_arm.readers.inputs import Input
from parallel_arm.runtime.comm import Comm
from parallel_arm.runtime.meter import Progress
from parallel_arm.writers.about import deciding

if TYPE_CHECKING:
    from parallel_arm.pipeline.checkpoint import Checkpoint

_LABELS_COMPARED = 10_000
"""How many of the most frequent labels are searched for ones that look alike."""


def execute(
    source: Input, options: Options, comm: Comm, keep: Keep, progress: Progress | None = None
) -> Outcome:
    """Mine. This is collective, and belongs inside `comm.together`."""
    check_rules_wanted(options.query, options.execution)
    options = _settled(options, keep)
    if options.execution.group_size:
        from parallel_arm.strategies.hybrid import group_size

        group_size(options.execution.group_size, comm.size)  # so that a wrong one costs no work
    with Run(comm, options, progress) as run:
        run.open(options.outputs._asdict(), source)
        context, checkpoint = run.context, _open_checkpoint(run)
        transactions = run.read(source, options)
        if keep.data:
            keep.data(context, transactions)

        asked = options
        query, notes = item_patterns.resolve(comm, options.query, transactions)
        options = options._replace(query=query)

        search = Search(context, transactions, options, checkpoint)
        commonest = search.counts.commonest(_LABELS_COMPARED)
        described = {
            "notes": notes + comm.from_root(lambda: label_notes(commonest)),
            "fold_case": options.reading.fold_case,
            "options": deciding(asked),
        }
        if query.seeks_support:
            from parallel_arm.pipeline.best_rules import RuleSearch

            found = RuleSearch(context, search, options).run()
        else:
            found = search.run()

        labels = search.counts.labels() if keep.labels else commonest
        outcome = Outcome(found.items, comm.bcast(labels) if keep.everywhere else labels)
        outcome.best_counts = search.counts.highest(1), found.best_pair

        def advise() -> Advice:
            from parallel_arm.pipeline import advice

            return advice.advise(context, search, transactions, asked, found.min_count)

        outcome.advise = None if query.seeks_support else advise
        delivery = Delivery(run, query, keep, checkpoint)
        delivery.deliver(found, search.counts.size, described, outcome)
        outcome.advise = None  # which holds the transactions
        return outcome


def _settled(options: Options, keep: Keep) -> Options:
    """Fit the query to how the data is read, and to what is wanted of it."""
    query = options.query.folded() if options.reading.fold_case else options.query
    if options.outputs.itemsets or keep.itemsets or keep.tree:
        query = query._replace(no_itemsets=False)
    return options._replace(query=query)


def _open_checkpoint(run: Run) -> "Checkpoint | None":
    options = run.options
    if not options.execution.checkpoint:
        return None
    from parallel_arm.pipeline.checkpoint import Checkpoint

    if options.query.method.counters:
        log.warning("--textbook saves nothing in the checkpoint: its counters need one whole run")
    checkpoint = run.enter_context(Checkpoint(run.context, options.execution.checkpoint))
    checkpoint.open([draft for file in run.files.values() if (draft := file.named_draft)])
    return checkpoint
