"""What an MPI launcher has told this process, and how to start one.

A launcher speaks through variables, and an outer launcher's are inherited alongside. Nothing says
whose are the newer, so a process is alone only if all of them say so.
"""

import os
import re
import signal
import sys
from collections.abc import Mapping
from stat import S_ISSOCK
from typing import NamedTuple

from parallel_arm.errors import InputError

_LAUNCHERS = (
    # The variable for a process's rank, and those in which its launcher may give the job's size.
    ("PMI_RANK", "PMI_SIZE"),
    ("PMI_ID",),  # Hydra with -pmi-port
    ("OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE"),
    ("MV2_COMM_WORLD_RANK", "MV2_COMM_WORLD_SIZE"),
    ("PALS_RANKID", "PMI_SIZE"),  # on a Cray, Slurm sets this and the next too
    ("ALPS_APP_PE", "SLURM_STEP_NUM_TASKS"),
    ("PMIX_RANK", "OMPI_COMM_WORLD_SIZE", "SLURM_STEP_NUM_TASKS"),
    ("SLURM_PROCID", "SLURM_STEP_NUM_TASKS"),
)
_BORROWERS = ("PALS_RANKID", "ALPS_APP_PE", "PMIX_RANK")
"""These have no size of their own, so another launcher's says nothing of them alone."""
_LOCAL_SIZES = ("MPI_LOCALNRANKS", "OMPI_COMM_WORLD_LOCAL_SIZE")
_LOCAL_RANKS = (
    "MPI_LOCALRANKID", "OMPI_COMM_WORLD_LOCAL_RANK", "PALS_LOCAL_RANKID", "SLURM_LOCALID",
)  # fmt: skip
_VARIABLES = (*dict.fromkeys(name for names in _LAUNCHERS for name in names), *_LOCAL_SIZES)

# What would tie local ranks to an outer launcher, or send them to an allocation's other nodes.
_OUTER_JOB = (
    *_VARIABLES, "PMI_", "PMIX_", "SLURM_", "PBS_", "LSB_", "PE_HOSTFILE", "HYDRA_HOST_FILE",
    "HYDRA_BOOTSTRAP", "HYDRA_LAUNCHER", "I_MPI_HYDRA_BOOTSTRAP",
)  # fmt: skip
_KEPT_FOR_LOCAL_RANKS = ("SLURM_MEM_PER_", "SLURM_CPUS_ON_NODE", "PMIX_MCA_")
_MOST_LOCAL_RANKS = 1024


class _Claim(NamedTuple):
    """One launcher's word that this process is, or may be, one of several."""

    rank: int
    size: int | None


def launched_ranks() -> int | None:
    """Return how many ranks were started: None if a launcher did so without saying how many."""
    claims = _claims()
    return claims[0].size if claims else 1


def launched_rank() -> int:
    """Return this process's rank according to the launcher, for when MPI cannot tell.

    Without a size, there may be no rank 0 to speak for the others, so each takes its place.
    """
    claims = _claims()
    return claims[0].rank if claims and claims[0].size else 0


def may_be_first_on_its_node() -> bool:
    return next(filter(None, map(os.environ.get, _LOCAL_RANKS)), "0") == "0"


def how_to_run_alone() -> str:
    """Return the advice for a process that has merely inherited a launcher's variables."""
    options = " ".join(f"-u {name}" for name in _numbers(os.environ))
    return f"If this process is meant to run alone, put `env {options}` before its command."


def _claims() -> list[_Claim]:
    told = _numbers(os.environ)
    if "SLURM_STEP_NUM_TASKS" in told and (shell := _lone_shell()) is not None:
        if told == _numbers(shell):
            return []
        # An mpiexec stands between the shell and this process.
        told = {name: value for name, value in told.items() if not name.startswith("SLURM_")}
    if told.get("SLURM_PROCID") == 0:
        del told["SLURM_PROCID"]  # a batch script has it too, without any step
    claims = []
    for rank_name, *size_names in _LAUNCHERS:
        rank = told.get(rank_name)
        size = next((told[name] for name in size_names if name in told), None)
        if rank is None and rank_name in _BORROWERS:
            continue
        if size is not None and size > (rank or 0):
            claims += [_Claim(rank or 0, size)] * (size > 1)
        elif rank is not None:
            claims.append(_Claim(rank, None))
    return claims


