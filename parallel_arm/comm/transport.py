"""Move arrays over an MPI communicator. Nothing here knows of errors on other ranks.

Messages travel in chunks, because some MPI libraries refuse counts over 2^31.
"""

import functools
import os
import time
from collections.abc import Sequence
from typing import Any

import numpy as np

from parallel_arm.arrays import aligned

_SPIN_SECONDS = 0.002


@functools.cache
def mpi() -> Any:
    """Return mpi4py's module, whose first import starts MPI."""
    from mpi4py import MPI

    return MPI


class Transport:
    """A communicator of several ranks."""

    def __init__(self, communicator: Any, crowded: bool = True) -> None:
        self._mpi = communicator
        self.rank: int = communicator.Get_rank()
        self.size: int = communicator.Get_size()
        self.crowded = crowded
        """Whether ranks share cores. They must agree on it, as it chooses the MPI calls."""
        self._chunk = int(os.environ.get("PARALLEL_ARM_MESSAGE_BYTES", 1 << 30))

    def duplicate(self) -> "Transport":
        """Return a private copy, whose messages stay apart from the caller's."""
        communicator, request = self._mpi.Idup()
        self.wait([request])
        return Transport(communicator, self.crowded)

    def split(self, colour: int) -> "Transport":
        return Transport(self._mpi.Split(colour, self.rank), self.crowded)

    def free(self) -> None:
        self._mpi.Free()

    def abort(self, code: int) -> None:
        time.sleep(0.1)  # or the launcher may drop this rank's last words
        self._mpi.Abort(code)

    def any(self, flag: bool) -> bool:
        """Say whether any rank passes True. Some may be long in coming."""
        flags = np.array([flag], np.int32)
        self.wait([self._mpi.Iallreduce(mpi().IN_PLACE, flags)], idle=True)
        return bool(flags[0])

    def allreduce(self, values: np.ndarray, largest: bool) -> None:
        operation = mpi().MAX if largest else mpi().SUM
        for chunk in self._chunks(values):
            if self.crowded:
                self.wait([self._mpi.Iallreduce(mpi().IN_PLACE, chunk, operation)])
            else:
                self._mpi.Allreduce(mpi().IN_PLACE, chunk, operation)

    def bcast(self, values: np.ndarray) -> None:
        self.wait([self._mpi.Ibcast(chunk) for chunk in self._chunks(values)])

    def room_for(self, outgoing: Sequence[np.ndarray]) -> list[Any]:
        """Tell each rank the size of its array, and return arrays for what the others will send."""
        own_sizes = np.array([array.size for array in outgoing], np.int64)
        sizes = np.empty_like(own_sizes)
        self.wait([self._mpi.Ialltoall(own_sizes, sizes)])
        own = outgoing[self.rank]
        return [own if r == self.rank else aligned(n, own.dtype) for r, n in enumerate(sizes)]

    def alltoall(self, outgoing: Sequence[np.ndarray], incoming: list[np.ndarray]) -> None:
        requests = []
        for step in range(1, self.size):
            source, target = (self.rank - step) % self.size, (self.rank + step) % self.size
            requests += self.shift(outgoing[target], incoming[source], step)
        self.wait(requests)

    def shift(self, leaving: np.ndarray, arriving: np.ndarray, step: int) -> list[Any]:
        """Start to send to the rank `step` ahead, and to receive from the one `step` behind."""
        source, target = (self.rank - step) % self.size, (self.rank + step) % self.size
        requests = [self._mpi.Irecv(chunk, source) for chunk in self._chunks(arriving)]
        return requests + [self._mpi.Isend(chunk, target) for chunk in self._chunks(leaving)]

    def wait(self, requests: list[Any], idle: bool = False) -> None:
        """Wait for requests. MPI would spin, and take the core from a rank that has work."""
        if not (idle or self.crowded):
            mpi().Request.Waitall(requests)
            return
        began = time.perf_counter()
        while not mpi().Request.Testall(requests):
            waited = time.perf_counter() - began
            if self.crowded or waited > _SPIN_SECONDS:
                time.sleep(min(waited / 50, 0.005))

    def _chunks(self, values: np.ndarray) -> list[np.ndarray]:
        step = max(1, self._chunk // values.itemsize)
        return [values[at : at + step] for at in range(0, values.size, step)]
