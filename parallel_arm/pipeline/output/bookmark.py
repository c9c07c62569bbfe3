"""Note in the checkpoint how far the itemsets or the rules have got, and go on from there.

A bookmark is a zip file that rank 0 writes after a round, once the draft's bytes are safe. The
draft stays beside its target. Rules that wait to be sorted are in files of their own, which the
bookmark names. If any of these is damaged or missing, the step starts over.
"""

import contextlib
import os
import re
import time
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from parallel_arm import log
from parallel_arm.model.regex import regex
from parallel_arm.pipeline.output.rounds import Position
from parallel_arm.runtime.context import RunContext
from parallel_arm.runtime.kernels import I32
from parallel_arm.runtime.spill import Stored
from parallel_arm.writers import format_of
from parallel_arm.writers.sinks import FileSink, Sink

if TYPE_CHECKING:
    from parallel_arm.pipeline.checkpoint import Checkpoint

BOOKMARK_VERSION = 1
_SECONDS_A_SAVE = 5.0
_BOOKMARK_NAME = regex(r"(itemsets|rules)-(\d+)-(\d+)\.zip")
_RUN_NAME = regex(r"rules-\w+-\d+-\d+\.sorted")
_KEPT_DRAFT = regex(r"\..*\.[0-9a-f]{8}\.part", re.DOTALL)
_NO_WORDS = np.empty(0, np.int32)


class StepState(NamedTuple):
    """What a step has done. Its sinks know the rest."""

    position: Position = Position()
    written: int = 0
    """How many of the sorted rules are in the file."""
    tally: Sequence[int] = ()
    """The step's own figures, for all ranks."""
    best: I32 = _NO_WORDS
    """On rank 0, the best rules, as tuples."""
    runs: Sequence[Stored] = ()
    """This rank's sorted runs."""


