"""The kinds of input that a run can have."""

from collections.abc import Sequence
from typing import Any, Protocol

from parallel_arm.comm import Comm
from parallel_arm.options import Reading
from parallel_arm.readers import sources
from parallel_arm.readers.load import load_files, load_memory
from parallel_arm.site import Site
from parallel_arm.transactions import Transactions


class Input(Protocol):
    """Both methods are collective, and are called in this order."""

    def find(self, comm: Comm) -> list[sources.Source]:
        """Return the files that this rank may read."""
        ...

    def load(self, site: Site, reading: Reading) -> Transactions:
        """Return this rank's share."""
        ...


class Files:
    def __init__(self, names: Sequence[str]) -> None:
        self.names = names

    def find(self, comm: Comm) -> list[sources.Source]:
        self._shared, self._own = sources.find(comm, self.names)
        return self._shared + self._own

    def load(self, site: Site, reading: Reading) -> Transactions:
        return load_files(site, self._shared, self._own, reading)


class Memory:
    def __init__(self, data: Any, whole: bool = False) -> None:
        """The data is this rank's share or, with `whole`, all of it."""
        self.data, self._whole = data, whole

    def find(self, comm: Comm) -> list[sources.Source]:
        return []

    def load(self, site: Site, reading: Reading) -> Transactions:
        return load_memory(site, self.data, reading, self._whole)
