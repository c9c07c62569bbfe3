"""List the files that names, folders, globs and archives stand for."""

import glob
import os
import re
from collections.abc import Sequence

from parallel_arm.errors import InputError
from parallel_arm.model.regex import regex
from parallel_arm.readers.input_file import HEAD_BYTES, Source, reading

_NOT_DATA = regex(
    r"([._]|~\$).*|.*\.md|(readme|licen[cs]e)(?!.*\.(csv|tsv|dat|jsonl|parquet|arff|xlsx)\b).*",
    re.IGNORECASE | re.DOTALL,
)
_MOST_MEMBERS = 200
"""Opening a file in an archive takes a pass over those before it."""
_TABLE_LOGS = {"_delta_log": "Delta Lake", ".hoodie": "Hudi", "metadata/*.metadata.json": "Iceberg"}


def expand(names: Sequence[str]) -> list[Source]:
    """Return each file once. The first one lists those that were left out."""
    found: dict[tuple[int, int], Source] = {}
    skipped: list[str] = []
    roots = []
    for name in names:
        if not name:
            raise InputError("an input's name is empty.")
        is_pattern = not os.path.lexists(name) and glob.escape(name) != name
        matches = sorted(glob.glob(name, recursive=True)) if is_pattern else [name]
        paths = [path for match in matches for path in files_in(match, skipped)]
        if not paths:
            raise InputError(f"{name} {'matches no file' if is_pattern else 'holds no files'}.")
        roots += [match if os.path.isdir(match) else os.path.dirname(match) for match in matches]
        for source in map(Source.at, paths):
            found.setdefault((os.stat(source.path).st_dev, source.identity[0]), source)
    if not found:
        return []
    if [source.path for source in found.values()] != list(names[:1]):
        _refuse_logged_tables([s.path for s in found.values() if s.kind == "parquet"])
    root = os.path.commonpath(list(map(os.path.abspath, roots)))
    first, *others = (
        member._replace(partition=_partition(member, root))
        for source in found.values()
        for member in _members(source, skipped)
    )
    read = {source.path for source in found.values()}
    return [first._replace(skipped=tuple(sorted(set(skipped) - read))), *others]


def files_in(path: str, skipped: list[str]) -> list[str]:
    """List a folder and those inside it. The markers and notes that lie there are `skipped`."""
    if not os.path.isdir(path):
        return [path]
    files = []
    with reading(path):
        for name in sorted(os.listdir(path)):
            if _NOT_DATA.fullmatch(name):
                skipped.append(os.path.join(path, name))
            else:
                files += files_in(os.path.join(path, name), skipped)
    return files


def _members(source: Source, skipped: list[str]) -> list[Source]:
    if source.kind not in ("zip", "tar"):
        return [source]
    from parallel_arm.readers.archives import list_members

    members = []
    with reading(source.path):
        for name, size, head in list_members(source.path, HEAD_BYTES):
            member = source._replace(member=name, size=size, head=head)
            parts = os.path.normpath(name).split("/")
            if member.kind in ("zip", "tar") or not _TABLE_LOGS.keys().isdisjoint(parts):
                raise InputError(f"{member.name} cannot be read in an archive. Unpack it first.")
            if any(map(_NOT_DATA.fullmatch, parts)):
                skipped.append(member.name)
            else:
                members.append(member)
    if not members:
        raise InputError(f"{source.path} holds no data files.")
    if len(members) > _MOST_MEMBERS:
        raise InputError(f"{source.path} holds over {_MOST_MEMBERS} files. Unpack it first.")
    return members


def _partition(source: Source, root: str) -> tuple[str, ...]:
    folders = os.path.relpath(source.name, root).split(os.sep)[:-1] if "=" in source.name else []
    return tuple(folder for folder in folders if "=" in folder[1:])


def _refuse_logged_tables(paths: list[str]) -> None:
    """Such a table keeps the files of deleted rows, and only its log tells which those are."""
    folders = {os.path.dirname(os.path.abspath(path)) for path in paths}
    for table in {re.sub(r"(/data)?(/[^/]+=[^/]*)*$", "", f) for f in folders} | folders:
        for log, kind in _TABLE_LOGS.items():
            if glob.glob(log, root_dir=table):
                raise InputError(
                    f"{table} is a {kind} table, whose files may hold rows that were deleted. "
                    f"Export it to plain Parquet, or read it with a {kind} library and pass the "
                    "frame to mine()."
                )
