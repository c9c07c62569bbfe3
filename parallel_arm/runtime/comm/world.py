"""Start and stop MPI, for a process that a launcher has started."""

import os

from parallel_arm.errors import InputError
from parallel_arm.runtime import mpi_library
from parallel_arm.runtime.comm.group import Comm
from parallel_arm.runtime.launcher import (
    embedded_mpi_is_used,
    how_to_run_alone,
    launched_ranks,
    only_pmix_is_offered,
    pmi_socket_is_lost,
)
from parallel_arm.runtime.signals import SignalGate


def world(signals: SignalGate | None = None) -> Comm:
    """Return the ranks that the launcher started. A lone process starts no MPI."""
    expected = launched_ranks()
    if expected == 1:
        return Comm(None, signals)
    if embedded_mpi_is_used() and only_pmix_is_offered():
        raise InputError(
            "the launcher and the library do not match: the embedded MPICH cannot start under "
            "PMIx. Use the mpiexec beside Python or srun --mpi=pmi2, or set MPI4PY_LIBMPI. "
            + how_to_run_alone()
        )
    if embedded_mpi_is_used() and pmi_socket_is_lost():
        raise InputError(
            "the launcher and the library do not match: PMI_FD is left over from an outer job. "
            f"Use the mpiexec beside Python or srun --mpi=pmi2. {how_to_run_alone()}"
        )
    try:
        everyone = mpi_library.start()
    except (ImportError, RuntimeError) as error:
        raise InputError(
            f"started by an MPI launcher, but {str(error).splitlines()[0]}. Load your site's MPI "
            f"module, or install the embedded MPI with the extra 'mpich'. {how_to_run_alone()}"
        ) from None
    if everyone.Get_size() == 1:
        mpi_library.unname_shared_memory()
        _refuse_a_mismatch(expected)
        mpi_library.stop()
        return Comm(None, signals)
    comm = Comm(everyone, signals)
    if comm.nodes[comm.rank] == comm.rank:
        mpi_library.unname_shared_memory()
    return comm


def _refuse_a_mismatch(expected: int | None) -> None:
    """Take MPI's word that this process is alone only if the launcher is known to be its own."""
    vendor = mpi_library.mpi().get_vendor()[0]
    if expected is None and os.environ.get("PMI_ID") == "0" and vendor == "MPICH":
        return
    started = f"{expected} processes" if expected else "processes without saying how many"
    raise InputError(
        f"the launcher started {started}, but MPI ({vendor}) sees each as a job of its own: the "
        "launcher and the library do not match. Use that library's mpiexec, or srun --mpi=pmi2 "
        f"(MPICH) or --mpi=pmix (Open MPI), or set MPI4PY_LIBMPI. {how_to_run_alone()}"
    )


def finalize(comm: Comm) -> None:
    """Shut down the MPI that `world` started."""
    if comm.size > 1:
        comm.close()
        mpi_library.stop()
