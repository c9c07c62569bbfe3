"""Compile kernels ahead of their first use, several modules at a time."""

from pathlib import Path

from parallel_arm.runtime.comm import Comm
from parallel_arm.runtime.jit import cache

_CORE = """
    ttree.search.depth_first ttree.listing.formatting ttree.search.growth ttree.counting.support
    writers.lines readers.text.tokenizer ttree.counting.recode rules.generation rules.records
    ttree.listing.result_counter ttree.counting.pairs ttree.search.estimate
    ttree.counting.projection ttree.counting.occurrences ttree.storage.matrices
    ttree.listing.itemsets ttree.storage.index ttree.storage.entries ttree.storage.compact
    writers.text model.transactions model.labels model.label_arrays ttree.counting.columns
    ttree.counting.repeats
"""
_COMPILING_RANKS = 2


def prepare_core(comm: Comm) -> None:
    """Compile what nearly every run needs, while most ranks sleep. This is collective."""
    if comm.rank < _COMPILING_RANKS:
        cache.prepare([f"parallel_arm.{name}" for name in _CORE.split()], comm.poll, comm.rank)
    comm.barrier()


def kernel_modules() -> list[str]:
    """Return every module that has kernels."""
    package = Path(__file__).parents[1]
    paths = [path for path in sorted(package.rglob("*.py")) if b"\n@kernel\n" in path.read_bytes()]
    return [".".join(path.relative_to(package.parent).with_suffix("").parts) for path in paths]
