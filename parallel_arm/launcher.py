"""What an MPI launcher has told this process, and how to start one."""

import os
import sys

from parallel_arm.errors import InputError

_SIZE_VARIABLES = ("PMI_SIZE", "OMPI_COMM_WORLD_SIZE", "SLURM_STEP_NUM_TASKS")
_RANK_VARIABLES = ("PMI_RANK", "PMIX_RANK", "PALS_RANKID", "ALPS_APP_PE", "MV2_COMM_WORLD_RANK")
_MOST_LOCAL_RANKS = 1024


def launched_ranks() -> int | None:
    """Return how many ranks were started: None if a launcher did so without saying how many."""
    for name in _SIZE_VARIABLES:
        if os.environ.get(name, "").isdigit():
            return int(os.environ[name])
    return None if any(name in os.environ for name in _RANK_VARIABLES) else 1


def launched_rank() -> int:
    """Return this process's rank according to the launcher, for when MPI cannot tell."""
    names = (*_RANK_VARIABLES, "OMPI_COMM_WORLD_RANK", "SLURM_PROCID")
    return next((int(os.environ[n]) for n in names if os.environ.get(n, "").isdigit()), 0)


def all_ranks_are_local() -> bool:
    names = ("MPI_LOCALNRANKS", "OMPI_COMM_WORLD_LOCAL_SIZE")
    return any(os.environ.get(name) == str(launched_ranks()) for name in names)


def embedded_mpi_is_used() -> bool:
    """Say whether the extra `mpich` is installed, which mpi4py prefers unless told otherwise."""
    return "MPI4PY_LIBMPI" not in os.environ and os.path.isdir(f"{sys.prefix}/lib/mpich/ucx")


def local_command(
    ranks: int, module: str, arguments: list[str]
) -> tuple[list[str], dict[str, str]]:
    """Return the command and the environment that run a module on local ranks."""
    import shutil

    if launched_ranks() != 1:
        raise InputError("--ranks starts its own mpiexec, so leave it out under a launcher.")
    if ranks > _MOST_LOCAL_RANKS:
        raise InputError(
            f"--ranks starts at most {_MOST_LOCAL_RANKS} processes. Use mpiexec for more."
        )
    # The embedded MPI's launcher is beside Python, and mpi4py prefers that MPI to any other.
    folders = [os.path.dirname(sys.executable)] * ("MPI4PY_LIBMPI" not in os.environ)
    mpiexec = shutil.which("mpiexec", path=os.pathsep.join([*folders, os.environ.get("PATH", "")]))
    if not mpiexec:
        raise InputError(
            "--ranks needs an MPI. Load your site's module, or install the extra 'mpich'."
        )
    environment = {
        "OMPI_MCA_rmaps_base_oversubscribe": "1",
        "PRTE_MCA_rmaps_default_mapping_policy": ":oversubscribe",
        **os.environ,
    }
    return [mpiexec, "-n", str(ranks), sys.executable, "-m", module, *arguments], environment
