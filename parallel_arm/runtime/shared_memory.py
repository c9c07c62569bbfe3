"""Memory that the ranks of a node share.

It takes up room only once it has no name, so it vanishes with its last user, however the job ends.
"""

import contextlib
import ctypes
import mmap
import os
from collections import defaultdict
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from parallel_arm.runtime.comm import Comm
from parallel_arm.runtime.kernels import U8
from parallel_arm.runtime.peer_files import PeerFile
from parallel_arm.runtime.spill import write_at

_ZEROS_AT_ONCE, _HUGE_PAGE = 1 << 20, 1 << 21
_MAP_FIXED, _MADV_COLLAPSE = 0x10, 25
"""Linux's values, which Python does not name."""


class Shared(NamedTuple):
    memory: U8
    """Zeros at first, and free again when no rank has a view of it."""
    holders: list[int]
    """For each rank, the first of the ranks that see the same memory."""

    def to_each_copy(self, comm: Comm, load: np.ndarray, turn: int = 0) -> list[np.ndarray]:
        """Send an array to one rank of each other memory. This is collective.

        Return the arrays, this rank's among them, that it is to enter in its own.
        """
        sharers: dict[int, list[int]] = defaultdict(list)
        for rank, holder in enumerate(self.holders):
            sharers[holder].append(rank)
        sharers[self.holders[comm.rank]] = [comm.rank]
        if len(sharers) == 1:
            return [load]
        outgoing = [load[:0]] * comm.size
        for ranks in sharers.values():
            outgoing[ranks[(comm.rank + turn) % len(ranks)]] = load
        return comm.alltoall_arrays(outgoing)


def shared_zeros(
    comm: Comm, size: int, check: Callable[[int], None], scratch: str | None = None
) -> Shared:
    """Allocate `size` bytes on each node, or on each rank if they cannot share. This is collective.

    `check` learns how many ranks will share the memory, and may refuse.
    """
    check(comm.node_ranks)
    if len(set(comm.nodes)) < comm.size:
        # Ranks in separate containers cannot see each other in /proc, and macOS has no /proc.
        for folder in (None, "/dev/shm", scratch or os.environ.get("TMPDIR") or "/tmp"):
            if (memory := _map_together(comm, size, folder)) is not None:
                return Shared(memory, comm.nodes)
        check(1)
    return Shared(np.zeros(size, np.uint8), list(range(comm.size)))


def _map_together(comm: Comm, size: int, folder: str | None) -> U8 | None:
    """Map a file in a folder, or a memfd, on all ranks or on none."""

    def everywhere(done: object) -> bool:
        return not comm.sum(done is None)

    holder = comm.nodes[comm.rank]
    descriptor = offer = reserved = memory = None
    with contextlib.ExitStack() as cleanup:
        with contextlib.ExitStack() as named:
            if comm.rank == holder:
                with contextlib.suppress(OSError):
                    descriptor, offer = _create(folder, named)
                    cleanup.callback(os.close, descriptor)
            offer = comm.allgather(offer)[holder]
            if offer and comm.rank != holder:
                with contextlib.suppress(OSError):
                    descriptor = offer.open(os.O_RDWR)
                    cleanup.callback(os.close, descriptor)
            if not everywhere(descriptor):
                return None
        assert descriptor is not None
        with contextlib.suppress(OSError):
            if comm.rank == holder:
                _reserve(descriptor, size, may_fill=folder is not None or _never_overcommits())
            reserved = True
        if not everywhere(reserved):
            return None
        with contextlib.suppress(OSError):
            if folder is None and size >= _HUGE_PAGE:
                seat = comm.nodes[: comm.rank].count(holder)
                memory = _map_huge_pages(descriptor, size, seat, comm.node_ranks)
            else:
                memory = np.frombuffer(mmap.mmap(descriptor, size), np.uint8)
        return memory if everywhere(memory) else None


def _map_huge_pages(descriptor: int, size: int, seat: int, seats: int) -> U8:
    """Map a memfd, and turn this rank's part of it into huge pages if Linux can.

    Small pages cost every rank time for the whole memory, as it must map each one that it reads,
    and the last rank frees them alone. Huge ones need an aligned address, which `mmap.mmap` lacks.
    """
    room = mmap.mmap(-1, size + _HUGE_PAGE, mmap.MAP_PRIVATE)
    whole = np.frombuffer(room, np.uint8)
    start = -whole.ctypes.data % _HUGE_PAGE
    memory, map_at = whole[start : start + size], ctypes.CDLL(None).mmap
    map_at.restype = ctypes.c_void_p
    map_at.argtypes = [ctypes.c_void_p, ctypes.c_size_t, *[ctypes.c_int] * 3, ctypes.c_int64]
    access, flags = mmap.PROT_READ | mmap.PROT_WRITE, mmap.MAP_SHARED | _MAP_FIXED
    if map_at(memory.ctypes.data, size, access, flags, descriptor, 0) != memory.ctypes.data:
        raise OSError("cannot map the memory")
    pages = size // _HUGE_PAGE
    first, last = (pages * n // seats * _HUGE_PAGE for n in (seat, seat + 1))
    memory[first:last:_HUGE_PAGE] = 0  # Linux leaves a range alone that has no page yet
    with contextlib.suppress(OSError):
        room.madvise(_MADV_COLLAPSE, start + first, last - first)
    return memory


def _create(folder: str | None, named: contextlib.ExitStack) -> tuple[int, PeerFile]:
    """Return an empty file, and how other ranks find it."""
    name = f"parallel-arm-{os.urandom(8).hex()}"
    if folder:
        path = os.path.join(folder, name)
        descriptor = os.open(path, os.O_RDWR | os.O_CREAT | os.O_EXCL, 0o600)
        named.callback(os.unlink, path)
        return descriptor, PeerFile.of(descriptor)._replace(path=path)
    if not hasattr(os, "memfd_create"):
        raise OSError("no memfd")
    descriptor = os.memfd_create(name)
    return descriptor, PeerFile.of(descriptor)


def _reserve(descriptor: int, size: int, may_fill: bool) -> None:
    """Size a file. Where room can run out, claim it now: a page that finds none raises SIGBUS."""
    if not may_fill:
        os.ftruncate(descriptor, size)
    elif hasattr(os, "posix_fallocate"):
        os.posix_fallocate(descriptor, 0, size)
    else:
        for at in range(0, size, _ZEROS_AT_ONCE):
            write_at(descriptor, bytes(min(_ZEROS_AT_ONCE, size - at)), at)


def _never_overcommits() -> bool:
    with contextlib.suppress(OSError), open("/proc/sys/vm/overcommit_memory", "rb") as setting:
        return setting.read(1) == b"2"
    return False
