"""Where results go. The ranks make them in rounds of slices, and a sink puts those in order.

A sink is a format, and a `Schema` is a kind of result. Any sink takes any schema.
"""

import contextlib
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from parallel_arm.runtime.comm import Comm
from parallel_arm.runtime.context import RunContext
from parallel_arm.runtime.kernels import I32
from parallel_arm.writers import format_of
from parallel_arm.writers.held import HeldSlices
from parallel_arm.writers.schemas import Schema

if TYPE_CHECKING:
    from parallel_arm.writers.output_file import OutputFile


class Sink:
    """Takes results, inside `slice_of`. A format overrides `_add_batch`."""

    held: HeldSlices
    schema: Schema
    least_rows = 1
    """What a slice should have, however many ranks there are."""
    filled: float | None = None
    """How many row groups this rank's part of the round would fill, if the format has any."""

    def __init__(self, context: RunContext, file: "OutputFile | None") -> None:
        self.context, self.file = context, file
        self.delivered = 0
        """How many results have arrived on this rank, by the sink's own count."""

    def start(self, schema: Schema) -> None:
        """Hear what the next rounds hold. Later schemas may differ only in their labels."""
        self.schema = schema

    def expect(self, rows: int, bound: str = "") -> None:
        """Refuse so many results in all, or `at least ` so many, if they are sure not to fit."""

    def begin(self, number: int) -> None:
        raise NotImplementedError

    def add(self, results: Any) -> None:
        self.schema.split(results, self._add_batch)

    def _add_batch(self, batch: Any) -> None:
        """The batch is valid only during the call."""
        raise NotImplementedError

    def end_slice(self) -> None:
        pass

    def end_round(self, slices: int) -> None:
        """This is collective."""
        raise NotImplementedError

    def check(self, counted: int) -> None:
        """After the last round, make sure that all results have arrived. This is collective."""
        self.held.release()
        check_total(self.context.comm, f"{self.schema.name} were written", self.delivered, counted)

    def finish(self, record: dict[str, Any]) -> None:
        """Write what comes after the results. This is collective."""

    def close(self) -> None:
        """Let go of what would last until a garbage collection."""


class FileSink(Sink):
    """Every rank encodes its own slices, gives the bytes to `file.write`, and counts the rows.

    A header goes to `file.write_header` while `file.size` is 0, as `start` may come again. A run
    that resumes gets back only the file, `delivered` and `entries`.
    """

    file: "OutputFile"

    def __init__(self, context: RunContext, file: "OutputFile") -> None:
        super().__init__(context, file)
        self.held = file.held
        self.entries: list[bytes] = []
        """On rank 0, what the end of the file will need to know of the finished rounds."""

    def begin(self, number: int) -> None:
        self.file.begin(number)

    def end_round(self, slices: int) -> None:
        self.file.end_round(slices)


class MemorySink(Sink):
    """Collects all ranks' results in `kept`, on rank 0 or `everywhere`, as the budget allows."""

    def __init__(
        self, context: RunContext, file: "OutputFile | None" = None, everywhere: bool = False
    ) -> None:
        super().__init__(context, file)
        self.held, self.kept = HeldSlices(context, np.int32), list[Any]()
        self._everywhere = everywhere
        self._round: list[tuple[int, Any]] = []
        self._slice = self._bytes = 0

    def begin(self, number: int) -> None:
        self._slice = number

    def _add_batch(self, batch: Any) -> None:
        if self.context.comm.size == 1:
            self._keep(self._slice, self.schema.pack(batch))
        else:
            self.held.add(self._slice, self.schema.pack(batch))

    def end_round(self, slices: int) -> None:
        for number, packed in self.held.relay(self._everywhere):
            self._keep(number, packed.copy())
        self.kept += (part for _, part in sorted(self._round, key=lambda pair: pair[0]))
        self._round = []

    def _keep(self, number: int, packed: I32) -> None:
        part, rows = self.schema.unpack(packed)
        self._round.append((number, part))
        self._bytes += int(self.schema.memory_factor * part.nbytes)
        self.delivered += rows * self.context.comm.is_root
        purpose = "keeping the results in memory, and not in a file,"
        self.context.budget.require(self._bytes, purpose, 0.9)


def file_sink(context: RunContext, file: "OutputFile") -> Sink:
    """Return the sink of the format that a file's name asks for."""
    if format_of(file.path) == "parquet":
        from parallel_arm.writers.parquet.sink import ParquetSink

        return ParquetSink(context, file)
    if format_of(file.path) == "xlsx":
        from parallel_arm.writers.workbook import WorkbookSink

        return WorkbookSink(context, file)
    from parallel_arm.writers.line_sink import LineSink

    return LineSink(context, file)


@contextlib.contextmanager
def slice_of(sinks: Sequence[Sink], number: int) -> Iterator[None]:
    """Make what the block adds to the sinks one slice of the round."""
    for sink in sinks:
        sink.begin(number)
    yield
    for sink in sinks:
        sink.end_slice()


def check_total(comm: Comm, what: str, own: int, expected: int) -> None:
    """Stop before a result is committed, if the ranks together made more or less than it has."""
    if (total := comm.sum(own)) != expected:
        raise RuntimeError(f"{total:,} {what}, but {expected:,} were counted")
