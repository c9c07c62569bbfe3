"""Candidate Distribution under `--textbook`, where no rank can go on quite alone."""

import numpy as np

from parallel_arm.arrays import even_ranges
from parallel_arm.strategies import dealing
from parallel_arm.strategies.job import Job
from parallel_arm.strategies.tasks import (
    Planner,
)
from parallel_arm.ttree.frontier import Frontier
from parallel_arm.ttree.projection import Projection


def mine(job: Job, frontier: Frontier, projection: Projection) -> None:
    """The full subset test needs the other ranks' frequent sets, so exchange them each pass."""
    planner = Planner(job, frontier)
    shares = job.comm.from_root(lambda: even_ranges(planner.branch_work, job.comm.size))
    first, last = shares[job.comm.rank]
    matrices = dealing.redistribute(job, projection, [[s] for s in shares]).matrices(first, last)
    while frontier.nodes:
        level = job.level(frontier, projection.members)
        share = level.cut(*np.searchsorted(frontier.branches(), [first, last]).tolist())
        survivors = job.keep_frequent(share, job.count(share, [matrices]))
        frontier = Frontier.join(job.comm.allgather(survivors))
    if job.comm.is_root and job.pending.any():
        with job.forest.writing(planner.whole(0, job.branches).unit) as write:
            write(frontier.entries)
