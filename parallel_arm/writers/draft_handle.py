"""How the other ranks find rank 0's draft, and learn whether they may write to it themselves."""

import fcntl
import os
from typing import NamedTuple

from parallel_arm.runtime.comm import Comm
from parallel_arm.runtime.mounts import Mount
from parallel_arm.runtime.peer_files import PeerFile, identity_of
from parallel_arm.runtime.spill import write_at
from parallel_arm.runtime.whole_file import Draft


class DraftHandle(NamedTuple):
    """Where a draft is, and some bytes in it by which to know it."""

    file: PeerFile
    is_named: bool
    token: bytes
    at: int

    @classmethod
    def of(cls, draft: Draft, at: int) -> "DraftHandle":
        write_at(draft.descriptor, token := os.urandom(16), at)
        if draft.is_named:
            os.fsync(draft.descriptor)  # or another node may not see the token yet
        return cls(PeerFile(draft.path, identity_of(draft.descriptor)), draft.is_named, token, at)

    def open(self) -> int:
        """Return a descriptor, or -1 if the draft is out of this rank's reach."""
        try:
            return (
                os.open(self.file.path, os.O_RDWR) if self.is_named else self.file.open(os.O_RDWR)
            )
        except OSError:
            return -1

    def is_writable(self, comm: Comm, descriptor: int) -> bool:
        """Say whether what this rank has opened is the draft, and would keep all ranks' bytes."""
        is_spread = comm.node_ranks < comm.size
        try:
            is_same_mount = not is_spread and identity_of(descriptor) == self.file.identity
            if not (is_same_mount or Mount.of(descriptor).merges_writes):
                return False
            for operation in (fcntl.LOCK_EX | fcntl.LOCK_NB, fcntl.LOCK_UN) * is_spread:
                fcntl.lockf(descriptor, operation, 1, comm.rank)
            return os.pread(descriptor, len(self.token), self.at) == self.token
        except OSError:
            return False
