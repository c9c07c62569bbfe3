"""Say early how large and how long a step will be, and refuse output that is sure not to fit."""

import math
import time
from typing import TYPE_CHECKING

from parallel_arm import log
from parallel_arm.errors import DiskFull
from parallel_arm.runtime.context import RunContext
from parallel_arm.runtime.memory import format_bytes

if TYPE_CHECKING:
    from parallel_arm.writers.output_file import OutputFile

_LONG_SECONDS = 20.0


class Forecast:
    """Rank 0 watches how a step begins, and speaks once. On other ranks this does nothing."""

    def __init__(
        self,
        context: RunContext,
        advice: str,
        file: "OutputFile | None" = None,
        patience: float = 1.5,
        is_resumed: bool = False,
    ) -> None:
        """`patience` is how many seconds of the step to watch first.

        The time of a step that was resumed says little of its whole.
        """
        self._advice, self._file, self._patience = advice, file, patience
        self._may_speak = context.comm.is_root and not is_resumed
        self._began = time.monotonic()

    def require(self, size: float) -> None:
        """Refuse a file that takes at least some size, if that is more than its disk has."""
        if self._file and size > (room := self._room()):
            raise DiskFull(
                f"{self._file.path} would take at least {format_bytes(size)}, but its disk has "
                f"{format_bytes(room)} free. {self._advice}"
            )

    def update(self, step: str, done: float) -> None:
        """Hear what share of a step is done. That is a guess, so it never stops the run."""
        seconds = time.monotonic() - self._began
        if not self._may_speak or seconds < self._patience or not 0 < done < 1:
            return
        size = self._file.size / done if self._file and not self._file.discards else 0
        is_large = size > (room := self._room())
        if is_large or seconds / done - seconds > _LONG_SECONDS:
            self._may_speak = False
            disk = f" and {format_bytes(size)}" if size else ""
            disk += f", but its disk has {format_bytes(room)} free" if is_large else ""
            advice = self._advice[0].lower() + self._advice[1:]
            log.warning(
                f"{step} will take roughly {_duration(seconds / done)}{disk}. For less: {advice}"
            )

    def _room(self) -> float:
        return self._file.room() if self._file else math.inf


def _duration(seconds: float) -> str:
    for unit, size in (("days", 86400), ("hours", 3600), ("minutes", 60)):
        if seconds >= 2 * size:
            return f"{seconds / size:,.0f} {unit}"
    return f"{seconds:.0f} s"
