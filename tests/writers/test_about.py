"""Whatever is handed over names the filters that made it, and no option is passed over."""

import html
import json
import re

import openpyxl
import pytest
import support
from support import refusal, run

from parallel_arm import InputError, Result, mine, preview

ORDERS = support.ROOT / "datasets/orders.csv"
LONG = {"basket_column": "order", "item_column": "product"}
COLUMNS = ["--basket-column", "order", "--item-column", "product"]
EARLY, LATE = "--where 'date < 2026-03-13'", "--where 'date >= 2026-03-13'"


def on_sheet(path):
    return " ".join(
        str(cell) for row in openpyxl.load_workbook(path)["about"].values for cell in row
    )


def on_page(path):
    data = re.search(r'<script id="data"[^>]*>(.*?)</script>', path.read_text())[1]
    return " ".join(text for view in json.loads(data)["views"] for _, text in view["about"])


def displays(result, folder):
    result.report(folder / "page.html")
    return [repr(result), html.unescape(result._repr_html_()), on_page(folder / "page.html")]


@pytest.fixture(scope="module")
def early(tmp_path_factory):
    files = {n: tmp_path_factory.mktemp("private") / f"{n}.parquet" for n in ("rules", "itemsets")}
    mine(ORDERS, **LONG, where="date < 2026-03-13", exclude="te?", min_count=4, **files)
    return files


def test_a_run_names_its_filters_everywhere(tmp_path):
    (names := tmp_path / "names.csv").write_text("code,name\nbread,<i>loaf</i>\n")
    words = ["--where", "date < 2026-03-13", "--exclude", "te?", "--lookup", names, "--fold-case"]
    words += ["--consequent", "<i>*", "--min-count", 4, "--rules", tmp_path / "rules.xlsx"]
    screen = run(ORDERS, *COLUMNS, *words).stdout
    options = {"where": "date < 2026-03-13", "exclude": "te?", "lookup": names, "fold_case": True}
    result = mine(ORDERS, **LONG, **options, consequent="<i>*", min_count=4)
    named = [EARLY, "--exclude 'te?'", "--lookup names.csv", "--fold-case", "--consequent '<i>*'"]
    for text in [screen, on_sheet(tmp_path / "rules.xlsx"), *displays(result, tmp_path)]:
        assert not [option for option in named if option not in text], text
    assert "<i>" not in result._repr_html_()


def test_what_is_made_of_saved_results_names_their_filters_too(tmp_path, early):
    late, book = [*COLUMNS, "--where", "date >= 2026-03-13"], tmp_path / "out.xlsx"
    for words, own in [
        (["score", early["rules"], ORDERS, *late, "--rules", book], LATE),
        (["recommend", early["rules"], "--baskets", ORDERS, *late, "--out", book], LATE),
        (["rules", early["itemsets"], "--containing", "jam", "--rules", book], "--containing jam"),
    ]:
        for text in (run(*words).stdout, on_sheet(book)):
            assert own in text and f"{EARLY} --min-count 4 --exclude 'te?'" in text, text
    assert EARLY in run("recommend", early["rules"], "bread", "butter").stderr
    assert LATE in run("preview", ORDERS, *late, "--max-length", 1).stdout


def test_so_do_filtered_and_scored_results(tmp_path, early):
    chosen = Result.load(early["rules"]).filter(antecedent_has="jam").filter(confidence=0.9)
    scored = chosen.score(ORDERS, **LONG, where="date >= 2026-03-13")
    for result in (chosen, scored):
        for text in displays(result, tmp_path):
            assert EARLY in text and "antecedent_has jam, confidence 0.9" in text
            assert (LATE in text) == (result is scored) and "private" not in text


def test_a_page_claims_no_more_than_its_file_knows(tmp_path):
    mine(ORDERS, **LONG, where="date < 2026-03-13", min_count=4, rules=tmp_path / "rules.csv")
    run("report", tmp_path / "rules.csv", page := tmp_path / "page.html")
    assert on_page(page) == "unknown: none could be read from rules.csv"
    run("report", support.ROOT / "tests/fixtures/v1/binned.parquet", page)
    assert "did not record them; left out 0 row(s) that fail --where" in on_page(page)


def test_an_option_that_can_have_no_effect_is_refused(tmp_path, early):
    page = tmp_path / "page.html"
    assert "only itemsets" in refusal("report", early["itemsets"], page, "--sort-by", "lift")
    assert "--ranks belongs" in refusal("recommend", early["rules"], "bread", "--ranks", 2)
    sets = mine([["a", "b"]], no_rules=True)
    for call in (
        lambda: sets.filter(confidence=0.9),
        lambda: sets.filter(consequent_has="a"),
        lambda: sets.recommend(["a"]),
        lambda: sets.report(page, sort_by="lift"),
    ):
        with pytest.raises(InputError, match="only itemsets"):
            call()
    with pytest.raises(InputError, match="changes nothing"):
        preview([["a", "b"]], sort_by="lift")


def test_an_option_that_can_have_one_has_it(early):
    assert "zhang" in run("score", early["rules"], ORDERS, *COLUMNS, "--measures", "zhang").stdout
    with pytest.warns(UserWarning, match="matches no item"):
        preview([["a", "b"]], exclude="c*")
