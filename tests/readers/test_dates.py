"""A date means the same in a cell and in the value of `--where`."""

import operator
import random
from datetime import datetime, timedelta, timezone

import pyarrow as pa
import pytest
from reading import counts

from parallel_arm import InputError

SIGNS = {"<": operator.lt, "=": operator.eq, ">=": operator.ge}


def kept(cells, where, date_format=None):
    table = pa.table({"items": [[n] for n in range(len(cells))], "at": cells})
    return sorted(counts(table, where=where, date_format=date_format)[1])


@pytest.mark.parametrize(
    "form",
    [
        "%d/%m/%Y %H:%M %z", "%Y-%m-%d %H:%M:%S %z", "%d/%m/%y", "%d.%m.%Y %X", "%Y%m%d%H%M",
        "%d/%m/%Y %H:%M:%S.%f", "%Y-%d-%m", "%a, %d %b %Y %I:%M %p", "%B %d, %Y", "%Y/%j",
        "%Y年%m月%d日",
    ],
)  # fmt: skip
def test_times_compare_as_they_are_written(form):
    rng = random.Random(form)
    zones = [timezone(timedelta(hours=hours)) for hours in (-11, 0, 9)]
    times = [
        datetime(2012, 2, 28, tzinfo=rng.choice(zones))
        + timedelta(days=rng.choice([3, 90, 1e-5]) * x)
        for x in [rng.random() for _ in range(60)]
    ]
    cells = [time.strftime(form) for time in times]
    plain = form.replace("%X", "%H:%M:%S")
    written = [datetime.strptime(cell, plain).replace(tzinfo=None) for cell in cells]
    for at in [written.index(time) for time in sorted(written)[35::24]]:
        for sign, passes in SIGNS.items():
            expected = [n for n, time in enumerate(written) if passes(time, written[at])]
            assert kept(cells, f"at {sign} {cells[at]}", form) == expected
    if form != "%Y-%d-%m":
        expected = [n for n, time in enumerate(written) if (time.month, time.day) == (2, 28)]
        assert kept(cells, "at = 2012-02-28", form) == expected


@pytest.mark.parametrize(
    ("cell", "where", "form", "message"),
    [
        ("15/06/11", "at < 2011-01-01", "%d/%m/%Y", "row 1: .*'15/06/11'"),
        ("15/06/2011", "at != 15/06/11", "%d/%m/%Y", "'15/06/11' is no valid date"),
        ("31/02/2011", "at > 2011-01-01", "%d/%m/%Y", "row 1: .*'31/02/2011'"),
        ("28/02/2011", "at != 31/02/2011", "%d/%m/%Y", "no valid date"),
        ("2011-02-31", "at > 2011-01-01", None, "row 1: .*'2011-02-31'"),
        ("2011-02-28", "at < 2011-02-31", None, "no valid date"),
        ("2011-02-28 25:00", "at > 2011-01-01", None, "row 1"),
        ("2011-02-13", "at > 2011-01-01", "%Y-%d-%m", "row 1"),
        ("28/02", "at < 2011-01-01", "%d/%m", "no valid date"),
        ("02/28/11", "at > 2011-01-01", "%x", "has %x"),
        ("28/02/2011", "at > 2011-01-01", "%d/%M/%Y", "The month is %m"),
        ("28/02/2011 3:00", "at > 2011-01-01", "%d/%m/%Y %I:%M", "%I and %p"),
        ("28/02/2011", "at > 2011-01-01", "dd/mm/yyyy", "has no field"),
    ],
)
def test_what_is_no_date(cell, where, form, message):
    with pytest.raises(InputError, match=message):
        kept([cell], where, form)


def test_times_of_day_alone():
    assert kept(["9:30", "18:00", "18:01"], "at > 18:00", "%H:%M") == [2]
