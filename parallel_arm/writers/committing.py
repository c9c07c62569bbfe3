"""Give a run's files their names, all together."""

import os
from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

from parallel_arm.runtime.comm import Comm

if TYPE_CHECKING:
    from parallel_arm.writers.output_file import OutputFile


class Stamp(NamedTuple):
    """Tells a file from any that later takes its name."""

    inode: int
    size: int
    changed_ns: int

    @classmethod
    def of(cls, file: str | int) -> "Stamp":
        status = os.stat(file)
        return cls(status.st_ino, status.st_size, status.st_mtime_ns)


def commit(comm: Comm, files: Sequence["OutputFile"]) -> list[Stamp | None]:
    """Name some files, but only once all of them are whole. This is collective."""

    def name_all() -> list[Stamp | None]:
        """No exchange comes between these steps, in which an abort would leave a named draft."""
        stamps = [file.seal() for file in files]
        for file in files:
            file.rename()
        return stamps

    for file in files:
        file.end_round()
        file.flush()
    comm.last_poll()
    return comm.from_root(name_all)
