"""A file that the ranks fill in order, and that appears whole or not at all."""

import contextlib
import errno
import fcntl
import math
import os
import signal
import stat
import zlib
from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from parallel_arm.errors import DiskFull, InputError, Interrupted, is_disk_full
from parallel_arm.model.options.file_names import descriptor_named
from parallel_arm.runtime.arrays import offsets_of
from parallel_arm.runtime.context import RunContext
from parallel_arm.runtime.kernels import I64, U8
from parallel_arm.runtime.spill import write_at
from parallel_arm.runtime.sweeper import swept
from parallel_arm.runtime.whole_file import Draft, Stamp
from parallel_arm.writers.draft_handle import DraftHandle
from parallel_arm.writers.held import HeldSlices
from parallel_arm.writers.spot_checks import SpotChecks, first_lost

_CHECKED_BYTES = 1 << 16


class Mark(NamedTuple):
    """How far a draft has got."""

    draft: str
    size: int
    check: int


class OutputFile:
    """Written in rounds of numbered slices. Any rank may make any slice, in any order.

    Every rank that sees rank 0's draft writes its own bytes there. Otherwise, as for a pipe, the
    bytes go through rank 0. On one node the draft has no name, so even a killed job leaves nothing.

    Several nodes write only to a file system that is known to merge their writes, and only under
    byte-range locks. Without one, an NFS client sends whole pages, and so can undo another node's
    bytes. Whoever wrote it, the draft is read back in spots before it counts as written.
    """

    def __init__(self, context: RunContext, path: str, alone: bool = True) -> None:
        """If a pipe's reader leaves, the run stops, unless this output is not `alone`."""
        self.path, self._context, self._comm = path, context, context.comm
        self.descriptor = -1
        self._target = os.path.realpath(path)
        self._draft: Draft | None = None
        self._alone, self._spots, self._sweeping = alone, SpotChecks(), contextlib.ExitStack()
        self._direct = self.discards = self._locks = self._is_unread = False
        self.can_resume = True
        """Whether a later run could go on from the middle, as it cannot in a pipe."""
        self.is_resumed = False
        self.size = self._token_end = 0
        """The bytes of all finished rounds."""
        self.slice = self._comm.rank
        """The slice that `write` adds to. Unless they `begin` others, ranks have one each."""
        self.held = HeldSlices(context, np.uint8)
        self._sizes: Counter[int] = Counter()
        self._next_slice = self._passed_bytes = 0
        """Rank 0 need not hold the slices that it makes in order from the first on."""

    @property
    def named_draft(self) -> str | None:
        """On rank 0, what a killed job would leave behind."""
        return self._draft.path if self._draft and self._draft.is_named else None

    def room(self) -> float:
        """On rank 0, return how large the file can get, if its disk says. A pipe has no limit."""
        disk = os.fstatvfs(self.descriptor) if self._draft else None
        if not (disk and disk.f_blocks):
            return math.inf
        return disk.f_bavail * disk.f_frsize + self.size + self._passed_bytes

    def open(self) -> None:
        """Open the draft. This is collective. Call `close` whatever happens."""
        with self.reporting():
            if self._target == os.devnull:
                self.descriptor, self.discards = os.open(os.devnull, os.O_WRONLY), True
                return
            if self._comm.is_root:
                self._open_draft()
            self._share_draft()

    def begin(self, number: int) -> None:
        """Begin a slice of the current round."""
        if number == self._next_slice + 1 and self._next_slice in self._sizes:
            self._next_slice += self.slice == self._next_slice
        self.slice = number
        self._sizes[number] += 0

    def write(self, data: bytes | U8) -> None:
        """Add to the current slice."""
        if self.discards or (self._comm.is_root and self.slice == self._next_slice):
            self._put(data, self.size + self._passed_bytes)
            self._passed_bytes += len(data)
        elif len(data):
            self.held.add(self.slice, np.frombuffer(data, np.uint8))
        self._sizes[self.slice] += len(data)

    def write_header(self, data: bytes) -> None:
        """Write what every rank passes, once, before the first round."""
        if self._comm.is_root:
            self._put(data, 0)
        self.size = len(data)

    def end_round(self, slices: int | None = None) -> I64:
        """Write the round's slices, and return where each begins. This is collective."""
        comm = self._comm
        sizes = np.zeros(slices or comm.size, np.int64)
        sizes[list(self._sizes)] = list(self._sizes.values())
        starts = offsets_of(comm.allreduce(sizes)) + self.size
        ends = starts.tolist()
        for number, data in self.held.drain() if self._direct else self.held.relay():
            self._put(data, ends[number])
            ends[number] += data.size
            comm.poll()
        self.size, self.slice = int(starts[-1]), comm.rank
        self._sizes.clear()
        self._next_slice = self._passed_bytes = 0
        return starts

    def sync(self) -> Mark | None:
        """Make the finished rounds outlast a crash, and say so on rank 0. This is collective."""
        with self.reporting():
            if self._direct or self._draft:
                os.fsync(self.descriptor)
            self._verify()
            self._comm.barrier()
            if not self._draft:
                return None
            with self._reading():
                return Mark(self._draft.kept_path, self.size, _check_of(self.descriptor, self.size))

    def keep_draft(self) -> None:
        """Have the draft stay if the run fails, under the name in its `Mark`."""
        if self._draft:
            with self.reporting():
                self._draft.keep()

    def drop_draft(self) -> None:
        if self._draft:
            self._draft.is_kept = False

    def resume(self, mark: Mark) -> bool:
        """Go on with an earlier run's draft, if it is beside the target and sound.

        This is collective.
        """
        with self.reporting():
            if not self._comm.from_root(lambda: self._adopt(mark)):
                return False
            self.size, self.is_resumed = mark.size, True
            self._share_draft()
        return True

    def flush(self) -> None:
        """Make sure that every rank's bytes have arrived. This is collective."""
        with self.reporting():
            if self._draft and self.size < self._token_end:
                os.ftruncate(self.descriptor, self.size)
            if self._direct or self._draft:
                os.close(os.dup(self.descriptor))  # a network's file system sends on every close
            self._verify()
            if not self._comm.is_root:
                self.close()
        self._comm.barrier()

    def seal(self) -> Stamp | None:
        if not self._draft:
            return None
        with self.reporting():
            self._draft.seal()
            stamp = Stamp.of(self._draft.path)
        if stamp.size != self.size:
            raise self._lost(f"has {stamp.size:,} bytes in place of {self.size:,}")
        return stamp

    def rename(self) -> None:
        if self._draft:
            with self.reporting():
                self._draft.rename()

    def close(self) -> None:
        descriptor, self.descriptor = self.descriptor, -1
        if self._draft:
            with self._sweeping:
                self._draft.close()
        elif descriptor >= 0:
            os.close(descriptor)

    @contextlib.contextmanager
    def reporting(self) -> Iterator[None]:
        """Turn a failure to write into a message."""
        try:
            yield
        except OSError as error:
            if is_disk_full(error):
                raise DiskFull(
                    f"cannot write {self.path}: {error.strerror}. Free some space, write to "
                    "another disk, or ask for fewer results with higher thresholds."
                ) from None
            raise InputError(f"cannot write {self.path}: {error.strerror}.") from None

    def _verify(self) -> None:
        """Read back the spots of all writes since the last time. This is collective."""
        self._comm.barrier()
        spots = self._spots.swap(self._comm) if self._locks else self._spots.take()
        with self._reading():
            at = first_lost(self.descriptor, spots)
        if at is not None:
            raise self._lost(f"lacks what was written at byte {at:,}")

    def _lost(self, how: str) -> InputError:
        return InputError(
            f"cannot write {self.path}: its file system has lost data. The new file {how}, so it "
            "is not kept. Write to another disk."
        )

    @contextlib.contextmanager
    def _reading(self) -> Iterator[None]:
        """Taking a lock is what makes an NFS client forget its stale pages."""
        if self._locks:
            fcntl.lockf(self.descriptor, fcntl.LOCK_SH)
        yield
        if self._locks:
            fcntl.lockf(self.descriptor, fcntl.LOCK_UN)

    def _put(self, data: bytes | U8, at: int) -> None:
        if self._is_unread or not len(data):
            return
        try:
            if self._locks:
                fcntl.lockf(self.descriptor, fcntl.LOCK_EX, len(data), at)
            write_at(self.descriptor, data, at if self._direct or self._draft else None)
            if self._direct or self._draft:
                self._spots.note(data, at)
            if self._locks:
                fcntl.lockf(self.descriptor, fcntl.LOCK_UN, len(data), at)
        except BrokenPipeError:  # the reader has seen enough, as with `| head`
            if self._alone:
                raise Interrupted("", 128 + signal.SIGPIPE) from None
            self._is_unread = True
        except OSError:
            with self.reporting():
                raise

    def _open_draft(self) -> None:
        if (descriptor := descriptor_named(self.path)) is not None:
            self.descriptor = os.dup(descriptor)
            return
        mode = os.stat(self.path).st_mode if os.path.exists(self.path) else None
        if self.path.endswith(os.sep) or (mode is not None and not stat.S_ISREG(mode)):
            self.descriptor = os.open(self.path, os.O_WRONLY)
            return
        if mode is not None and not os.access(self.path, os.W_OK):
            raise PermissionError(errno.EACCES, os.strerror(errno.EACCES))
        self._draft = Draft(self._target, nameless=self._comm.node_ranks == self._comm.size)
        self.descriptor = self._draft.descriptor
        if self._draft.is_named:
            self._sweeping.enter_context(swept(self._draft.path))

    def _adopt(self, mark: Mark) -> bool:
        if not self._draft:
            return False
        try:
            draft = Draft(self._target, kept=os.path.basename(mark.draft))
        except OSError:
            return False
        if _check_of(draft.descriptor, mark.size) != mark.check:
            draft.close()
            return False
        self.close()
        self._draft, self.descriptor = draft, draft.descriptor
        os.ftruncate(self.descriptor, mark.size)
        return True

    def _share_draft(self) -> None:
        """Find out whether all ranks can write to rank 0's draft. This is collective."""
        comm, draft = self._comm, self._draft
        handle = comm.from_root(lambda: DraftHandle.of(draft, self.size) if draft else None)
        self.can_resume = bool(handle)
        if not handle:
            return
        self._token_end = handle.at + len(handle.token)
        if not comm.is_root:
            self.close()
            self.descriptor = handle.open()
        self._direct = comm.sum(handle.is_writable(comm, self.descriptor)) == comm.size
        self._locks = self._direct and comm.node_ranks < comm.size


def _check_of(descriptor: int, size: int) -> int:
    """Return a checksum of the bytes just before `size`, which a shorter file lacks."""
    start = max(0, size - _CHECKED_BYTES)
    return zlib.crc32(os.pread(descriptor, size - start, start))
