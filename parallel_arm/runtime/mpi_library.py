"""The MPI library itself: its settings, its start, and the two ways in which it ends."""

import contextlib
import functools
import os
import signal
import sys
import threading
import time
from collections.abc import Iterator
from typing import Any, NoReturn

from parallel_arm.errors import ArmError, explained
from parallel_arm.runtime.launcher import (
    all_ranks_are_local,
    embedded_mpi_is_used,
    launched_rank,
    ranks_on_a_node,
)
from parallel_arm.runtime.memory import format_bytes

_SHM = "/dev/shm"
_USUAL_CELLS, _FEWEST_CELLS = 64, 4
_CELL_BYTES, _RANK_BYTES = 2 * 8192, 100_000
"""What the embedded MPICH 5.0 takes of `_SHM` for each cell of a rank's queue, and besides."""
_UCX_BYTES = 4_300_000
"""What UCX takes of it for each rank, unless its buffers are made small."""


@functools.cache
def mpi() -> Any:
    """Return mpi4py's module, whose first import starts MPI."""
    from mpi4py import MPI

    return MPI


def start() -> Any:
    """Start MPI for this program alone, and return the world's communicator."""
    if "mpi4py.MPI" not in sys.modules:
        if all_ranks_are_local():
            os.environ.setdefault("UCX_MEM_EVENTS", "no")
        if embedded_mpi_is_used():  # a site's MPI is left as it is tuned
            for name, value in _embedded_settings().items():
                os.environ.setdefault(name, value)
        import mpi4py

        mpi4py.rc.threads = False
    with _killable():
        return mpi().COMM_WORLD


def _embedded_settings() -> dict[str, str]:
    """Leave out networks on one node, which saves 70 ms, and fit into a container's `/dev/shm`.

    Within a node MPICH passes messages through its own queues, so UCX's buffers lie unused. Its
    `sysv` would need no room there, but can pass wrong data between PID namespaces.
    """
    settings = {"UCX_TLS": "self,posix", "UCX_MODULES": "none"} if all_ranks_are_local() else {}
    ranks, cells = ranks_on_a_node(), _USUAL_CELLS
    try:
        disk = os.statvfs(_SHM)
    except OSError:
        return settings
    # The ranks of a node must agree, so this goes by the size and not by what is free just now.
    share = disk.f_blocks * disk.f_frsize / 2 / ranks or float("inf")
    if settings or share < cells * _CELL_BYTES + _UCX_BYTES:
        settings |= {"UCX_POSIX_RX_BUFS_GROW": "8", "UCX_POSIX_FIFO_SIZE": "4"}
        settings |= {"UCX_POSIX_SHM_MIN_SIZE": "0", "UCX_WARN_UNUSED_ENV_VARS": "n"}
    while cells > _FEWEST_CELLS and cells * _CELL_BYTES + _RANK_BYTES > share:
        cells //= 2
    needed, free = ranks * (cells * _CELL_BYTES + _RANK_BYTES), disk.f_bavail * disk.f_frsize
    if disk.f_blocks and free < needed:
        if launched_rank() == 0:
            say(
                f"MPI needs {format_bytes(needed)} of {_SHM} for {ranks} ranks, but only "
                f"{format_bytes(free)} is free. If it crashes, clear that folder, or make it "
                "larger as with docker's --shm-size."
            )
        time.sleep(1)  # or another rank's crash would come first
    return settings | {"MPIR_CVAR_CH4_SHM_POSIX_IQUEUE_NUM_CELLS": str(cells)}


def unname_shared_memory() -> None:
    """Have MPICH's segment vanish with a job that is killed. All ranks must have mapped it."""
    with contextlib.suppress(OSError), open("/proc/self/maps", errors="replace") as maps:
        for path in {line.split()[-1] for line in maps}:
            if path.startswith(f"{_SHM}/mpich_shm_"):
                os.unlink(path)


def stop() -> None:
    with _killable():
        mpi().Finalize()


def abort(error: BaseException) -> NoReturn:
    """Say what failed on this rank, and end every rank of the job at once."""
    if isinstance(error := explained(error), ArmError):
        say(f"error: {error}")
    else:
        import traceback

        trace = "".join(traceback.format_exception(error)).rstrip()
        say(f"internal error on rank {launched_rank()}\n{trace}")
    time.sleep(0.1)  # or the launcher may drop these last words
    # On any other communicator, MPICH leaves ranks that do not poll to be killed, with code 9.
    everyone, code = start(), getattr(error, "exit_code", 1)
    if not mpi().Is_finalized():
        unname_shared_memory()  # if the job has failed so early that nobody has yet
        everyone.Abort(code)
    os._exit(code)


def say(text: str) -> None:
    """Print from any rank."""
    with contextlib.suppress(OSError):
        sys.stderr.write(f"parallel-arm: {text}\n")
        sys.stderr.flush()


@contextlib.contextmanager
def _killable() -> Iterator[None]:
    """MPI starts and stops without letting go of the interpreter, so no handler could run."""
    numbers = (signal.SIGTERM, signal.SIGINT) * (
        threading.current_thread() is threading.main_thread()
    )
    handlers = [(number, signal.signal(number, signal.SIG_DFL)) for number in numbers]
    try:
        yield
    finally:
        for number, handler in handlers:
            signal.signal(number, handler)
