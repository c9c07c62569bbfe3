"""Parquet's row groups keep their size on many ranks, and their number in a huge file."""

import pyarrow.parquet as pq
import support

from parallel_arm import mine


def test_row_groups_do_not_shrink_with_the_ranks(tmp_path):
    data, path = support.write_baskets(tmp_path / "data.dat", [range(14)]), tmp_path / "r.parquet"
    groups = []
    for ranks in (1, 6):
        support.run(data, "--rules", path, ranks=ranks)
        groups.append(pq.read_metadata(path).num_row_groups)
    assert groups[0] > 20 and groups[1] < 1.3 * groups[0]


def test_row_groups_grow_to_stay_within_their_number(tmp_path, monkeypatch, caplog):
    """All is scaled down: these groups at their first size would be thousands."""
    support.small_rounds(monkeypatch, 1 << 12)
    for name, value in {
        "pipeline.output.rounds._MOST_GROWTH": 4,
        "pipeline.output.rounds._ROUND_SECONDS": 1e-9,
        "pipeline.output.rounds._PARQUET_SLICES": 32,
        "writers.parquet.sink._GROUP_BYTES": 1 << 10,
        "writers.parquet.sink._GROUPS_A_DOUBLING": 4,
        "writers.parquet.sink.MOST_GROUPS": 127,
    }.items():
        monkeypatch.setattr(f"parallel_arm.{name}", value)
    result = mine([range(12)], rules=(path := tmp_path / "rules.parquet"))
    assert result.rules.num_rows == 3**12 - 2**13 + 1
    assert 32 <= pq.read_metadata(path).num_row_groups <= 127
    monkeypatch.setattr("parallel_arm.writers.parquet.sink.MOST_GROUPS", 10)
    assert mine([range(12)], rules=path).stats["rules"] == result.stats["rules"]
    assert caplog.text.count("more than 10 row groups") == 1
