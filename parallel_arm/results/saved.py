"""Read result files back, in any of their formats."""

import os
from collections.abc import Iterator
from typing import Any, NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from parallel_arm.errors import InputError
from parallel_arm.readers.input_file import Source
from parallel_arm.results.blocks import Portion, parquet_blocks, parquet_record, text_blocks
from parallel_arm.results.parsing import FAILURES, LABELS
from parallel_arm.results.workbooks import read_workbook
from parallel_arm.runtime.memory import MB
from parallel_arm.writers.about import is_recorded, unrecorded
from parallel_arm.writers.formats import LISTS

SMALL_PART = 64 * MB
"""For work that gains nothing from larger ones."""
_BYTES_A_ROW, _BYTES_AN_ITEM = 160, 48
"""What it takes to code, rank, count and write results, besides their table."""
_MOST_THREADS, _BYTES_A_THREAD = 4, 64 * MB
_WHOLE = Portion()


class Saved(NamedTuple):
    table: pa.Table
    about: dict[str, Any]
    """The run's record, or else the little that is known without one."""

    @property
    def stats(self) -> dict[str, Any] | None:
        """The run's record, which only Parquet holds."""
        return self.about if is_recorded(self.about) else None

    @property
    def transactions(self) -> int | None:
        """The record's figure, or else the one that a count and its support imply."""
        if total := self.about.get("transactions"):
            return int(total)
        if not self.table.num_rows or "support" not in self.table.column_names:
            return None
        row = self.table.slice(
            pc.index(self.table["count"], pc.max(self.table["count"])).as_py(), 1
        )
        count, support = (row[name][0].as_py() for name in ("count", "support"))
        return round(count / support) if support and 0 < support <= 1 else None


def load(path: str | os.PathLike[str]) -> pa.Table:
    """Return the itemsets or the rules that a result file holds."""
    return read_saved(os.fspath(path)).table


def read_saved(path: str, kind: str | None = None) -> Saved:
    """Read a whole result file. Refuse one of another `kind`: itemsets or rules."""
    (whole,) = read_parts(path, kind, 1 << 62)
    return whole


def read_parts(
    path: str, kind: str | None, most_bytes: int, portion: Portion = _WHOLE
) -> Iterator[Saved]:
    """Yield a portion of a file in parts, each of whose `memory_for` is at most about so much.

    There is at least one part.
    """
    source, stats = Source.at(path), None
    threads = max(min(most_bytes // _BYTES_A_THREAD, _MOST_THREADS // portion.ranks), 1)
    try:
        if source.kind == "parquet":
            stats, blocks = parquet_record(path), parquet_blocks(path, portion, threads)
        elif source.extension == ".xlsx":
            table = read_workbook(source)
            blocks = iter([table[slice(*portion.of(len(table)))]])
        else:
            blocks = text_blocks(source, portion, threads)
        about, held, size = stats or unrecorded([path]), list[pa.Table](), 0
        for block in (_checked(path, block, kind) for block in blocks):
            for piece in pieces(block, memory_for(block) // most_bytes + 1):
                if size and size + memory_for(piece) > most_bytes:
                    yield Saved(pa.concat_tables(held), about)
                    held, size = [], 0
                    pa.default_memory_pool().release_unused()  # as it would count for the budget
                held.append(piece)
                size += memory_for(piece)
        yield Saved(pa.concat_tables(held) if held else _empty(kind), about)
    except (InputError, MemoryError):
        raise
    except FAILURES as error:
        reason = str(error).splitlines()[0][:200].rstrip(".")
        raise InputError(f"{path} is not a result file, or is damaged: {reason}.") from None


def memory_for(table: pa.Table) -> int:
    """Return about what it takes to work on some results."""
    sides = (table[name] for name in LISTS if name in table.column_names)
    items = sum(len(chunk.flatten()) for side in sides for chunk in side.chunks)
    return int(len(table) and 2 * table.nbytes + _BYTES_A_ROW * len(table) + _BYTES_AN_ITEM * items)


def pieces(table: pa.Table, number: int) -> Iterator[pa.Table]:
    """Cut a table into about so many pieces of equal height, and at least one."""
    height = -(-len(table) // number) or 1
    return (table.slice(first, height) for first in range(0, len(table) or 1, height))


def _checked(path: str, table: pa.Table, kind: str | None) -> pa.Table:
    names = set(table.column_names)
    found = "rules" if {"antecedent", "consequent"} & names else "itemsets"
    for name in (*(LISTS[1:] if found == "rules" else LISTS[:1]), "count"):
        if name not in names or table[name].null_count:
            raise ValueError(f"it lacks the field {name!r}")
        kind_of_field = pa.int64() if name == "count" else LABELS
        table = table.set_column(
            table.column_names.index(name), name, table[name].cast(kind_of_field)
        )
    if kind and {"basket", "rank"} <= names:
        raise InputError(f"{path} holds recommendations, but this needs {kind}.")
    if kind and found != kind:
        raise InputError(f"{path} holds {found}, but this needs {kind}. Write them with --{kind}.")
    return table


def _empty(kind: str | None) -> pa.Table:
    names = LISTS[1:] if kind == "rules" else LISTS[:1]
    fields = [*((name, LABELS) for name in names), ("count", pa.int64())]
    return pa.schema(fields + [("confidence", pa.float64())] * (kind == "rules")).empty_table()
