"""Run `mine()` on local ranks: the caller starts mpiexec, and a private folder joins the two.

Options and errors cross as JSON, and tables as Arrow files.
"""

import contextlib
import json
import subprocess
import sys
import time
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import pyarrow as pa

from parallel_arm import errors
from parallel_arm.api.result import Result
from parallel_arm.model.options import Options
from parallel_arm.pipeline.mining import execute
from parallel_arm.pipeline.output.outcome import Keep
from parallel_arm.readers.columnar.memory import as_tables
from parallel_arm.readers.inputs import Files, Input, Memory
from parallel_arm.runtime import comm as communication
from parallel_arm.runtime.launcher import local_command
from parallel_arm.runtime.meter import Progress
from parallel_arm.runtime.mpi_library import abort
from parallel_arm.runtime.progress import ProgressDisplay
from parallel_arm.runtime.sweeper import scratch_folder

_TABLES = ("itemsets", "rules", "labels")
_NOTE_SECONDS = 0.1


def mine_on_local_ranks(source: Input, options: Options, ranks: int, progress: bool) -> Result:
    with scratch_folder(options.execution.scratch) as name:
        folder = Path(name)
        command, environment = local_command(ranks, __name__, [name])
        home = str(Path(__file__).parents[2])
        environment["PYTHONPATH"] = ":".join([home, *filter(None, sys.path)])
        if isinstance(source, Memory):
            _write(folder / "data", as_tables(source.data, options.reading))
        request: dict[str, Any] = {
            "files": getattr(source, "names", None),
            "options": options.keywords(),
        }
        request["progress"] = progress
        (folder / "request").write_text(json.dumps(request))
        with subprocess.Popen(
            command, env=environment, text=True, errors="replace",
            stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=subprocess.STDOUT,
        ) as job:  # fmt: skip
            try:
                output = _watch(job, folder / "progress") if progress else job.communicate()[0]
            finally:
                job.terminate()  # which lets mpiexec end its ranks, if the caller was interrupted
        if not (folder / "reply").exists():
            is_limit = job.returncode == errors.LimitError.exit_code
            raise (errors.LimitError if is_limit else RuntimeError)(
                f"the ranks failed with exit code {job.returncode}:\n{output[-4000:]}"
            )
        reply = json.loads((folder / "reply").read_text())
        if "error" in reply:
            raise getattr(errors, reply["error"], errors.ArmError)(reply["message"])
        itemsets, rules, labels = (_read(folder / table)[0] for table in _TABLES)
    return Result.of_parts(
        reply["stats"],
        lambda: itemsets,
        lambda: rules,
        labels[0].to_pylist,
        options,
        reply["stamps"],
    )


def _watch(job: "subprocess.Popen[str]", notes: Path) -> str:
    """Show the progress that rank 0 notes in a file, until the job ends. Return its output."""
    with ProgressDisplay(True) as display:
        while True:
            with contextlib.suppress(subprocess.TimeoutExpired):
                return job.communicate(timeout=_NOTE_SECONDS)[0]
            with contextlib.suppress(OSError, ValueError):  # it may be in the middle of a note
                display.update(*json.loads(notes.read_text()))


def _noting(notes: Path) -> Progress:
    due = 0.0

    def note(step: str, done: float | None) -> None:
        nonlocal due
        if time.monotonic() >= due:
            notes.write_text(json.dumps([step, done]))
            due = time.monotonic() + _NOTE_SECONDS

    return note


def _write(path: Path, tables: Iterable[pa.Table]) -> None:
    with pa.OSFile(str(path), "wb") as file:
        for table in tables:
            with pa.ipc.new_stream(file, table.schema) as writer:
                writer.write_table(table)


def _read(path: Path) -> list[pa.Table]:
    file, tables = pa.memory_map(str(path)), []
    while file.tell() < file.size():
        tables.append(pa.ipc.open_stream(file).read_all())
    return tables


def _serve(folder: Path) -> None:
    """Be one of the ranks."""
    comm = communication.world()
    request = json.loads((folder / "request").read_text())
    reply: dict[str, Any] = {}
    try:
        with comm.together():
            options, files = Options.of(**request["options"]), request["files"]
            source: Input = Files(files) if files else Memory(_read(folder / "data"), whole=True)
            keep = Keep.for_result(options, everywhere=False)
            progress = _noting(folder / "progress") if request["progress"] else None
            outcome = execute(source, options, comm, keep, progress)
            if comm.is_root:
                result = Result.of(outcome, options._replace(outputs=type(options.outputs)()))
                labels = pa.table({"label": outcome.labels.decoded()})
                for name, table in zip(
                    _TABLES, (result.itemsets, result.rules, labels), strict=True
                ):
                    _write(folder / name, [table])
                reply = {"stats": outcome.stats, "stamps": outcome.stamps}
    except errors.ArmError as error:
        reply = {"error": type(error).__name__, "message": str(error)}
    if comm.is_root:
        (folder / "reply").write_text(json.dumps(reply))


if __name__ == "__main__":
    try:
        _serve(Path(sys.argv[1]))
    except BaseException as failure:
        abort(failure)
