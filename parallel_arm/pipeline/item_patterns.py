"""Turn patterns such as `survived=*` in a query into the items that they stand for."""

import fnmatch
import re
from typing import Any

import numpy as np

from parallel_arm.errors import InputError
from parallel_arm.model.labels import Strings
from parallel_arm.model.options import Query, flag
from parallel_arm.model.transactions import Transactions
from parallel_arm.runtime.comm import Comm
from parallel_arm.runtime.kernels import I64

_OPTIONS = ("exclude", "antecedent", "consequent")


def has_patterns(query: Query) -> bool:
    return any(_is_pattern(name) for option in _OPTIONS for name in getattr(query, option))


def resolve(
    comm: Comm, query: Query, transactions: Transactions, least: int | None = None
) -> tuple[Query, list[str]]:
    """Do `expand` for some transactions, at the query's own threshold or else at `least`."""
    if not has_patterns(query):
        return query, []
    least = least or query.least_count(comm.sum(transactions.count))
    return expand(comm, query, transactions.vocabulary.labels(), transactions.item_counts, least)


def expand(
    comm: Comm, query: Query, labels: Strings, counts: I64, least: int
) -> tuple[Query, list[str]]:
    """Return the query with items in place of its patterns, and notes. This is collective.

    A rank brings its own labels and their counts. Only items with the count `least` can be in a
    result, so only those travel, however many others match.
    """
    held = np.flatnonzero(counts)
    own = dict(zip(labels.take(held).decoded(), counts[held].tolist(), strict=True))
    expanded: dict[str, Any] = {}
    notes = []
    for option in _OPTIONS:
        items: list[str] = []
        for name in getattr(query, option):
            if not _is_pattern(name) or comm.sum(name in own):
                items.append(name)
            elif found := _matching(comm, name, own, least):
                items += found
            elif option == "exclude":
                notes.append(f"--exclude {name!r} matches no item.")
            else:
                raise InputError(
                    f"{flag(option)} {name!r} matches no item. A pattern must match a whole label, "
                    "in its letter case."
                )
        expanded[option] = tuple(dict.fromkeys(items))
    for item in query.containing:
        if item in expanded["exclude"]:
            raise InputError(f"{item!r} is in --containing, and matches a pattern of --exclude.")
    return query._replace(**expanded), notes


def _is_pattern(name: str) -> bool:
    return "*" in name or "?" in name


def _matching(comm: Comm, pattern: str, own: dict[str, int], least: int) -> list[str]:
    """Return the frequent matches or else the first, which keeps a constraint from being empty."""
    matches = list(filter(re.compile(fnmatch.translate(pattern.replace("[", "[[]"))).match, own))
    # A frequent item has at least its share of the count on some rank.
    likely = [label for label in matches if own[label] * comm.size >= least]
    likely += [min(matches)] if matches else []
    candidates = sorted({label for part in comm.allgather(likely) for label in part})
    totals = comm.allreduce(np.array([own.get(label, 0) for label in candidates], np.int64))
    return [candidates[at] for at in np.flatnonzero(totals >= least)] or candidates[:1]
