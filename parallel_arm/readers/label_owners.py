"""Give every label one rank that owns it, so that no rank has to hold them all."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from parallel_arm.model.label_arrays import by_owner, packed, unpacked
from parallel_arm.model.labels import Vocabulary
from parallel_arm.runtime.context import RunContext
from parallel_arm.runtime.kernels import I64

_NO_IDS = np.empty(0, np.int32)
_Parts = Iterator[tuple[Any, np.ndarray]]
"""From each rank, some ids and their values."""


class LabelOwners:
    """Links the labels that this rank has read to those that it owns. Methods are collective."""

    def __init__(self, context: RunContext, read: Vocabulary) -> None:
        comm = self._comm = context.comm
        self.owned, self._size = read, len(read)
        self._sent: list[Any] = [slice(self._size)]
        self._received: list[Any] = self._sent
        if comm.size > 1:
            context.budget.require(3 * read.nbytes, "sending the labels to their owners", 0.6)
            labels, self.owned = read.labels(), Vocabulary()
            self._sent = by_owner(labels, comm.size)
            outgoing = [packed(labels.take(ids)) if ids.size else _NO_IDS for ids in self._sent]
            self._received = [
                self.owned.intern(unpacked(message)) if message.size else _NO_IDS
                for message in comm.alltoall_arrays(outgoing)
            ]
        self._owned_size = len(self.owned)

    def sum(self, counts: I64) -> I64:
        """Turn every rank's counts of the labels that it has read into totals of the owned ones."""
        totals = np.zeros(self._owned_size, np.int64)
        for ids, part in self._carry(counts, self._sent, self._received):
            totals[ids] += part
        return totals

    def collect(self, values: np.ndarray) -> Any:
        """Turn a value for each label read, alike on all ranks, into one for each owned label."""
        return _placed(self._carry(values, self._sent, self._received), self._owned_size, values)

    def spread(self, values: np.ndarray) -> Any:
        """Turn a value for each owned label into one for each label that this rank has read."""
        return _placed(self._carry(values, self._received, self._sent), self._size, values)

    def _carry(self, values: np.ndarray, leaving: list[Any], arriving: list[Any]) -> _Parts:
        parts = self._comm.alltoall_arrays([values[ids] for ids in leaving])
        return zip(arriving, parts, strict=True)


def _placed(parts: _Parts, size: int, like: np.ndarray) -> np.ndarray:
    values = np.zeros(size, like.dtype)
    for ids, part in parts:
        values[ids] = part
    return values
