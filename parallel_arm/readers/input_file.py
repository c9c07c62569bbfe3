"""An input file: what kind it is, how to open it, and whether it has changed."""

import contextlib
import functools
import io
import os
import re
import stat
from collections.abc import Iterator
from importlib import import_module
from typing import IO, NamedTuple

from parallel_arm.errors import InputError

HEAD_BYTES = 10
_COMPRESSION = re.compile(
    rb"(?P<gzip>\x1f\x8b)|(?P<zstd>\x28\xb5\x2f\xfd|[\x50-\x5f]\x2a\x4d\x18)"
    rb"|(?P<bz2>BZh[1-9](?:1AY&SY|\x17rE8P\x90))|(?P<lzma>\xfd7zXZ\0)"
)
_PACKED_EXTENSIONS = (".gz", ".zst", ".zstd", ".bz2", ".xz")
_KINDS = {
    **dict.fromkeys([".jsonl", ".ndjson", ".json"], "jsonl"),
    **dict.fromkeys([".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"], "workbook"),
    **dict.fromkeys([".tar", ".tgz"], "tar"),
    ".parquet": "parquet",
    ".arff": "arff",
    ".zip": "zip",
}


class Source(NamedTuple):
    """A file, or one `member` of an archive."""

    path: str
    size: int
    identity: tuple[int, int, int, int]
    """The file's inode, size and times of change: the same from every node that shares it."""
    head: bytes
    member: str = ""
    partition: tuple[str, ...] = ()
    """The folders like `store=A` that it lies in."""
    skipped: tuple[str, ...] = ()
    """Files that were found with it, and are no data."""

    @classmethod
    def at(cls, path: str) -> "Source":
        with reading(path):
            if not stat.S_ISREG(os.stat(path).st_mode):
                raise InputError(f"{path} is not a regular file. Save the data to a file first.")
            with open(path, "rb") as file:
                status = os.fstat(file.fileno())  # NFS renews what it has cached on opening
                identity = status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns
                return cls(path, status.st_size, identity, file.read(HEAD_BYTES))

    def is_current(self) -> bool:
        """Say whether the path names this very file, here and now."""
        try:
            return Source.at(self.path).identity == self.identity
        except InputError:
            return False

    def check_unchanged(self) -> None:
        if not self.is_current():
            raise InputError(
                f"{self.path} changed while it was being read. Run again once it is complete, or "
                "mine a copy."
            ) from None

    @property
    def name(self) -> str:
        return f"{self.path}/{self.member}" if self.member else self.path

    @property
    def compression(self) -> str | None:
        found = _COMPRESSION.match(self.head)
        return found.lastgroup if found else None

    @property
    def is_packed(self) -> bool:
        """Whether it can only be read from its start."""
        return bool(self.member or self.compression)

    @property
    def extension(self) -> str:
        return _extension(self.name)

    @property
    def kind(self) -> str:
        if self.head.startswith(b"PAR1"):
            return "parquet"
        return _KINDS.get(self.extension, "zip" if self.head.startswith(b"PK\3\4") else "text")

    @contextlib.contextmanager
    def open(self) -> Iterator[IO[bytes]]:
        """Yield its bytes, unpacked."""
        with contextlib.ExitStack() as stack:
            if self.member:
                from parallel_arm.readers.archives import open_member

                file = stack.enter_context(open_member(self.path, self.member))
            else:
                file = stack.enter_context(open(self.path, "rb"))
            if self.compression == "zstd":
                import pyarrow

                file = io.BufferedReader(pyarrow.input_stream(file, "zstd"))
            elif self.compression:
                file = import_module(self.compression).open(file)
            yield stack.enter_context(file)


@functools.lru_cache(16)
def _extension(name: str) -> str:
    stem, extension = os.path.splitext(name.lower())
    return os.path.splitext(stem)[1] if extension in _PACKED_EXTENSIONS else extension


@contextlib.contextmanager
def reading(path: str) -> Iterator[None]:
    """Turn a failure to read into a message."""
    try:
        yield
    except Exception as error:
        import lzma
        import zlib

        if not isinstance(error, OSError | EOFError | zlib.error | lzma.LZMAError):
            raise
        if reason := getattr(error, "strerror", None):
            raise InputError(f"cannot read {path}: {reason}.") from None
        raise InputError(f"{path} is truncated or damaged: {error}.") from None


@contextlib.contextmanager
def unchanged(source: Source) -> Iterator[None]:
    """Refuse what was read from a file that has changed, which also explains any failure."""
    try:
        yield
    except Exception:
        source.check_unchanged()
        raise
    source.check_unchanged()
