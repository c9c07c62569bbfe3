"""Cut a table's numeric columns into bins of about equal counts. No rank holds all their values.

Numbers are decimals throughout, as doubles would merge those of more than 15 digits.
"""

import re
from decimal import Decimal
from itertools import pairwise
from typing import Any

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
from parallel_arm.runtime.kernels import F64, I32, I64

_EDGE = r"-?\d+(?:\.\d+)?(?:e[-+]\d{1,3})?"
BIN_NAME = re.compile(rf"(.*=)({_EDGE})\.\.({_EDGE})", re.ASCII | re.DOTALL)
"""A bin's label: `column=`, its least number, and its greatest."""

_NUMBER, _THOUSANDS = re.compile(NUMBER, re.ASCII), re.compile(THOUSANDS)
_LONGEST_NUMBER = 100
"""In characters. Each digit costs the bisection three steps."""
_NO_BIN = -1


def is_decimal(value: str) -> bool:
    return len(value) <= _LONGEST_NUMBER and bool(_NUMBER.fullmatch(value))


def numbers_of(comm: Comm, values: list[str], columns: I64, prefixes: list[str]) -> list[Decimal]:
    """Read numbers, unless a column leaves it open what its commas mean. This is collective."""
    commas = [at for at, value in enumerate(values) if "," in value]
    decimal = [at for at in commas if not _THOUSANDS.fullmatch(values[at])]
    is_settled = comm.allreduce(np.bincount(columns[decimal], minlength=len(prefixes))) > 0
    for at in (at for at in commas if not is_settled[columns[at]]):
        raise InputError(
            f"--bins: does {values[at]} in column {prefixes[columns[at]][:-1]!r} have a decimal "
            "comma, or a thousands separator? Save the column without separators of thousands, "
            "and with a decimal point."
        )
    return [Decimal(value.replace(",", ".")) for value in values]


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
    columns = owners.collect(own)[ids]
    values = [
        label[len(prefixes[column]) :]
        for label, column in zip(as_list(owners.owned.labels().take(ids)), columns, strict=True)
    ]

    cut, chosen = _numbers_to_bin(comm, values, columns, len(prefixes), bins)
    values, ids, columns = [values[at] for at in chosen.tolist()], ids[chosen], columns[chosen]
    numbers = np.fromiter(numbers_of(comm, values, columns, prefixes), object, len(values))
    order = np.lexsort([numbers.astype(float), columns])
    edges = np.append(np.searchsorted(columns[order], cut), columns.size)
    for start, end in pairwise(edges.tolist()):  # the doubles have done nearly all the work
        order[start:end] = order[start:end][np.argsort(numbers[order[start:end]], kind="stable")]
    digits = max(map(len, values), default=0)
    places = _places(context, numbers[order], counts[ids[order]], edges, bins, digits)

    ranges = _ranges(comm, numbers[order], places, cut.size * bins)
    names = Strings.of(
        f"{prefixes[cut[place // bins]]}{ranges.get(place, '')}" for place in range(cut.size * bins)
    )
    owned_places = np.full(counts.size, _NO_BIN)
    owned_places[ids[order]] = places
    places = owners.spread(owned_places)
    chosen = np.where(places == _NO_BIN, np.arange(own.size), own.size + places)
    return concatenated([vocabulary.labels(), names]).take(chosen)


def _numbers_to_bin(
    comm: Comm, values: list[str], columns: I64, width: int, bins: int
) -> tuple[I64, I64]:
    """Return the columns that have many numbers, and where those are among the values."""
    marks = np.fromiter(map(is_decimal, values), bool, len(values))
    numbers, total = (
        comm.allreduce(np.bincount(part, minlength=width)) for part in (columns[marks], columns)
    )
    is_cut = numbers > np.maximum(bins, total // 2)
    return np.flatnonzero(is_cut), np.flatnonzero(marks & is_cut[columns])


def _places(
    context: RunContext, numbers: Any, counts: I64, edges: I64, bins: int, digits: int
) -> I64:
    """Return each number's bin, numbered through all columns. Between two `edges`, they ascend.

    A number goes where the middle of its occurrences falls among all ranks'. The start of each bin
    is found by bisection, in whole multiples of the finest digit, so only counts travel.
    """
    comm, spans, before = context.comm, list(pairwise(edges.tolist())), offsets_of(counts)
    totals = comm.allreduce(np.diff(before[edges]))[:, None]
    powers = np.fromiter(map(Decimal.adjusted, numbers), np.int64, numbers.size)
    own = np.array([powers.max(initial=0) + 1, digits - powers.min(initial=0)])
    whole, decimals = comm.allreduce(own, largest=True).tolist()
    as_decimals = np.frompyfunc(lambda units: Decimal(f"{units}e-{decimals}"), 1, 1)
    steps = (10 ** (whole + decimals)).bit_length()
    starts = np.full((len(spans), bins - 1), 1 << steps, object)
    for step in range(steps, -1, -1):
        context.meter.tick()
        lower, sums = starts - (1 << step), np.zeros(starts.shape, np.int64)
        for column, (start, end) in enumerate(spans):
            bounds = as_decimals(lower[column])
            for side in ("left", "right"):
                found = start + numbers[start:end].searchsorted(bounds, side)
                sums[column] += before[found] - before[start]
        comm.allreduce(sums.ravel())
        starts = np.where(sums / 2 * bins / totals >= np.arange(1, bins), lower, starts)
    places = np.empty(numbers.size, np.int64)
    for column, (start, end) in enumerate(spans):
        firsts = numbers[start:end].searchsorted(as_decimals(starts[column]))
        places[start:end] = column * bins + firsts.searchsorted(np.arange(end - start), "right")
    return places


def _ranges(comm: Comm, numbers: Any, places: I64, size: int) -> dict[int, str]:
    """Name each bin's range. A rank sends only the numbers that, as doubles, are its ends."""
    held, firsts, lengths = np.unique(places, return_index=True, return_counts=True)
    ends = numbers[np.stack([firsts, firsts + lengths - 1])]
    own: F64 = ends.astype(float) * [[-1], [1]]
    extremes = np.full((2, size), -np.inf)
    extremes[:, held] = own
    comm.allreduce(extremes.ravel(), largest=True)
    sent = [(int(held[at]), ends[end, at]) for end, at in np.argwhere(own == extremes[:, held])]
    found: dict[int, list[Decimal]] = {}
    for place, number in (pair for part in comm.allgather(sent) for pair in part):
        found.setdefault(place, []).append(number)
    return {place: f"{_spelled(min(x))}..{_spelled(max(x))}" for place, x in found.items()}


def _spelled(number: Decimal) -> str:
    """Write a number exactly, and alike however the data spelled it."""
    short = f"{float(number) + 0.0:.15g}"  # the sum turns -0 into 0
    if Decimal(short) == number and not 1e15 <= abs(number) < 1e21:
        return short
    whole, _, decimals = f"{number:f}".partition(".")
    return f"{whole}.{decimals.rstrip('0')}".rstrip(".")
