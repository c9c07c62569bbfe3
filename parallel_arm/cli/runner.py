"""Run a command on all ranks, and turn how it ends into one message and an exit code."""

import contextlib
import gc
import os
import sys
import time
from collections.abc import Callable
from types import ModuleType
from typing import TYPE_CHECKING, Any, cast

from parallel_arm.cli.arguments import relaunch
from parallel_arm.errors import ArmError, Interrupted, Stopped, explained
from parallel_arm.model.options import flag
from parallel_arm.model.options.groups import OWN_TO_A_RANK
from parallel_arm.model.spelling import printable
from parallel_arm.runtime.launcher import launched_rank, launched_ranks, may_be_first_on_its_node

if TYPE_CHECKING:
    from parallel_arm.runtime.comm import Comm
    from parallel_arm.runtime.signals import SignalGate

Action = Callable[["Comm"], None]
"""What a command does. Its `prepare` returns one, from the arguments that its `parser()` parsed."""


def main(command: ModuleType, arguments: list[str]) -> int:
    _fill_closed_streams()
    given: dict[str, Any] = {}
    failure = None
    try:
        parsed = command.parser().parse(arguments)
        given = dict(vars(parsed))
        action: Action = command.prepare(parsed)
        name = command.__name__.rpartition(".")[2]
        relaunch(given.get("ranks"), [name, *arguments])
    except SystemExit:  # --help or --version
        return _flushed(0)
    except ArmError as error:
        if launched_ranks() == 1:
            return _report(error)
        failure = error  # to be raised together, so that no rank exits before rank 0 has spoken

    def agree_and_act(comm: "Comm") -> None:
        if failure:
            raise failure
        shared = {flag(key): value for key, value in given.items() if key not in OWN_TO_A_RANK}
        comm.agree({"the command": name, "the input": shared.pop("--inputs", None), **shared})
        action(comm)

    return _run(agree_and_act, given)


def _fill_closed_streams() -> None:
    """Or the first file that is opened would get what is printed."""
    while (descriptor := os.open(os.devnull, os.O_RDWR)) <= 2:
        os.set_inheritable(descriptor, True)
        stream = open(descriptor, "w" if descriptor else "r")  # noqa: SIM115
        setattr(sys, ("stdin", "stdout", "stderr")[descriptor], stream)
    os.close(descriptor)


def _run(action: Action, given: dict[str, Any]) -> int:
    from parallel_arm.cli.stopping import stop_on_signals
    from parallel_arm.runtime.native import loader

    said: list[ArmError] = []

    def report_once(error: ArmError) -> int:
        said.append(error)
        return _report(error) if len(said) == 1 else said[0].exit_code

    signals = stop_on_signals(
        None if given.get("textbook") else given.get("checkpoint"), report_once
    )
    try:
        if launched_ranks() != 1:
            signals.hold()
        loader.level()  # before NumPy, which fails in its own way on an old CPU
        from parallel_arm.runtime import comm as communication

        comm = communication.world(signals)
    except ArmError as error:
        if isinstance(error, loader.UnfitNode) and launched_ranks() != 1:
            _abort_from_unfit_node(error)
        if launched_rank() == 0:
            return report_once(error)
        time.sleep(1)  # a launcher may end rank 0 as soon as another rank exits
        return error.exit_code
    code = 0
    try:
        with comm.together(ArmError):
            _guarded(action, comm, signals)
    except ArmError as error:
        failure = cast(ArmError, explained(error))
        code = report_once(failure) if comm.is_root else failure.exit_code
    code = _flushed(code)
    communication.finalize(comm)
    return code


def _abort_from_unfit_node(error: ArmError) -> None:
    """The ranks of fit nodes wait for MPI to start, and only MPI can end them.

    The first rank to speak ends the job: rank 0 if it is unfit, or else the first of a node.
    """
    from parallel_arm.runtime import mpi_library

    with contextlib.suppress(ImportError, RuntimeError):  # without MPI, nobody waits
        mpi_library.start()
        time.sleep(0 if launched_rank() == 0 else 1 if may_be_first_on_its_node() else 2)
        mpi_library.abort(error)


def _guarded(action: Action, comm: "Comm", signals: "SignalGate") -> None:
    try:
        action(comm)
    except Exception as error:
        if error is not comm.roll_call.failure:  # which every rank must raise alike
            signals.poll()  # an import or a library may have reworded what a handler raised
        raise
    finally:
        signals.hold()


def fail_alone(error: BaseException) -> int:
    """End the job for an error that no roll call could carry, or that is our own fault."""
    if launched_ranks() != 1:
        from parallel_arm.runtime.mpi_library import abort

        abort(error)
    if isinstance(error := explained(error), ArmError):
        return _report(error)
    import traceback

    sys.stderr.write(f"parallel-arm: internal error\n{traceback.format_exc()}")
    return _flushed(1)


def _report(error: ArmError) -> int:
    kind = "" if isinstance(error, Stopped | Interrupted) else "error: "
    if str(error):
        with contextlib.suppress(OSError):
            sys.stderr.write(f"parallel-arm: {kind}{printable(str(error))}\n")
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
