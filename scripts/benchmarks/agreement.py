"""A digest of a result file of numbered items, which ignores the order of lines and of items."""

from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv


def digest(path: Path) -> tuple[int, int]:
    """Return the number of results, and a hash of their items, consequents and counts."""
    lines = total = 0
    options = pyarrow.csv.ReadOptions(column_names=["items", "numbers"], block_size=16 << 20)
    kinds = pyarrow.csv.ConvertOptions(column_types={"items": pa.string(), "numbers": pa.string()})
    for batch in pyarrow.csv.open_csv(
        path, options, pyarrow.csv.ParseOptions(delimiter="("), kinds
    ):
        batch = batch.filter(pc.not_equal(pc.utf8_trim_whitespace(batch["items"]), ""))
        counts = pc.list_element(pc.split_pattern(pc.utf8_rtrim(batch["numbers"], ") "), ","), 0)
        words = counts.cast(pa.uint64()).to_numpy().copy()
        arrow = next(
            (a for a in ("->", "<-") if pc.any(pc.match_substring(batch["items"], a)).as_py()), ""
        )
        sides = pc.split_pattern(batch["items"], arrow or "\0")
        for side in range(2 if arrow else 1):
            items = pc.ascii_split_whitespace(pc.utf8_trim_whitespace(pc.list_element(sides, side)))
            salt = 1 + (side != (arrow == "<-"))
            hashes = _mixed(items.flatten().cast(pa.uint64()).to_numpy() * 4 + salt)
            words += np.add.reduceat(hashes, items.offsets.to_numpy()[:-1])
        lines, total = lines + words.size, total + int(_mixed(words).sum())
    return lines, total % (1 << 64)


def _mixed(words: np.ndarray) -> np.ndarray:
    words = words * np.uint64(0x9E3779B97F4A7C15)
    return (words ^ words >> np.uint64(31)) * np.uint64(0xD6E8FEB86659FD93)
