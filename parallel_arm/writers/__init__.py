"""Result files: `sinks` for the formats, `schemas` for the kinds of result, and `output_file`."""

from parallel_arm.model.options.file_names import RESULT_FORMATS, extension_of


def format_of(path: str) -> str:
    """Return the format that a file name asks for: csv, jsonl, parquet, xlsx or text."""
    return extension if (extension := extension_of(path)) in RESULT_FORMATS else "text"
