"""A rank's memory budget: where it comes from, and how it is shared out."""

import functools
import os
import resource
import sys
from typing import NamedTuple

from parallel_arm.errors import LimitError

MB = 1 << 20
_LEAST_ROOM = 48 * MB


def format_bytes(size: float) -> str:
    """Format a size as `--memory` takes it."""
    return f"{size / (1 << 30):.1f}G" if size >= 1 << 30 else f"{-(-size // MB):.0f}M"


def peak_resident_bytes() -> int:
    """Return the most memory that this process has held."""
    # Linux's getrusage also counts what the parent held when it started this process.
    if peak := _status("VmHWM"):
        return peak
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return peak if sys.platform == "darwin" else peak * 1024


class Budget(NamedTuple):
    """What a rank may use: `limit` in all, of which `room` was free when the run began."""

    limit: int
    room: int
    is_strict: bool = False
    """Whether the user set the limit."""
    earlier_peak: int = 0

    @classmethod
    def measure(cls, limit: int | None, node_ranks: int) -> "Budget":
        """Take the user's limit on resident memory, or this rank's share of the node's."""
        if limit is None:
            limit = node_memory() * 9 // 10 // node_ranks
            # Libraries are resident in every rank but paid for once, so count private memory.
            return cls(limit, max(limit - _status("RssAnon"), _LEAST_ROOM))
        peak = peak_resident_bytes()
        budget = cls(limit, limit - (_status("VmRSS") or peak) - 24 * MB, True, peak)
        budget.require(_LEAST_ROOM, "starting up", share=1)
        return budget

    @property
    def resident(self) -> int:
        """The bytes of rows, bit matrices and finished tree that stay out of scratch files."""
        return self.room * 2 // 5

    def block(self, preferred: int) -> int:
        """Return the size of a working buffer, a few of which exist at once."""
        return min(preferred, self.room // 16)

    def check_kept(self, step: str, peak: int) -> None:
        """Stop a run that has gone past the user's limit, whatever its estimates said."""
        if self.is_strict and peak > self.limit:
            used = peak if peak > self.earlier_peak else _status("VmRSS")
            if used > self.limit:
                raise LimitError(
                    f"the step '{step}' took {format_bytes(used)} on a rank, but the budget is "
                    f"{format_bytes(self.limit)}. Raise --memory, or raise the support."
                )

    def require(self, size: int, purpose: str, share: float = 0.5, at_least: bool = False) -> None:
        """Refuse something that cannot be split, if it needs more than a share of the room."""
        if size > self.room * share:
            needed = self.limit - self.room + size / share
            raise LimitError(
                f"{purpose} needs {'more than' if at_least else 'about'} {format_bytes(needed)} a "
                f"rank, but the budget is {format_bytes(self.limit)}. Raise --memory, run fewer "
                "ranks on each node, or raise the support."
            )

    def require_shared(self, size: int, sharers: int, purpose: str, at_least: bool = False) -> None:
        """Do `require` for memory that several ranks map.

        The node pays for it once, but it is resident in each rank, as the user's limit counts.
        """
        self.require(size if self.is_strict else size // sharers, purpose, at_least=at_least)


def node_memory() -> int:
    """Return the least of the machine's memory, the cgroup's limit and SLURM's allocation."""
    limits = [os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE"), *_cgroup_limits()]
    per_node, per_cpu, cpus = (
        int(value) if (value := os.environ.get(f"SLURM_{name}", "")).isdigit() else 0
        for name in ("MEM_PER_NODE", "MEM_PER_CPU", "CPUS_ON_NODE")
    )
    return min(filter(None, [*limits, per_node * MB, per_cpu * cpus * MB]))


@functools.cache
def _cgroup_limits(root: str = "") -> list[int]:
    limits = []
    for line in _read(f"{root}/proc/self/cgroup").splitlines():
        _, controllers, group = line.split(":", 2)
        if controllers in ("", "memory"):
            name = "memory.limit_in_bytes" if controllers else "memory.max"
            parts = group.rstrip("/").split("/")
            for depth in range(len(parts), 0, -1):
                folder = "/".join(parts[:depth])
                limit = _read(f"{root}/sys/fs/cgroup/{controllers}{folder}/{name}").strip()
                limits += [int(limit)] if limit.isdigit() else []
    return limits


def _status(field: str) -> int:
    _, found, rest = _read("/proc/self/status").partition(f"\n{field}:")
    return int(rest.split(None, 1)[0]) * 1024 if found else 0


def _read(path: str) -> str:
    try:
        with open(path, "rb", buffering=0) as file:
            return os.fsdecode(file.read(1 << 16))
    except OSError:
        return ""
