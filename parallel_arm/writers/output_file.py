"""A file that the ranks fill in order, and that appears whole or not at all."""

import contextlib
import errno
import os
import re
import stat
from collections.abc import Iterator

import numpy as np

from parallel_arm.arrays import offsets_of
from parallel_arm.errors import InputError, LimitError, is_disk_full
from parallel_arm.jit import U8
from parallel_arm.shelf import Shelved, write_at
from parallel_arm.site import Site

_STREAMS = {"-": 1, "/dev/stdout": 1, "/dev/stderr": 2}


def descriptor_named(path: str | None) -> int | None:
    """Return the open descriptor that a path stands for. The file behind it is not ours."""
    numbered = re.fullmatch(r"/(?:dev|proc/self)/fd/(\d{1,6})", path or "")
    return int(numbered[1]) if numbered else _STREAMS.get(path or "")


class OutputFile:
    """Written in rounds: in each, rank 0's bytes come first, then rank 1's, and so on.

    Every rank that sees rank 0's draft writes its own bytes there. Otherwise, as for a pipe, the
    bytes go through rank 0. On one node the draft has no name, so even a killed job leaves nothing.
    """

    def __init__(self, site: Site, path: str) -> None:
        """Open the draft. This is collective. Call `close` whatever happens."""
        self.path, self._site, self._comm = path, site, site.comm
        self.descriptor = -1
        self._target = os.path.realpath(path)
        self._draft: str | None = None
        self._named = self._direct = self._discards = False
        self._size = self._written = 0
        self._held: list[Shelved] = []

    def open(self) -> None:
        comm = self._comm
        with self.reporting():
            if self._target == os.devnull:
                self.descriptor, self._discards = os.open(os.devnull, os.O_WRONLY), True
                return
            draft, token = comm.from_root(self._open_draft)
            if draft and not comm.is_root:
                with contextlib.suppress(OSError):
                    self.descriptor = os.open(draft, os.O_RDWR)
            sees = draft and self.descriptor >= 0 and os.pread(self.descriptor, 16, 0) == token
            self._direct = comm.sum(bool(sees)) == comm.size

    def write(self, data: bytes | U8) -> None:
        """Add to this rank's bytes of the current round."""
        if self._discards or self._comm.is_root:
            self._put(data, self._size + self._written)
        else:
            self._held.append(self._site.shelf.put(np.frombuffer(data, np.uint8)))
        self._written += len(data)

    def end_round(self) -> None:
        if self._discards:
            return
        comm = self._comm
        starts = offsets_of(comm.allgather(self._written)) + self._size
        held, self._held, self._written, self._size = self._held, [], 0, int(starts[-1])
        own = map(Shelved.get, held)
        at = int(starts[comm.rank if self._direct else 1])
        for data in own if self._direct else comm.relay(own, len(held), np.uint8):
            self._put(data, at)
            at += data.size

    def flush(self) -> None:
        """Make sure that every rank's bytes have arrived. This is collective."""
        with self.reporting():
            if not self._comm.is_root:
                self.close()
            elif self._draft and self._size < 16:
                os.ftruncate(self.descriptor, self._size)
        self._comm.barrier()

    def commit(self) -> None:
        """Give a flushed draft its name."""
        if self._draft:
            with self.reporting():
                if not self._named:
                    folder = os.open("/proc/self/fd", os.O_RDONLY)
                    try:
                        os.link(str(self.descriptor), self._draft, src_dir_fd=folder)
                    finally:
                        os.close(folder)
                    self._named = True
                descriptor, self.descriptor = self.descriptor, -1
                os.close(descriptor)
                os.replace(self._draft, self._target)

    def close(self) -> None:
        descriptor, self.descriptor = self.descriptor, -1
        if self._draft and self._named:
            with contextlib.suppress(FileNotFoundError):
                os.unlink(self._draft)
        if descriptor >= 0:
            os.close(descriptor)

    @contextlib.contextmanager
    def reporting(self) -> Iterator[None]:
        """Turn a failure to write into a message."""
        try:
            yield
        except OSError as error:
            if is_disk_full(error):
                raise LimitError(
                    f"cannot write {self.path}: {error.strerror}. Free some space, write to "
                    "another disk, or ask for fewer results with higher thresholds."
                ) from None
            raise InputError(f"cannot write {self.path}: {error.strerror}.") from None

    def _put(self, data: bytes | U8, at: int) -> None:
        try:
            write_at(self.descriptor, data, at if self._direct or self._draft else None)
        except OSError:
            with self.reporting():
                raise

    def _open_draft(self) -> tuple[str | None, bytes]:
        """Return where other ranks may find the draft, and the bytes by which to know it."""
        if (descriptor := descriptor_named(self.path)) is not None:
            self.descriptor = os.dup(descriptor)
            return None, b""
        mode = os.stat(self.path).st_mode if os.path.exists(self.path) else None
        if self.path.endswith(os.sep) or (mode is not None and not stat.S_ISREG(mode)):
            self.descriptor = os.open(self.path, os.O_WRONLY)
            return None, b""
        if mode is not None and not os.access(self.path, os.W_OK):
            raise PermissionError(errno.EACCES, os.strerror(errno.EACCES))
        folder, name = os.path.split(self._target)
        token = os.urandom(16)
        self._draft = shared = os.path.join(folder, f".{name[:200]}.{token.hex()[:8]}.draft")
        if self._comm.node_ranks == self._comm.size and os.path.isdir("/proc/self/fd"):
            with contextlib.suppress(OSError):
                self.descriptor = os.open(folder, os.O_TMPFILE | os.O_RDWR, 0o666)
                shared = f"/proc/{os.getpid()}/fd/{self.descriptor}"
        if self.descriptor < 0:
            self.descriptor = os.open(self._draft, os.O_CREAT | os.O_EXCL | os.O_RDWR, 0o666)
            self._named = True
        if mode is not None:
            os.fchmod(self.descriptor, stat.S_IMODE(mode))
        write_at(self.descriptor, token, 0)
        if self._named:
            os.fsync(self.descriptor)  # or another node may not see the token yet
        return shared, token
