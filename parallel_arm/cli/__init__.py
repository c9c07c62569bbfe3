"""The command line: arguments in, exit code out."""

import os
import sys

COMMANDS = {
    "preview": "see what falling supports would give, and cost",
    "score": "count saved rules in other data",
    "generate": "write synthetic Quest baskets",
    "rules": "make new rules from saved itemsets",
    "recommend": "suggest items for a basket or a file of them, from saved rules",
    "report": "turn saved rules into one HTML page",
}


class _WithoutPandas:
    """No command uses pandas, but pyarrow would spend 0.2 s on importing it if it could."""

    def find_spec(self, name: str, *others: object) -> None:
        if name == "pandas":
            raise ModuleNotFoundError(name=name)


def run() -> None:
    """Run a command, and end the process."""
    # Each rank has one core, and no step uses linear algebra, whose threads are slow to start.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    sys.meta_path.insert(0, _WithoutPandas())
    import gc
    from importlib import import_module

    gc.disable()  # start-up makes many objects and no garbage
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
