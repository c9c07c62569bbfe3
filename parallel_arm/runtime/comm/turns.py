"""Let ranks that share a core take turns, so that each runs as it would on a core of its own.

A rank keeps its turn from one exchange to the next, and so has the caches to itself. While ranks
claim tasks, the one that has used the least CPU time goes first, as it would have come free first.
"""

import contextlib
import fcntl
import math
import mmap
import os
import select
from collections.abc import Callable
from typing import NamedTuple

from parallel_arm.runtime.peer_files import PeerFile

_LONGEST_NAP, _FIRST_NAP, _NAP_UNTIL_WOKEN = 0.02, 0.001, 0.2


class Address(NamedTuple):
    pipe: PeerFile
    clocks: PeerFile


class WakeUpPipe:
    """Lets a rank nap until another of its node wakes it. Linux alone can open it from there."""

    def __init__(self) -> None:
        self._read_end, self._write_end = os.pipe()
        self._clock_file = (
            os.memfd_create("turns") if hasattr(os, "memfd_create") else self._write_end
        )
        self.address = Address(PeerFile.of(self._write_end), PeerFile.of(self._clock_file))

    def nap(self, seconds: float) -> bool:
        """Say whether the rank was woken."""
        listener = select.poll()
        listener.register(self._read_end, select.POLLIN)
        return bool(listener.poll(1000 * seconds) and os.read(self._read_end, 4096))

    def close(self) -> None:
        for descriptor in {self._read_end, self._write_end, self._clock_file}:
            os.close(descriptor)


class Turns:
    """The ranks of a node whose places are equal modulo its cores share one turn."""

    def __init__(self, pipe: WakeUpPipe, node: dict[int, Address], rank: int, cores: int) -> None:
        """`node` has the address of each rank's pipe. Raise `OSError` if it is out of reach."""
        self._pipe, self._node, self._ranks = pipe, node, list(node)
        self._place, self._cores = self._ranks.index(rank), cores
        self._clock_file = node[self._ranks[0]].clocks.open(os.O_RDWR)
        os.ftruncate(self._clock_file, 16 * len(node))
        numbers = memoryview(mmap.mmap(self._clock_file, 0)).cast("d")
        self._clocks, self._roll_calls = numbers[: len(node)], numbers[len(node) :]

    def take(self) -> None:
        fcntl.lockf(self._clock_file, fcntl.LOCK_EX, 1, self._place % self._cores)

    def give(self) -> None:
        fcntl.lockf(self._clock_file, fcntl.LOCK_UN, 1, self._place % self._cores)

    def set_clock(self, seconds: float = math.inf) -> None:
        """Say how far this rank has got in a pool of tasks, or that it has left the pool."""
        self._clocks[self._place] = seconds
        if (first := self._first()) != self._place:
            self.wake(self._ranks[first])

    def wait_to_be_first(self, meanwhile: Callable[[], None]) -> None:
        self._sleep_until(lambda: self._first() == self._place, meanwhile)

    def wait_for_all(self, meanwhile: Callable[[], None]) -> None:
        """Come to a roll call, and sleep until the node's last rank does.

        Ranks that polled MPI all that time would spoil the caches of the one whose turn it is.
        """
        self._roll_calls[self._place] = own = self._roll_calls[self._place] + 1
        if min(self._roll_calls) == own:
            for rank in self._ranks:
                self.wake(rank)
        self._sleep_until(lambda: min(self._roll_calls) >= own, meanwhile)

    def wake(self, rank: int) -> None:
        if rank in self._node:
            with contextlib.suppress(OSError):  # a nap ends soon anyway
                pipe = self._node[rank].pipe.open(os.O_WRONLY | os.O_NONBLOCK)
                with open(pipe, "wb", buffering=0) as file:
                    file.write(b"!")

    def nap(self, seconds: float) -> None:
        self._pipe.nap(min(seconds, _LONGEST_NAP))

    def close(self) -> None:
        os.close(self._clock_file)

    def _sleep_until(self, is_due: Callable[[], bool], meanwhile: Callable[[], None]) -> None:
        """MPI may show a message only at the second look, so short naps follow a wake-up."""
        seconds = _NAP_UNTIL_WOKEN
        while not is_due():
            was_woken = self._pipe.nap(seconds)
            seconds = _FIRST_NAP if was_woken else min(16 * seconds, _NAP_UNTIL_WOKEN)
            meanwhile()

    def _first(self) -> int:
        places = range(self._place % self._cores, len(self._ranks), self._cores)
        return min(places, key=self._clocks.__getitem__)
