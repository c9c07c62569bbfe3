"""Put new numbers into the bins that rules name, so that a bin means one range in any data.

The labels are all that every format holds, so the ranges come from those.
"""

from bisect import bisect_right
from collections.abc import Collection
from decimal import Decimal
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from parallel_arm.errors import InputError
from parallel_arm.readers.layouts.bins import BIN_NAME, is_decimal, numbers_of
from parallel_arm.runtime.comm import Comm

_OLD_DIGITS = 15
"""Earlier releases rounded the ends of a range to so many digits."""


class _Bin(NamedTuple):
    least: Decimal
    greatest: Decimal
    label: str


class _Column:
    def __init__(self, bins: list[_Bin]) -> None:
        self.bins = sorted(bins)
        digits = max(len(end.as_tuple().digits) for one in bins for end in one[:2])
        self._is_rounded = digits == _OLD_DIGITS

    def holder(self, number: Decimal) -> str | None:
        """Return the bin whose range holds a number."""
        for value in [number, Decimal(f"{float(number):.15g}")] if self._is_rounded else [number]:
            at = bisect_right(self.bins, value, key=lambda one: one.least) - 1
            if at >= 0 and value <= self.bins[at].greatest:
                return self.bins[at].label
        return None

    def check_apart(self) -> None:
        for one, other in pairwise(self.bins):
            if one.greatest > other.least:
                raise InputError(
                    f"the rules have the bins {one.label!r} and {other.label!r}, which overlap. "
                    "Apply the rules of each run on their own."
                )


class RuleBins:
    def __init__(self, labels: Collection[str]) -> None:
        """Take all the rules' labels."""
        bins: dict[str, list[_Bin]] = {}
        for name in filter(None, map(BIN_NAME.fullmatch, labels)):
            bins.setdefault(name[1], []).append(_Bin(Decimal(name[2]), Decimal(name[3]), name[0]))
        # If a number is an item, its column was not cut, however the other values look.
        uncut = set(map(_prefix, filter(may_have_bin, labels)))
        self.columns = {prefix: _Column(bins[prefix]) for prefix in sorted(bins.keys() - uncut)}

    def place(self, comm: Comm, labels: list[str]) -> tuple[list[str], list[int]]:
        """Return labels with bins in place of numbers, and which are in none. This is collective.

        Those stay as they are. The nearest range will not do, as they may belong to a bin that no
        rule has.
        """
        prefixes, placed, outside = list(self.columns), labels.copy(), []
        numbered = {prefix: number for number, prefix in enumerate(prefixes)}
        which = [at for at, x in enumerate(labels) if _prefix(x) in numbered and may_have_bin(x)]
        columns = np.array([numbered[_prefix(labels[at])] for at in which], np.int64)
        values = [labels[at].rpartition("=")[2] for at in which]
        for number in set(columns.tolist()):
            self.columns[prefixes[number]].check_apart()
        for at, value in zip(which, numbers_of(comm, values, columns, prefixes), strict=True):
            if label := self.columns[_prefix(labels[at])].holder(value):
                placed[at] = label
            else:
                outside.append(at)
        return placed, outside

    def drop_named(self, comm: Comm, labels: list[str]) -> None:
        """Forget the columns in which data has the rules' ranges as its own values."""
        ranges = {one.label for column in self.columns.values() for one in column.bins}
        for prefixes in comm.allgather(set(map(_prefix, ranges.intersection(labels)))):
            self.columns = {key: own for key, own in self.columns.items() if key not in prefixes}


def may_have_bin(label: str) -> bool:
    _, sign, value = label.rpartition("=")
    return bool(sign) and is_decimal(value)


def _prefix(label: str) -> str:
    return label[: label.rfind("=") + 1]
