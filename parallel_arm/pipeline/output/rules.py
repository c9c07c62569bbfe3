"""Generate the rules: rank 0 alone for a small job, and with slices assigned for a large one."""

from collections import Counter
from collections.abc import Callable, Iterator
from fractions import Fraction
from typing import TYPE_CHECKING

import numpy as np

from parallel_arm import log
from parallel_arm.errors import FEWER_RULES, TooManyResults
from parallel_arm.global_tree.shared_index import build_shared_index
from parallel_arm.model.items import Items
from parallel_arm.model.options import Options, Query
from parallel_arm.model.parameters import UNLIMITED
from parallel_arm.model.thresholds import format_count
from parallel_arm.pipeline.output.bookmark import Bookmark, StepState
from parallel_arm.pipeline.output.outcome import RuleSummary
from parallel_arm.pipeline.output.rounds import Position, Rounds
from parallel_arm.pipeline.output.rule_tuples import SORTING, merge_rankings, offer, pack_rules
from parallel_arm.pipeline.search import Found
from parallel_arm.rules.batch import Rules
from parallel_arm.rules.filters import Significance, keep_good, splits
from parallel_arm.rules.generation import IN_ANTECEDENT, IN_CONSEQUENT, RuleGenerator, strong_rules
from parallel_arm.rules.ranking import Ranking
from parallel_arm.runtime.context import RunContext
from parallel_arm.runtime.kernels import I64
from parallel_arm.ttree.listing.itemsets import Itemsets, Lister, Part
from parallel_arm.writers.forecast import Forecast
from parallel_arm.writers.sinks import Sink, check_total

if TYPE_CHECKING:
    from parallel_arm.pipeline.output.sorting import RuleSort

_SMALL_JOB, _SLICE = 1 << 16, 1 << 19
"""In candidate rules. The second is a worker's in the first round."""
_SAMPLED_JOB = 1 << 28
"""For each worker."""
_SAMPLES, _DRAWS_A_SAMPLE = 16, 8
_PLACE_BITS = 34
"""A rule's place is its slice's number, and in these bits its own within the slice."""


