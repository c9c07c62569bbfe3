"""What every call of the library does before its own work."""

import contextlib
import glob
import os
from collections.abc import Collection, Iterable, Iterator
from fractions import Fraction
from typing import Any

from parallel_arm.errors import InputError, suggest
from parallel_arm.model.options import Options
from parallel_arm.model.options.groups import OWN_TO_A_RANK
from parallel_arm.readers.inputs import Files, Memory
from parallel_arm.runtime.comm import Comm
from parallel_arm.runtime.meter import Progress
from parallel_arm.runtime.progress import ProgressDisplay
from parallel_arm.runtime.signals import SignalGate

Proportion = str | float | Fraction
Names = str | int | Iterable[str | int]
Path = str | os.PathLike[str]


@contextlib.contextmanager
def joining(comm: Any, progress: bool) -> Iterator[tuple[Comm, Progress | None]]:
    """Yield the ranks of an mpi4py communicator, or this process alone. They fail together."""
    if comm is not None and not hasattr(comm, "Idup"):
        raise InputError("comm takes an mpi4py communicator, such as MPI.COMM_WORLD.")
    with (
        SignalGate() as signals,
        contextlib.closing(Comm(comm, signals)) as everyone,
        everyone.together(),
        ProgressDisplay(progress and everyone.is_root) as display,
    ):
        yield everyone, display.update if progress else None


def agreed(
    comm: Comm, baskets: Any, given: dict[str, Any], taken: Collection[str], **more: Any
) -> tuple[Files | Memory, Options]:
    """Check keywords against those that a call takes, and that all ranks passed the same."""
    for name in given:
        if name not in taken:
            raise InputError(f"this call has no keyword {name!r}.{suggest(name, taken)}")
    options, source = Options.of(**given), input_of(baskets)
    shared = {k: v for k, v in options.keywords().items() if k not in OWN_TO_A_RANK}
    comm.agree({"the input": getattr(source, "names", "data in memory"), **shared, **more})
    return source, options


def input_of(baskets: Any) -> Files | Memory:
    if isinstance(baskets, str | os.PathLike):
        return Files([os.path.expanduser(baskets)])
    is_list = isinstance(baskets, list | tuple) and baskets
    names = is_list and all(isinstance(name, str | os.PathLike) for name in baskets)
    # Strings that name no file are more likely baskets that were not split.
    if names and any(not isinstance(name, str) or glob.glob(name) for name in baskets[:10]):
        return Files([os.path.expanduser(name) for name in baskets])
    return Memory(baskets)
