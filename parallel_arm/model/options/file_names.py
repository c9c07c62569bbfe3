"""What the name of an output stands for. One that promises another format is refused."""

import os
import re

from parallel_arm.errors import InputError

_FORMATS = """
    7z arff arrow avro bz2 csv db doc docx dta duckdb feather gif gz h5 hdf5 htm html ipc jpeg jpg
    json jsonl lz4 mat md ndjson npy npz ods orc parq parquet pdf pickle pkl png pq rar rdata rds
    sav sqlite svg tab tar tgz tsv xls xlsb xlsm xlsx xml xz yaml yml zip zst zstd
"""
"""Extensions that stand for a format. Any other promises nothing."""

RESULT_FORMATS = ("csv", "jsonl", "parquet", "xlsx")
RESULT_EXTENSIONS = ", ".join(f".{name}" for name in RESULT_FORMATS)
_STREAMS = {"-": 1, "/dev/stdout": 1, "/dev/stderr": 2}


def extension_of(path: str) -> str:
    return os.path.splitext(path)[1].lower().removeprefix(".")


def check_name(what: str, path: str, fitting: tuple[str, ...]) -> None:
    """Refuse an extension that names a format, unless it is one of the `fitting`."""
    if (extension := extension_of(path)) in _FORMATS.split() and extension not in fitting:
        choices = ", ".join(f".{name}" for name in fitting)
        raise InputError(f"{what} cannot be written as .{extension}. End {path} in {choices}.")


def check_table_name(option: str, path: str) -> None:
    """Refuse a name for results that have no text format. One without an extension gets CSV."""
    check_shared(option, path)
    if (extension := extension_of(path)) not in ("", *RESULT_FORMATS):
        raise InputError(
            f"{option} cannot be written as .{extension} here. End {path} in {RESULT_EXTENSIONS}."
        )


def check_shared(option: str, path: str) -> None:
    if "{rank}" in path:
        raise InputError(f"{option} is the same for all ranks, so {path} cannot hold {{rank}}.")


def descriptor_named(path: str | None) -> int | None:
    """Return the open descriptor that a path stands for. The file behind it is not ours."""
    numbered = path and re.fullmatch(r"/(?:dev|proc/self)/fd/(\d{1,6})", path)
    return int(numbered[1]) if numbered else _STREAMS.get(path or "")
