"""All that rank 0 prints."""

import contextlib
import sys
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

from parallel_arm import log
from parallel_arm.errors import LimitError
from parallel_arm.model.options import Query
from parallel_arm.model.options.file_names import descriptor_named
from parallel_arm.model.spelling import one_line, printable
from parallel_arm.runtime.comm import Comm
from parallel_arm.runtime.progress import ProgressDisplay
from parallel_arm.runtime.spill import write_at

if TYPE_CHECKING:
    from parallel_arm.model.transactions import Transactions
    from parallel_arm.pipeline.output.outcome import Outcome
    from parallel_arm.runtime.context import RunContext


class Terminal:
    BEST_RULES, TOP_SETS = 20, 100

    def __init__(self, comm: Comm, outputs: Iterable[str | None] = ()) -> None:
        self.progress = ProgressDisplay(comm.is_root)
        self._speaks = comm.is_root
        # Results on standard output must not be mixed with the summary.
        taken = any(descriptor_named(path) == 1 for path in outputs)
        self._stream = sys.stderr if taken else sys.stdout
        if comm.is_root:
            log.show = self._remark

    def _remark(self, text: str) -> None:
        self.progress.clear()
        with contextlib.suppress(OSError):
            sys.stderr.write(f"parallel-arm: {printable(text)}\n")

    def say(self, *lines: str) -> None:
        self.say_all(lines)

    def say_all(self, lines: Iterable[str]) -> None:
        text = "".join(f"{one_line(line)}\n" for line in lines)
        self.write(text.encode(self._stream.encoding, "backslashreplace"))

    def write(self, data: Any) -> None:
        if self._speaks:
            self.progress.clear()
            try:
                write_at(self._stream.fileno(), data, None)
            except BrokenPipeError:
                self._speaks = False  # the reader has seen enough, as with `| head`
            except OSError as error:
                raise LimitError(f"cannot print: {error.strerror}.") from None

    def show_data(self, context: "RunContext", transactions: "Transactions") -> None:
        from parallel_arm.cli.listings import write_data

        self.say("Data:")
        write_data(context.comm, transactions, self.write)
        self.say("")

    def conclude(self, outcome: "Outcome", query: Query, show: set[str], verbose: bool) -> None:
        from parallel_arm.cli import summary

        if not self._speaks:
            return
        for note in outcome.stats["input"]["notes"]:
            log.warning(note)
        self.say_all(summary.overview(outcome, query, "size" in show))
        if verbose:
            self.say("", *summary.pass_table(outcome.stats))
        if show & {"tree", "itemsets", "rules"}:
            from parallel_arm.cli import listings

            for name, title in (("tree", "T-tree"), ("itemsets", "Itemsets"), ("rules", "Rules")):
                if name in show:
                    self.say("", f"{title}:")
                    getattr(listings, f"write_{name}")(outcome, query, self.write)
        if outcome.first_itemsets:
            self.say("", *summary.top_sets(outcome))
        if outcome.rule_summary and outcome.rule_summary.total and "rules" not in show:
            self.say("", *summary.best_rules(outcome, query))
