"""The kinds of input that a run can have."""

from collections.abc import Sequence
from typing import Any, Protocol

from parallel_arm.errors import InputError
from parallel_arm.model.options import Options, Reading
from parallel_arm.model.transactions import Transactions
from parallel_arm.readers import sources
from parallel_arm.readers.load import load_files, load_memory
from parallel_arm.runtime.comm import Comm
from parallel_arm.runtime.context import RunContext


class Input(Protocol):
    """Both methods are collective, and are called in this order."""

    def find(self, comm: Comm, reading: Reading) -> list[sources.Source]:
        """Return the files that this rank may read."""
        ...

    def load(self, context: RunContext, options: Options, traced: bool = False) -> Transactions:
        """Return this rank's share. With `traced`, the transactions have their `origins`."""
        ...


class Files:
    def __init__(self, names: Sequence[str]) -> None:
        self.names = names

    def find(self, comm: Comm, reading: Reading) -> list[sources.Source]:
        self._visible = sources.find(comm, self.names, reading.node_local)
        return self._visible.all

    def load(self, context: RunContext, options: Options, traced: bool = False) -> Transactions:
        is_dynamic = options.execution.is_dynamic
        return load_files(context, self._visible, options.reading, is_dynamic, traced)


class Memory:
    def __init__(self, data: Any, whole: bool = False) -> None:
        """The data is this rank's share or, with `whole`, a list of all its Arrow tables."""
        self.data, self._whole = data, whole

    def find(self, comm: Comm, reading: Reading) -> list[sources.Source]:
        if reading.node_local:
            raise InputError("node_local is for files. Data in memory is each rank's own already.")
        return []

    def load(self, context: RunContext, options: Options, traced: bool = False) -> Transactions:
        return load_memory(context, self.data, options.reading, self._whole, traced)
