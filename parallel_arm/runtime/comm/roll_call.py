"""How the ranks of a job fail together.

Every collective begins with a roll call, at which a rank that has failed reports its error in
place of its data. So an error may be raised anywhere, on any rank: inside `together`, all ranks
raise it and none is left waiting. Ranks that are working alone hear an alarm when they poll.

The job goes on after an error only if all ranks were in an `attempt` that expects it. An error in
the middle of an exchange cannot be reported, as the others wait for data, so it aborts the job.
"""

import contextlib
import math
import pickle
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from parallel_arm.errors import ArmError, Restart, TimeUp, explained
from parallel_arm.runtime.arrays import offsets_of
from parallel_arm.runtime.comm.transport import ALARM, Transport, neighbours
from parallel_arm.runtime.mpi_library import abort
from parallel_arm.runtime.signals import SignalGate


class _Alarm(ArmError):
    """Another rank has failed, and will say why at the roll call."""


@dataclass(eq=False, repr=False)
class Attempt:
    """A block that some kind of error ends on all ranks, without ending the job."""

    kind: type[ArmError]
    began: int
    """The number of roll calls before it, by which the ranks know it."""
    deadline: float
    cpu_deadline: float
    error: BaseException | None = None
    """What ended it early."""


class _Report(NamedTuple):
    error: BaseException | None
    has_sounded: bool
    attempts: list[int]
    """When each of the attempts that the rank is in began, from the outermost on."""


