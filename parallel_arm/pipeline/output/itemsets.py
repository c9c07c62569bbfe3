"""Expand the tree into its itemsets: rank 0 alone for a few, and more ranks the more there are."""

from collections.abc import Iterator

from parallel_arm.errors import FEWER_ITEMSETS
from parallel_arm.global_tree.merge import GlobalTree
from parallel_arm.pipeline.output.bookmark import Bookmark, StepState
from parallel_arm.pipeline.output.rounds import Rounds
from parallel_arm.pipeline.output.slicing import Slicer
from parallel_arm.runtime.context import RunContext
from parallel_arm.ttree.listing.itemsets import Itemsets, Lister, Part
from parallel_arm.writers.forecast import Forecast
from parallel_arm.writers.sinks import Sink

_SMALL_OUTPUT, _SLICE_LINES = 1 << 15, 1 << 19
"""The lines for which it pays to send one more rank its chunks, and a rank's first round."""
_BYTES_A_LINE = 64


def first_itemsets(results: GlobalTree, items: int, most: int) -> list[Itemsets]:
    """Return the first few results on rank 0. This is collective."""
    local, found = results.local, list[Itemsets]()
    last = min(most, results.total) * local.context.comm.is_root
    windows = list(Slicer(results.infos).windows(0, last))
    with local.borrowing({window.info for window in windows}):
        for info, skip, take in windows:
            Lister(items, local.counter.lengths).list(local.get(info), skip, take, found.append)
    return found


def send_itemsets(
    context: RunContext, results: GlobalTree, sinks: list[Sink], bookmark: Bookmark,
    is_dynamic: bool,
) -> None:  # fmt: skip
    """Send the results to the sinks, in order. This is collective."""

    def make(number: int, parts: Iterator[Part]) -> None:
        for part in parts:
            for sink in sinks:
                sink.add(part)
            context.comm.poll()

    start = bookmark.resume().position
    for sink in sinks:
        sink.expect(results.total)
    forecast = Forecast(context, FEWER_ITEMSETS, sinks[0].file, is_resumed=bool(start.lines))
    workers = min(1 + results.total // _SMALL_OUTPUT, context.comm.size)
    lines = context.budget.block(_SLICE_LINES * _BYTES_A_LINE) // _BYTES_A_LINE
    for position in Rounds(context, results, workers, is_dynamic).run(start, lines, sinks, make):
        done = position.lines / results.total
        context.meter.tick("writing", done)
        forecast.update(f"writing {results.total:,} itemsets", done)
        if bookmark.is_due(position.lines == results.total):
            bookmark.save(StepState(position))
