"""Notice columns that an export fills only on the first line of each basket, as Shopify's does.

Read as they stand, the later lines would lack their key, or be judged wrongly by `--where`.
"""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from parallel_arm.errors import InputError
from parallel_arm.model.label_arrays import concatenated, packed, unpacked
from parallel_arm.model.labels import Strings
from parallel_arm.readers.layouts.keys import has_value, joined_keys, same_as_above
from parallel_arm.readers.recognition.asking import Doubt, Offer, question
from parallel_arm.readers.recognition.offers import spell
from parallel_arm.readers.recognition.sample import Row, Sample, cells_of
from parallel_arm.readers.records import Plan, Records
from parallel_arm.runtime.comm import Comm
from parallel_arm.runtime.kernels import I64

_NEW, _SAME, _KEYLESS = range(3)
"""How a row's key stands to the one above it."""
_ODDS = 10
"""In a column whose cells are merely missing here and there, later lines have their share."""
_SURE_BASKETS = 3
_SURE_ROWS = 10_000
_WITNESSES = 100


def check_sample(sample: Sample, plan: Plan) -> None:
    """Raise a `Doubt` if the first rows leave little of it. Weaker signs wait for the `Watch`."""
    body = sample.rows[bool(plan.names) :]
    open_columns = [c for c in dict.fromkeys(plan.keys + plan.tested) if not _is_told(plan, c)]
    if all(all(cells_of(body, column)) for column in open_columns):
        return
    found = [c for c in open_columns if c in plan.keys and _marks_baskets(body, c, plan.width)]
    keys = [cells_of(body, key) for key in plan.keys]
    for column, cells in zip(plan.keys, keys, strict=True):
        for row in range(1, len(body)) if column in (*found, *plan.filled) else ():
            cells[row] = cells[row] or cells[row - 1]
    rows = list(zip(*keys, strict=True))
    later = [row for row in range(1, len(body)) if all(rows[row]) and rows[row] == rows[row - 1]]
    firsts = {row - 1 for row in later} - set(later)
    for column in (column for column in open_columns if column not in plan.keys):
        cells = cells_of(body, column)
        is_bare = not any(cells[row] for row in later)
        if is_bare and len(firsts) >= _SURE_BASKETS and all(cells[row] for row in firsts):
            found.append(column)
    if found:
        raise _doubt(sample, plan, found)


def _marks_baskets(body: Sequence[Row], key: int, width: int) -> bool:
    """Say whether another column shows that a key stands just where a basket begins."""
    cells = cells_of(body, key)
    has_key, keys = list(map(bool, cells)), list(filter(None, cells))
    if sum(above and not own for above, own in pairwise(has_key)) < _SURE_BASKETS:
        return False
    for other in (cells_of(body, column) for column in range(min(width, _WITNESSES))):
        if all(other) and has_key == [above != own for above, own in pairwise(["", *other])]:
            return True
        # An order's own number, beside its customer.
        is_beside = list(map(bool, other)) == has_key
        if is_beside and len(set(other)) - 1 == len(keys) > len(set(keys)):
            return True
    return False


class Watch:
    """Tallies each row of the long layout against the one above it, while they are read."""

    def __init__(self, plan: Plan) -> None:
        self._plan, self._columns = plan, plan.keys + plan.tested
        self._tally = np.zeros((len(self._columns), 3, 2, 2), np.int64)
        """By column, by the key, and by whether the cell above and the row's own have a value."""
        self._ends: list[list[Strings]] = []
        """The first and the last row that were seen."""

    def add(self, records: Records, plan: Plan, has_blanks: bool) -> None:
        """Once enough is known, a block is worth a look only if a doubtful column has blanks."""
        if self._tally[0].sum() >= _SURE_ROWS and (not has_blanks or self._is_cleared()):
            return
        cells = [records.column(column) for column in plan.keys + plan.tested]
        if cells[0].starts.size:
            first, last = ([_copy(own, row) for own in cells] for row in (0, -1))
            self._count(cells)
            self._join(first)
            self._ends = [self._ends[0] if self._ends else first, last]

    def check(self, comm: Comm, origin: str, lines: int, baskets: int) -> None:
        """Ask if the ranks have seen the pattern. This is collective.

        Shuffled rows with unknown cells can look the same. They are told by the lines that their
        baskets turned out to have, beyond those that stood together.
        """
        firsts = comm.allgather(self._ends[0] if self._ends else None)
        if following := next(filter(None, firsts[comm.rank + 1 :]), None):
            self._join(following)
        tally = comm.allreduce(self._tally.ravel()).reshape(self._tally.shape)
        plan = self._plan
        found: list[int] = []
        together, later = tally[0, _SAME].sum(), lines - baskets
        for column, own in zip(self._columns, tally, strict=True):
            if column in plan.keys:  # a single row without one is a stray
                is_odd = own[_KEYLESS, 1, 0] > max(_ODDS * together, 1) and _ODDS * later <= lines
            elif set(found) & set(plan.keys):
                is_odd = _is_odd(own[_SAME] + own[_KEYLESS])
            else:
                is_odd = _is_odd(own[_SAME]) and later <= _ODDS * together
            found += [column] * bool(is_odd and column not in found and not _is_told(plan, column))
        if found:
            doubt = _doubt(Sample(origin, [], True), plan, found)
            raise InputError(question(doubt, doubt.offers))

    def _count(self, cells: list[Strings]) -> None:
        keys = joined_keys(cells[: len(self._plan.keys)])
        kinds = (same_as_above(keys) * _SAME + ~has_value(keys) * _KEYLESS)[1:]
        for tally, filled in zip(self._tally, map(has_value, cells), strict=True):
            places = 4 * kinds + 2 * filled[:-1] + filled[1:]
            tally += np.bincount(places, minlength=tally.size).reshape(tally.shape)

    def _join(self, row: list[Strings]) -> None:
        """Count a row that follows the last one."""
        if self._ends:
            self._count([concatenated(list(pair)) for pair in zip(self._ends[1], row, strict=True)])

    def _is_cleared(self) -> bool:
        return all(
            _is_told(self._plan, column)
            or (own[_SAME, :, 1].sum() >= _SURE_ROWS and not _is_odd(own[_SAME]))
            for column, own in zip(self._columns, self._tally, strict=True)
        )


def _is_odd(later: I64) -> bool:
    """Say whether later lines are often empty under a value, and hardly ever have one."""
    return bool(later[1, 0] > _ODDS * later[:, 1].sum())


def _is_told(plan: Plan, column: int) -> bool:
    return column in plan.filled or column in plan.unfilled


def _copy(cells: Strings, row: int) -> Strings:
    return unpacked(packed(cells.take(np.array([row]))))


def _doubt(sample: Sample, plan: Plan, columns: list[int]) -> Doubt:
    names = tuple(spell(plan, column) for column in columns)
    offers = [
        Offer({"fill_down": names}, "an empty cell means the same as the one above"),
        Offer({"no_fill_down": names}, "an empty cell is a missing value"),
    ]
    problem = f"only the first line of a basket seems to give its {' and '.join(map(repr, names))}."
    return Doubt(sample, problem, offers)
