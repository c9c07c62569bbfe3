"""The command line: arguments in, exit code out."""

import gc
import os
import sys
from importlib import import_module

from parallel_arm.cli import importing

COMMANDS = {
    "preview": "see what falling supports would give, and cost",
    "score": "count saved rules in other data",
    "generate": "write synthetic Quest baskets",
    "rules": "make new rules from saved itemsets",
    "recommend": "suggest items for a basket or a file of them, from saved rules",
    "report": "turn saved rules into one HTML page",
}


def run() -> None:
    """Run a command, and end the process."""
    # Each rank has one core, and no step uses linear algebra, whose threads are slow to start.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    gc.disable()  # start-up makes many objects and no garbage
    importing.install()
    from parallel_arm.cli import runner

    arguments = sys.argv[1:]
    name = arguments.pop(0) if arguments and arguments[0] in (*COMMANDS, "mine") else "mine"
    try:
        code = runner.main(import_module(f"parallel_arm.cli.commands.{name}"), arguments)
    except BaseException as error:
        code = runner.fail_alone(error)
    # Tearing the interpreter down would take a tenth of a short run.
    if "mpi4py.MPI" in sys.modules:
        import ctypes

        ctypes.CDLL(None).exit(code)  # MPICH takes leave of its launcher in a C exit handler
    os._exit(code)
