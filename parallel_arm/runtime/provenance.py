"""Where, when and how a run took place."""

import functools
import os
import shlex
import sys
import time
from typing import Any

from parallel_arm.runtime.comm import Comm
from parallel_arm.runtime.mpi_library import mpi
from parallel_arm.runtime.native.loader import level


def provenance(comm: Comm) -> dict[str, Any]:
    """The command is given only if it is ours. Another program's arguments are its own affair."""
    program = getattr(sys.modules.get("__main__"), "__package__", None) or os.path.basename(
        sys.argv[0]
    )
    is_ours = program in ("parallel_arm", "parallel-arm")
    jobs = filter(None, map(os.environ.get, ("SLURM_JOB_ID", "PBS_JOBID", "LSB_JOBID")))
    library = mpi().Get_library_version().strip("\0").splitlines()[0] if comm.transport else None
    return {
        "hosts": comm.hosts,
        "cpu": cpu_model(),
        "mpi": library and " ".join(library.split()),
        "command": shlex.join(["parallel-arm", *sys.argv[1:]]) if is_ours else None,
        "date": time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime()),
        "job": next(jobs, None),
    }


@functools.cache
def cpu_model() -> str:
    """Return the CPU's own name if the system tells it, and the level of the kernels."""
    try:
        with open("/proc/cpuinfo") as file:
            name = file.read(1024).partition("model name")[2].partition("\n")[0].strip("\t :")
    except OSError:
        name = ""
    return f"{name} ({level().name})".strip()
