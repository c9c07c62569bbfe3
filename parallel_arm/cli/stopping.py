"""Turn SIGINT, SIGTERM and SIGUSR1 into the end of a run."""

import os
import signal
import threading
import time
from collections.abc import Callable

from parallel_arm.errors import ArmError, Interrupted, Stopped
from parallel_arm.runtime.launcher import launched_rank
from parallel_arm.runtime.signals import SignalGate

_PATIENCE_SECONDS, _ROOT_FIRST_SECONDS, _GRACE_SECONDS = 1.5, 0.2, 3.0


def stop_on_signals(checkpoint: str | None, report: Callable[[ArmError], int]) -> SignalGate:
    """Make signals raise, through the gate that is returned, for the rest of the process."""

    def error_of(number: int) -> ArmError:
        cause = f"stopped by {signal.Signals(number).name}."
        if checkpoint:
            return Stopped(
                f"{cause} Finished work is in {checkpoint}; run the same command to resume."
            )
        return Interrupted(f"{cause} No result was written.", 128 + number)

    def stop(number: int, frame: object) -> None:
        if checkpoint or number != signal.SIGUSR1:
            raise error_of(number)

    def next_urgent() -> int:
        while (number := os.read(arrivals, 1)[0]) not in (signal.SIGINT, signal.SIGTERM):
            pass
        return number

    def watch() -> None:
        """End a process that is held up where it cannot poll: in a library, or on a pipe."""
        number = next_urgent()
        time.sleep(_PATIENCE_SECONDS + _ROOT_FIRST_SECONDS * (launched_rank() > 0))
        if gate.closed:  # the results are whole, and the run is about to end
            time.sleep(_GRACE_SECONDS)
            os._exit(128 + number)
        error = error_of(number)
        os._exit(error.exit_code if launched_rank() else report(error))

    arrivals, wakeup = os.pipe()
    os.set_blocking(wakeup, False)
    signal.set_wakeup_fd(wakeup, warn_on_full_buffer=False)
    for number in (signal.SIGUSR1, signal.SIGTERM, signal.SIGINT):
        signal.signal(number, stop)
    gate = SignalGate().__enter__()
    threading.Thread(target=watch, daemon=True).start()
    return gate
