"""Dynamic load balance: a rank that runs out of tasks steals from ranks that have some left.

A rank asks only its few neighbours, so there is no central queue, and work spreads by halves. A
rank answers whenever it polls, which long kernels do too.
"""

import contextlib
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, Generic, TypeVar

import numpy as np

from parallel_arm.runtime.comm.group import Comm
from parallel_arm.runtime.comm.roll_call import from_bytes, to_bytes
from parallel_arm.runtime.comm.transport import REPLY, REQUEST, Transport, neighbours

T = TypeVar("T")


@contextlib.contextmanager
def claimed(
    comm: Comm,
    tasks: Iterable[T],
    export: Callable[[list[T]], list[T]] | None = None,
    enabled: bool = True,
    load: Callable[[T], float] = lambda task: 0.0,
    peers: Sequence[int] = (),
    kept: Callable[[], float] = lambda: 0,
) -> Iterator[Iterator[T]]:
    """Give this rank's tasks from the front, and then others' from the back. This is collective.

    Every task is given on exactly one rank, and the block must take no collective step. `export`
    makes tasks fit to be pickled and done elsewhere; it may meet ones that were stolen before.
    Tasks travel together only up to a total `load` of 1. All ranks agree on `enabled`. If `peers`
    are named, this rank among them, it shares tasks only with those. While no more than `kept()`
    tasks are left, they are not worth their export, and it gives none.
    """
    if not (enabled and comm.transport):
        yield iter(tasks)
        return
    pool = _Pool(comm, comm.transport, deque(tasks), export or list, load, kept)
    turns = comm.pace.turns
    # After a failure the duty stays until the roll call, as a thief must get its answer.
    comm.roll_call.duties.append(pool.answer)
    try:
        if turns:
            turns.set_clock(0.0)
        comm.barrier()
        yield pool.claim(peers or range(comm.size))
    finally:
        pool.tasks.clear()
        if turns:
            turns.set_clock()
    comm.barrier()
    comm.roll_call.duties.remove(pool.answer)


class _Pool(Generic[T]):
    def __init__(
        self, comm: Comm, transport: Transport, tasks: deque[T],
        export: Callable[[list[T]], list[T]], load: Callable[[T], float], kept: Callable[[], float],
    ) -> None:  # fmt: skip
        self.tasks, self._export, self._load, self._kept = tasks, export, load, kept
        self._comm, self._transport, self._pace = comm, transport, transport.pace
        self._is_answering = False

    def claim(self, peers: Sequence[int]) -> Iterator[T]:
        victims = deque(peers[at] for at in neighbours(peers.index(self._comm.rank), len(peers)))
        began, refusals = self._pace.cpu_seconds(), 0
        while self.tasks or refusals < len(victims):
            if turns := self._pace.turns:
                turns.set_clock(self._pace.cpu_seconds() - began)
                with self._pace.exchange(), self._pace.spending("wait"):
                    turns.wait_to_be_first(self._comm.poll)
            while not self.tasks and refusals < len(victims):
                stolen = self._steal(victims[0])
                refusals = 0 if stolen else refusals + 1
                victims.rotate(0 if stolen else -1)
                self.tasks += stolen
            if self.tasks:
                task = self.tasks.popleft()  # before any poll, or it could be stolen back
                self._comm.poll()
                yield task

    def answer(self) -> None:
        """Give each rank that has asked the later half of the tasks that are left."""
        if self._is_answering:  # a kernel in `export` polls too
            return
        while (thief := self._transport.notifier(REQUEST)) is not None:
            failure, message = None, to_bytes(None)
            with self._comm.roll_call.unbroken():
                self._is_answering = True
                self._transport.accept([thief], REQUEST)
                try:
                    if len(self.tasks) > self._kept() and (given := self._later_half()):
                        with self._pace.spending(None):
                            message = to_bytes(self._export(given))
                except BaseException as error:
                    failure = error  # for when the thief has its answer
                self._reply(thief, message)
                self._is_answering = False
            if failure:
                raise failure

    def _later_half(self) -> list[T]:
        given: list[T] = []
        load = 0.0
        while len(given) < len(self.tasks):
            load += self._load(self.tasks[-1])
            if given and load > 1:
                break
            given.append(self.tasks.pop())
        return given[::-1]

    def _reply(self, thief: int, message: np.ndarray) -> None:
        size = np.array([message.size])
        requests = self._transport.post([(thief, size), (thief, message)], [], REPLY)
        if self._pace.turns:
            self._pace.turns.wake(thief)
        self._transport.wait(requests)

    def _steal(self, victim: int) -> list[Any]:
        transport, size = self._transport, np.zeros(1, np.int64)
        self._pace.traffic.steal_requests += 1
        with self._comm.roll_call.unbroken(), self._pace.exchange():
            requests = transport.post([], [(victim, size)], REPLY)
            transport.notify(victim, REQUEST)
            transport.wait(requests, self.answer)
            message = np.empty(size[0], np.uint8)
            transport.wait(transport.post([], [(victim, message)], REPLY))
        return from_bytes(message) or []
