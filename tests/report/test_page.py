"""What users do with the report, in a real browser with the network off.

What the page shows and exports is held against the result files.
"""

import csv
import itertools
import random
import re
import shutil
from urllib.parse import urlencode

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import support

from parallel_arm import load, mine
from parallel_arm.report import choice, write_report
from parallel_arm.results.saved import read_saved

FAMILIES = [
    ["ham", "hamburger meat", "mustard", "white bread", "processed cheese"],
    ["tea", "lemon", "honey", "A VERY LONG NAME OF A TEAPOT WITH ROSES AND A GOLDEN LID"],
    ["paint", "brush", "tape", "ladder"],
]
ODD_LABELS = [
    "</script><img src=x onerror=document.title='run'>", "<b>bold</b>", "&amp; $x$ #a=b+c%20",
    "=1+1", '@x,=2;-3"', "__proto__", "<!-- thé 茶",
]  # fmt: skip


@pytest.fixture(scope="module")
def browser():
    if not (chromium := shutil.which("chromium")):
        pytest.skip("there is no chromium on the PATH")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)


class Reader:
    """Someone who uses a page."""

    def __init__(self, page):
        self.page, self.troubles = page, []
        page.set_default_timeout(60_000)
        page.on("pageerror", lambda error: self.troubles.append(error))
        page.on("console", lambda line: line.type == "error" and self.troubles.append(line.text))
        page.on("request", lambda r: r.url.startswith("http") and self.troubles.append(r.url))

    def open(self, path, **choices):
        """Only the part after # changes if the page is open already, which saves loading it."""
        self.follow(f"{path.as_uri()}#{urlencode(choices, doseq=True)}")
        return self.page

    def follow(self, link):
        self.page.goto(link)
        self.page.wait_for_selector("main[aria-busy=false]")
        self.settle()

    def settle(self):
        self.page.evaluate("new Promise((done) => requestAnimationFrame(() => setTimeout(done)))")

    def pick(self, text, place="either"):
        self.page.select_option("#side", place)
        self.page.fill("#search", text)
        self.page.press("#search", "Enter")

    def download(self):
        with self.page.expect_download() as download:
            self.page.evaluate("document.getElementById('export').click()")
        return download.value.path()

    def texts(self, selector):
        return self.page.locator(selector).all_text_contents()

    def table(self):
        return self.page.eval_on_selector_all(
            "tbody tr", "rows => rows.map((row) => [...row.cells].map((cell) => cell.textContent))"
        )

    def sees(self, rows, folder):
        """Check that the export, the table and both charts hold these rows of a file."""
        assert rows
        exported = load(shutil.copy(self.download(), folder / "export.csv")).to_pylist()
        assert sorted(map(key, exported)) == sorted(map(key, rows))
        sides = len(sides_of(rows[0]))
        assert [(*cells[:sides], cells[sides].removeprefix("few ")) for cells in self.table()] == [
            (*(" + ".join(side) for side in sides_of(row)), f"{row['count']:,}")
            for row in exported[:10]
        ]
        dots = self.page.evaluate("document.getElementById('scatter').data[0].hovertext")
        assert sum(int(text.split()[0].replace(",", "")) for text in dots) == len(rows)
        assert set(self.texts(".node")) == set().union(*map(items_of, rows))
        return exported


@pytest.fixture(scope="module")
def shared_reader(browser):
    return Reader(browser.new_context(offline=True).new_page())


@pytest.fixture
def reader(shared_reader):
    shared_reader.page.set_viewport_size({"width": 1280, "height": 900})
    yield shared_reader
    troubles, shared_reader.troubles = shared_reader.troubles, []
    assert not troubles


def sides_of(row):
    return tuple(tuple(row[name]) for name in ("antecedent", "consequent", "items") if name in row)


def items_of(row):
    return set().union(*sides_of(row))


def key(row):
    return sides_of(row), row["count"]


@pytest.fixture(scope="module")
def shop(tmp_path_factory):
    """Return a folder with the rules, the itemsets and the page of 600 baskets."""
    folder, chance = tmp_path_factory.mktemp("shop"), random.Random(1)
    themes = chance.choices(FAMILIES, [5, 3, 1], k=600)
    baskets = [[item for item in theme if chance.random() < 0.6] or theme for theme in themes]
    rules, itemsets = folder / "rules.parquet", folder / "itemsets.csv"
    mine(baskets, min_count=5, confidence=0.3, rules=rules, itemsets=itemsets)
    support.run("report", rules, folder / "page.html", "--itemsets", itemsets)
    return folder


