"""Bins are those of the whole table, however its rows lie on the ranks."""

import random
from collections import Counter

import pyarrow as pa
import pytest
from support import sets_of

from parallel_arm import InputError, mine

pytestmark = pytest.mark.mpi


def binned(name, cells, bins):
    """Return a column's items. The middle of a number's places in sorted order names its bin."""
    numbers = {cell: float(cell.replace(",", ".")) + 0 for cell in cells if cell != "none"}
    if len(numbers) <= max(bins, len(set(cells)) // 2):
        return [f"{name}={cell}" for cell in cells]
    line = sorted(numbers[cell] for cell in cells if cell in numbers)
    places = {x: (2 * line.index(x) + line.count(x)) * bins // (2 * len(line)) for x in line}

    def bin_of(number):
        members = [other for other in line if places[other] == places[number]]
        return f"{members[0]:.15g}..{members[-1]:.15g}"

    return [f"{name}={bin_of(numbers[cell]) if cell in numbers else cell}" for cell in cells]


def items_of(world, columns, bins):
    """The first rank gets no row."""
    table = pa.table(columns)
    share = table.take(
        pa.array([r for r in range(len(table)) if 1 + r % (world.size - 1) == world.rank], "int64")
    )
    return sets_of(mine(share, comm=world, bins=bins, min_count=1, max_length=1).itemsets)


@pytest.mark.parametrize("bins", [2, 3, 7])
def test_bins_hold_about_equal_counts(world, bins):
    rng = random.Random(bins)
    draws = {
        "signed": lambda: f"{rng.gauss(0, 1e6):.3e}",
        "skewed": lambda: str(int(rng.paretovariate(1))),
        "spelled": lambda: rng.choice(["-0", "0", "1", "1.0", "1,5", "-2", "2", "+3", "none"]),
        "few": lambda: rng.choice("123"),
    }
    columns = {name: [draw() for _ in range(90)] for name, draw in draws.items()}
    expected = Counter(item for name in columns for item in binned(name, columns[name], bins))
    assert items_of(world, columns, bins) == {frozenset([k]): n for k, n in expected.items()}


def test_one_rank_s_decimal_comma_settles_what_a_comma_means(world):
    cells = ["1,250", "2,500", "3,750", "4,125", "5,000"]
    with pytest.raises(InputError, match="decimal comma, or a thousands"):
        items_of(world, {"price": cells}, 2)
    found = items_of(world, {"price": [*cells, "0,5"]}, 2)
    assert found == {frozenset(["price=0.5..2.5"]): 3, frozenset(["price=3.75..5"]): 3}
