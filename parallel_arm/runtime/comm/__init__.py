"""The ranks of a job, and all that passes between them."""

from parallel_arm.runtime.comm.group import Comm
from parallel_arm.runtime.comm.world import finalize, world

__all__ = ["Comm", "finalize", "world"]
