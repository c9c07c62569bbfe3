"""Sort all ranks' rules: a sample sort, whose runs may be in scratch files.

Each rank sorts its rules in runs. A sample of all runs gives splitters, which cut the order into
buckets that fit the budget. In each round every worker is sent one bucket, merges it and writes it.
"""

from collections.abc import Iterable, Iterator

import numpy as np

from parallel_arm.pipeline.output.sinks import Sink, slice_of
from parallel_arm.rules.batch import Rules
from parallel_arm.rules.ordering import ascending
from parallel_arm.rules.ranking import Ranking
from parallel_arm.rules.records import Records, pack_rules
from parallel_arm.runtime.arrays import joined, offsets_of, ranges_of
from parallel_arm.runtime.context import RunContext
from parallel_arm.runtime.kernels import I32, I64
from parallel_arm.runtime.memory import MB
from parallel_arm.runtime.spill import Stored
from parallel_arm.writers.forecast import SORTING

_BUCKET_BYTES = 12 * MB
"""Merging a bucket takes about five times as much."""
_RUNS_A_BUCKET = 3
"""Runs are smaller, so that sorting one is a small step among the slices that ranks even out."""
_LEAST_BUCKET = 1 << 13
_SAMPLES_A_BUCKET = 256
_BATCH = 1 << 14
_BYTES_A_RANKED_RULE = 2048


