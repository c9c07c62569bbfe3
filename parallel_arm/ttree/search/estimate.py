"""Estimate the work in each open node's subtree, to share it out evenly."""

import math

import numpy as np

from parallel_arm.model import tuning
from parallel_arm.model.parameters import SearchParameters
from parallel_arm.runtime.kernels import F64, I32, kernel
from parallel_arm.runtime.kernels.machine import LANES
from parallel_arm.ttree.storage.frontier import Frontier
from parallel_arm.ttree.storage.groups import BRANCH, COUNT, DEPTH, SIZE, SUPPORT, member

_BINS = 32


def estimate_work(frontier: Frontier, branch_counts: I32, params: SearchParameters) -> F64:
    """Return the vectors that each open node's subtree will count, if items were independent."""
    work = np.empty(frontier.nodes)
    _estimate(frontier, branch_counts, params, np.empty(_BINS), work)
    return work


@kernel
def _estimate(
    frontier: Frontier, branch_counts: I32, params: SearchParameters, ways: F64, work: F64
) -> None:
    """Adding an item uses up some of a node's margin over the threshold, on a log scale.

    `ways[b]` is the number of sets of earlier siblings that use up at most `b` bins of it.
    """
    groups, current, seen = frontier.groups, -1, 0
    for node in range(work.size):
        group, position = frontier.group[node], frontier.position[node]
        if group != current:
            current, seen = group, 0
            for level in range(_BINS):
                ways[level] = 1.0
        count = groups[group + COUNT]
        scale = (_BINS - 1) / max(math.log(count / params.min_count), 1e-9)
        while seen < position:
            cost = int(scale * math.log(count / groups[member(group, seen) + SUPPORT]) + 0.5)
            for level in range(_BINS - 1, cost - 1, -1):
                ways[level] = min(ways[level] + ways[level - cost], 1e15)
            seen += 1
        margin = scale * math.log(groups[member(group, position) + SUPPORT] / params.min_count)
        nodes = ways[min(int(margin), _BINS - 1)]
        if params.max_length - groups[group + DEPTH] < 8:
            nodes = min(nodes, (1.0 + position) ** (params.max_length - groups[group + DEPTH] - 2))
        width = groups[group + SIZE] if params.target.guards else position
        each = tuning.CANDIDATE_VECTORS + branch_counts[groups[group + BRANCH]] / (64 * LANES)
        work[node] = nodes * tuning.NODE_VECTORS + (width + 2 * nodes) * each
