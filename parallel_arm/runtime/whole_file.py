"""Write a file so that it appears whole or not at all."""

import contextlib
import os
import stat
from collections.abc import Iterator
from typing import BinaryIO, NamedTuple


class Draft:
    """A new file that will replace `target`. Call `close` whatever happens."""

    def __init__(self, target: str, nameless: bool = True, kept: str | None = None) -> None:
        """A `nameless` draft leaves nothing if the job is killed, but no other node can open it.

        `kept` is the name of an earlier run's draft to go on with, in the target's folder.
        """
        folder, name = os.path.split(os.path.abspath(target))
        self._target, self.descriptor = target, -1
        self._name = self.path = os.path.join(folder, f".{name[:200]}.{os.urandom(4).hex()}.draft")
        self.kept_path = self._name.removesuffix(".draft") + ".part"
        self.is_kept = bool(kept)
        """Whether the draft outlasts the run, if that fails."""
        if kept:
            self._name = self.path = self.kept_path = os.path.join(folder, kept)
            self.descriptor = os.open(self.path, os.O_RDWR | os.O_NOFOLLOW)
        elif nameless and os.path.isdir("/proc/self/fd"):
            with contextlib.suppress(OSError):
                self.descriptor = os.open(folder, os.O_TMPFILE | os.O_RDWR, 0o666)
                self.path = f"/proc/{os.getpid()}/fd/{self.descriptor}"
        if self.descriptor < 0:
            self.descriptor = os.open(self._name, os.O_CREAT | os.O_EXCL | os.O_RDWR, 0o666)
        with contextlib.suppress(OSError):
            os.fchmod(self.descriptor, stat.S_IMODE(os.stat(target).st_mode))

    @property
    def is_named(self) -> bool:
        return self.path == self._name

    def keep(self) -> None:
        """Move the draft to `kept_path`, where a later run can find it."""
        self._give_name()
        os.replace(self._name, self.kept_path)
        self._name = self.path = self.kept_path
        self.is_kept = True

    def _give_name(self) -> None:
        if not self.is_named:
            folder = os.open("/proc/self/fd", os.O_RDONLY)
            try:
                os.link(str(self.descriptor), self._name, src_dir_fd=folder)
            finally:
                os.close(folder)
            self.path = self._name

    def seal(self) -> None:
        """Close the file, which is where a network's file system reports its failures."""
        self._give_name()
        descriptor, self.descriptor = self.descriptor, -1
        os.close(descriptor)

    def rename(self) -> None:
        os.replace(self._name, self._target)

    def close(self) -> None:
        descriptor, self.descriptor = self.descriptor, -1
        if not self.is_kept:
            with contextlib.suppress(FileNotFoundError):
                os.unlink(self._name)
        if descriptor >= 0:
            os.close(descriptor)


@contextlib.contextmanager
def whole_file(path: str | os.PathLike[str]) -> Iterator[BinaryIO]:
    """Give a file that takes its name if the block ends well."""
    with contextlib.closing(Draft(os.fspath(path))) as draft:
        with open(draft.descriptor, "wb", closefd=False) as file:
            yield file
        draft.seal()
        draft.rename()


class Stamp(NamedTuple):
    """Tells a file from any that later takes its name."""

    inode: int
    size: int
    changed_ns: int

    @classmethod
    def of(cls, file: str | int) -> "Stamp":
        status = os.stat(file)
        return cls(status.st_ino, status.st_size, status.st_mtime_ns)
