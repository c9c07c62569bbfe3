"""Save finished units of the tree, and restore them in a later run.

The folder holds `checkpoint.json`, which identifies the input and the query, and one zip file a
unit, with a member for each chunk. Every file appears by rename. A unit whose checksums fail is
mined again. A running job holds a lock on the folder, and lists its results' drafts there.
The bookmarks of `output/bookmark` are zip files of the same kind.
"""

import contextlib
import fcntl
import json
import os
import re
import zipfile
from collections import defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import numpy as np

from parallel_arm import log
from parallel_arm.errors import InputError, LimitError, is_disk_full
from parallel_arm.global_tree.chunks import LocalTree, Unit
from parallel_arm.model.options import RULE_OPTIONS, flag
from parallel_arm.model.thresholds import parse_number
from parallel_arm.runtime.context import RunContext
from parallel_arm.runtime.kernels import I64, U8
from parallel_arm.runtime.whole_file import whole_file

CHECKPOINT_VERSION = 1
_MANIFEST = "checkpoint.json"
_DRAFT_NAME = re.compile(r"\..*\.[0-9a-f]{8}\.draft")
_SHARES = ("support", "confidence", "min_lift", "significant")
_UNIT_NAME = re.compile(r"unit-(\d+)-(\d+)-(\d+)-(\d+)-(\w+)\.zip")