def _numbers(environment: Mapping[str, str]) -> dict[str, int]:
    return {n: int(environment[n]) for n in _VARIABLES if environment.get(n, "").isdecimal()}


def _lone_shell() -> dict[str, str] | None:
    """Return the environment of this process's Slurm task, if that is a shell with no peers.

    That is the shell of `srun --pty`, whose peers got no terminal and have ended, or a batch
    script, which inherits the step that it was submitted from. `SLURM_PTY_PORT` cannot tell:
    `srun --pty PROGRAM` sets it too, and later steps inherit it.
    """

    def read(name: str) -> str:
        with open(f"/proc/{os.environ['SLURM_TASK_PID']}/{name}", "rb") as file:
            return os.fsdecode(file.read())

    try:
        # A shell that takes typed commands leaves Ctrl-Z to them. A script or a program does not.
        ignored = int(read("status").partition("\nSigIgn:")[2].split()[0], 16)
        typed = "SLURM_PTY_PORT" in os.environ and ignored >> (signal.SIGTSTP - 1) & 1
        if os.environ["SLURM_PROCID"] == "0" and (typed or "/slurm_script\0" in read("cmdline")):
            return dict(setting.partition("=")[::2] for setting in read("environ").split("\0"))
    except (OSError, LookupError, ValueError):
        pass
    return None


def all_ranks_are_local() -> bool:
    return any(os.environ.get(name) == str(launched_ranks()) for name in _LOCAL_SIZES)


def ranks_on_a_node() -> int:
    """Return how many ranks share this node, or a bound on that."""
    if size := next(filter(None, map(_numbers(os.environ).get, _LOCAL_SIZES)), None):
        return size
    tasks = os.environ.get("SLURM_STEP_TASKS_PER_NODE", "")  # such as 32(x3),8
    counts = re.findall(r"(?:^|,)(\d+)", tasks)
    return max(map(int, counts), default=launched_ranks() or 1)


def embedded_mpi_is_used() -> bool:
    """Say whether the extra `mpich` is installed, which mpi4py prefers unless told otherwise."""
    return "MPI4PY_LIBMPI" not in os.environ and os.path.isdir(f"{sys.prefix}/lib/mpich/ucx")


def only_pmix_is_offered() -> bool:
    """Say whether the ranks can find each other through PMIx alone, and not through PMI."""
    told = _numbers(os.environ)
    return "PMIX_RANK" in told and "PMI_ID" not in told and told.get("PMI_SIZE", 1) == 1


def pmi_socket_is_lost() -> bool:
    """Say whether this process has the number of a launcher's socket, but not the socket."""
    try:
        return "PMI_FD" in os.environ and not S_ISSOCK(os.fstat(int(os.environ["PMI_FD"])).st_mode)
    except (OSError, ValueError):
        return True


def local_command(
    ranks: int, module: str, arguments: list[str]
) -> tuple[list[str], dict[str, str]]:
    """Return the command and the environment that run a module on ranks of this node."""
    if ranks > _MOST_LOCAL_RANKS:
        raise InputError(
            f"--ranks starts at most {_MOST_LOCAL_RANKS} processes. Use mpiexec for more."
        )
    command, environment = mpiexec_command(ranks, module, arguments)
    return command, {
        name: value
        for name, value in environment.items()
        if name.startswith(_KEPT_FOR_LOCAL_RANKS) or not name.startswith(_OUTER_JOB)
    } | {"HYDRA_LAUNCHER": "fork", "HYDRA_RMK": "user"}


def mpiexec_command(
    ranks: int, module: str, arguments: list[str]
) -> tuple[list[str], dict[str, str]]:
    """Like `local_command`, but mpiexec places the ranks, on an allocation's nodes if it likes."""
    import shutil

    if launched_ranks() != 1:
        raise InputError(
            "--ranks starts its own mpiexec, so leave it out under a launcher. "
            + how_to_run_alone()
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
