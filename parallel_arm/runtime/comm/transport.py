"""Move arrays over an MPI communicator. Nothing here knows of errors on other ranks.

Long messages are cut, because some MPI libraries refuse counts over 2^31.
"""

import os
import time
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from parallel_arm.runtime.arrays import aligned, offsets_of
from parallel_arm.runtime.comm.traffic import Pace
from parallel_arm.runtime.mpi_library import mpi

DATA, ALARM, REQUEST, REPLY, PING, ECHO = range(6)
"""The tags of messages."""

_SPIN_SECONDS = 0.002
_MOVING_SECONDS = 0.005
"""Data moves only while ranks poll, so a wait for it never counts as longer than this."""
_SHORT_BYTES = 2048
"""Up to this size MPI passes a whole array along a tree. Above it, it scatters the array first."""


def neighbours(place: int, size: int, direction: int = 1) -> list[int]:
    """Return the places 1, 2, 4... on round a ring, by which any is a few steps away."""
    return [(place + (direction << power)) % size for power in range((size - 1).bit_length())]


class Transport:
    """A communicator of several ranks."""

    def __init__(self, communicator: Any, pace: Pace) -> None:
        self._mpi, self.pace = communicator, pace
        self.rank: int = communicator.Get_rank()
        self.size: int = communicator.Get_size()
        self._hops = (self.size - 1).bit_length()
        self._longest = int(os.environ.get("PARALLEL_ARM_MESSAGE_BYTES", 1 << 30))

    def duplicate(self) -> "Transport":
        """Return a private copy, whose messages stay apart from the caller's."""
        communicator, request = self._mpi.Idup()
        self.wait([request])
        return Transport(communicator, self.pace)

    def split(self, colour: int) -> "Transport":
        with self.pace.spending("communication"):
            return Transport(self._mpi.Split(colour, self.rank), self.pace)

    def free(self) -> None:
        self._mpi.Free()

    # Collectives

    def barrier(self, meanwhile: Callable[[], None]) -> None:
        self.wait([self._mpi.Ibarrier()], meanwhile)

    def roll_call(self, numbers: np.ndarray, meanwhile: Callable[[], None]) -> None:
        """Add up a few numbers. Some ranks may be long in coming."""
        self.pace.charge(0, 0, self._hops, numbers.nbytes * self._hops)
        request = self._mpi.Iallreduce(mpi().IN_PLACE, numbers)

        def look() -> None:
            request.Get_status()  # MPI moves messages only while it is called
            meanwhile()

        if self.pace.turns:
            with self.pace.spending("wait"):
                self.pace.turns.wait_for_all(look)
        self.wait([request], meanwhile)

    def allreduce(self, values: np.ndarray, largest: bool) -> None:
        operation = mpi().MAX if largest else mpi().SUM
        for part in self._parts(values):
            self._charge_tree(part.nbytes, part.nbytes)
            if self.pace.crowded:
                self.wait([self._mpi.Iallreduce(mpi().IN_PLACE, part, operation)])
            else:
                with self.pace.spending("communication"):
                    self._mpi.Allreduce(mpi().IN_PLACE, part, operation)

    def bcast(self, values: np.ndarray) -> None:
        self._charge_tree(values.nbytes * (self.rank == 0), values.nbytes * (self.rank > 0))
        self.wait([self._mpi.Ibcast(part) for part in self._parts(values)])

    def exscan(self, value: int) -> int:
        own, before = np.array([value], np.int64), np.zeros(1, np.int64)
        self._charge_tree(8, 8)
        self.wait([self._mpi.Iexscan(own, before)])
        return int(before[0]) if self.rank else 0

    def sizes_of(self, array: np.ndarray) -> Any:
        """Return the length of every rank's array."""
        own, sizes = np.array([array.size], np.int64), np.empty(self.size, np.int64)
        self.pace.charge(0, 0, self._hops, sizes.nbytes)
        self.wait([self._mpi.Iallgather(own, sizes)])
        return sizes

    def gather(self, own: np.ndarray, sizes: Any, whole: np.ndarray, everywhere: bool) -> None:
        """Fill `whole` with the ranks' arrays, on rank 0 or `everywhere`."""
        starts, receives = offsets_of(sizes), everywhere or self.rank == 0
        if starts[-1] * own.itemsize > self._longest:
            outgoing = [own if everywhere or rank == 0 else own[:0] for rank in range(self.size)]
            incoming = np.split(whole, starts[1:-1])
            incoming[self.rank][:] = outgoing[self.rank]
            return self.alltoall(outgoing, incoming)
        messages = self._hops if everywhere else self.size - 1 if receives else 1
        self.pace.charge(own.nbytes, (whole.nbytes - own.nbytes) * receives, messages)
        layout = [whole.view(np.uint8), (sizes * own.itemsize, starts[:-1] * own.itemsize)]
        start = self._mpi.Iallgatherv if everywhere else self._mpi.Igatherv
        return self.wait([start(own.view(np.uint8), layout if receives else None)])

    def sizes_from(self, outgoing: Sequence[np.ndarray]) -> Any:
        """Tell each rank the length of its array, and return those that will come."""
        own = np.array([array.size for array in outgoing], np.int64)
        sizes = np.empty_like(own)
        self.pace.charge(0, 0, self._hops, own.nbytes * self._hops / 2)
        self.wait([self._mpi.Ialltoall(own, sizes)])
        return sizes

    def room_for(self, outgoing: Sequence[np.ndarray], sizes: Any) -> list[Any]:
        own, nothing = outgoing[self.rank], np.empty(0, outgoing[self.rank].dtype)
        return [
            own if rank == self.rank else aligned(size, own.dtype) if size else nothing
            for rank, size in enumerate(sizes.tolist())
        ]

    def alltoall(self, outgoing: Sequence[np.ndarray], incoming: Sequence[np.ndarray]) -> None:
        """Send each array as it lies. MPI's own call would need them copied into one."""
        others = [(self.rank + step) % self.size for step in range(1, self.size)]
        self.wait(self.post([(r, outgoing[r]) for r in others], [(r, incoming[r]) for r in others]))

    # Between two ranks

    def post(
        self, leaving: Sequence[tuple[int, np.ndarray]], arriving: Sequence[tuple[int, np.ndarray]],
        tag: int = DATA,
    ) -> list[Any]:  # fmt: skip
        """Start to send and to receive arrays, each with its other rank."""
        ins = [
            self._mpi.Irecv(p, rank, tag) for rank, a in arriving if a.size for p in self._parts(a)
        ]
        outs = [
            self._mpi.Isend(p, rank, tag) for rank, a in leaving if a.size for p in self._parts(a)
        ]
        sent, received = (sum(array.nbytes for _, array in side) for side in (leaving, arriving))
        self.pace.charge(sent, received, max(len(ins), len(outs)))
        return ins + outs

    def notify(self, rank: int, tag: int) -> None:
        """Send an empty message."""
        self.pace.charge(0, 0, 1)
        self._mpi.Isend(b"", rank, tag).Free()
        if self.pace.turns:
            self.pace.turns.wake(rank)

    def notifier(self, tag: int) -> int | None:
        """Return a rank whose empty message has come, and leave the message."""
        if not self._mpi.Iprobe(mpi().ANY_SOURCE, tag):
            return None
        self._mpi.Probe(mpi().ANY_SOURCE, tag, status := mpi().Status())
        return int(status.Get_source())

    def take(self, tag: int) -> int | None:
        """Return a rank whose empty message has come, and receive the message."""
        if (rank := self.notifier(tag)) is not None:
            self._mpi.Recv(bytearray(), rank, tag)
        return rank

    def accept(self, ranks: Sequence[int], tag: int) -> None:
        self.wait([self._mpi.Irecv(bytearray(), rank, tag) for rank in ranks])

    def wait(self, requests: list[Any], meanwhile: Callable[[], None] | None = None) -> None:
        """Wait for requests. MPI would spin, and take the core from a rank that has work."""
        with self.pace.spending("wait" if meanwhile else "communication"):
            if not (meanwhile or self.pace.crowded or self.pace.watch):
                mpi().Request.Waitall(requests)
                return
            began = time.perf_counter()
            while not mpi().Request.Testall(requests):
                waited = time.perf_counter() - began
                if self.pace.crowded or (meanwhile and waited > _SPIN_SECONDS):
                    self.pace.nap(waited if meanwhile else min(waited, _MOVING_SECONDS))
                if meanwhile:
                    meanwhile()
                if self.pace.watch:
                    self.pace.watch()

    def _charge_tree(self, sent: int, received: int) -> None:
        if (size := max(sent, received)) <= _SHORT_BYTES:
            self.pace.charge(sent, received, self._hops, size * self._hops)
        else:
            self.pace.charge(sent, received, 2 * self._hops, 2 * size * (1 - 1 / self.size))

    def _parts(self, values: np.ndarray) -> list[np.ndarray]:
        step = max(1, self._longest // values.itemsize)
        return [values[at : at + step] for at in range(0, values.size, step)]
