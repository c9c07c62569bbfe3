"""Keep arrays in memory while they fit, and in scratch files when they do not."""

import os
import weakref
from collections.abc import Callable
from typing import Any

import numpy as np

from parallel_arm.errors import LimitError
from parallel_arm.runtime.arrays import aligned
from parallel_arm.runtime.mounts import Mount

_FIRST_SLAB_BYTES, _SLAB_BYTES = 1 << 18, 8 << 20
_FILE_BYTES = 1 << 26
_LARGE_TEMPORARY_FILES = "/var/tmp"


class SpillStore:
    """Storage for flat arrays. An array's memory or disk is free again when its handle dies.

    Arrays are copied into slabs, which soon grow large enough for the system to use huge pages.
    Scratch files have no name, so they vanish however the process ends.
    """

    def __init__(
        self, allowance: int, scratch: str | None = None, on_scan: Callable[[], None] = lambda: None
    ) -> None:
        """`on_scan` runs for each block of rows that is read back, so a long scan shows life."""
        self.allowance, self.scratch, self.on_scan = allowance, scratch, on_scan
        self.spilled_bytes = 0
        """What has gone to scratch files, from here and from the stores made by `apart`."""
        self._parent: SpillStore | None = None
        self._owners: list[tuple[weakref.ref[np.ndarray], int]] = []
        self._free = np.empty(0, np.uint8)
        self._file: _ScratchFile | None = None

    def apart(self, allowance: int) -> "SpillStore":
        """Return a store with an allowance of its own."""
        store = SpillStore(allowance, self.scratch)
        store._parent = self
        return store

    def put(self, array: np.ndarray, dtype: Any = None) -> "Stored":
        """Store a copy of `array`, as the narrower `dtype` if one is given."""
        kind = np.dtype(dtype or array.dtype)
        size = array.size * kind.itemsize
        if size > self._free.size and not self._add_slab(size):
            return self._spill(np.ascontiguousarray(array, kind))
        copy = self._free[:size].view(kind)
        self._free = self._free[-(-size // 64) * 64 :]
        np.copyto(copy, array, casting="unsafe")
        return Stored(copy.size, kind, copy)

    def keep(self, array: np.ndarray) -> "Stored":
        """Store a large array itself, which the caller must no longer change."""
        if self._held() + array.nbytes > self.allowance:
            return self._spill(array)
        self._hold(array)
        return Stored(array.size, array.dtype, array)

    def _add_slab(self, size: int) -> bool:
        held = self._held()
        size = max(size, min(_SLAB_BYTES, self.allowance // 4, 2 * held + _FIRST_SLAB_BYTES))
        if held + size > self.allowance:
            return False
        self._free = aligned(size, np.uint8)
        self._hold(self._free)
        return True

    def _hold(self, array: np.ndarray) -> None:
        self._owners.append(
            (weakref.ref(array if array.base is None else array.base), array.nbytes)
        )

    def _held(self) -> int:
        self._owners = [(owner, size) for owner, size in self._owners if owner() is not None]
        return sum(size for _, size in self._owners)

    def _spill(self, array: np.ndarray) -> "Stored":
        import tempfile

        try:
            folder = self.scratch = self.scratch or _temporary_disk()
            # A file is freed as a whole, so keep them small, but few enough to stay open.
            if self._file is None or self._file.size > max(_FILE_BYTES, self.spilled_bytes // 32):
                self._file = _ScratchFile(tempfile.TemporaryFile(dir=folder))  # noqa: SIM115
            at = self._file.append(array)
        except OSError as error:
            raise LimitError(
                f"cannot write scratch data in {self.scratch or 'TMPDIR'}: "
                f"{error.strerror}. Name a roomier folder with --scratch, or raise --memory."
            ) from None
        for store in filter(None, (self, self._parent)):
            store.spilled_bytes += array.nbytes
        return Stored(array.size, array.dtype, (self._file, at))


class Stored:
    """The handle of an array in a spill store."""

    __slots__ = ("_place", "dtype", "size")

    def __init__(self, size: int, dtype: np.dtype, place: Any) -> None:
        self.size, self.dtype, self._place = size, dtype, place

    def get(self, start: int = 0, stop: int | None = None) -> Any:
        """Return the array, or a slice of it. Do not change it."""
        if isinstance(self._place, np.ndarray):
            return self._place[start:stop]
        file, at = self._place
        array = aligned((self.size if stop is None else stop) - start, self.dtype)
        file.read_into(array, at + start * self.dtype.itemsize)
        return array


class _ScratchFile:
    def __init__(self, file: Any) -> None:
        self.size = 0
        self._descriptor = file.fileno()
        weakref.finalize(self, file.close)

    def append(self, array: np.ndarray) -> int:
        at = self.size
        write_at(self._descriptor, array, at)
        self.size += array.nbytes
        return at

    def read_into(self, array: np.ndarray, at: int) -> None:
        rest = array.view(np.uint8).data
        while rest.nbytes:
            done = os.preadv(self._descriptor, [rest], at)
            if not done:
                raise OSError("a scratch file has lost its data")
            rest, at = rest[done:], at + done


def _temporary_disk() -> str:
    """Many systems keep their temporary folder in memory, where spilling would free nothing."""
    import tempfile

    usual, other = tempfile.gettempdir(), _LARGE_TEMPORARY_FILES
    if _is_in_memory(usual) and os.access(other, os.W_OK) and not _is_in_memory(other):
        return other
    return usual


def _is_in_memory(folder: str) -> bool:
    descriptor = os.open(folder, getattr(os, "O_PATH", os.O_RDONLY))
    try:
        return Mount.of(descriptor).kind == "tmpfs"
    finally:
        os.close(descriptor)


def write_at(descriptor: int, data: Any, at: int | None) -> None:
    """Write all of `data` at an offset, or in sequence if there is none."""
    rest = memoryview(data)
    done = 0
    while done < rest.nbytes:
        part = rest.cast("B")[done:]
        done += os.write(descriptor, part) if at is None else os.pwrite(descriptor, part, at + done)
