"""Apriori-T's counters of a whole run, which `--textbook` reports."""

import numpy as np

from parallel_arm.global_tree.merge import GlobalTree
from parallel_arm.model.items import Items
from parallel_arm.strategies.steps.job import Job
from parallel_arm.ttree.search.textbook import storage_bytes
from parallel_arm.ttree.storage.entries import DEEPEST


def textbook_counters(
    job: Job, tree: GlobalTree, items: Items, form: str, unpruned: tuple[int, int] | None
) -> dict[str, int]:
    """Return the nodes, updates and storage over all ranks. This is collective.

    `unpruned` is the width and the total count of a top level that holds infrequent items too.
    """
    comm, candidates = job.comm, job.context.meter.candidates
    levels = comm.allreduce(np.array([candidates.get(k, 0.0) for k in range(DEEPEST + 1)]))
    last_level = int(np.flatnonzero(levels).max(initial=1))
    width, updates = unpruned or (job.branches, int(items.counts.sum()))
    numbers = np.array(items.labels, np.int64) if form == "given" else np.arange(job.branches) + 1
    chunks = tree.chunks(comm.is_root)
    return {
        "nodes": width + round(levels[2:].sum()),
        "updates": updates + job.problem.pairs_in_rows + comm.sum(job.notes.updates),
        "storage_bytes": comm.from_root(lambda: storage_bytes(chunks, numbers, width, last_level)),
    }
