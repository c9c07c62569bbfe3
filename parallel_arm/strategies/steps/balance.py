"""Even out skewed input, before the counting starts."""

import numpy as np

from parallel_arm.model import tuning
from parallel_arm.model.transactions import Rows, RowStore
from parallel_arm.runtime.context import RunContext


def rebalance(
    context: RunContext, rows: RowStore, pairs: list[int], bound: int, speed: int
) -> None:
    """Move blocks of rows from the ranks that have much to count, for their speed, to the others.

    Laid end to end, the surpluses fill the shortfalls in rank order.
    """
    comm = context.comm
    costs = np.array(pairs, np.int64) + [
        tuning.PAIRS_AN_ITEM * block.items.size for block in rows.blocks
    ]
    loads, speeds = np.array(comm.allgather_arrays(np.array([costs.sum(), speed], float))).T
    usual = np.sort(speeds)[comm.size // 2]
    speeds[(usual / tuning.SPEED_NOISE < speeds) & (speeds < usual * tuning.SPEED_NOISE)] = usual
    fair = loads.sum() * speeds / max(speeds.sum(), 1)
    if (loads <= tuning.TOLERATED_SKEW * fair).all():
        return
    surplus, shortfalls = np.maximum(loads - fair, 0), np.cumsum(np.maximum(fair - loads, 0))
    middles = np.cumsum(costs[::-1]) - costs[::-1] / 2
    places = surplus[: comm.rank].sum() + middles[middles < surplus[comm.rank]]
    targets = np.minimum(np.searchsorted(shortfalls, places), comm.size - 1).tolist()
    arrived = RowStore(context.spill)
    for target in comm.in_step(targets, len(targets), None):
        outgoing = [np.empty(0, np.int32)] * comm.size
        if target is not None:
            outgoing[target] = rows.load(rows.blocks.pop()).pack()
        for packed in comm.alltoall_arrays(outgoing):
            if packed.size:
                arrived.append(Rows.unpack(packed), bound)
    rows.blocks += arrived.blocks
