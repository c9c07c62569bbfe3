"""`parallel-arm report RULES PAGE`: turn saved rules into one HTML page."""

import argparse
import os
from typing import TYPE_CHECKING

from parallel_arm.cli.arguments import Parser, add_options, options_of
from parallel_arm.cli.runner import Action
from parallel_arm.errors import InputError
from parallel_arm.model.options import Options

if TYPE_CHECKING:
    from parallel_arm.runtime.comm import Comm

_MOST_RULES = 500_000


def parser() -> Parser:
    parser = Parser("report", "Write one HTML page, which works offline, for exploring rules.")
    parser.add_argument(
        "file", metavar="RULES", help="a .parquet, .csv or .jsonl file of rules, or of itemsets"
    )
    parser.add_argument("page", metavar="PAGE", help="the HTML file to write")
    parser.add_argument(
        "--itemsets", dest="sets", metavar="FILE", help="show these itemsets beside the rules"
    )
    add_options(
        parser, ["sort_by", "top_rules"], sort_by="what ranks the rules (default lift)",
        top_rules=f"only the N best, at most {_MOST_RULES:,} (default: all, up to 100,000)",
    )  # fmt: skip
    return parser


def prepare(parsed: argparse.Namespace) -> Action:
    options = options_of(parsed)
    if (options.query.top_rules or 0) > _MOST_RULES:
        raise InputError(f"a page can show at most {_MOST_RULES:,} rules.")
    for source in filter(None, [parsed.file, parsed.sets]):
        paths = source, parsed.page
        if all(map(os.path.exists, paths)) and os.path.samefile(*paths):
            raise InputError(f"{parsed.page} is also the input. Choose another name.")
    return lambda comm: _report(comm, parsed, options) if comm.is_root else None


def _report(comm: "Comm", parsed: argparse.Namespace, options: Options) -> None:
    from parallel_arm.cli.terminal import Terminal
    from parallel_arm.report import check_page, write_report
    from parallel_arm.results.saved import read_saved

    check_page(parsed.page)
    terminal, saved, query = Terminal(comm, [parsed.page]), read_saved(parsed.file), options.query
    kind = "rules" if "antecedent" in saved.table.column_names else "itemsets"
    if saved.table.column_names == ["items", "count"] and not saved.table.num_rows:
        kind, saved = "rules", read_saved(parsed.file, "rules")  # a blank file may be either
    results = {kind: saved}
    if parsed.sets is not None:
        if kind == "itemsets":
            raise InputError(f"{parsed.file} holds itemsets. With --itemsets it must hold rules.")
        itemsets = read_saved(parsed.sets, "itemsets")
        if len({saved.transactions, itemsets.transactions} - {None}) > 1:
            raise InputError(
                f"{parsed.file} and {parsed.sets} count different transactions. Make a page "
                "of each."
            )
        results["itemsets"] = itemsets
    shown = write_report(parsed.page, results, query.sort_by, query.top_rules, parsed.file)
    parts = (f"{shown[kind]:,} of {len(saved.table):,} {kind}" for kind, saved in results.items())
    terminal.say(f"Wrote {parsed.page}, with {' and '.join(parts)}.")