class RuleSort:
    def __init__(
        self, context: RunContext, measure: str, limit: int | None, transactions: int
    ) -> None:
        """Only the first `limit` rules are wanted."""
        self._context, self._measure, self._transactions = context, measure, transactions
        self._limit = limit
        self._words = min(_BUCKET_BYTES, context.budget.room // 32) // 4
        self._top = None
        if limit and limit * _BYTES_A_RANKED_RULE < context.budget.room:
            self._top = Ranking(measure, limit, transactions)
        self._pending: list[I32] = []
        self._pending_words = self._rules = 0
        self.runs: list[Stored] = []

    def add(self, rules: Rules, places: I64) -> None:
        if self._top:
            self._top.add(rules, places)
            return
        self._pending.append(pack_rules(rules, places))
        self._pending_words += self._pending[-1].size
        if self._pending_words * _RUNS_A_BUCKET >= self._words:
            self.end_run()

    def end_run(self) -> None:
        """Put all rules so far into `runs`."""
        if self._top:
            self._add_best(Records.of(pack_rules(*self._top.hand_over())))
        else:
            records = Records.of(joined(self._pending, np.int32))
            self._pending, self._pending_words = [], 0
            best = self._sorted(records).take(np.s_[: self._limit])
            self._add_run(best.packed(), best.size)

    def adopt(self, runs: Iterable[Stored]) -> None:
        """Take runs that are sorted already."""
        for run in runs:
            self.runs.append(run)
            self._rules += Records.of(run.get()).size

    def write(self, sinks: list[Sink[Rules]], workers: int, written: int) -> Iterator[int]:
        """Send on the rules after the first `written`. This is collective.

        After each round, yield how many have been written.
        """
        comm = self._context.comm
        self.end_run()
        own = [self._rules, sum(run.size for run in self.runs)]
        total, words = comm.allreduce(np.array(own)).tolist()
        wanted = min(total, self._limit or total)
        if written >= wanted:
            return
        splitters = self._splitters(total, wanted, max(1, self._words * total // words), workers)
        sizes = np.zeros(len(splitters) + 1, np.int64)
        bounds = [self._bounds(run, splitters, sizes) for run in self.runs]
        starts = offsets_of(comm.allreduce(sizes))
        begin, end = np.searchsorted(starts, [written + 1, wanted]).tolist()
        for first in range(begin - 1, end, workers):
            last = min(first + workers, end)
            bucket = self._exchange([bound.get(first, last + 1) for bound in bounds])
            if bucket.size:
                start = int(starts[first + comm.rank])
                due = self._sorted(bucket).take(np.s_[max(written - start, 0) : wanted - start])
                with slice_of(sinks, comm.rank):
                    self._send(due, sinks)
                del due
            del bucket
            for sink in sinks:
                sink.end_round(comm.size)
            yield min(int(starts[last]), wanted)

    def _add_run(self, words: I32, rules: int) -> None:
        if rules:
            self.runs.append(self._context.spill.put(words))
            self._rules += rules

    def _add_best(self, records: Records) -> None:
        """Keep rules that are in order, in runs that each fit a message."""
        edges = np.append(records.starts, records.words.size)
        for first, last in ranges_of(np.diff(edges), self._words):
            self._add_run(records.words[edges[first] : edges[last]], last - first)

    def _keys(self, records: Records) -> I64:
        return records.keys(self._measure, self._transactions)

    def _sorted(self, records: Records) -> Records:
        self._context.meter.tick()
        return records.take(ascending(self._keys(records)))

    def _splitters(self, total: int, wanted: int, most: int, workers: int) -> I64:
        """Return keys that cut the wanted rules into whole rounds of buckets of up to `most`."""
        comm = self._context.comm
        rounds = -(-wanted // (most * workers))
        buckets = max(min(rounds * workers, wanted // _LEAST_BUCKET), -(-wanted // most))
        # Where few of the rules are wanted, a full sample of them would be a vast one of all.
        spacing = max(1, min(most, max(wanted, total // 8) // buckets) // _SAMPLES_A_BUCKET)
        self._context.budget.require(192 * (total // spacing), SORTING)
        # Runs are alike, so samples from the same places in all of them would come in clumps.
        phases, own = np.random.default_rng(comm.rank).integers(spacing, size=len(self.runs)), []
        for run, phase in zip(self.runs, phases.tolist(), strict=True):
            own.append(self._keys(Records.of(run.get()).take(np.s_[phase::spacing])).ravel())
        width = self._keys(Records.of(np.empty(0, np.int32))).shape[1]
        samples = joined(comm.allgather_arrays(joined(own, np.int64)), np.int64).reshape(-1, width)
        # The last wanted rule is known only roughly, so those after it need buckets too.
        edge = len(samples) * wanted // total
        chosen = np.append(
            np.arange(1, buckets) * edge // buckets,
            np.arange(edge, len(samples), max(1, edge // buckets)),
        )
        return samples[ascending(samples)[chosen]] if len(samples) else samples

    def _bounds(self, run: Stored, splitters: I64, sizes: I64) -> Stored:
        """Return the words at which a run's buckets begin, and add their rules to `sizes`."""
        self._context.meter.tick()
        records = Records.of(run.get())
        merged = ascending(np.concatenate([splitters, self._keys(records)]))
        before = np.flatnonzero(merged < len(splitters)) - np.arange(len(splitters))
        cuts = np.concatenate([[0], before, [records.size]])
        sizes += np.diff(cuts)
        return self._context.spill.put(np.append(records.starts, run.size)[cuts])

    def _exchange(self, bounds: list[I64]) -> Records:
        """Send each run's part of the round's buckets to their ranks, and return this rank's.

        One rank may have most of them, so it sends from only a few runs at a time.
        """
        comm, arrived = self._context.comm, []
        loads = ranges_of([bound[-1] - bound[0] for bound in bounds], 2 * self._words)
        for first, last in comm.in_step(loads, len(loads), (0, 0)):
            parts: list[list[I32]] = [[] for _ in range(comm.size)]
            for run, bound in zip(self.runs[first:last], bounds[first:last], strict=True):
                words, cuts = run.get(int(bound[0]), int(bound[-1])), (bound - bound[0]).tolist()
                for rank in np.flatnonzero(np.diff(bound)).tolist():
                    parts[rank].append(words[cuts[rank] : cuts[rank + 1]])
            arrived += comm.alltoall_arrays([joined(part, np.int32) for part in parts])
        return Records.of(joined(arrived, np.int32))

    def _send(self, records: Records, sinks: list[Sink[Rules]]) -> None:
        for start in range(0, records.size, _BATCH):
            self._context.comm.poll()
            rules = records.take(np.s_[start : start + _BATCH]).rules()
            for sink in sinks:
                sink.add(rules)
