"""What a layout reads: a block of records, from text or from Arrow, and the plan for it."""

from collections.abc import Callable, Sequence
from typing import NamedTuple, NoReturn, Protocol

import numpy as np

from parallel_arm.model.labels import Strings, Vocabulary
from parallel_arm.model.transactions import Rows
from parallel_arm.runtime.kernels import I32, I64

_YES = "yes true ja wahr oui vrai si sí sì verdadero vero sim verdadeiro tak evet ya да 是"
_NO = "no false nein nee nej falsch non faux falso não nao nie hayır tidak нет 否"  # noqa: RUF001
TRUE_WORDS = frozenset({"1", "1.0", *_YES.split()})
FALSE_WORDS = frozenset({"", "0", "0.0", *_NO.split()})
"""The spellings by which a one-hot table is recognised."""

LOOKUP = "lookup"
"""The layout under which the table of `--lookup` is read: long form, with labels as its items."""

Spelling = Callable[[str], str]
"""Gives the value that a cell stands for, or "" if it is missing. It may raise `ValueError`."""


class Plan(NamedTuple):
    """How to read a table's records. Columns are numbered from 0."""

    layout: str
    """One that a user can name, or `lists`: baskets that each stand in one cell."""
    names: tuple[str, ...] = ()
    """The header, or nothing if there is none."""
    columns: tuple[int, ...] = ()
    """The columns that hold items. For baskets, those that do not."""
    keys: tuple[int, ...] = ()
    """In long form, the columns that together name a basket."""
    width: int = 0
    tested: tuple[int, ...] = ()
    """The column of each `--where`."""
    filled: tuple[int, ...] = ()
    """The column of each `--fill-down`."""
    unfilled: tuple[int, ...] = ()
    """That of each `--no-fill-down`."""
    split: str | None = None
    unsplit: tuple[int, ...] = ()
    """The columns of items that `split` passes over."""
    spellings: tuple[Spelling, ...] = ()
    """One for each column, in a format whose cells are more than labels."""

    def name(self, column: int) -> str:
        return (column < len(self.names) and self.names[column]) or str(column + 1)

    @property
    def family(self) -> str:
        """The layout as a user names it."""
        return "baskets" if self.layout == "lists" else self.layout

    @property
    def names_items(self) -> bool:
        """Whether an item is `column=value`."""
        return self.layout == "table" or (self.layout == "long" and len(self.columns) > 1)

    @property
    def used(self) -> set[int]:
        """The columns that are read."""
        listed = set(self.columns)
        items = set(range(self.width)) - listed if self.layout == "baskets" else listed
        return items.union(self.keys, self.tested)


class Records(Protocol):
    """A block of records. A missing cell is an empty label."""

    def baskets(self, dropped: Sequence[int], vocabulary: Vocabulary) -> Rows:
        """Return each record's cells, but for the dropped columns."""
        ...

    def column(self, index: int) -> Strings:
        """Return a column's labels."""
        ...

    def ids(self, index: int, vocabulary: Vocabulary) -> I32:
        """Return a column's labels as ids."""
        ...

    def flattened(self, index: int) -> "tuple[I32, Records] | None":
        """If a column is of a list type, return each list's offset, and a record for each value."""
        ...

    def true_cells(self, plan: Plan) -> tuple[Rows, int]:
        """Return each record's true cells as positions in `plan.columns`, and the missing ones."""
        ...

    def take(self, rows: I64) -> "Records":
        """Return some of the records."""
        ...

    def fail(self, row: int, message: str) -> NoReturn:
        """Raise an error that names a record's place in the input."""
        ...


def row_of(offsets: I32, cell: int) -> int:
    return int(np.searchsorted(offsets, cell, "right")) - 1


def true_ids(words: Vocabulary, ids: I32, refuse: Callable[[int, str], NoReturn]) -> I64:
    """Return where the true ones are among some cells, or `refuse` the first that is neither."""
    labels = words.labels().decoded()
    truths = np.array([{True: 1, False: 0, None: -1}[truth(label)] for label in labels], np.int8)
    cells = truths[ids]
    if cells.min(initial=0) < 0:
        refuse(int(cells.argmin()), labels[ids[cells.argmin()]])
    return np.flatnonzero(cells)


def truth(label: str) -> bool | None:
    """Read a one-hot cell, which may be a quantity. Return None if it means nothing."""
    word = label.casefold()
    if word in TRUE_WORDS or word in ("t", "y", "x"):
        return True
    if word in FALSE_WORDS or word in ("f", "n", "?", "na", "n/a", "nan"):
        return False
    try:
        number = float(word.replace(",", "."))
    except ValueError:
        return None
    return number > 0 if number >= 0 else None


def not_truth(label: object, column: str) -> str:
    return (
        f"{label!r} in column {column!r} is neither true nor false. Leave the column out with "
        "--drop-column, or use --layout table."
    )
