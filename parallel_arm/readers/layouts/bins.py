"""Cut a table's numeric columns into bins of about equal counts. No rank holds all their values."""

import re
from itertools import pairwise

import numpy as np

from parallel_arm.errors import InputError
from parallel_arm.model.label_arrays import as_list, concatenated
from parallel_arm.model.labels import Strings
from parallel_arm.model.transactions import Transactions
from parallel_arm.readers.label_owners import LabelOwners
from parallel_arm.readers.shaping.conditions import NUMBER, THOUSANDS
from parallel_arm.runtime.arrays import offsets_of
from parallel_arm.runtime.comm import Comm
from parallel_arm.runtime.context import RunContext
from parallel_arm.runtime.jit import F64, I32, I64

_NUMBER, _THOUSANDS = re.compile(NUMBER, re.ASCII), re.compile(THOUSANDS)
_NO_BIN = -1
_LARGEST = (1 << 63) - 1


def binned_labels(
    context: RunContext, transactions: Transactions, by_column: dict[str, I32], bins: int
) -> Strings:
    """Return a new label for each id. This is collective.

    A number gets its bin's name, `least..greatest`. Other values, such as NA, stay as they are.
    """
    comm, vocabulary = context.comm, transactions.vocabulary
    prefixes = sorted(set().union(*comm.allgather(list(by_column))))
    own = np.zeros(len(vocabulary), np.int64)
    for column, prefix in enumerate(prefixes):
        own[by_column.get(prefix, [])] = column
    owners = LabelOwners(context, vocabulary)
    counts = owners.sum(transactions.item_counts)
    ids = np.flatnonzero(counts)
    columns, labels = owners.collect(own)[ids], as_list(owners.owned.labels().take(ids))
    values = [label[len(prefixes[c]) :] for label, c in zip(labels, columns.tolist(), strict=True)]

    numbers = _numbers_to_bin(comm, values, columns, prefixes, bins)
    order = np.lexsort([numbers, columns])
    order = order[~np.isnan(numbers[order])]
    ids, columns, numbers = ids[order], columns[order], numbers[order]
    cut = np.flatnonzero(comm.allreduce(np.bincount(columns, minlength=len(prefixes))))
    edges = np.append(np.searchsorted(columns, cut), columns.size)
    places = _places(comm, _keys(numbers), counts[ids], edges, bins)

    extremes = np.full((2, cut.size * bins), -np.inf)
    np.maximum.at(extremes[0], places, -numbers)
    np.maximum.at(extremes[1], places, numbers)
    comm.allreduce(extremes.ravel(), largest=True)
    names = Strings.of(
        f"{prefixes[cut[place // bins]]}{-negated_least:.15g}..{greatest:.15g}"
        for place, (negated_least, greatest) in enumerate(extremes.T.tolist())
    )
    owned_places = np.full(counts.size, _NO_BIN)
    owned_places[ids] = places
    places = owners.spread(owned_places)
    chosen = np.where(places == _NO_BIN, np.arange(own.size), own.size + places)
    return concatenated([vocabulary.labels(), names]).take(chosen)


def _numbers_to_bin(
    comm: Comm, values: list[str], columns: I64, prefixes: list[str], bins: int
) -> F64:
    """Return each value's number, or NaN. So it is too in a column with few numbers."""

    def tally(marks: np.ndarray) -> I64:
        return comm.allreduce(np.bincount(columns[marks], minlength=len(prefixes)))

    numbers = np.array(
        [float(value.replace(",", ".")) if _NUMBER.fullmatch(value) else np.nan for value in values]
    )
    is_number = ~np.isnan(numbers)
    is_cut = tally(is_number) > np.maximum(bins, tally(np.arange(columns.size)) // 2)
    has_comma = is_number & np.array(["," in value for value in values], bool)
    is_decimal = has_comma.copy()
    is_decimal[has_comma] = [not _THOUSANDS.fullmatch(values[at]) for at in has_comma.nonzero()[0]]
    for at in np.flatnonzero(has_comma & (is_cut & (tally(is_decimal) == 0))[columns]):
        raise InputError(
            f"--bins: does {values[at]} in column {prefixes[columns[at]][:-1]!r} have a decimal "
            "comma, or a thousands separator? Save the column without separators of thousands, "
            "and with a decimal point."
        )
    return np.where(is_cut[columns], numbers + 0.0, np.nan)  # the sum turns -0 into 0


def _keys(numbers: F64) -> I64:
    """Return whole numbers that sort as some doubles do."""
    bits = numbers.view(np.int64)
    return bits ^ (bits >> 63 & _LARGEST)


def _places(comm: Comm, keys: I64, counts: I64, edges: I64, bins: int) -> I64:
    """Return each key's bin, numbered through all columns. Between two `edges`, keys ascend.

    A key goes where the middle of its occurrences falls among all ranks'. The first key of each bin
    is found by bisection, so only counts travel.
    """
    spans, before = list(pairwise(edges.tolist())), offsets_of(counts)
    totals = comm.allreduce(np.diff(before[edges]))[:, None]
    low, high = (np.full((len(spans), bins - 1), end) for end in (~_LARGEST, _LARGEST))
    for _ in range(64 if spans else 0):
        middle, sums = (low >> 1) + (high >> 1) + (low & high & 1), np.zeros_like(low)
        for column, (start, end) in enumerate(spans):
            for side in ("left", "right"):
                found = start + keys[start:end].searchsorted(middle[column], side)
                sums[column] += before[found] - before[start]
        comm.allreduce(sums.ravel())
        reaches = sums / 2 * bins / totals >= np.arange(1, bins)
        low, high = np.where(reaches, low, middle + 1), np.where(reaches, middle, high)
    places = np.empty_like(keys)
    for column, (start, end) in enumerate(spans):
        places[start:end] = column * bins + high[column].searchsorted(keys[start:end], "right")
    return places
