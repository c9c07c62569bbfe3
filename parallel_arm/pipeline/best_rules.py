"""Find the support that the best K rules need, by support or by leverage.

Each rule gives a *lower bound* on the count of any rule that ranks before it: the measure's
`least_count`. The search goes down until K rules have their bounds within its reach. The K-th
highest bound is the threshold, however the search got there.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from parallel_arm import log
from parallel_arm.errors import LimitError, TooManyResults
from parallel_arm.global_tree.merge import GlobalTree
from parallel_arm.model.measures import RANKINGS
from parallel_arm.model.options import Options
from parallel_arm.model.thresholds import percent
from parallel_arm.pipeline.output.rules import RulePhase
from parallel_arm.pipeline.search import Found, Search
from parallel_arm.pipeline.top.histogram import Histogram
from parallel_arm.rules.batch import Rules
from parallel_arm.runtime.arrays import joined
from parallel_arm.runtime.context import RunContext
from parallel_arm.runtime.kernels import I64
from parallel_arm.ttree.storage.entries import FLAG, count_of

_FIRST_SETS = 1000
_LEAST_GROWTH, _MOST_GROWTH = 3, 16
"""Of the number of sets: from one trial to the next, and from one tree to the next."""
_DENSE_ITEMS, _DENSE_SHARE = 14, 0.2
_CHEAP_RULES, _MANY_RULES = 1 << 20, 1 << 23
_TRIAL_RESULTS, _TRIALS_SHARE = 200_000_000, 50
"""A trial may have this many sets, and as many rules, which takes a core some seconds. Or it may
have that share of `--max-results`, if that is more."""


class Trial(NamedTuple):
    """What the rules at some count showed."""

    min_count: int
    sets: int
    strong: int
    kept: int
    bound: int
    """The K-th highest, or 0 if there are fewer rules."""
    within_bound: int
    """How many rules have that bound or a higher one."""


class RuleSearch:
    """Every method is collective."""

    def __init__(self, context: RunContext, search: Search, options: Options) -> None:
        most = options.execution.max_results
        self._most = min(most, max(_TRIAL_RESULTS, most // _TRIALS_SHARE))
        execution = options.execution._replace(max_results=self._most)
        self._context, self._search = context, search
        self._options = options._replace(execution=execution)
        self._wanted = options.query.top_rules or 1
        self.last: Trial | None = None

    def run(self) -> Found:
        """Return the sets that a run would find if it were told the right support."""
        with self._context.comm.attempt(LimitError) as attempt:
            found = self.descend()
        if attempt.error:
            raise self._refusal(attempt.error)
        assert found
        return found

    def descend(self, floor: int = 1, most_sets: float = np.inf) -> Found | None:
        """Go down at most to `floor`. Give up after a trial with more than `most_sets`."""
        size = _FIRST_SETS
        found = self._search.under(self._search.threshold(size, floor, self._start()))
        while True:
            count = max(floor, self._count_of_set(found, size), self._lowest_count(found))
            if self.last and count >= self.last.min_count:
                raise TooManyResults
            trial = self.last = self._try(found, count)
            floor = max(floor, trial.bound)
            if floor >= count:
                return raised(found, floor)
            if trial.sets > most_sets:
                return None
            if trial.strong > _MANY_RULES and self._context.comm.is_root:
                log.warning(f"the search for the best rules goes on. {self._so_far(trial)}")
            size = max(trial.sets * _LEAST_GROWTH, _FIRST_SETS)
            if count == found.min_count:
                wanted = max(int(trial.sets * self._growth(trial)), size)
                threshold = self._search.threshold(wanted, floor, count)
                threshold.accepts(found.results)
                del found  # or the next search would run beside this tree and its index
                found = self._search.under(threshold)

    def _start(self) -> int:
        """On dense data, a few items make enough sets. Otherwise return 0, for the usual start."""
        counts = self._search.counts
        count = counts.highest(_DENSE_ITEMS)
        return count if count >= _DENSE_SHARE * counts.size.transactions else 0

    def _count_of_set(self, found: Found, place: int) -> int:
        if found.results.total <= place:
            return found.min_count
        histogram = Histogram(found.results.local, found.min_count)
        return histogram.count_in_place(self._context.comm, place)[0]

    def _lowest_count(self, found: Found) -> int:
        """Return the lowest count in a tree at which a trial has few enough sets."""
        is_small = found.results.total <= self._most
        return found.min_count if is_small else self._count_of_set(found, self._most + 1) + 1

    def _growth(self, trial: Trial) -> float:
        """A tree costs a scan of the transactions, so stride out while rules are cheap.

        Once there are rules, their number tends to grow much faster than that of the sets.
        """
        growth = _CHEAP_RULES / max(trial.strong, 1)
        if 0 < trial.kept < self._wanted and not self._options.query.diverse:
            growth = min(growth, (1.5 * self._wanted / trial.kept) ** (1 / 3))
        return min(max(growth, _LEAST_GROWTH), _MOST_GROWTH)

    def _try(self, found: Found, count: int) -> Trial:
        context, options, tally = self._context, self._options, _Tally(self._wanted)
        context.meter.switch("rules")

        def note(rules: Rules) -> None:
            least_count = RANKINGS[options.query.ranking].least_count
            assert least_count
            tally.add(least_count(rules.counts_in(found.items.transactions)))

        part = raised(found, count)
        phase = RulePhase(context, part, options, self._search.counts.size.items)
        strong, kept = phase.survey(note)
        found.known_index = part.known_index
        whole = _Tally(self._wanted)
        whole.add(*(joined(context.comm.allgather_arrays(own), np.int64) for own in tally.arrays))
        return Trial(count, part.results.total, strong, kept, *whole.last())

    def _refusal(self, error: BaseException) -> LimitError:
        kind, reason, remedy = LimitError, str(error).partition(". ")[0].rstrip("."), ""
        if isinstance(error, TooManyResults):
            kind, remedy = TooManyResults, ", or raise --max-results"
            reason = f"its next trial has more than {self._most:,} sets or rules"
        known = f"{self._so_far(self.last)} Or" if self.last else "Give a support, or"
        return kind(
            f"the search for the best {self._wanted:,} rules does not fit: {reason}. {known} set "
            f"--max-length or --max-consequent{remedy}."
        )

    def _so_far(self, trial: Trial) -> str:
        """Say how far the search has got, and how far it would have to go."""

        def named(count: int) -> str:
            share = float(f"{count / self._search.counts.size.transactions:.2g}")
            return f"count {count:,} (about {percent(share)})"

        count, bound = trial.min_count, trial.bound
        goal = (
            f"To be sure of the best it may have to reach {named(bound)}, and --min-count {bound} "
            "gives them."
            if bound
            else f"For {self._wanted:,} it has to reach {named(count - 1)} or less."
        )
        return (
            f"Down to {named(count)} there are {trial.kept:,} rules; for the best of those, add "
            f"--min-count {count}. {goal}"
        )


class _Tally:
    """How many rules have each bound, as far down as some place."""

    def __init__(self, place: int) -> None:
        self._place = place
        self.arrays = np.empty(0, np.int64), np.empty(0, np.int64)
        """The distinct bounds, the highest first, and their numbers."""

    def add(self, bounds: I64, numbers: I64 | None = None) -> None:
        if numbers is None:
            bounds, numbers = np.unique(bounds[bounds >= self.last()[0]], return_counts=True)
        negated, which = np.unique(-np.append(self.arrays[0], bounds), return_inverse=True)
        sums = np.bincount(which, np.append(self.arrays[1], numbers)).astype(np.int64)
        end = np.searchsorted(np.cumsum(sums, dtype=float), float(self._place)) + 1
        self.arrays = -negated[:end], sums[:end]

    def last(self) -> tuple[int, int]:
        """Return the bound in the place or else 0, and how many rules have at least that."""
        total = int(self.arrays[1].sum())
        return int(self.arrays[0][-1]) if total >= self._place else 0, total


def raised(found: Found, min_count: int) -> Found:
    """Return the results at a higher count, in the same tree. This is collective."""
    if min_count == found.min_count:
        return replace(found)
    local = found.results.local
    chosen = local.fresh()
    for info in local.own():
        counts = count_of(chunk := local.get(info))
        is_below = (counts > 0) & (counts < min_count)
        chosen.add(info.unit, info.number, np.where(is_below, chunk & ~FLAG, chunk))
    return replace(found, min_count=min_count, results=GlobalTree.of(chosen))
