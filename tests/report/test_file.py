"""What the report's file holds, and what the command refuses."""

import shutil

import pytest
import support

from parallel_arm import mine


@pytest.mark.parametrize(
    ("folder", "name"), [("private (2)", "sales.dat"), ("private (baskets)", "rules.parquet")]
)
def test_the_page_names_a_file_and_none_of_its_folders(tmp_path, folder, name):
    (place := tmp_path / folder).mkdir()
    shutil.copy(support.FIVE_ROWS, place / "sales.dat")
    (place / "names.csv").write_text("code,name\n1,bread\n3,jam\n")
    lookup = {"lookup": place / "names.csv", "lookup_key": "code", "lookup_label": "name"}
    mine(place / "sales.dat", rules=place / "rules.parquet", **lookup)
    support.run("report", place / "rules.parquet", place / "page.html")
    page = (place / "page.html").read_text()
    own = page[: page.index("plotly.js v")]  # the library has the word "private"
    assert f'"name": "{name}"' in own
    assert "private" not in own and tmp_path.name not in page


def test_itemsets_must_go_with_the_rules(tmp_path):
    mine([["a", "b"]] * 2, rules=tmp_path / "rules.csv")
    mine([["a", "b"]] * 3, itemsets=tmp_path / "sets.csv")
    for first, words in [("rules.csv", "different transactions"), ("sets.csv", "must hold rules")]:
        arguments = "report", first, "page.html", "--itemsets", "sets.csv"
        assert words in support.refusal(*arguments, cwd=tmp_path)
    assert "3 of 3 itemsets" in support.run("report", "sets.csv", "page.html", cwd=tmp_path).stdout
