"""Say what runs at falling supports would give and cost, by making them without their files."""

import time
from collections.abc import Callable, Iterator
from fractions import Fraction
from itertools import count
from typing import NamedTuple

import numpy as np

from parallel_arm.errors import InputError, LimitError, TimeUp
from parallel_arm.model.options import Options
from parallel_arm.model.options.conflicts import check_rules_wanted
from parallel_arm.model.thresholds import min_count_of, percent
from parallel_arm.pipeline import item_patterns
from parallel_arm.pipeline.output.rules import RulePhase
from parallel_arm.pipeline.run import Run
from parallel_arm.pipeline.search import Found, Search
from parallel_arm.readers.inputs import Input
from parallel_arm.runtime.memory import peak_resident_bytes
from parallel_arm.writers.text import ItemsetText, RuleText


class Step(NamedTuple):
    support: float
    min_count: int
    itemsets: int
    rules: int | None
    seconds: float
    """With the reading, but without the disk."""
    memory_bytes: int
    """The peak of the largest rank."""
    file_bytes: int
    """Of the rules as CSV or, if there are to be none, of the itemsets as text."""


class Preview:
    """Every method is collective."""

    def __init__(self, run: Run, source: Input) -> None:
        """Read the transactions."""
        options, began = run.options, time.monotonic()
        _check_effects(options)
        run.open({}, source)
        self._context, transactions = run.context, run.read(source, options)
        query = options.query.folded() if options.reading.fold_case else options.query
        query, self.notes = item_patterns.resolve(run.context.comm, query, transactions, 1)
        self._options = options._replace(query=query)
        self._search = Search(run.context, transactions, self._options, None)
        self.description, self.size = run.described["description"], self._search.counts.size
        self._reading_seconds = time.monotonic() - began

    def run(self, seconds: float, use: Callable[[Step], object]) -> str | None:
        """Pass on each step that ends in time. Return why the next did not, if there is one."""
        comm, support = self._context.comm, Fraction(1)
        highest = self._search.counts.highest(2) or self._search.counts.highest(1)
        with comm.attempt(LimitError, seconds) as attempt:
            for support, min_count in _supports(self.size.transactions, highest):
                use(self._step(support, min_count))
        if isinstance(attempt.error, TimeUp):
            return f"The {seconds:g} s ran out at {percent(support)}. For more, raise --seconds."
        return f"At {percent(support)}, {attempt.error}" if attempt.error else None

    def _step(self, support: Fraction, min_count: int) -> Step:
        comm, began = self._context.comm, time.monotonic()
        found = self._search.at(min_count)
        rules, size = (
            (None, _text_bytes(found)) if self._options.query.no_rules else self._rules(found)
        )
        own = [time.monotonic() - began + self._reading_seconds, peak_resident_bytes()]
        seconds, peak = comm.allreduce(np.array(own), largest=True).tolist()
        return Step(float(support), min_count, found.results.total, rules, seconds, int(peak), size)

    def _rules(self, found: Found) -> tuple[int, int]:
        query, sizes = self._options.query, []
        self._context.meter.switch("rules")
        found.items = found.items.with_families() if query.diverse else found.items
        text = RuleText("csv", found.items, query, lambda lines: sizes.append(len(lines)))
        phase = RulePhase(self._context, found, self._options, self.size.items)
        _, kept = phase.survey(text.add)
        return kept, len(text.header) + self._context.comm.sum(sum(sizes))


def _check_effects(options: Options) -> None:
    query = options.query
    check_rules_wanted(query, options.execution)
    adds_column = query.rule_measures != query._replace(sort_by=None).rule_measures
    if query.sort_by and not (query.is_thinned or adds_column):
        raise InputError(
            f"--sort-by {query.sort_by} changes nothing in a preview, unless --diverse or "
            "--per-antecedent chooses by it. Leave it out."
        )


def _text_bytes(found: Found) -> int:
    text = ItemsetText("text", found.items, found.results.local.counter.lengths, len)
    return int(found.results.text_bytes(*text.sizes()))


def _supports(transactions: int, highest: int) -> Iterator[tuple[Fraction, int]]:
    """Yield round supports with distinct counts, from the first that is at most `highest` to 1."""
    last = highest + 1
    for decade in count(1):
        # Dense data changes fast at high supports.
        for digit in range(9, 0, -1) if decade == 1 else (5, 3, 2, 1):
            support = Fraction(digit, 10**decade)
            if (min_count := min_count_of(support, transactions)) < last:
                yield support, (last := min_count)
            if last <= 1:
                return
