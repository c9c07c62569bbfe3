"""Measure where each rank's time and traffic go, by phase and by pass."""

import time
from collections import defaultdict
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

from parallel_arm.runtime.comm import Comm
from parallel_arm.runtime.kernels import F64
from parallel_arm.runtime.memory import Budget, peak_resident_bytes
from parallel_arm.runtime.provenance import provenance

STATS_VERSION = 2
_LOOK_SECONDS = 0.01

Progress = Callable[[str, float | None], None]
"""Hears the name of a step, and the share of it that is done, if that is known."""


_FIELDS = (
    "candidates", "compute_seconds", "wait_seconds", "communication_seconds", "cpu_seconds",
    "bytes_sent", "bytes_received", "collectives", "messages", "link_bytes", "steal_requests",
    "peak_rss_bytes",
)  # fmt: skip
"""What is known of one rank in one pass or phase."""
_CANDIDATES, _PEAK = 0, len(_FIELDS) - 1
_FORMULAS = {
    "messages": "for MPI's own collectives, what their usual algorithm needs",
    "link_bytes": "for MPI's own collectives, what their usual algorithm needs",
    "candidates": "where pairs or nodes are counted in lists, every sibling, met or not",
}


class Meter:
    """Charges all that a rank does to the current account: a pass's number or a phase's name."""

    def __init__(self, comm: Comm, budget: Budget, progress: Progress | None = None) -> None:
        self.accounts: dict[int | str, F64] = defaultdict(lambda: np.zeros(len(_FIELDS)))
        self.candidates: dict[int, float] = defaultdict(float)
        """This rank's part of each pass's distinct candidates."""
        self.done: float | None = None
        """The share of the current step that is done, if that is known."""
        self._comm, self._budget, self._progress = comm, budget, progress
        self._step, self._next_look = "", 0.0
        self._current: int | str = "setup"
        self._mark = self._now()

    def switch(self, account: int | str) -> None:
        before, self._mark = self._mark, self._now()
        spent = self.accounts[self._current]
        spent += self._mark - before
        spent[_PEAK] = peak = peak_resident_bytes()
        self._budget.check_kept(self._name(), peak)
        if isinstance(account, str) or isinstance(self._current, str):
            self._step, self.done = "", None
        self._current = account

    def hold(self, level: int, candidates: int, copies: int = 1) -> None:
        """Note candidates that this rank counts, as do `copies - 1` other ranks."""
        self.accounts[level][_CANDIDATES] += int(candidates)
        self.candidates[level] += candidates / copies

    def hold_each(self, candidates: Iterable[int]) -> None:
        """Note the candidates of each size from 0 on, which no other rank counted."""
        for level, number in enumerate(candidates):
            if number:
                self.hold(level, number)

    def forget_candidates(self) -> None:
        """Begin another tree. The time spent on the last one still counts."""
        self.candidates.clear()
        for account in self.accounts.values():
            account[_CANDIDATES] = 0

    def tick(self, step: str = "", done: float | None = None) -> None:
        """Report progress. This is also where a signal, or a rank's failure, takes effect."""
        self._comm.poll()
        if step:
            self._step, self.done = step, done
        if self._budget.is_strict and (now := time.monotonic()) >= self._next_look:
            self._next_look = now + _LOOK_SECONDS
            self._budget.check_kept(self._name(), peak_resident_bytes())
        if self._progress and self._comm.is_root:
            self._progress(self._step or self._name(), self.done)

    def _name(self) -> str:
        return self._current if isinstance(self._current, str) else f"pass {self._current}"

    def record(self, frequent: list[int], everywhere: bool = True) -> dict[str, Any]:
        """Collect every rank's accounts in the form of the stats file, on rank 0 or `everywhere`.

        This is collective. Otherwise a rank gets a record of itself alone.
        """
        self.switch(self._current)
        comm, phases = self._comm, [name for name in self.accounts if isinstance(name, str)]
        deepest = max([len(frequent), *(k for k, number in self.candidates.items() if number)])
        levels = range(1, comm.allreduce(np.array([deepest]), largest=True)[0] + 1)
        seconds: dict[str, float] = defaultdict(float)
        for name, spent in self.accounts.items():
            is_mining = isinstance(name, int) or name == "redistribute"
            seconds["mine" if is_mining else str(name)] += float(spent[1:4].sum())
        phases, seconds = comm.bcast((phases, dict(seconds)))
        candidates = comm.allreduce(np.array([self.candidates[k] for k in levels], float))
        own = np.concatenate([self.accounts[name] for name in (*levels, *phases)])
        ranks = (comm.allgather_arrays if everywhere else comm.gather_arrays)(own)
        table = np.reshape(ranks or [own], (len(ranks) or 1, -1, len(_FIELDS)))

        def per_rank(step: int) -> list[dict[str, Any]]:
            return [
                {
                    name: v if "seconds" in name else int(v)
                    for name, v in zip(_FIELDS, row, strict=True)
                }
                for row in table[:, step].tolist()
            ]

        return {
            "seconds": {**seconds, "total": sum(seconds.values())},
            "peak_rss_bytes": table[:, :, _PEAK].max(axis=1).astype(int).tolist(),
            "passes": [
                {
                    "k": k,
                    "candidates": round(candidates[k - 1]),
                    "frequent": frequent[k - 1] if k <= len(frequent) else 0,
                    "per_rank": per_rank(k - 1),
                }
                for k in levels
            ],
            "phases": [
                {"name": name, "per_rank": per_rank(at)}
                for at, name in enumerate(phases, len(levels))
            ],
            "formulas": _FORMULAS,
            "run": provenance(comm),
        }

    def _now(self) -> F64:
        pace = self._comm.pace
        totals = {**vars(pace.traffic), "cpu_seconds": pace.cpu_seconds()}
        totals["compute_seconds"] = (
            time.perf_counter() - totals["wait_seconds"] - totals["communication_seconds"]
        )
        return np.array([totals.get(name, 0) for name in _FIELDS], float)