class Bookmark:
    """Every method is collective. Results that go to a pipe or stay in memory have no bookmark."""

    def __init__(
        self, context: RunContext, checkpoint: "Checkpoint | None", step: str,
        sinks: Sequence[Sink], identity: list[Any],
    ) -> None:  # fmt: skip
        """`identity` is what decides the step's results, besides the input and the query."""
        files = [sink for sink in sinks if isinstance(sink, FileSink) and sink.file.can_resume]
        self._context, self._comm, self._step = context, context.comm, step
        self._checkpoint = checkpoint if len(files) == len(sinks) else None
        self._sink = files[0] if files else None
        formats = [(format_of(sink.file.path), sink.file.discards) for sink in files]
        self._identity = [BOOKMARK_VERSION, step, formats, identity]
        self._saved_at, self._is_saved = time.monotonic(), False
        self._run_names: list[str] = []
        self.resumed_lines = 0

    @property
    def _seal(self) -> str:
        return _as_json(self._identity).decode()

    def resume(self) -> StepState:
        """Bring the sinks to where an earlier run left them, and return its state."""
        if not (checkpoint := self._checkpoint):
            return StepState()
        name, members = self._latest(checkpoint) if self._comm.is_root else (None, [])
        state = self._comm.bcast(_from_json(members[0]) if members else None)
        step_state = self._restore(checkpoint, state, members[1:]) if state else None
        if self._comm.is_root:
            kept = [name, *state["runs"]] if step_state else []
            if remove_bookmarks(checkpoint, self._step, kept) and not step_state:
                log.warning(f"the {self._step} that were saved cannot be used, and are made again")
        self._is_saved = step_state is not None
        return step_state or StepState()

    def is_due(self, is_last: bool) -> bool:
        """Say whether to save after this round. A step that is soon over is not worth it."""
        if not self._checkpoint:
            return False
        is_late = time.monotonic() - self._saved_at >= _SECONDS_A_SAVE
        return self._comm.sum(is_late or (is_last and self._is_saved)) > 0

    def save(self, step_state: StepState) -> None:
        comm, sink, checkpoint = self._comm, self._sink, self._checkpoint
        assert checkpoint
        for run in step_state.runs[len(self._run_names) :]:
            name = f"rules-{checkpoint.run}-{comm.rank}-{len(self._run_names)}.sorted"
            checkpoint.store(self._seal, name, 1, [_bytes_of(run.get())])
            self._run_names.append(name)
            comm.poll()
        if mark := sink and sink.file.sync():  # a job's folders may be moved together
            mark = mark._replace(draft=os.path.relpath(mark.draft, checkpoint.folder.resolve()))
        state = {
            "version": BOOKMARK_VERSION,
            "position": step_state.position,
            "written": step_state.written,
            "tally": step_state.tally,
            "runs": [name for names in comm.gather(self._run_names) for name in names],
            "file": mark,
            "delivered": comm.sum(sink.delivered) if sink else 0,
            "entries": list(map(len, sink.entries)) if sink else [],
        }
        if comm.is_root:
            name = f"{self._step}-{step_state.position.lines}-{step_state.written}.zip"
            entries = b"".join(sink.entries if sink else [])
            members = [_as_json(state), _bytes_of(step_state.best), entries]
            checkpoint.store(self._seal, name, len(members), members)
            if sink:
                sink.file.keep_draft()
            for older in set(_bookmarks(checkpoint, self._step)) - {name}:
                checkpoint.remove(older)
        self._saved_at, self._is_saved = time.monotonic(), True

    def _latest(self, checkpoint: "Checkpoint") -> tuple[str | None, list[bytes]]:
        for name in reversed(_bookmarks(checkpoint, self._step)):
            if members := checkpoint.load(self._seal, name):
                return name, members
        return None, []

    def _restore(
        self, checkpoint: "Checkpoint", state: dict[str, Any], members: list[bytes]
    ) -> StepState | None:
        from parallel_arm.writers.output_file import Mark

        comm, sink, runs = self._comm, self._sink, []
        names = state["runs"][comm.rank :: comm.size]
        for name in names:
            if saved := _RUN_NAME.fullmatch(name) and checkpoint.load(self._seal, name):
                runs.append(self._context.spill.put(_words_of(saved[0])))
            comm.poll()
        if comm.sum(len(runs)) < len(state["runs"]):
            return None
        if sink and state["file"] and not sink.file.resume(Mark(*state["file"])):
            return None
        if sink and comm.is_root:
            sink.delivered, entries = state["delivered"], memoryview(members[1])
            for size in state["entries"]:
                sink.entries.append(bytes(entries[:size]))
                entries = entries[size:]
        self._run_names, self.resumed_lines = names, state["position"][0]
        best = _words_of(members[0]) if members else _NO_WORDS
        return StepState(Position(*state["position"]), state["written"], state["tally"], best, runs)


def remove_bookmarks(checkpoint: "Checkpoint", step: str, kept: Sequence[Any] = ()) -> int:
    """Remove a step's files, and unless some are `kept` its draft. Return how many there were."""
    bookmarks = _bookmarks(checkpoint, step)
    for name in [] if kept else bookmarks:
        with contextlib.suppress(OSError, ValueError, TypeError, LookupError):
            draft = _from_json((checkpoint.load(None, name) or [])[0])["file"][0]
            if _KEPT_DRAFT.fullmatch(os.path.basename(draft)):
                (checkpoint.folder / draft).unlink()
    runs = checkpoint.names(_RUN_NAME) if step == "rules" else []
    for name in {*bookmarks, *runs} - set(kept):
        checkpoint.remove(name)
    return len(bookmarks)


def _bookmarks(checkpoint: "Checkpoint", step: str) -> list[str]:
    """Return the names of a step's bookmarks, the furthest last."""
    names = [name for name in checkpoint.names(_BOOKMARK_NAME) if name.startswith(step)]
    return sorted(names, key=lambda name: list(map(int, re.findall(r"\d+", name))))


def _as_json(value: object) -> bytes:
    import json

    return json.dumps(value).encode()


def _from_json(text: bytes) -> Any:
    import json

    return json.loads(text)


def _bytes_of(words: I32) -> memoryview:
    return words.astype("<i4", copy=False).view(np.uint8).data


def _words_of(data: bytes) -> I32:
    return np.frombuffer(data, "<i4").astype(np.int32, copy=False)
