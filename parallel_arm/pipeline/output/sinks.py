"""Where results go. The ranks make them in rounds of slices, and a sink puts those in order."""

import contextlib
from collections.abc import Callable, Iterator, Sequence
from typing import TYPE_CHECKING, Any, Generic, NamedTuple, TypeVar

import numpy as np

from parallel_arm.model.items import Items
from parallel_arm.rules.batch import Rules
from parallel_arm.runtime.comm import Comm
from parallel_arm.runtime.context import RunContext
from parallel_arm.runtime.kernels import I64
from parallel_arm.ttree.listing.itemsets import Itemsets, Lister
from parallel_arm.ttree.listing.result_counter import Lengths
from parallel_arm.writers.held import HeldSlices

if TYPE_CHECKING:
    from parallel_arm.writers.output_file import OutputFile

Batch = TypeVar("Batch", Itemsets, Rules)
T = TypeVar("T")


class Part(NamedTuple):
    """Some of a chunk's itemsets: `take` of them, after the first `skip`."""

    chunk: I64
    skip: int
    take: int


class Sink(Generic[T]):
    """Takes results, inside `slice_of`."""

    add: Callable[[T], object]
    held: HeldSlices
    delivered = 0
    """How many results have arrived on this rank, by the sink's own count."""
    is_counted = True

    @property
    def filled(self) -> float | None:
        """How many row groups this rank's part of the round would fill, if the format has any."""
        return None

    def begin(self, number: int) -> None:
        raise NotImplementedError

    def end_slice(self) -> None:
        pass

    def end_round(self, slices: int) -> None:
        """This is collective."""
        raise NotImplementedError

    def finish(self, record: dict[str, Any]) -> None:
        """This is collective."""

    def close(self) -> None:
        """`add` refers back to the sink, which would keep its arrays until a garbage collection."""
        del self.add


@contextlib.contextmanager
def slice_of(sinks: Sequence[Sink[Any]], number: int) -> Iterator[None]:
    """Make what the block adds to the sinks one slice of the round."""
    for sink in sinks:
        sink.begin(number)
    yield
    for sink in sinks:
        sink.end_slice()


def check_count(comm: Comm, what: str, own: int, expected: int) -> None:
    """Stop before a result is committed, if the ranks together made more or less than it has."""
    if (total := comm.sum(own)) != expected:
        raise RuntimeError(f"{total:,} {what}, but {expected:,} were counted")


def listing(sink: Sink[Any], items: Items, lengths: Lengths) -> Sink[Part]:
    """Make a sink that takes batches of itemsets take parts of the tree."""
    lister, add = Lister(len(items.labels), lengths), sink.add
    sink.add = lambda part: lister.list(part.chunk, part.skip, part.take, add)
    return sink


class FileSink(Sink[Any]):
    def __init__(self, file: "OutputFile") -> None:
        self.file, self.held = file, file.held
        self.least_size = 0.0
        """The bytes that the file is known to need."""
        self.entries: list[bytes] = []
        """On rank 0, what the end of the file will need to know of the finished rounds."""

    def begin(self, number: int) -> None:
        self.file.begin(number)

    def end_round(self, slices: int) -> None:
        self.file.end_round(slices)


class MemorySink(Sink[Any]):
    """Collects all ranks' batches in a list, on rank 0 or `everywhere`, as the budget allows."""

    def __init__(
        self, context: RunContext, kind: type[Batch], kept: list[Batch], everywhere: bool
    ) -> None:
        self._context, self._everywhere = context, everywhere
        self._kind: Any = kind
        self._kept: list[Any] = kept
        self.held = HeldSlices(context, np.int32)
        self.add = self._add
        self._slice = self._bytes = 0

    def begin(self, number: int) -> None:
        self._slice = number

    def _add(self, batch: Any) -> None:
        if self._context.comm.size == 1:
            self._keep(batch.pack())
        else:
            self.held.add(self._slice, batch.pack())

    def end_round(self, slices: int) -> None:
        for _, packed in self.held.relay(self._everywhere):
            self._keep(packed.copy())

    def _keep(self, packed: np.ndarray) -> None:
        self._kept.append(batch := self._kind.unpack(packed))
        self._bytes += batch.nbytes
        self.delivered += batch.counts.size * self._context.comm.is_root
        # A table of labels and measures takes about three times the room of its batch.
        purpose = "keeping the results in memory, and not in a file,"
        self._context.budget.require(4 * self._bytes, purpose, 0.9)
