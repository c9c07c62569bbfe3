"""What a rank spends on the others, and how it waits for them."""

import contextlib
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from parallel_arm.runtime.comm.turns import Turns


_NOTHING = contextlib.nullcontext()


@dataclass(eq=False, repr=False)
class Traffic:
    """Totals so far. `messages` and `link_bytes` go by the usual algorithm of each collective."""

    bytes_sent: int = 0
    bytes_received: int = 0
    collectives: int = 0
    messages: int = 0
    link_bytes: int = 0
    """The larger of what a rank's link carries out and in."""
    steal_requests: int = 0
    wait_seconds: float = 0.0
    communication_seconds: float = 0.0
    idle_cpu_seconds: float = 0.0
    """What polling MPI took. Packing and posting messages is not in it."""


class Pace:
    """Shared by a job's communicators."""

    def __init__(self) -> None:
        self.traffic = Traffic()
        self.crowded = True
        """Whether ranks share cores. They must agree on it, as it chooses the MPI calls."""
        self.turns: Turns | None = None
        self.watch: Callable[[], None] | None = None
        """On several hosts, what looks out for a silent rank whenever this one polls or waits."""
        self._exchanging = False
        self._since: tuple[str | None, float, float] = None, 0.0, 0.0

    def charge(self, sent: int, received: int, messages: int, link_bytes: float = 0) -> None:
        self.traffic.bytes_sent += sent
        self.traffic.bytes_received += received
        self.traffic.messages += messages
        self.traffic.link_bytes += int(link_bytes) or max(sent, received)

    def cpu_seconds(self) -> float:
        return time.process_time() - self.traffic.idle_cpu_seconds

    def waited(self) -> float:
        """Return how long the rank has been in its present wait or exchange, if it is in one."""
        on, began, _ = self._since
        return time.perf_counter() - began if on else 0.0

    def exchange(self) -> contextlib.AbstractContextManager[None]:
        """Leave the core to another rank for the length of the block."""
        return self._without_turn(self.turns) if self.turns and not self._exchanging else _NOTHING

    @contextlib.contextmanager
    def _without_turn(self, turns: "Turns") -> Iterator[None]:
        try:
            self._exchanging = True
            turns.give()
            yield
        finally:
            self._exchanging = False
            with self.spending("wait"):
                turns.take()

    @contextlib.contextmanager
    def spending(self, on: str | None) -> Iterator[None]:
        """Charge a block to `wait` or `communication`, or with None as the rank's own work."""
        outer = self._switch(on)
        try:
            yield
        finally:
            self._switch(outer)

    def _switch(self, on: str | None) -> str | None:
        (before, wall, cpu), self._since = (
            self._since,
            (on, time.perf_counter(), time.process_time()),
        )
        if before:
            vars(self.traffic)[f"{before}_seconds"] += self._since[1] - wall
            self.traffic.idle_cpu_seconds += self._since[2] - cpu
        return before

    def nap(self, waited: float) -> None:
        """Sleep for a small part of the time that a wait has taken so far."""
        if self.turns and waited > 0.05:
            self.turns.nap(waited / 50)
        else:
            time.sleep(min(waited / 50, 0.001 if not self.crowded else 0.005))