class RulePhase:
    def __init__(
        self,
        context: RunContext,
        found: Found,
        options: Options,
        distinct_items: int,
    ) -> None:
        query, execution, by_length = options.query, options.execution, found.results.by_length
        self._context, self._found, self._query = context, found, query
        self._options, self._distinct_items = options, distinct_items
        self._limit, self._sinks = execution.max_results, list[Sink]()
        work = sum(n * splits(size, query.max_consequent) for size, n in enumerate(by_length, 1))
        most_workers = 1 if work < _SMALL_JOB else execution.rule_ranks or UNLIMITED
        self._workers = min(most_workers, context.comm.size)
        self._work = work
        self._significance = None
        if query.significant:
            self._significance = Significance(query, distinct_items, len(by_length))
        self._rounds = Rounds(context, found.results, self._workers, execution.is_dynamic)
        self._strong = self._kept = self._itemsets = 0
        self._nearest_miss, self._is_survey = Fraction(0), False
        self._ranking: Ranking | None = None
        self._sort: RuleSort | None = None
        self._thinning = None
        if query.is_thinned:
            from parallel_arm.pipeline.output.thinning import Thinning

            self._thinning = Thinning(context, query, found.items)
        self._takers: list[Callable[[Rules, I64], object]] = []
        """They get the rules that are kept, with their places, in any order."""

    def survey(self, use: Callable[[Rules], object]) -> tuple[int, int]:
        """Pass on this rank's rules, all of them and in any order. This is collective.

        Return how many rules of all ranks were strong, and how many were kept.
        """
        self._refuse(_certain_rules(self._found.results.nodes, self._query), "at least ")
        self._takers, self._is_survey = [lambda rules, places: use(rules)], True
        self._make([], Position(), Bookmark(self._context, None, "rules", [], []))
        strong, kept, *_ = self._tally()
        return strong, kept

    def run(self, sinks: list[Sink], best: int | None, bookmark: Bookmark) -> RuleSummary:
        """Send the rules to the sinks, and rank the `best` few, or all. This is collective."""
        query, found, self._sinks = self._query, self._found, sinks
        self._refuse(_certain_rules(found.results.nodes, query), "at least ")
        measure, top = query.ranking, query.top_rules
        if best != 0:
            limit = min(filter(None, (best, top)), default=None)
            self._ranking = Ranking(measure, limit, found.items.transactions, self._check_size)
        if sinks and query.is_ranked:
            from parallel_arm.pipeline.output.sorting import RuleSort

            self._sort = RuleSort(self._context, measure, top, found.items.transactions)
        self._takers = [keeper.add for keeper in (self._ranking, self._sort) if keeper]
        saved = self._resume(bookmark)

        position = self._make([] if self._sort else sinks, saved.position, bookmark)
        strong, kept, *nearest_miss = self._tally()
        self._refuse(strong, "")
        kept = min(kept, top or kept)
        self._check_room(kept)

        if self._sort:
            forecast = self._forecast(bookmark)
            for written in self._sort.write(sinks, self._workers, saved.written):
                self._context.meter.tick("sorting", written / kept)
                forecast.update(f"writing {kept:,} sorted rules", written / kept)
                if bookmark.is_due(written == kept):
                    self._save(bookmark, position, written)
        tests = self._significance.tests if self._significance else None
        return RuleSummary(kept, self._best()[0], strong, Fraction(*nearest_miss), tests)

    def _make(self, sinks: list[Sink], position: Position, bookmark: Bookmark) -> Position:
        comm, total = self._context.comm, self._found.results.total
        if position.lines < total:
            position = self._generate(sinks, position, bookmark)
        check_total(comm, "itemsets were split into rules", self._itemsets, total)
        for rules, places in self._thinning.drain(self._survey_unthinned) if self._thinning else ():
            self._keep(rules, places)
        return position

    def _survey_unthinned(self, use: Callable[[Rules], object]) -> None:
        options = self._options._replace(query=self._query._replace(diverse=False))
        RulePhase(self._context, self._found, options, self._distinct_items).survey(use)

    def _keep(self, rules: Rules, places: I64) -> None:
        self._kept += rules.size
        self._check_room(self._kept, "at least ")
        for take in self._takers:
            take(rules, places)

    def _generate(self, sinks: list[Sink], position: Position, bookmark: Bookmark) -> Position:
        context, found, query, items = self._context, self._found, self._query, self._found.items
        index = found.known_index = found.known_index or build_shared_index(found.tree.local)
        generator = RuleGenerator(
            index,
            query.confidence,
            min(query.max_consequent or UNLIMITED, UNLIMITED),
            _sides(items, query),
            min(query.max_antecedent or UNLIMITED, UNLIMITED),
        )
        lister = Lister(len(items.labels), found.results.local.counter.lengths)
        work, expected, total = self._work, 0.0, found.results.total
        if work > _SAMPLED_JOB * self._workers:
            expected = self._estimate(generator, lister)
            work = min(work, int(expected) + total * len(found.results.by_length))
        forecast, place = self._forecast(bookmark), 0
        keep = self._thinning.add if self._thinning else self._keep

        def make(number: int, parts: Iterator[Part]) -> None:
            nonlocal place
            place = number << _PLACE_BITS
            for part in parts:
                lister.list(*part, split)

        def split(batch: Itemsets) -> None:
            generator.generate(batch, use)
            self._itemsets += batch.counts.size

        def use(rules: Rules) -> None:
            nonlocal place
            context.comm.poll()
            self._strong += rules.size
            self._refuse(max(self._strong, generator.implied_rules), "at least ")
            rules = keep_good(rules, query, items.transactions, index, self._significance)
            for sink in sinks:
                sink.add(rules)
            keep(rules, np.arange(place, place + rules.size))
            place += rules.size

        lines, start = min(_SLICE * total / max(work, 1), _SLICE), position
        for position in self._rounds.run(start, lines, sinks, make):
            self._nearest_miss = max(self._nearest_miss, generator.nearest_miss)
            strong, done = context.comm.sum(self._strong), position.lines / total
            self._refuse(strong, "at least ")
            context.meter.tick("rules", done)
            if strong < expected:
                forecast.update(f"making about {_rounded(expected)} rules", strong / expected)
            else:
                forecast.update(f"making over {_rounded(strong)} rules", done)
            if bookmark.is_due(position.lines == total):
                self._save(bookmark, position, 0)
        return position

    def _forecast(self, bookmark: Bookmark) -> Forecast:
        file = self._sinks[0].file if self._sinks else None
        return Forecast(self._context, FEWER_RULES, file, is_resumed=bool(bookmark.resumed_lines))

    def _check_room(self, kept: int, bound: str = "") -> None:
        for sink in self._sinks:
            sink.expect(min(kept, self._query.top_rules or kept), bound)

    def _tally(self) -> list[int]:
        """Return all ranks' strong and kept rules, and the two terms of their nearest miss."""
        comm, miss = self._context.comm, self._nearest_miss
        terms = np.stack(comm.allgather_arrays(np.array(miss.as_integer_ratio())))
        nearest = terms[np.argmax(terms[:, 0] / terms[:, 1])]
        return [*comm.allreduce(np.array([self._strong, self._kept])).tolist(), *nearest.tolist()]

    def _best(self) -> tuple[Rules, I64]:
        """Return the best of all ranks' rules on rank 0, and none elsewhere."""
        if not self._ranking:
            return Rules.join([]), np.empty(0, np.int64)
        if self._ranking.limit is None:  # so that it is refused before it is sent
            self._check_size(self._context.comm.sum(self._ranking.needed_bytes))
        merge_rankings(self._context.comm, self._ranking)
        return self._ranking.best()

    def _save(self, bookmark: Bookmark, position: Position, written: int) -> None:
        runs = self._sort.runs() if self._sort else []
        bookmark.save(StepState(position, written, self._tally(), pack_rules(*self._best()), runs))

    def _resume(self, bookmark: Bookmark) -> StepState:
        """Rank 0 takes over the figures of all the ranks that an earlier run had."""
        saved = bookmark.resume()
        if saved.tally and self._context.comm.is_root:
            self._strong, self._kept, *nearest_miss = saved.tally
            self._itemsets, self._nearest_miss = saved.position.lines, Fraction(*nearest_miss)
        if self._ranking:
            offer(self._ranking, saved.best)
        if self._sort:
            for run in saved.runs:
                self._sort.adopt(run)
        return saved

    def _estimate(self, generator: RuleGenerator, lister: Lister) -> float:
        """Return the expected number of strong rules, unless they all but surely pass the limit.

        A sample's estimate is twice too high with a chance of at most a half, by Markov's
        inequality. So all of them are with a chance of at most one in 65,536.
        """
        results, estimates = self._found.results, np.zeros(_SAMPLES)
        for number, part in self._rounds.sample(_SAMPLES * _DRAWS_A_SAMPLE):
            drawn: list[Itemsets] = []
            lister.list(*part, drawn.append)
            estimates[number % _SAMPLES] += strong_rules(generator, drawn[0])
        self._context.comm.allreduce(estimates)
        estimates *= results.total / _DRAWS_A_SAMPLE
        expected, least = float(estimates.mean()), float(estimates.min()) / 2
        if least > self._limit:
            raise self._too_many(f"by a sample, about {_rounded(expected)}")
        if expected > self._limit and self._context.comm.is_root and not self._is_survey:
            log.warning("the rules will likely be refused, as more than --max-results")
        return expected

    def _check_size(self, size: int) -> None:
        self._context.budget.require(size, SORTING)

    def _refuse(self, count: int, bound: str) -> None:
        if count > self._limit:
            raise self._too_many(f"{bound}{format_count(count)}")

    def _too_many(self, number: str) -> TooManyResults:
        return TooManyResults(
            f"{number} rules reach the confidence, more than --max-results ({self._limit:,}). "
            f"{FEWER_RULES}"
        )


def _rounded(number: float) -> str:
    return format_count(int(float(f"{number:.2g}")))


def _sides(items: Items, query: Query) -> np.ndarray:
    sides = np.zeros(len(items.labels), np.uint8)
    for names, side in ((query.antecedent, IN_ANTECEDENT), (query.consequent, IN_CONSEQUENT)):
        sides += items.marks(names) * side if names else side
    return sides


def _certain_rules(nodes: Counter[tuple[int, int]], query: Query) -> int:
    """Count the rules whose consequents are perfect extensions, which hold for sure."""
    if (
        query.max_consequent
        or query.max_antecedent
        or query.max_length
        or query.min_length > 2
        or query.antecedent
        or query.consequent
    ):
        return 0
    return sum(
        number * (3**optional - 2**optional - (0 if fixed else 2**optional - 1))
        for (fixed, optional), number in nodes.items()
    )