class Checkpoint(contextlib.ExitStack):
    """A checkpoint folder, which all ranks must share.

    `open`, `claim` and `restore` are collective.
    """

    def __init__(self, context: RunContext, folder: str) -> None:
        super().__init__()
        self._comm, self.folder = context.comm, Path(folder)
        self.run = self._comm.from_root(lambda: os.urandom(6).hex())
        self._manifest = b""
        self._drafts = self.folder / f"drafts-{self.run}.json"

    def open(self, drafts: list[str]) -> None:
        """Take the folder and make sure that it can be used, before any work is done."""
        with self._reporting():
            if self._comm.is_root:
                self.folder.mkdir(parents=True, exist_ok=True)
                self._lock()
                self.callback(self._drafts.unlink, missing_ok=True)
                self._write(self._drafts.name, json.dumps(drafts).encode())
            self._comm.barrier()
            seen = self._comm.sum(self._drafts.exists())
        if seen < self._comm.size:
            raise InputError(
                f"--checkpoint {self.folder} must be on a file system that all ranks share."
            )

    def claim(self, identity: dict[str, Any]) -> None:
        """Start a checkpoint for this input and query, or check that the old one is theirs."""
        manifest = json.loads(json.dumps({"version": CHECKPOINT_VERSION, **identity}, default=str))
        self._manifest = self._comm.from_root(lambda: self._claim(manifest))

    def restore(self, tree: str, local: LocalTree, branches: int) -> U8:
        """Add the saved branches of the tree of some name, and mark them."""
        comm = self._comm
        names = comm.from_root(lambda: self.names(_UNIT_NAME))
        verdicts = {name: self._check(tree, name) for name in names[comm.rank :: comm.size]}
        comm.poll()  # or what a signal raised in a check would pass for damage
        verdicts = {name: v for part in comm.allgather(verdicts) for name, v in part.items()}
        finished = np.zeros(branches, np.uint8)
        usable = list(_complete([name for name in names if verdicts[name]], finished))
        if comm.is_root:
            if damaged := sum(verdict is None for verdict in verdicts.values()):
                log.warning(f"{damaged} damaged file(s) in {self.folder} are mined again")
            for name in {name for name in names if verdicts[name] is not False} - set(usable):
                self.remove(name)
        for name in usable[comm.rank :: comm.size]:
            with zipfile.ZipFile(self.folder / name) as archive:
                for number, member in enumerate(archive.namelist()):
                    chunk = np.frombuffer(archive.read(member), "<i8").astype(np.int64)
                    local.add(_unit_of(name), number, chunk)
        return finished

    def save(self, tree: str, unit: Unit, count: int, chunks: Iterator[I64]) -> None:
        name = "unit-{}-{}-{}-{}-{}.zip".format(*unit, self.run)
        members = (chunk.astype("<i8", copy=False).view(np.uint8).data for chunk in chunks)
        self.store(tree, name, count, members)

    def store(self, seal: str, name: str, count: int, members: Iterable[Any]) -> None:
        """Write a zip file of `count` members. `seal` says what they are a part of."""
        with (
            self._reporting(),
            whole_file(self.folder / name) as file,
            zipfile.ZipFile(file, "w") as archive,
        ):
            archive.comment = self._comment(seal, name, count)
            for number, member in enumerate(members):
                archive.writestr(str(number), member)

    def load(self, seal: str | None, name: str) -> list[bytes] | None:
        """Return a zip file's members, unless it is damaged or has another seal than one given."""
        verdict = self._check(seal or "", name)
        self._comm.poll()
        if verdict is None or (seal and not verdict):
            return None
        with zipfile.ZipFile(self.folder / name) as archive:
            return list(map(archive.read, archive.namelist()))

    def names(self, pattern: re.Pattern[str]) -> list[str]:
        with self._reporting():
            return sorted(filter(pattern.fullmatch, os.listdir(self.folder)))

    def remove(self, name: str) -> None:
        with self._reporting():
            (self.folder / name).unlink(missing_ok=True)

    def _comment(self, tree: str, name: str, chunks: int) -> bytes:
        """Tie a file to its name, its manifest and its number of chunks."""
        import hashlib

        seal = hashlib.sha256(f"{tree} ".encode() + self._manifest.strip())
        return f"{seal.hexdigest()} {name} {chunks}".encode()

    def _check(self, tree: str, name: str) -> bool | None:
        """Say whether a unit belongs to this tree. None means that it is damaged."""
        try:
            with zipfile.ZipFile(self.folder / name) as archive:
                members = archive.namelist()
                if archive.testzip() or members != [str(n) for n in range(len(members))]:
                    return None
                return archive.comment == self._comment(tree, name, len(members))
        except MemoryError:
            raise
        except Exception:  # zipfile has many ways to fail on damaged bytes
            return None

    def _lock(self) -> None:
        """Where a file system has no locks, the seals still keep two jobs' units apart."""
        file = self.enter_context(open(self.folder / "lock", "a"))  # noqa: SIM115
        try:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise InputError(
                f"another job is using the checkpoint in {self.folder}. Wait for it to end, or "
                "name another folder."
            ) from None
        except OSError:
            pass

    def _write(self, name: str, data: bytes) -> None:
        with self._reporting(), whole_file(self.folder / name) as file:
            file.write(data)
            file.flush()
            os.fsync(file.fileno())

    def _claim(self, manifest: dict[str, Any]) -> bytes:
        """Return the manifest's text, as this job wrote it or checked it."""
        if (self.folder / _MANIFEST).exists():
            text = self._check_manifest(manifest)
        else:
            self._write(_MANIFEST, text := json.dumps(manifest, indent=1).encode())
        self._remove_drafts()
        return text

    def _remove_drafts(self) -> None:
        """Clear up after the earlier runs of this job that were killed."""
        for listed in set(self.folder.glob("drafts-*.json")) - {self._drafts}:
            with contextlib.suppress(OSError, ValueError, TypeError):
                for draft in map(Path, json.loads(listed.read_bytes())):
                    if _DRAFT_NAME.fullmatch(draft.name):
                        draft.unlink(missing_ok=True)
            listed.unlink(missing_ok=True)
        for draft in self.folder.glob("*.draft"):
            draft.unlink(missing_ok=True)

    def _check_manifest(self, manifest: dict[str, Any]) -> bytes:
        advice = "Delete it, or name another folder."
        try:
            saved = dict(json.loads(text := (self.folder / _MANIFEST).read_bytes()))
            version, query = int(saved["version"]), _as_floats(saved["query"])
        except (OSError, ValueError, TypeError, KeyError):
            raise InputError(f"the checkpoint in {self.folder} is damaged. {advice}") from None
        if version > CHECKPOINT_VERSION:
            raise InputError(f"the checkpoint in {self.folder} is from a later release. {advice}")
        if saved.get("input") != manifest["input"]:
            raise InputError(
                f"the checkpoint in {self.folder} was made from other input, or from input that "
                f"was read another way. {advice}"
            )
        if difference := _difference(query, _as_floats(manifest["query"])):
            raise InputError(f"the checkpoint in {self.folder} was made {difference}. {advice}")
        return text

    @contextlib.contextmanager
    def _reporting(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            kind = LimitError if is_disk_full(error) else InputError
            raise kind(
                f"cannot write the checkpoint in {self.folder}: {error.strerror}. "
                "Name another folder with --checkpoint."
            ) from None


def _as_floats(query: dict[str, Any]) -> dict[str, Any]:
    """A share has many spellings. Units are sealed with the count that it comes to."""
    shares = {name: float(parse_number(query[name], "", "")) for name in _SHARES if name in query}
    return {**query, **shares}


def _difference(saved: dict[str, Any], wanted: dict[str, Any]) -> str | None:
    """Say how a saved query differs in what decides the tree and the output, in a user's words."""
    changed = [name for name in {**saved, **wanted} if saved.get(name) != wanted.get(name)]
    if "no_rules" in changed:
        has_rules = "no_rules" not in saved
        return "with rules, and this run makes none" if has_rules else "without --rules"
    if "no_rules" in saved and "no_itemsets" not in saved:  # 0.2.0 took these, to no effect
        changed = [name for name in changed if name not in RULE_OPTIONS]
    if "no_itemsets" in changed:
        has_longest_rule = "max_antecedent" in saved and "max_consequent" in saved
        if "consequent" in saved or (has_longest_rule and "max_length" in changed):
            has = "without" if "no_itemsets" in saved else "with"
            return f"{has} --itemsets, and for these rules alone the search leaves sets out"
        changed.remove("no_itemsets")
    return f"with another {', '.join(map(flag, changed))}" if changed else None


def _unit_of(name: str) -> Unit:
    return Unit(*map(int, name.split("-")[1:5]))


def _complete(names: list[str], finished: U8) -> Iterator[str]:
    """Yield the files that make up whole branches, and mark those branches.

    The parts of a branch fit together only if one run cut them.
    """
    families = defaultdict(list)
    for name in names:
        first, last, _, parts = _unit_of(name)
        families[first, last, parts, name.rpartition("-")[2]].append(name)
    for (first, last, parts, _), family in families.items():
        if len(family) == parts and not finished[first:last].any():
            finished[first:last] = 1
            yield from family
