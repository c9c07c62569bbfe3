"""Run a command on all ranks, and turn how it ends into one message and an exit code."""

import contextlib
import gc
import os
import signal
import sys
import time
from collections.abc import Callable
from types import ModuleType
from typing import TYPE_CHECKING, NoReturn

from parallel_arm.errors import ArmError, LimitError, Stopped
from parallel_arm.launcher import launched_rank, launched_ranks

if TYPE_CHECKING:
    from parallel_arm.comm import Comm

Action = Callable[["Comm"], None]
"""What a command does once its arguments are checked. Its `prepare(arguments)` returns one."""


class Interrupted(ArmError):
    """A signal ended a run that has no checkpoint."""

    def __init__(self, number: int) -> None:
        super().__init__(number)
        self.exit_code = 128 + number

    def __str__(self) -> str:
        return f"stopped by {signal.Signals(self.args[0]).name}. No result was written."


class Signals:
    """Notes signals, which take effect where the run next polls."""

    received: list[int] = []  # noqa: RUF012
    checkpoint: str | None = None

    @classmethod
    def install(cls) -> None:
        for number in (signal.SIGUSR1, signal.SIGTERM, signal.SIGINT):
            signal.signal(number, cls._note)

    @classmethod
    def _note(cls, number: int, frame: object) -> None:
        if number in cls.received and not cls.checkpoint:
            os._exit(128 + number)  # asked twice, so do not wait for a good moment
        if cls.checkpoint or number != signal.SIGUSR1:
            cls.received.append(number)

    @classmethod
    def poll(cls) -> None:
        if cls.received:
            number = cls.received[0]
            if cls.checkpoint:
                raise Stopped(
                    f"stopped by {signal.Signals(number).name}. Finished work is in "
                    f"{cls.checkpoint}; run the same command to resume."
                )
            raise Interrupted(number)


def main(command: ModuleType, arguments: list[str]) -> int:
    Signals.install()
    try:
        action: Action = command.prepare(arguments)
    except SystemExit:  # --help or --version
        return _flushed(0)
    except ArmError as error:
        if launched_ranks() == 1:
            return _report(error)
        action = _failing(error)  # so that no rank exits before rank 0 has spoken
    return _run(action)


def _failing(error: ArmError) -> Action:
    def fail(comm: "Comm") -> NoReturn:
        raise error

    return fail


def _run(action: Action) -> int:
    from parallel_arm import comm as communication

    try:
        comm = communication.world()
    except ArmError as error:
        if launched_rank() == 0:
            return _report(error)
        time.sleep(1)  # a launcher may end rank 0 as soon as another rank exits
        return error.exit_code
    comm.poll, code = Signals.poll, 0
    try:
        with comm.together(ArmError):
            _guarded(action, comm)
    except ArmError as error:
        code = _report(error) if comm.is_root else error.exit_code
    except BaseException:
        import traceback

        sys.stderr.write(
            f"parallel-arm: internal error on rank {comm.rank}\n{traceback.format_exc()}"
        )
        comm.abort(_flushed(1))
        return 1
    code = _flushed(code)
    communication.finalize(comm)
    return code


def _guarded(action: Action, comm: "Comm") -> None:
    try:
        action(comm)
    except MemoryError:
        raise LimitError(
            "the system refused more memory. Set --memory to what a rank may really use."
        ) from None


def _report(error: ArmError) -> int:
    kind = "" if isinstance(error, Stopped | Interrupted) else "error: "
    sys.stderr.write(f"parallel-arm: {kind}{error}\n")
    return _flushed(error.exit_code)


def _flushed(code: int) -> int:
    for stream in (sys.stdout, sys.stderr):
        with contextlib.suppress(OSError):
            stream.flush()
    return code


def imports_done() -> None:
    """Prepare the process's memory for the work."""
    # The garbage collector may work again, but not on what start-up made.
    gc.freeze()
    gc.enable()
    # Once glibc has freed a block this large it reuses smaller ones, which spares page faults.
    bytes(3 << 20)
