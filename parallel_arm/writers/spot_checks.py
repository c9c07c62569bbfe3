"""Find out whether a file has kept what was written, without reading all of it again.

File systems lose whole writes, the end of a file, or the pages in which two writers meet. Each of
those takes the first or the last bytes of some write.
"""

import os
import zlib
from array import array

import numpy as np

from parallel_arm.runtime.comm import Comm
from parallel_arm.runtime.kernels import I64, U8

_SPOT_BYTES = 32


class SpotChecks:
    """For each spot, its offset, its length and the checksum of its bytes."""

    def __init__(self) -> None:
        self._spots, self._end = array("q"), -1

    def note(self, data: bytes | U8, at: int) -> None:
        size, view = min(len(data), _SPOT_BYTES), memoryview(data)  # type: ignore[arg-type]
        if at != self._end:
            self._spots.extend((at, size, zlib.crc32(view[:size])))
        self._end = at + len(data)
        self._spots.extend((self._end - size, size, zlib.crc32(view[-size:])))

    def take(self) -> I64:
        spots, self._spots = self._spots, array("q")
        return np.array(spots, np.int64)

    def swap(self, comm: Comm) -> I64:
        """Take those of a rank on another host, as a host's cache would show it its own bytes.

        This is collective.
        """
        by_node = np.argsort(comm.nodes, kind="stable")
        outgoing = [np.empty(0, np.int64)] * comm.size
        outgoing[np.roll(by_node, comm.size // 2)[by_node == comm.rank][0]] = self.take()
        return np.concatenate(comm.alltoall_arrays(outgoing))


def first_lost(descriptor: int, spots: I64) -> int | None:
    """Return the offset of a spot that the file lacks, if there is one."""
    for at, size, checksum in spots.reshape(-1, 3).tolist():
        if zlib.crc32(os.pread(descriptor, size, at)) != checksum:
            return int(at)
    return None
