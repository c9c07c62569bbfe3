"""Look at the labels that were read, for signs that the user meant something else."""

import re

import numpy as np

from parallel_arm.comm import Comm
from parallel_arm.errors import InputError
from parallel_arm.labels import Spans
from parallel_arm.transactions import Transactions

_LABELS_COMPARED = 100_000


def check_split(comm: Comm, transactions: Transactions) -> None:
    """Refuse baskets that are each a single cell with a list in it. This is collective."""
    if comm.sum(transactions.rows.items - transactions.count) > 0:
        return
    own = transactions.vocabulary.spans().take(np.s_[1:200]).strings()
    labels = sorted({label for part in comm.allgather(own) for label in part})
    lists = [re.split(r"[,;| ]+", label) for label in labels]
    words = [word for pieces in lists for word in set(pieces)]
    if 2 * sum(len(pieces) > 1 for pieces in lists) > len(lists) and len(set(words)) < len(words):
        raise InputError(
            f"each basket is a single cell, such as {max(labels, key=len)[:60]!r}, so no two "
            "items would ever meet. Split the cells, or name their separator with --sep. To mine "
            "them as they are, name the --layout."
        )


def case_note(labels: Spans) -> list[str]:
    """Return a note on the first few such labels, if the most frequent ones include any."""
    if not (labels.text >= ord("A")).any():
        return []
    names = labels.take(np.s_[:_LABELS_COMPARED]).strings()
    folded = list(map(str.casefold, names))
    first = dict(zip(reversed(folded), reversed(names), strict=True))
    if len(first) == len(names):
        return []
    pairs = [
        (first[key], name) for key, name in zip(folded, names, strict=True) if first[key] != name
    ]
    return [
        f"{len(pairs):,} label(s) differ from another only in case, such as {pairs[0][0]!r} and "
        f"{pairs[0][1]!r}. They are separate items; --fold-case merges them."
    ]