class RollCall:
    def __init__(self, transport: Transport | None, signals: SignalGate) -> None:
        self.transport, self.signals = transport, signals
        self.is_stoppable = self._has_sounded = False
        self.duties: list[Callable[[], None]] = []
        """What a rank does for the others whenever it polls or waits."""
        self.failure: BaseException | None = None
        self._late: BaseException | None = None
        """What struck during a roll call that this rank had already answered."""
        self._attempts: list[Attempt] = []
        self._calls = self._fatal_failures = 0

    def poll(self) -> None:
        """Raise if a signal's handler does, if another rank has failed, or if time is up."""
        for duty in self.duties:
            duty()
        if self._late:
            raise self._late
        if self.is_stoppable:
            self.signals.poll()
            if self.transport and self.transport.notifier(ALARM) is not None:
                raise _Alarm
        if self.transport and self.transport.pace.watch:
            self.transport.pace.watch()
        for attempt in self._attempts:
            if time.monotonic() > attempt.deadline and time.process_time() > attempt.cpu_deadline:
                raise TimeUp

    @contextlib.contextmanager
    def together(self, shared: type[BaseException], is_last: bool = False) -> Iterator[None]:
        """If no roll call is to follow, one more reports what struck during the closing one."""
        depth, fatal_failures = len(self._attempts), self._fatal_failures
        try:
            yield
            self.hold()
            if is_last:
                self.hold(polls=False)
        except GeneratorExit:  # the block was never left, as its exit itself failed
            raise
        except BaseException as error:
            del self._attempts[depth:]
            # After a fatal failure the others have left, whatever goes wrong in clearing up.
            is_new = error is not self.failure and fatal_failures == self._fatal_failures
            if is_new and isinstance(explained(error), shared | _Alarm):
                self.hold(error=explained(error))
            raise

    @contextlib.contextmanager
    def allocating(self) -> Iterator[None]:
        """Do `together` inside an exchange, where what strikes after the roll call must abort."""
        try:
            yield
        except Exception as error:
            self.hold(error=explained(error))
            raise
        self.hold()

    @contextlib.contextmanager
    def attempt(
        self, kind: type[ArmError], seconds: float, cpu_seconds: float
    ) -> Iterator[Attempt]:
        deadlines = time.monotonic() + seconds, time.process_time() + cpu_seconds
        depth, attempt = len(self._attempts), Attempt(kind, self._calls, *deadlines)
        try:
            self._attempts.append(attempt)
            with self.together(kind):
                yield attempt
                attempt.deadline = math.inf
        except BaseException as error:
            if not self.transport and isinstance(explained(error), kind):
                attempt.error = explained(error)
            elif error is not attempt.error:
                raise
            # A traceback holds the attempt's memory.
            attempt.error.__traceback__ = attempt.error.__context__ = self.failure = None
        finally:
            del self._attempts[depth:]

    def unbroken(self) -> "_Unbroken":
        """Abort the job if this rank fails in a block whose messages other ranks wait for."""
        return _Unbroken(self)

    def hold(self, number: int = 0, error: BaseException | None = None, polls: bool = True) -> int:
        """Wait for all ranks, and return the sum of their numbers. Raise if any rank has failed."""
        if not self.transport:
            if error is None:
                self.signals.poll()
            return number
        with self.unbroken(), self.transport.pace.exchange():
            if error is None and self.is_stoppable:
                self._heed(self.signals.poll)
            if error := error or self._late:
                self._sound_alarm()
            sums = np.array([error is not None, number], np.int64)
            self.transport.roll_call(sums, lambda: self._heed(self.poll) if polls else None)
            self._calls += 1
            if sums[0]:
                self.failure, self._late = self._settle(self.transport, error or self._late), None
                raise self.failure from self.failure.__cause__
        return int(sums[1])

    def _heed(self, poll: Callable[[], None]) -> None:
        """A rank at a roll call must still pass on its signals, and others' alarms."""
        try:
            poll()
        except BaseException as caught:
            self._late = self._late or explained(caught)
            self._sound_alarm()

    def _sound_alarm(self) -> None:
        """Those who hear it pass it on."""
        if self.transport and not self._has_sounded:
            self._has_sounded = True
            for rank in neighbours(self.transport.rank, self.transport.size):
                self.transport.notify(rank, ALARM)

    def _settle(self, transport: Transport, error: BaseException | None) -> BaseException:
        """Exchange the ranks' errors, and return the one to raise."""
        is_private = error is not None and not isinstance(error, ArmError)
        told = RuntimeError(f"rank {transport.rank} failed: {error!r}") if is_private else error
        reports = self._exchange(transport, told)
        common = [
            attempt
            for depth, attempt in enumerate(self._attempts)
            if all(report.attempts[depth : depth + 1] == [attempt.began] for report in reports)
        ]

        def catcher(error: object) -> int:
            """Return the depth of the innermost common attempt that expects an error, or -1."""
            return max((d for d, a in enumerate(common) if isinstance(error, a.kind)), default=-1)

        def mildness(rank: int) -> tuple[bool, bool, int]:
            error = reports[rank].error
            return isinstance(error, _Alarm), isinstance(error, Restart), catcher(error)

        rank = min((r for r, report in enumerate(reports) if report.error), key=mildness)
        failure = error if is_private or rank == transport.rank else reports[rank].error
        assert failure
        if (depth := catcher(reports[rank].error)) >= 0:
            common[depth].error = failure
        else:
            self._fatal_failures += 1
        return failure

    def _exchange(self, transport: Transport, error: BaseException | None) -> list[_Report]:
        """Return every rank's report, and leave no alarm under way."""
        own = to_bytes(_Report(error, self._has_sounded, [a.began for a in self._attempts]))
        starts = offsets_of(sizes := transport.sizes_of(own))
        transport.gather(own, sizes, whole := np.empty(starts[-1], np.uint8), everywhere=True)
        reports = list(map(from_bytes, np.split(whole, starts[1:-1])))
        senders = neighbours(transport.rank, transport.size, -1)
        transport.accept([rank for rank in senders if reports[rank].has_sounded], ALARM)
        self._has_sounded = False
        self.duties.clear()
        return reports


class _Unbroken(NamedTuple):
    """Every collective is in one, and a generator's context would cost it a microsecond."""

    roll_call: RollCall

    def __enter__(self) -> None:
        pass

    def __exit__(self, kind: object, error: BaseException | None, trace: object) -> None:
        is_own = error is not self.roll_call.failure and kind is not GeneratorExit
        if error is not None and is_own and self.roll_call.transport:
            abort(error)


def to_bytes(value: object) -> np.ndarray:
    """None takes no bytes, and so needs no message."""
    return np.frombuffer(b"" if value is None else pickle.dumps(value, 5), np.uint8)


def from_bytes(message: np.ndarray) -> Any:
    return pickle.loads(message.data) if message.size else None