@pytest.fixture(scope="module")
def rules(shop):
    return pq.read_table(shop / "rules.parquet").to_pylist()


def test_the_first_screen_tells_distinct_findings_and_warns_of_rare_rules(reader, shop, rules):
    page = reader.open(shop / "page.html")
    open_rules, sentences = rules, reader.texts(".sentence")
    assert len(sentences) >= len(FAMILIES)

    def excess(rule):
        return rule["count"] * 600 - rule["antecedent_count"] * rule["consequent_count"]

    for sentence in sentences:
        best = max(open_rules, key=lambda rule: (excess(rule), rule["confidence"]))
        left, right = map(" and ".join, sides_of(best))
        assert sentence == (
            f"{100 * best['confidence']:.3g}% of baskets with {left} also have {right}, "
            f"against {best['consequent_count'] / 6:.3g}% of all baskets."
        )
        open_rules = [rule for rule in open_rules if not items_of(rule) & items_of(best)]
    assert all(term in page.inner_text("#terms") for term in ("Confidence:", "Lift:", "Support"))
    rare = sum(rule["count"] < 30 for rule in rules)
    assert f"{rare} of these rules rest on fewer than 30 baskets" in page.inner_text("#caution")
    page.get_by_text("Leave them out").click()
    reader.sees([rule for rule in rules if rule["count"] >= 30], shop)


def test_items_are_picked_exactly_and_by_side(reader, shop, rules):
    page = reader.open(shop / "page.html")
    reader.pick("HAM")
    reader.sees([rule for rule in rules if "ham" in items_of(rule)], shop)
    page.get_by_label("Where ham stands").select_option("consequent")
    reader.pick("must", "antecedent")
    reader.pick("bread", "without")
    rest = [r for r in rules if "mustard" in r["antecedent"] and "white bread" not in items_of(r)]
    reader.sees([rule for rule in rest if "ham" in rule["consequent"]], shop)
    page.get_by_label("Remove ham").click()
    reader.sees(rest, shop)


@pytest.mark.parametrize(
    ("name", "least", "most"),
    [("count", 40, 90), ("confidence", 50, 60), ("lift", 2, 4), ("length", 3, 3)],
)
def test_a_range_includes_its_ends(reader, shop, rules, name, least, most):
    page = reader.open(shop / "page.html")
    page.fill(f"#min-{name}", str(least))
    page.fill(f"#max-{name}", str(most))
    scale = 100 if name == "confidence" else 1
    values = [rule.get(name, len(items_of(rule))) for rule in rules]
    passing = [r for r, v in zip(rules, values, strict=True) if least / scale <= v <= most / scale]
    assert len(passing) < len(rules)
    reader.sees(passing, shop)


def test_a_dot_a_box_and_a_node_lead_to_their_rules(reader, shop, rules):
    page = reader.open(shop / "page.html")

    def position(count, confidence):
        page.locator("#scatter").scroll_into_view_if_needed()
        return page.evaluate(
            """([x, y]) => {
                const plot = document.getElementById("scatter"), box = plot.getBoundingClientRect();
                const { xaxis, yaxis } = plot._fullLayout;
                return [box.x + xaxis._offset + xaxis.d2p(x), box.y + yaxis._offset + yaxis.d2p(y)];
            }""",
            [count, confidence],
        )

    top = max(rules, key=lambda rule: rule["count"])
    page.mouse.move(*position(top["count"], top["confidence"]))
    page.wait_for_selector("#pointed:not(:empty)")
    page.mouse.click(*position(top["count"], top["confidence"]))
    page.wait_for_url(re.compile("max-count"))
    exported = load(shutil.copy(reader.download(), shop / "dot.csv")).to_pylist()
    assert key(top) in map(key, exported)
    near = [r for r in rules if r["count"] > 0.9 * top["count"]]
    near = [r for r in near if abs(r["confidence"] - top["confidence"]) < 0.03]
    assert set(map(key, exported)) <= set(map(key, near))

    page.go_back()
    reader.settle()
    page.mouse.move(*position(20.5, 0.45))
    page.mouse.down()
    page.mouse.move(*position(80, 0.7), steps=3)
    page.mouse.up()
    page.wait_for_url(re.compile("max-count"))
    boxed = [r for r in rules if 20.5 < r["count"] < 80 and 0.45 < r["confidence"] < 0.7]
    reader.sees(boxed, shop)

    page.click("#clear")
    page.locator(".node", has_text="lemon").click()
    reader.sees([rule for rule in rules if "lemon" in items_of(rule)], shop)


