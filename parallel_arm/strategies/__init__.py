"""The parallel algorithms. Each grows the same tree into the job's forest."""

from collections.abc import Callable

from parallel_arm.strategies import auto, candidate, count, data, hybrid
from parallel_arm.strategies.job import Job

STRATEGIES: dict[str, Callable[[Job], None]] = {
    "auto": auto.mine,
    "count": count.mine,
    "data": data.mine,
    "candidate": candidate.mine,
    "hybrid": hybrid.mine,
}
