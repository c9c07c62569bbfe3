"""A group of ranks, and its collectives."""

import contextlib
import copy
import math
import os
from collections import defaultdict
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from itertools import chain, islice, pairwise, repeat
from typing import Any, TypeVar

import numpy as np

from parallel_arm.errors import ArmError, InputError
from parallel_arm.runtime.arrays import aligned, offsets_of
from parallel_arm.runtime.comm.roll_call import Attempt, RollCall, from_bytes, to_bytes
from parallel_arm.runtime.comm.traffic import Pace
from parallel_arm.runtime.comm.transport import Transport
from parallel_arm.runtime.signals import SignalGate

T = TypeVar("T")
Array = TypeVar("Array", bound=np.ndarray)

_SURE_BYTES = 1 << 20
"""Room for this much is taken for granted. More gets a roll call after it is allocated."""


class Comm:
    """A group of ranks. `Comm()` is this process alone, and needs no MPI library."""

    def __init__(self, mpi_comm: Any = None, signals: SignalGate | None = None) -> None:
        """Join an mpi4py communicator. This is collective."""
        signals, self.pace, self.transport = signals or SignalGate(), Pace(), None
        if mpi_comm and mpi_comm.Get_size() > 1:
            signals.hold()
            self.transport = Transport(mpi_comm, self.pace)
        self.roll_call = RollCall(self.transport, signals)
        self.poll = self.roll_call.poll
        self.node_ranks = 1
        """How many ranks share this rank's node."""
        self.nodes = [0]
        """For each rank of the job, the first rank of its node."""
        self.hosts = [os.uname().nodename]
        self._whole: Comm | None = None
        self._resources = contextlib.ExitStack()
        with self.roll_call.unbroken():
            if self.transport:
                self.transport = self.roll_call.transport = self.transport.duplicate()
            self.pace.crowded = bool(self.transport) and self._survey_nodes()
        self.roll_call.is_stoppable = True

    @property
    def everyone(self) -> "Comm":
        """The group that this one was split from, or itself."""
        return self._whole or self

    @property
    def rank(self) -> int:
        return self.transport.rank if self.transport else 0

    @property
    def size(self) -> int:
        return self.transport.size if self.transport else 1

    @property
    def is_root(self) -> bool:
        return self.rank == 0

    @property
    def crowded(self) -> bool:
        """Whether any node has more ranks than cores."""
        return self.pace.crowded

    def _survey_nodes(self) -> bool:
        """Find this node's ranks, and say whether any node is crowded. There, take turns."""
        from parallel_arm.runtime.comm.turns import Turns, WakeUpPipe

        affinity = getattr(os, "sched_getaffinity", lambda _: set(range(os.cpu_count() or 1)))
        pipe = self._resources.enter_context(contextlib.closing(WakeUpPipe()))
        ranks: dict[str, dict[int, Any]] = defaultdict(dict)
        cores: dict[str, set[int]] = defaultdict(set)
        here, self.nodes = os.uname().nodename, []
        for rank, (node, own, address) in enumerate(
            self.allgather((here, affinity(0), pipe.address))
        ):
            ranks[node][rank] = address
            cores[node] |= own
            self.nodes.append(next(iter(ranks[node])))
        self.hosts, self.node_ranks = list(ranks), len(ranks[here])
        if self.transport and len(ranks) > 1:
            from parallel_arm.runtime.comm.silence import Silence

            next_host = next(node for node in ranks if (self.rank + 1) % self.size in ranks[node])
            silence = Silence(self.transport, next_host)
            self.pace.watch = self._resources.enter_context(contextlib.closing(silence)).look
        crowded = {node for node in ranks if len(ranks[node]) > len(cores[node])}
        if crowded:
            turns = None
            with contextlib.suppress(OSError):
                turns = Turns(pipe, ranks[here], self.rank, len(cores[here]))
                self._resources.callback(turns.close)
            if self.sum(turns is None) == 0 and here in crowded:
                self.pace.turns = turns
        return bool(crowded)

    def close(self) -> None:
        """Release the communicator. This is collective."""
        if self._whole is None:
            self.roll_call.failure = self.pace.turns = None  # a traceback holds the run's memory
            self._resources.close()
        if self.transport:
            self.transport.free()

    def split(self, colour: int) -> "Comm":
        """Return the ranks that pass the same colour.

        The parts still hold one roll call, so all must make the same sequence of collectives.
        """
        if not self.transport:
            return self
        part = copy.copy(self)
        part._whole = self.everyone
        with self._collective():
            part.transport = self.transport.split(colour)
        if part.size == 1:
            part.close()
            part.transport = None
        return part

    # Failure

    def together(self, shared: type[BaseException] = BaseException) -> Any:
        """Return a context in which every rank raises if any raises a `shared` exception."""
        return self.roll_call.together(shared, is_last=True)

    def attempt(
        self, kind: type[ArmError], seconds: float = math.inf, cpu_seconds: float = 0
    ) -> contextlib.AbstractContextManager[Attempt]:
        """Return a context that a `kind` of error on any rank ends on all, without raising.

        This is the only way to survive an error. Polls raise `TimeUp` once the block has had both
        its `seconds` and its `cpu_seconds`.
        """
        return self.roll_call.attempt(kind, seconds, cpu_seconds)

    def last_poll(self) -> None:
        """Agree that no rank has been stopped. Later signals come too late. This is collective."""
        self.roll_call.signals.close()
        self.barrier()

    def agree(self, settings: dict[str, Any]) -> None:
        """Refuse a job whose ranks were given different settings. This is collective."""
        first = self.bcast(settings)
        for name in {**first, **settings}:
            if first.get(name) != settings.get(name):
                raise InputError(
                    f"all ranks must be given the same options, but {name} is {first.get(name)} on "
                    f"rank 0 and {settings.get(name)} on rank {self.rank}. To give each rank its "
                    "own input file, put {rank} into the name."
                )
        self.barrier()

    # Numbers and arrays

    def barrier(self) -> None:
        with self._collective():
            pass

    def sum(self, value: int) -> int:
        if self._whole:
            return int(self.allreduce(np.array([value], np.int64))[0])
        with self._collective(int(value)) as total:
            return total

    def exscan(self, value: int) -> tuple[int, int]:
        """Return the sum of the earlier ranks' values, and that of all."""
        with self._exchange():
            total = self.sum(value)
            return self.transport.exscan(value) if self.transport else 0, total

    def allreduce(self, values: Array, largest: bool = False) -> Array:
        """Replace a flat array by its sum over the ranks, or its maximum, and return it."""
        with self._collective():
            if self.transport:
                self.transport.allreduce(values, largest)
        return values

    def bcast_array(self, values: Array) -> Array:
        """Overwrite a flat array with rank 0's, which has the same length, and return it."""
        with self._collective():
            if self.transport:
                self.transport.bcast(values)
        return values

    def allgather_arrays(self, own: Array) -> list[Array]:
        """Return every rank's flat array, in rank order. All share a dtype."""
        return self._gather(own, everywhere=True)

    def gather_arrays(self, own: Array) -> list[Array]:
        """Return every rank's flat array on rank 0, and an empty list elsewhere."""
        return self._gather(own, everywhere=False)

    def alltoall_arrays(self, outgoing: Sequence[Array]) -> list[Array]:
        """Send one flat array to each rank, and return the one from each. All share a dtype."""
        incoming, transport = list(outgoing), self.transport
        with self._collective(self._is_large(max(a.nbytes for a in outgoing))) as large:
            sizes = transport.sizes_from(outgoing) if transport else None
            with self._allocating(large):
                incoming = transport.room_for(outgoing, sizes) if transport else incoming
            if transport:
                transport.alltoall(outgoing, incoming)
        return incoming

    def _gather(self, own: Any, everywhere: bool) -> list[Any]:
        own, receives = np.ascontiguousarray(own), everywhere or self.is_root
        with self._collective(self._is_large(own.nbytes)) as large:
            starts = offsets_of(
                sizes := self.transport.sizes_of(own) if self.transport else [own.size]
            )
            with self._allocating(large):
                whole = aligned(starts[-1] * receives, own.dtype) if self.transport else own
            if self.transport:
                self.transport.gather(own, sizes, whole, everywhere)
        return [whole[start:end] for start, end in pairwise(starts.tolist())] * receives

    # Python values

    def bcast(self, value: Any) -> Any:
        """Return rank 0's value."""
        if self.everyone.size == 1:
            return value
        message = to_bytes(value if self.is_root else None)
        with self._exchange():
            size = self.sum(message.size)
            with self._allocating(self._whole or size > _SURE_BYTES):
                message = message if self.is_root else np.empty(size, np.uint8)
            if self.transport:
                self.transport.bcast(message)
        return value if self.is_root else from_bytes(message)

    def from_root(self, compute: Callable[[], T]) -> T:
        """Compute a value on rank 0 alone, and return it on every rank."""
        return self.bcast(compute() if self.is_root else None)

    def allgather(self, value: T) -> list[T]:
        """Return every rank's value, in rank order."""
        return self._gather_values(value, everywhere=True)

    def gather(self, value: T) -> list[T]:
        """Return every rank's value on rank 0, and an empty list elsewhere."""
        return self._gather_values(value, everywhere=False)

    def _gather_values(self, value: T, everywhere: bool) -> list[T]:
        if self.everyone.size == 1:
            return [value]
        messages = self._gather(to_bytes(value if everywhere or self.rank else None), everywhere)
        return [value if r == self.rank else from_bytes(m) for r, m in enumerate(messages)]

    def alltoall(self, outgoing: Sequence[T]) -> list[T]:
        """Send one value to each rank, and return the one from each."""
        messages = [to_bytes(None if r == self.rank else v) for r, v in enumerate(outgoing)]
        incoming = list(map(from_bytes, self.alltoall_arrays(messages)))
        incoming[self.rank] = outgoing[self.rank]
        return incoming

    # Sequences of collectives

    def relay(
        self, own: Iterable[Array], count: int, dtype: Any, everywhere: bool = False
    ) -> Iterator[Any]:
        """Yield the `count` arrays of every rank, in rank order, on rank 0 or on all ranks.

        One travels at a time, so no rank holds more than that. Every rank must run this to its end.
        """
        nothing, arrays = np.empty(0, dtype), iter(own)
        for rank, (number,) in enumerate(self.allgather_arrays(np.array([count]))):
            for _ in range(number):
                arrived = self._gather(next(arrays) if rank == self.rank else nothing, everywhere)
                yield from arrived[rank : rank + 1]

    def in_step(self, own: Iterable[T], count: int, filler: T) -> Iterator[T]:
        """Yield this rank's `count` values, then `filler` while any rank of the job has more."""
        (most,) = self.everyone.allreduce(np.array([count]), largest=True)
        return islice(chain(own, repeat(filler)), most)

    def ring(self, block: Array) -> Generator[Array, None, None]:
        """Yield every rank's flat array in turn, this rank's first.

        While the caller works on one block, it travels on and the next one arrives. Close the
        iterator (`contextlib.closing`), so that an error leaves no message under way.
        """
        sizes = self.allgather_arrays(np.array([block.size]))
        before, after = (self.rank - 1) % self.size, (self.rank + 1) % self.size
        for step in range(1, self.size):
            assert self.transport
            arriving = aligned(sizes[(self.rank - step) % self.size][0], block.dtype)
            with self._collective():
                requests = self.transport.post([(after, block)], [(before, arriving)])
            try:
                yield block
            finally:
                with self._exchange():
                    self.transport.wait(requests)
            block = arriving
        yield block

    def _is_large(self, size: int) -> bool:
        return size * self.size > _SURE_BYTES

    def _allocating(self, is_large: object) -> Any:
        return self.roll_call.allocating() if is_large else contextlib.nullcontext()

    @contextlib.contextmanager
    def _exchange(self) -> Iterator[None]:
        with self.roll_call.unbroken(), self.pace.exchange():
            yield

    @contextlib.contextmanager
    def _collective(self, number: int = 0) -> Iterator[int]:
        """Hold the roll call, which also adds up a number over the whole job."""
        with self.roll_call.unbroken(), self.pace.exchange():
            total = self.roll_call.hold(number)
            self.pace.traffic.collectives += self.size > 1
            yield total
