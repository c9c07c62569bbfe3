"""Show the progress of a long run on standard error."""

import sys
import time
from typing import Self

_QUIET_SECONDS, _REDRAW_SECONDS, _FIRST_LINE_SECONDS, _LONGEST_GAP = 1.0, 0.1, 10.0, 300.0
_WIDTH = 30


class ProgressDisplay:
    """A bar on a terminal. In a log, plain lines that come ever more rarely."""

    def __init__(self, shown: bool) -> None:
        self._shown, self._bar, self._drawn = shown, sys.stderr.isatty(), False
        self._began = time.monotonic()
        self._due = _QUIET_SECONDS if self._bar else _FIRST_LINE_SECONDS

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.clear()

    def update(self, step: str, done: float | None) -> None:
        seconds = time.monotonic() - self._began
        if not self._shown or seconds < self._due:
            return
        share = "" if done is None else f" {done:.0%}"
        if self._bar:
            bar = "" if done is None else f" [{'#' * round(done * _WIDTH):.<{_WIDTH}}]"
            sys.stderr.write(f"\r{step}{bar}{share}, {seconds:.0f} s\x1b[K")
            self._due, self._drawn = seconds + _REDRAW_SECONDS, True
        else:
            sys.stderr.write(f"parallel-arm: {seconds:.0f} s, {step}{share}\n")
            self._due = seconds + min(max(seconds / 2, _FIRST_LINE_SECONDS), _LONGEST_GAP)
        sys.stderr.flush()

    def clear(self) -> None:
        if self._drawn:
            sys.stderr.write("\r\x1b[K")
            self._drawn = False
