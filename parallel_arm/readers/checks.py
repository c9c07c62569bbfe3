"""Look at the labels that were read, for signs that the user meant something else."""

from collections.abc import Callable
from functools import partial
from unicodedata import normalize

import numpy as np

from parallel_arm.errors import InputError
from parallel_arm.model.labels import Strings
from parallel_arm.model.transactions import Transactions
from parallel_arm.readers.recognition.asking import as_arguments
from parallel_arm.readers.recognition.evidence import list_mark
from parallel_arm.readers.records import Plan
from parallel_arm.runtime.comm import Comm

_LABELS_COMPARED = 100_000


def check_split(comm: Comm, transactions: Transactions, plan: Plan) -> None:
    """Refuse baskets that are each a single cell with a list in it. This is collective."""
    if plan.names_items or comm.sum(transactions.rows.items - transactions.count) > 0:
        return
    labels = transactions.vocabulary.labels().take(np.s_[1:200]).decoded()
    if mark := list_mark(labels, blanks=True):
        raise InputError(
            f"each basket is a single cell, such as {max(labels, key=len)[:60]!r}, so no two "
            "items would ever meet. Add one of:\n"
            f"    {as_arguments({'split': mark})}    if a cell lists several items\n"
            f"    {as_arguments({'layout': plan.family})}    if each cell is one item as it stands"
        )


def label_notes(labels: Strings) -> list[str]:
    """Point out labels, among the most frequent, that a reader would take for the same."""
    if not (labels.text >= ord("A")).any():
        return []
    names, notes = labels.take(np.s_[:_LABELS_COMPARED]).decoded(), []
    if pairs := _alike(names, str.casefold):
        notes.append(
            f"{len(pairs):,} label(s) differ from another only in case, such as {pairs[0][0]!r} "
            f"and {pairs[0][1]!r}. They are separate items; --fold-case merges them."
        )
    if (labels.text >= 0x80).any() and (pairs := _alike(names, partial(normalize, "NFKC"))):
        notes.append(
            f"{len(pairs):,} label(s) look like another but have other characters, such as "
            f"{pairs[0][0]!a} and {pairs[0][1]!a}. They are separate items."
        )
    return notes


def _alike(names: list[str], fold: Callable[[str], str]) -> list[tuple[str, str]]:
    """Pair each name with an earlier one that folds to the same."""
    keys = list(map(fold, names))
    first = dict(zip(reversed(keys), reversed(names), strict=True))
    if len(first) == len(names):
        return []
    return [(first[key], name) for key, name in zip(keys, names, strict=True) if first[key] != name]
