"""Replace items by the labels that a table gives them, in a hash join over the ranks.

Each rank reads its share of the table. A key's hash names the rank that owns it, which gets the
key's label from whoever read it, and answers whoever holds the item.
"""

from collections.abc import Callable, Iterable
from itertools import pairwise
from typing import NoReturn

import numpy as np

from parallel_arm.model.label_arrays import by_owner, composed, concatenated, packed, unpacked
from parallel_arm.model.labels import MISSING, Strings, Vocabulary
from parallel_arm.readers.records import Plan, Records
from parallel_arm.runtime.arrays import distinct, offsets_of
from parallel_arm.runtime.comm import Comm

Conflict = Callable[[str, str, str], NoReturn]
"""Refuses a key and two labels for it."""


class Lookup:
    """Keys, each with one label."""

    def __init__(self, conflict: Conflict) -> None:
        self._keys, self._labels, self._conflict = Vocabulary(), Vocabulary(), conflict
        self._label_of = np.zeros(1, np.int32)

    @property
    def nbytes(self) -> int:
        return self._keys.nbytes + self._labels.nbytes + self._label_of.nbytes

    def __bool__(self) -> bool:
        return len(self._keys) > 1

    def add(self, records: Records, plan: Plan) -> None:
        self.update(records.column(plan.keys[0]), records.column(plan.columns[0]))

    def update(self, keys: Strings, labels: Strings) -> None:
        whole = (keys.ends > keys.starts) & (labels.ends > labels.starts)
        key_ids = self._keys.intern(composed(keys.take(whole)))
        label_ids = self._labels.intern(composed(labels.take(whole)))
        if (lacking := len(self._keys) - self._label_of.size) > 0:
            self._label_of = np.pad(self._label_of, (0, max(lacking, self._label_of.size)))
        new = self._label_of[key_ids] == MISSING
        self._label_of[key_ids[new]] = label_ids[new]
        if (differ := np.flatnonzero(self._label_of[key_ids] != label_ids)).size:
            key, label = key_ids[differ[0]], label_ids[differ[0]]
            both = self._labels.labels().take(np.array([label, self._label_of[key]])).decoded()
            self._conflict(self._keys.labels().take(np.array([key])).decoded()[0], *sorted(both))

    def join(self, comm: Comm, items: Strings, prefix: str = "") -> tuple[Strings, int, int]:
        """Return each item's label, or else the item, and how many distinct ones have one and none.

        Only items that begin with the `prefix` are looked up, and they keep it. This is collective.
        """
        owned = Lookup(self._conflict)
        keys = self._keys.labels()
        labels = self._labels.labels().take(self._label_of[: len(self._keys)])
        if prefix:
            keys, labels = (
                Strings.of(s and prefix + s for s in c.decoded()) for c in (keys, labels)
            )
        mine = by_owner(keys, comm.size)
        owned.update(*(concatenated(_exchange(comm, map(c.take, mine))) for c in (keys, labels)))

        mine = by_owner(items, comm.size)
        asked = _exchange(comm, map(items.take, mine))
        answers, known, unknown = owned._answer(concatenated(asked), prefix)
        cuts = pairwise(offsets_of([part.starts.size for part in asked]))
        found = concatenated(_exchange(comm, (answers.take(np.s_[a:b]) for a, b in cuts)))
        return found.take(np.argsort(np.concatenate(mine))), comm.sum(known), comm.sum(unknown)

    def _answer(self, items: Strings, prefix: str) -> tuple[Strings, int, int]:
        known = len(self._keys)
        ids = self._keys.intern(items)
        strangers = self._keys.labels().take(np.s_[known:])
        label_of = np.append(self._label_of[:known], self._labels.intern(strangers))
        unknown = strangers.starts.size
        if prefix:
            unknown = sum(item.startswith(prefix) for item in strangers.decoded())
        return self._labels.labels().take(label_of[ids]), distinct(ids[ids < known]).size, unknown


def _exchange(comm: Comm, outgoing: Iterable[Strings]) -> list[Strings]:
    """Send labels to each rank, and return those from each."""
    return list(map(unpacked, comm.alltoall_arrays(list(map(packed, outgoing)))))
