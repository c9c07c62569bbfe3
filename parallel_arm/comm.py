"""The ranks of a job, and all that passes between them. Only this module imports mpi4py.

Every collective begins with a roll call, at which a rank that has failed reports its error in
place of its data. So an error may be raised anywhere, on any rank: inside `Comm.together`, all
ranks raise it and none is left waiting. Messages travel in chunks, because some MPI libraries
refuse counts over 2^31.
"""

import contextlib
import copy
import os
import pickle
import time
from collections.abc import Callable, Generator, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

import numpy as np

from parallel_arm.arrays import aligned
from parallel_arm.errors import ArmError, InputError, Restart
from parallel_arm.launcher import all_ranks_are_local, launched_ranks

T = TypeVar("T")
Array = TypeVar("Array", bound=np.ndarray)

_SPIN_SECONDS = 0.002


@dataclass
class Traffic:
    """What a rank has spent on the other ranks so far."""

    bytes_sent: int = 0
    collectives: int = 0
    wait_seconds: float = 0.0
    transfer_seconds: float = 0.0
    cpu_seconds: float = 0.0


class Comm:
    """A group of ranks. `Comm()` is this process alone, and needs no MPI library."""

    def __init__(self, mpi_comm: Any = None) -> None:
        """Join an mpi4py communicator. This is collective."""
        self.rank: int = mpi_comm.Get_rank() if mpi_comm else 0
        self.size: int = mpi_comm.Get_size() if mpi_comm else 1
        self.traffic = Traffic()
        self.poll: Callable[[], None] = lambda: None
        """Runs before every roll call, and may raise."""
        self.node_ranks = 1
        """How many ranks share this rank's node."""
        self.everyone = self
        """The group that this one was split from, or itself."""
        self._failure: BaseException | None = None
        self._chunk = int(os.environ.get("PARALLEL_ARM_MESSAGE_BYTES", 1 << 30))
        self.crowded = self.size > 1
        """Whether any node has more ranks than cores."""
        if self.size > 1:
            # A private copy keeps our messages apart from the caller's.
            self._mpi, request = mpi_comm.Idup()
            self._wait([request])
            self._survey_nodes()

    @property
    def is_root(self) -> bool:
        return self.rank == 0

    def _survey_nodes(self) -> None:
        node = os.uname().nodename
        affinity = getattr(os, "sched_getaffinity", lambda _: range(os.cpu_count() or 1))
        places = self.allgather((node, set(affinity(0))))
        neighbours = [cores for name, cores in places if name == node]
        self.node_ranks = len(neighbours)
        # All ranks must agree on this, as blocking and non-blocking collectives do not match.
        self.crowded = self.sum(self.node_ranks > len(set().union(*neighbours))) > 0

    def close(self) -> None:
        """Release the communicator."""
        if self.size > 1:
            self._mpi.Free()

    def split(self, colour: int) -> "Comm":
        """Return the ranks that pass the same colour.

        The parts still hold one roll call, so all must make the same sequence of collectives.
        """
        if self.size == 1:
            return self
        part = copy.copy(self)
        with self._collective(0):
            part._mpi = self._mpi.Split(colour, self.rank)
        part.rank, part.size = part._mpi.Get_rank(), part._mpi.Get_size()
        if part.size == 1:
            part._mpi.Free()
        return part

    # Failure

    @contextlib.contextmanager
    def together(self, shared: type[BaseException] = Exception) -> Iterator[None]:
        """Make every rank raise if the block raises a `shared` exception on any rank."""
        try:
            yield
            self._roll_call()
        except shared as error:
            if error is not self.everyone._failure:
                self._roll_call(error)
            raise

    def _roll_call(self, error: BaseException | None = None) -> None:
        world = self.everyone
        if error is None:
            world.poll()
        if world.size == 1:
            return
        failed = np.array([error is not None], np.int32)
        began = time.perf_counter()
        world._wait([world._mpi.Iallreduce(_mpi().IN_PLACE, failed)], idle=True)
        self.traffic.wait_seconds += time.perf_counter() - began
        if not failed[0]:
            return
        report = error
        if error is not None and not isinstance(error, ArmError):
            report = RuntimeError(f"rank {world.rank} failed: {error!r}")
        reports = world._exchange([_to_bytes(report)] * world.size)
        errors = [(r, e) for r, e in enumerate(map(_from_bytes, reports)) if e]
        rank, first = min(errors, key=lambda pair: isinstance(pair[1], Restart))
        world._failure = error if rank == world.rank else first
        raise world._failure  # type: ignore[misc]

    def abort(self, code: int) -> None:
        """End every rank of the job at once."""
        if self.size > 1:
            time.sleep(0.1)  # or the launcher may drop this rank's last words
            self._mpi.Abort(code)

    # Collectives

    def barrier(self) -> None:
        with self._collective(0):
            pass

    def allreduce(self, values: Array, largest: bool = False) -> Array:
        """Replace a flat array by its sum over the ranks, or its maximum, and return it."""
        with self._collective(values.nbytes):
            if self.size > 1:
                operation = _mpi().MAX if largest else _mpi().SUM
                for chunk in self._chunks(values):
                    if self.crowded:
                        self._wait([self._mpi.Iallreduce(_mpi().IN_PLACE, chunk, operation)])
                    else:
                        self._mpi.Allreduce(_mpi().IN_PLACE, chunk, operation)
        return values

    def sum(self, value: int) -> int:
        return int(self.allreduce(np.array([value], np.int64))[0])

    def bcast_array(self, values: Array) -> Array:
        """Overwrite a flat array with rank 0's, which has the same length, and return it."""
        with self._collective(values.nbytes if self.is_root else 0):
            if self.size > 1:
                self._wait([self._mpi.Ibcast(chunk) for chunk in self._chunks(values)])
        return values

    def bcast(self, value: T | None) -> T:
        """Return rank 0's value."""
        if self.everyone.size == 1:
            return value  # type: ignore[return-value]
        message = _to_bytes(value if self.is_root else None)
        (size,) = self.bcast_array(np.array([message.size]))
        message = self.bcast_array(message if self.is_root else np.empty(size, np.uint8))
        return value if self.is_root else _from_bytes(message)  # type: ignore[return-value]

    def from_root(self, compute: Callable[[], T]) -> T:
        """Compute a value on rank 0 alone, and return it on every rank."""
        return self.bcast(compute() if self.is_root else None)

    def alltoall_arrays(self, outgoing: Sequence[Array]) -> list[Array]:
        """Send one flat array to each rank, and return the one from each. All share a dtype."""
        sent = sum(array.nbytes for rank, array in enumerate(outgoing) if rank != self.rank)
        with self._collective(sent):
            return self._exchange(outgoing) if self.size > 1 else list(outgoing)

    def alltoall(self, outgoing: Sequence[T]) -> list[T]:
        """Send one value to each rank, and return the one from each."""
        pickled = {id(None): np.empty(0, np.uint8)}
        messages = []
        for rank, value in enumerate(outgoing):
            sent = None if rank == self.rank else value
            if id(sent) not in pickled:
                pickled[id(sent)] = _to_bytes(sent)
            messages.append(pickled[id(sent)])
        incoming = [_from_bytes(message) for message in self.alltoall_arrays(messages)]
        incoming[self.rank] = outgoing[self.rank]
        return incoming

    def allgather(self, value: T) -> list[T]:
        """Return every rank's value, in rank order."""
        return self.alltoall([value] * self.size)

    def gather(self, value: T) -> list[T]:
        """Return every rank's value on rank 0, and an empty list elsewhere."""
        values: list[Any] = self.alltoall([value] + [None] * (self.size - 1))
        return values if self.is_root else []

    def relay(self, own: Sequence[Any], dtype: Any, everywhere: bool) -> Iterator[Any]:
        """Yield every rank's shelved arrays, in rank order, on rank 0 or on all ranks.

        One travels at a time, so no rank holds more than that. Every rank must run this to its end.
        """
        nothing, receivers = np.empty(0, dtype), self.size if everywhere else 1
        for rank, count in enumerate(self.allgather(len(own))):
            for index in range(count):
                array = own[index].get() if rank == self.rank else nothing
                outgoing = [array] * receivers + [nothing] * (self.size - receivers)
                arrived = self.alltoall_arrays(outgoing)[rank]
                if self.rank < receivers:
                    yield arrived

    def ring(self, block: Array) -> Generator[Array, None, None]:
        """Yield every rank's flat array in turn, this rank's first.

        While the caller works on one block, it travels on and the next one arrives. Close the
        iterator (`contextlib.closing`), so that an error leaves no message under way.
        """
        sizes = np.zeros(self.size, np.int64)
        sizes[self.rank] = block.size
        self.allreduce(sizes)
        after, before = (self.rank + 1) % self.size, (self.rank - 1) % self.size
        for step in range(1, self.size):
            arriving = aligned(sizes[(self.rank - step) % self.size], block.dtype)
            with self._collective(block.nbytes):
                requests = [self._mpi.Irecv(chunk, before) for chunk in self._chunks(arriving)]
                requests += [self._mpi.Isend(chunk, after) for chunk in self._chunks(block)]
            try:
                yield block
            finally:
                with self._timed():
                    self._wait(requests)
            block = arriving
        yield block

    # Transport

    @contextlib.contextmanager
    def _timed(self) -> Iterator[None]:
        traffic = self.traffic
        began, cpu, waited = time.perf_counter(), time.process_time(), traffic.wait_seconds
        try:
            yield
        finally:
            traffic.transfer_seconds += time.perf_counter() - began
            traffic.transfer_seconds -= traffic.wait_seconds - waited
            traffic.cpu_seconds += time.process_time() - cpu

    @contextlib.contextmanager
    def _collective(self, bytes_sent: int) -> Iterator[None]:
        with self._timed():
            self._roll_call()
            if self.size > 1:
                self.traffic.collectives += 1
                self.traffic.bytes_sent += bytes_sent
            yield

    def _chunks(self, values: Array) -> list[Array]:
        step = max(1, self._chunk // values.itemsize)
        return [values[at : at + step] for at in range(0, values.size, step)]  # type: ignore[misc]

    def _exchange(self, outgoing: Sequence[Array]) -> list[Array]:
        own_sizes = np.array([array.size for array in outgoing], np.int64)
        sizes = np.empty_like(own_sizes)
        self._wait([self._mpi.Ialltoall(own_sizes, sizes)])
        incoming, requests = list(outgoing), []
        for step in range(1, self.size):
            source, target = (self.rank - step) % self.size, (self.rank + step) % self.size
            incoming[source] = aligned(sizes[source], outgoing[0].dtype)
            requests += [self._mpi.Irecv(part, source) for part in self._chunks(incoming[source])]
            requests += [self._mpi.Isend(part, target) for part in self._chunks(outgoing[target])]
        self._wait(requests)
        return incoming

    def _wait(self, requests: list[Any], idle: bool = False) -> None:
        """Wait for requests. MPI would spin, and take the core from a rank that has work."""
        if not (idle or self.crowded):
            _mpi().Request.Waitall(requests)
            return
        began = time.perf_counter()
        while not _mpi().Request.Testall(requests):
            waited = time.perf_counter() - began
            if self.crowded or waited > _SPIN_SECONDS:
                time.sleep(min(waited / 50, 0.005))


def world() -> Comm:
    """Return the ranks that the launcher started. A lone process starts no MPI."""
    expected = launched_ranks()
    if expected == 1:
        return Comm()
    if all_ranks_are_local():
        # UCX spends 50 ms hooking into the allocator, for a cache that only networks use.
        os.environ.setdefault("UCX_MEM_EVENTS", "no")
    try:
        import mpi4py

        mpi4py.rc.threads = False
        everyone = _mpi().COMM_WORLD
    except (ImportError, RuntimeError) as error:
        raise InputError(
            f"started by an MPI launcher, but {str(error).splitlines()[0]}. Load your site's MPI "
            "module, or install the embedded MPI with the extra 'mpich'."
        ) from None
    if expected and everyone.Get_size() == 1:
        vendor = _mpi().get_vendor()[0]
        raise InputError(
            f"the launcher started {expected} processes, but MPI ({vendor}) sees each as a job of "
            "its own: the launcher and the library do not match. Use that library's mpiexec, or "
            "srun --mpi=pmi2 (MPICH) or --mpi=pmix (Open MPI), or set MPI4PY_LIBMPI."
        )
    return Comm(everyone)


def finalize(comm: Comm) -> None:
    """Shut down the MPI that `world` started."""
    if comm.size > 1:
        _mpi().Finalize()


def _mpi() -> Any:
    from mpi4py import MPI

    return MPI


def _to_bytes(value: object) -> np.ndarray:
    return np.frombuffer(pickle.dumps(value, pickle.HIGHEST_PROTOCOL), np.uint8)


def _from_bytes(message: np.ndarray) -> Any:
    return pickle.loads(message.data) if message.size else None
