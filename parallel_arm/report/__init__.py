"""One HTML page of rules and itemsets, which needs no network.

Labels reach the page only as data, never as markup.
"""

import os
from typing import Any

from parallel_arm.errors import InputError
from parallel_arm.model.options import Options
from parallel_arm.model.options.file_names import check_name, descriptor_named
from parallel_arm.pipeline.run import Run
from parallel_arm.readers.input_file import reading
from parallel_arm.report.choice import choose
from parallel_arm.report.embedding import page_of
from parallel_arm.report.views import facts, view_of
from parallel_arm.results.saved import Saved
from parallel_arm.runtime.comm import Comm
from parallel_arm.writers.about import data_name, what_was_mined


def check_page(path: str) -> None:
    """Refuse a name that is not that of a page, or that another kind of file has."""
    if not path:
        raise InputError("the page's name is empty.")
    check_name("the report", path, ("html", "htm"))
    if os.path.isfile(path) and descriptor_named(path) is None:
        with reading(path), open(path, "rb") as file:
            start = file.read(64).lstrip()
        if start[:1] not in b"<":
            raise InputError(f"{path} exists, and is not a page. Choose another name.")


def write_report(
    path: str, results: dict[str, Saved], sort_by: str | None, top: int | None = None,
    source: str = "",
) -> dict[str, int]:  # fmt: skip
    """Write the `rules` and `itemsets` among the results, and return how many of each it shows.

    `source` is the file that they came from, which names the page if their record names no data.
    """
    check_page(path)
    measure, first = Options.of(sort_by=sort_by).query.sort_by, next(iter(results.values()))
    if "rules" not in results and measure not in (None, "count", "support"):
        raise InputError(f"--sort-by {measure} ranks rules, but here are only itemsets.")
    total = first.transactions
    views: list[dict[str, Any]] = [
        view_of(kind, choose(kind, saved.table, total, measure or "lift", top), total)
        | {"about": list(what_was_mined(saved.about).items())}
        for kind, saved in results.items()
    ]
    page = page_of(
        {
            "name": data_name(first.about) or os.path.basename(source),
            "transactions": total,
            "facts": facts(first.stats, any("old_count" in view["fields"] for view in views)),
            "views": views,
        }
    )
    with Run(Comm()) as run:
        run.open({"page": path})
        run.files["page"].write(page.encode())
        run.commit()
    return {view["kind"]: view["size"] for view in views}
