"""What every command begins and ends with: its context, its files and its record."""

import contextlib
import os
from typing import TYPE_CHECKING, Any, Self

from parallel_arm.errors import InputError
from parallel_arm.model.options import Options
from parallel_arm.model.transactions import Transactions
from parallel_arm.readers.input_file import Source
from parallel_arm.readers.inputs import Input
from parallel_arm.readers.sources import find
from parallel_arm.runtime.comm import Comm
from parallel_arm.runtime.context import RunContext
from parallel_arm.runtime.kernels.calling import listening
from parallel_arm.runtime.meter import STATS_VERSION, Progress
from parallel_arm.runtime.whole_file import Stamp
from parallel_arm.version import __version__
from parallel_arm.writers.sinks import MemorySink, Sink, file_sink

if TYPE_CHECKING:
    from parallel_arm.writers.output_file import OutputFile


class Run(contextlib.ExitStack):
    """Every method is collective. Files that were not committed vanish when the context ends."""

    def __init__(
        self, comm: Comm, options: Options | None = None, progress: Progress | None = None
    ) -> None:
        super().__init__()
        self.options = options or Options.of()
        execution = self.options.execution
        self.context = RunContext.open(comm, execution.memory, execution.scratch, progress)
        self.files: dict[str, OutputFile] = {}
        """By the options that name them."""
        self.described: dict[str, Any] = {}
        """What `read` has to say of the input, for the record."""

    def __enter__(self) -> Self:
        self.enter_context(listening(self.context.meter.tick))
        return self

    def open(
        self, outputs: dict[str, str | None], source: Input | None = None, saved: str | None = None
    ) -> None:
        """Find the input and open the outputs first, so that a wrong name costs no work.

        `saved` is a result file that the run reads.
        """
        comm, reading = self.context.comm, self.options.reading
        inputs = source.find(comm, reading) if source else []
        inputs = inputs + ([] if saved is None else [Source.at(saved)])
        inputs += find(comm, [reading.lookup]).all if reading.lookup else []
        _check_outputs(outputs, inputs)
        paths = {name: path for name, path in outputs.items() if path}
        for name, path in paths.items():
            from parallel_arm.writers.output_file import OutputFile

            self.files[name] = file = OutputFile(self.context, path, alone=len(paths) == 1)
            self.enter_context(contextlib.closing(file)).open()

    def read(self, source: Input, options: Options, traced: bool = False) -> Transactions:
        """Return this rank's share of the input. With `traced`, it has its `origins`."""
        self.context.meter.switch("read")
        transactions = source.load(self.context, options, traced)
        description, left_out = self.context.comm.bcast(
            (transactions.description, transactions.left_out)
        )
        self.described = {"description": description, "left_out": left_out}
        return transactions

    def sink(self, name: str, everywhere: bool = False) -> Sink:
        """Return the sink of an output. Without a file, the results stay in memory."""
        file = self.files.get(name)
        sink = file_sink(self.context, file) if file else MemorySink(self.context, None, everywhere)
        return self.enter_context(contextlib.closing(sink))

    def record(
        self, data: dict[str, Any], figures: dict[str, Any], everywhere: bool
    ) -> dict[str, Any]:
        """Return the stats: the input, the figures and the costs."""
        context = self.context
        return {
            "version": STATS_VERSION,
            "parallel_arm": __version__,
            "input": {**self.described, **data},
            "transactions": data["transactions"],
            **figures,
            "ranks": context.comm.size,
            "ranks_share_cores": context.comm.crowded,
            "memory_bytes": context.budget.limit,
            "spilled_bytes": context.comm.sum(context.spill.spilled_bytes),
            **context.meter.record(figures.get("by_length", []), everywhere),
        }

    def commit(
        self, record: dict[str, Any] | None = None, keeping: str | None = None
    ) -> dict[str, Stamp | None]:
        """Write the record, and name the files, but only once all of them are whole.

        Return their stamps. One output that the run is `keeping` stays open for a later commit.
        """
        comm = self.context.comm
        files = {name: self.files.pop(name) for name in list(self.files) if name != keeping}
        if "stats" in files and comm.is_root:
            import json

            files["stats"].write(json.dumps(record, indent=1).encode() + b"\n")

        def name_all() -> dict[str, Stamp | None]:
            """No exchange comes between these steps, in which an abort would leave a draft."""
            stamps = {name: file.seal() for name, file in files.items()}
            for file in files.values():
                file.rename()
            return stamps

        for file in files.values():
            file.end_round()
            file.flush()
        comm.last_poll()
        return comm.from_root(name_all)


def _check_outputs(outputs: dict[str, str | None], inputs: list[Source]) -> None:
    """Refuse an output that would replace an input, or another output."""
    taken: dict[str, str] = {}
    for name, path in outputs.items():
        if path and os.path.isfile(path):
            inode = os.stat(path).st_ino
            if any(s.identity[0] == inode and os.path.samefile(path, s.path) for s in inputs):
                raise InputError(f"--{name} {path} is also an input. Choose another name.")
        if path and (real := os.path.realpath(path)) != os.devnull:
            if real in taken:
                raise InputError(
                    f"--{taken[real]} and --{name} are both {path}. Give each its own."
                )
            taken[real] = name