def test_a_link_keeps_the_filters_and_the_order(reader, shop, rules):
    page = reader.open(shop / "page.html")
    reader.pick("ham", "antecedent")
    page.fill("#min-confidence", "50")
    page.click("th.count")
    page.click("#share")
    link = page.input_value("#link")
    page.goto("about:blank")
    reader.follow(link)
    wanted = [rule for rule in rules if "ham" in rule["antecedent"] and rule["confidence"] >= 0.5]
    exported = reader.sees(wanted, shop)
    assert [row["count"] for row in exported] == sorted((r["count"] for r in wanted), reverse=True)
    by_key = {key(rule): rule for rule in wanted}
    assert all(row["lift"] == pytest.approx(by_key[key(row)]["lift"]) for row in exported)
    page.get_by_label("Next").click()
    assert reader.table()[0][0] == " + ".join(exported[10]["antecedent"])

    reader.open(shop / "page.html", either="caviar", sort="nonsense", **{"min-lift": "x"})
    assert reader.table() == [["No rules"]]


def test_itemsets(reader, shop):
    page = reader.open(shop / "page.html")
    page.get_by_role("button", name="Itemsets", exact=True).click()
    reader.pick("tape")
    page.fill("#min-length", "2")
    itemsets = load(shop / "itemsets.csv").to_pylist()
    reader.sees([s for s in itemsets if "tape" in s["items"] and len(s["items"]) > 1], shop)


@pytest.mark.parametrize("width", [1000, 390])
def test_families_stand_apart_and_nothing_overlaps_after_a_resize(reader, shop, width):
    page = reader.open(shop / "page.html", **{"min-count": 6})
    page.set_viewport_size({"width": width, "height": 800})
    page.wait_for_function("() => scatter.querySelector('svg').clientWidth === scatter.clientWidth")
    families = [
        family.locator(".node").all_inner_texts() for family in page.locator(".family").all()
    ]
    assert sorted(map(sorted, families)) == sorted(map(sorted, FAMILIES))
    for selector in ("section, aside", ".node", "th, td"):
        boxes = page.eval_on_selector_all(
            selector, "nodes => nodes.map((node) => node.getBoundingClientRect().toJSON())"
        )
        assert all(0 <= box["left"] < box["right"] <= width for box in boxes)
        for a, b in itertools.combinations(boxes, 2):
            across = min(a["right"], b["right"]) - max(a["left"], b["left"])
            assert min(across, min(a["bottom"], b["bottom"]) - max(a["top"], b["top"])) < 1


def test_a_finger_scrolls_the_page_over_the_charts(browser, shop):
    phone = {"viewport": {"width": 390, "height": 800}, "has_touch": True, "is_mobile": True}
    with browser.new_context(offline=True, **phone) as context:
        reader = Reader(context.new_page())
        page = reader.open(shop / "page.html")
        touch = context.new_cdp_session(page)
        for chart in ("#scatter", ".family"):
            page.eval_on_selector(chart, "chart => chart.scrollIntoView()")
            before = page.evaluate("scrollY")
            for kind, y in [
                ("Start", 100),
                ("Move", 150),
                ("Move", 200),
                ("Move", 250),
                ("End", 0),
            ]:
                points = [{"x": 180, "y": y}] if y else []
                touch.send(
                    "Input.dispatchTouchEvent", {"type": f"touch{kind}", "touchPoints": points}
                )
                reader.settle()
            assert page.evaluate("scrollY") < before - 50


def test_the_keyboard_alone_picks_sorts_and_chooses_a_node(reader, shop, rules):
    page = reader.open(shop / "page.html")

    def tab_to(selector):
        for _ in range(80):
            page.keyboard.press("Tab")
            if page.evaluate("selector => document.activeElement.matches(selector)", selector):
                return page.evaluate("document.activeElement.textContent")
        pytest.fail(f"Tab does not reach {selector}")

    tab_to("#search")
    page.keyboard.type("ham")
    for name in ("ArrowDown", "ArrowDown", "Enter"):
        page.keyboard.press(name)
    tab_to("th.confidence *")
    page.keyboard.press("Enter")
    tab_to(".node")
    item = tab_to(".node")
    page.keyboard.press("Enter")
    exported = reader.sees([r for r in rules if {"hamburger meat", item} <= items_of(r)], shop)
    confidences = [row["confidence"] for row in exported]
    assert confidences == sorted(confidences, reverse=True)


