"""Find the input files, tell their kinds, and share them out among the ranks."""

import contextlib
import glob
import os
import re
import stat
from collections.abc import Iterator, Sequence
from typing import IO, NamedTuple

from parallel_arm.comm import Comm
from parallel_arm.errors import InputError

_COMPRESSIONS = {b"\x1f\x8b": "gzip", b"\x28\xb5\x2f\xfd": "zstd"}
_KINDS = {
    ".jsonl": "jsonl",
    ".ndjson": "jsonl",
    ".json": "jsonl",
    ".parquet": "parquet",
    ".arff": "arff",
}
_WORKBOOKS = (".xlsx", ".xlsm", ".xls")
_PACKED_EXTENSIONS = (".gz", ".zst", ".zstd")
_NOT_DATA = re.compile(r"[._]|~\$|readme|licen[cs]e|.*\.md$", re.IGNORECASE)
_INFLATION = 4
"""About how much more work a byte of a compressed file is."""


class Source(NamedTuple):
    """An input file."""

    path: str
    size: int
    identity: tuple[int, int]
    """Its inode and time of change, which are the same from every node that shares it."""
    head: bytes

    @classmethod
    def at(cls, path: str) -> "Source":
        with reading(path):
            status = os.stat(path)
            if not stat.S_ISREG(status.st_mode):
                raise InputError(f"{path} is not a regular file. Save the data to a file first.")
            with open(path, "rb") as file:
                return cls(path, status.st_size, (status.st_ino, status.st_mtime_ns), file.read(4))

    @property
    def compression(self) -> str | None:
        return next(
            (name for magic, name in _COMPRESSIONS.items() if self.head.startswith(magic)), None
        )

    @property
    def extension(self) -> str:
        stem, extension = os.path.splitext(self.path.lower())
        return os.path.splitext(stem)[1] if extension in _PACKED_EXTENSIONS else extension

    @property
    def kind(self) -> str:
        if self.head == b"PAR1":
            return "parquet"
        return "workbook" if self.extension in _WORKBOOKS else _KINDS.get(self.extension, "text")

    def open(self) -> IO[bytes]:
        """Return the file's bytes, decompressed."""
        if self.compression == "gzip":
            import gzip

            return gzip.open(self.path)  # type: ignore[return-value]
        if self.compression:
            import io

            import pyarrow

            return io.BufferedReader(pyarrow.input_stream(self.path, self.compression))
        return open(self.path, "rb")


class Share(NamedTuple):
    """A rank's part of a file: the records that begin from byte `start` up to `stop`."""

    source: Source
    start: int
    stop: int

    @property
    def is_whole(self) -> bool:
        return (self.start, self.stop) == (0, self.source.size)


@contextlib.contextmanager
def reading(path: str) -> Iterator[None]:
    """Turn a failure to read into a message."""
    import zlib

    try:
        yield
    except (OSError, EOFError, zlib.error) as error:
        if reason := getattr(error, "strerror", None):
            raise InputError(f"cannot read {path}: {reason}.") from None
        raise InputError(f"{path} is truncated or damaged: {error}.") from None


def find(comm: Comm, names: Sequence[str]) -> tuple[list[Source], list[Source]]:
    """Return the files that all ranks share, and those that only this rank is known to see."""
    common = [name for name in names if "{rank}" not in name]
    shared = comm.from_root(lambda: _expand(common))
    if len(common) == len(names):
        return shared, []
    own = _expand([name.replace("{rank}", str(comm.rank)) for name in names if name not in common])
    own = [source for source in own if source[1:] not in {other[1:] for other in shared}]
    everyone = comm.allgather(own)
    sizes = [sum(source.size for source in part) for part in everyone]
    if max(sizes) > 1.1 * sum(sizes) / comm.size:
        # Uneven shards are better cut anew, if every rank can read them all.
        shards = [source for part in everyone for source in part]
        distinct = len({source.path for source in shards}) == len(shards)
        if comm.sum(distinct and all(map(_is_visible, shards))) == comm.size:
            return shared + shards, []
    return shared, own


def share_out(sources: list[Source], splittable: list[bool], ranks: int) -> list[list[Share]]:
    """Give each rank about the same number of bytes. Whole files go first, the largest first."""
    shares: list[list[Share]] = [[] for _ in range(ranks)]
    loads = [0] * ranks
    whole = [source for source, cut in zip(sources, splittable, strict=True) if not cut]
    for source in sorted(whole, key=lambda source: -source.size):
        rank = loads.index(min(loads))
        shares[rank].append(Share(source, 0, source.size))
        loads[rank] += source.size * _INFLATION

    rest = [source for source, cut in zip(sources, splittable, strict=True) if cut]
    total, ordered = sum(source.size for source in rest), sorted(loads)
    level = min(-(-(total + sum(ordered[:n])) // n) for n in range(1, ranks + 1))
    rank = 0
    for source in rest:
        start = 0
        while start < source.size:
            while loads[rank] >= level:
                rank += 1
            stop = min(source.size, start + level - loads[rank])
            shares[rank].append(Share(source, start, stop))
            loads[rank], start = loads[rank] + stop - start, stop
    return shares


def check_unchanged(source: Source, rank: int) -> None:
    """Refuse a shared file that is another one on this rank."""
    if not os.path.exists(source.path) or os.path.getsize(source.path) != source.size:
        raise InputError(
            f"rank {rank} does not see the same {source.path} as rank 0. Put the input on a "
            "shared file system, or name node-local files like part-{rank}.dat."
        )


def _is_visible(source: Source) -> bool:
    try:
        return Source.at(source.path) == source
    except InputError:
        return False


def _expand(names: Sequence[str]) -> list[Source]:
    found: dict[tuple[int, int], Source] = {}
    for name in names:
        if not name:
            raise InputError("an input's name is empty.")
        is_pattern = not os.path.lexists(name) and glob.escape(name) != name
        matches = sorted(glob.glob(name, recursive=True)) if is_pattern else [name]
        paths = [path for match in matches for path in _files_in(match)]
        if not paths:
            raise InputError(f"{name} {'matches no file' if is_pattern else 'holds no files'}.")
        for source in map(Source.at, paths):
            found.setdefault((os.stat(source.path).st_dev, source.identity[0]), source)
    return list(found.values())


def _files_in(path: str) -> list[str]:
    """List a folder and those inside it, without the markers and notes that lie there."""
    if not os.path.isdir(path):
        return [path]
    with reading(path):
        names = sorted(name for name in os.listdir(path) if not _NOT_DATA.match(name))
    return [file for name in names for file in _files_in(os.path.join(path, name))]
