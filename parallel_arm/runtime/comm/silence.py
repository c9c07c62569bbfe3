"""Name a rank that has fallen silent, as when its link is cut. MPI would wait without a word.

A rank that has waited long asks the next one for a sign of life, which that gives when it polls or
waits. A rank may also be silent because a disk holds it up, so the job is not ended.
"""

import threading
import time

from parallel_arm.runtime.comm.transport import ECHO, PING, Transport
from parallel_arm.runtime.mpi_library import say

_LOOK_SECONDS = 1.0
_LOOKS_TO_ASK, _LOOKS_TO_TELL, _LOOKS_BLOCKED = 5, 15, 60
"""Looks are counted in place of seconds, so that a job that was suspended blames nobody."""
_ADVICE = "If a host or a link is down, the job cannot finish: stop it."


class Silence:
    """For a job on several hosts. All its ranks `close` this together."""

    def __init__(self, transport: Transport, next_host: str) -> None:
        self._transport, self._next_host = transport, next_host
        self._next = (transport.rank + 1) % transport.size
        self._looked = time.monotonic()
        self._waiting_looks = 0
        self._unanswered: int | None = None
        """The looks since a question that has had no answer yet."""
        self._closed = threading.Event()
        if transport.rank in (0, transport.size - 1):  # one of them is likely to be heard
            threading.Thread(target=self._watch_blocked_calls, daemon=True).start()

    def look(self) -> None:
        if time.monotonic() - self._looked < _LOOK_SECONDS:
            return
        self._looked = time.monotonic()
        is_waiting = self._transport.pace.waited() > _LOOK_SECONDS
        self._waiting_looks = (self._waiting_looks + 1) * is_waiting
        self._listen()
        if self._unanswered is None and self._waiting_looks >= _LOOKS_TO_ASK:
            self._transport.notify(self._next, PING)
            self._unanswered = self._waiting_looks = 0
        elif self._unanswered is not None:
            self._unanswered += 1
            if self._unanswered == _LOOKS_TO_TELL:
                seconds = _LOOKS_TO_TELL * _LOOK_SECONDS
                say(
                    f"rank {self._next} on {self._next_host} has been silent for {seconds:.0f} s, "
                    f"and rank {self._transport.rank} is waiting. {_ADVICE}"
                )

    def close(self) -> None:
        """Leave no question or answer under way."""
        self._closed.set()
        self._transport.pace.watch = None
        while self._unanswered is not None:
            self._listen()
        self._transport.barrier(self._listen)

    def _listen(self) -> None:
        if (asker := self._transport.take(PING)) is not None:
            self._transport.notify(asker, ECHO)
        if self._transport.take(ECHO) is not None:
            self._unanswered = None

    def _watch_blocked_calls(self) -> None:
        """`Allreduce` blocks, as that is faster. A rank in it can ask nobody, and only speak."""
        looks, looked = 0, self._looked
        while not self._closed.wait(_LOOK_SECONDS):
            is_blocked = looked == self._looked and self._transport.pace.waited() > _LOOK_SECONDS
            looks, looked = (looks + 1) * is_blocked, self._looked
            if looks == _LOOKS_BLOCKED:
                rank, seconds = self._transport.rank, looks * _LOOK_SECONDS
                say(f"rank {rank} has been in one Allreduce for {seconds:.0f} s. {_ADVICE}")
