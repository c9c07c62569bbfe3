"""Result files: one module a format, and the file that all ranks write in order."""

import os


def format_of(path: str) -> str:
    """Return the format that a file name asks for: csv, jsonl, parquet or text."""
    extension = os.path.splitext(path)[1].lower().removeprefix(".")
    return extension if extension in ("csv", "jsonl", "parquet") else "text"
