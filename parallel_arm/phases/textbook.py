"""Apriori-T's counters of a whole run, which `--textbook` reports."""

import numpy as np

from parallel_arm.catalogue import Catalogue
from parallel_arm.strategies.job import Job
from parallel_arm.ttree.textbook import storage_bytes


def textbook_counters(job: Job, tree: Catalogue) -> dict[str, int]:
    """Return the nodes, updates and storage over all ranks. This is collective."""
    comm = job.comm
    levels = comm.allreduce(np.array([job.site.meter.candidates.get(k, 0.0) for k in range(256)]))
    last_level = int(np.flatnonzero(levels).max(initial=1))
    pieces = tree.pieces(comm.is_root)
    return {
        "nodes": round(levels.sum()),
        "updates": int(job.top.counts.sum()) + job.pairs_in_rows + comm.sum(job.updates),
        "storage_bytes": comm.from_root(lambda: storage_bytes(pieces, job.branches, last_level)),
    }
