"""What kind of file system a file is on, by Linux's table of mounts."""

import contextlib
from typing import NamedTuple

_MERGING = frozenset((
    "nfs", "nfs4", "lustre", "gpfs", "beegfs", "ceph", "panfs", "wekafs",
    "ext2", "ext3", "ext4", "xfs", "btrfs", "zfs", "tmpfs", "overlay",
))  # fmt: skip
"""The first are made for many hosts. Hosts that share one of the others share its kernel."""
_LOCAL_LOCKS = frozenset(("nolock", "local_lock=all", "local_lock=posix"))


class Mount(NamedTuple):
    kind: str = ""
    options: frozenset[str] = frozenset()

    @classmethod
    def of(cls, descriptor: int) -> "Mount":
        with contextlib.suppress(OSError, IndexError):
            with open(f"/proc/self/fdinfo/{descriptor}") as facts:
                number = facts.read().partition("mnt_id:")[2].split()[0]
            with open("/proc/self/mountinfo", errors="replace") as mounts:
                for line in mounts:
                    if line.startswith(f"{number} "):
                        kind, *_, options = line.partition(" - ")[2].split()
                        return cls(kind, frozenset(options.split(",")))
        return cls()

    @property
    def merges_writes(self) -> bool:
        """Whether it is known to keep what several hosts write to one file, under locks.

        That locks succeed shows nothing. Under s3fs they do, and each host uploads its own copy.
        """
        return self.kind in _MERGING and not self.options & _LOCAL_LOCKS