def test_labels_are_text_in_the_page_the_link_and_the_export(reader, tmp_path):
    result = mine([ODD_LABELS, ["x", "<b>y</b>"]], max_length=2, exclude="<b>y</b>")
    result.report(tmp_path / "r.html")
    page, rules = reader.open(tmp_path / "r.html"), result.rules.to_pylist()
    reader.sees(rules, tmp_path)
    text = (tmp_path / "export.csv").read_text("utf-8-sig")
    for separator in ",;\t":
        cells = itertools.chain(*csv.reader(text.splitlines(), delimiter=separator))
        assert not [cell for cell in cells if cell.lstrip('"').startswith(tuple("=+-@"))]
    for label in ODD_LABELS[0], ODD_LABELS[2]:
        reader.pick(label)
    page.reload()
    page.wait_for_selector("main[aria-busy=false]")
    reader.sees([r for r in rules if items_of(r) == {ODD_LABELS[0], ODD_LABELS[2]}], tmp_path)
    assert page.inner_text("#about") == "Options: --max-length 2 --exclude '<b>y</b>'"
    assert page.title() == "What goes together" and page.locator("img, b").count() == 0


def test_past_its_size_a_page_holds_the_best_by_several_measures(reader, shop, rules, monkeypatch):
    monkeypatch.setattr(choice, "PAGE_ROWS", 40)
    write_report(str(shop / "cut.html"), {"rules": read_saved(str(shop / "rules.parquet"))}, "lift")
    page = reader.open(shop / "cut.html")
    assert f"40 of {len(rules)} rules" in page.inner_text("#notice")
    held = load(shutil.copy(reader.download(), shop / "cut.csv")).to_pylist()
    assert len(set(map(key, held))) == 40
    for name in ("count", "confidence", "lift"):
        best = [sorted((row[name] for row in rows), reverse=True)[:10] for rows in (held, rules)]
        assert best[0] == pytest.approx(best[1])


def test_top_rules_are_the_best_by_the_one_measure(reader, shop, rules):
    options = "--sort-by", "count", "--top-rules", 12
    support.run("report", shop / "rules.parquet", shop / "top.html", *options)
    reader.open(shop / "top.html")
    held = load(shutil.copy(reader.download(), shop / "top.csv"))["count"].to_pylist()
    assert held == sorted((rule["count"] for rule in rules), reverse=True)[:12]


def test_scored_rules_show_old_beside_new(reader, tmp_path):
    names = [
        "antecedent",
        "consequent",
        "count",
        "antecedent_count",
        "consequent_count",
        "support",
        "confidence",
        "lift",
        "old_count",
        "old_confidence",
        "old_lift",
        "change_p",
        "similar",
    ]
    rows = [
        (["gone"], ["tea"], 0, 0, 50, 0.0, None, None, 70, 0.7, 3.0, None, 1),
        (["ham"], ["egg"], 0, 40, 50, 0.0, 0.0, 0.0, 60, 0.6, 2.0, 1e-9, 2),
        (["jam"], ["bun"], 40, 50, 50, 0.2, 0.8, 3.2, 45, 0.75, 2.5, 0.6, 7),
    ]
    table = pa.Table.from_pylist([dict(zip(names, row, strict=True)) for row in rows])
    pq.write_table(table, tmp_path / "scored.parquet")
    support.run("report", tmp_path / "scored.parquet", tmp_path / "r.html")
    page = reader.open(tmp_path / "r.html")
    assert reader.texts("th")[5:7] == ["Old confidence", "Confidence"]
    assert [" ".join(cells).replace("\N{EN DASH}", "?") for cells in reader.table()] == [
        "jam bun 45 40 20% 75% 80% 2.50 3.20 0.600 7",
        "ham egg 60 few 0 0% 60% 0% 2.00 0.00 1.0e-9 2",
        "gone tea 70 few 0 0% 70% ? 3.00 ? ? 1",
    ]
    assert "No clear change from 75% · Stands for 7 similar rules" in page.inner_text("#findings")
    last = reader.download().read_text().splitlines()[-1]
    assert last.endswith(",0,0,50,0,,,70,0.7,3,,1")
    page.select_option("#change", "fell")
    assert [cells[0] for cells in reader.table()] == ["ham"]


def test_no_rules(reader, tmp_path):
    mine([["a"]], rules=tmp_path / "r.jsonl")
    support.run("report", tmp_path / "r.jsonl", tmp_path / "r.html")
    reader.open(tmp_path / "r.html")
    assert reader.table() == [["No rules"]]
