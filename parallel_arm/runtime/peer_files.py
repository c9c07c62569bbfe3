"""Open a nameless file that another rank of this node holds, through Linux's `/proc`."""

import os
from typing import NamedTuple


class PeerFile(NamedTuple):
    path: str
    identity: tuple[int, int]

    @classmethod
    def of(cls, descriptor: int) -> "PeerFile":
        return cls(f"/proc/{os.getpid()}/fd/{descriptor}", identity_of(descriptor))

    def open(self, flags: int) -> int:
        """In another PID namespace the path leads to some other process's file. Leave that shut."""
        if identity_of(self.path) != self.identity:
            raise OSError("another process's file")
        return os.open(self.path, flags)


def identity_of(file: str | int) -> tuple[int, int]:
    status = os.stat(file)
    return status.st_dev, status.st_ino
