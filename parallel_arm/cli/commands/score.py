"""`parallel-arm score RULES INPUT...`: count saved rules in other data."""

import argparse
import os
from typing import TYPE_CHECKING

from parallel_arm.cli.arguments import (
    Parser,
    add_inputs,
    add_options,
    add_reading_and_running,
    options_of,
)
from parallel_arm.cli.runner import Action, imports_done
from parallel_arm.model.options import SCORE_OPTIONS, Options
from parallel_arm.model.options.file_names import RESULT_EXTENSIONS, check_table_name

if TYPE_CHECKING:
    from parallel_arm.runtime.comm import Comm

_SHOWN = ("confidence", "old_confidence", "change_p", "count", "old_count", "lift", "old_lift")


def parser() -> Parser:
    parser = Parser("score", "Count saved rules in other data, and compare their confidences.")
    parser.add_argument("file", metavar="RULES", help="a file that --rules wrote, but not as text")
    add_inputs(parser)
    written = f"write the scored rules, as one of {RESULT_EXTENSIONS}"
    add_options(parser, ["rules", "measures", "stats"], rules=written)
    add_reading_and_running(parser, SCORE_OPTIONS)
    return parser


def prepare(parsed: argparse.Namespace) -> Action:
    options = options_of(parsed)
    check_table_name("--rules", options.outputs.rules or "")
    return lambda comm: _score(comm, parsed.file, parsed.inputs, options)


def _score(comm: "Comm", path: str, inputs: list[str], options: Options) -> None:
    from parallel_arm.apply.application import Request
    from parallel_arm.apply.scoring import score
    from parallel_arm.cli.summary import applied_overview, rule_table
    from parallel_arm.cli.terminal import Terminal
    from parallel_arm.readers.inputs import Files

    terminal = Terminal(comm, options.outputs)
    imports_done()
    with terminal.progress:
        out = options.outputs.rules or os.devnull
        request = Request(Files(inputs), options, out, progress=terminal.progress.update)
        done, first = score(comm, path, request, terminal.BEST_RULES)
    stats = done.stats
    rules = f"{stats['rules']:,} from {path}, of which {stats['scored']['seen']:,} occur here"
    if untested := stats["scored"]["untested"]:
        rules += f"; the antecedents of {untested:,} never do"
    terminal.say_all(applied_overview(stats, {"Rules:": rules}))
    if first.num_rows:
        table = rule_table(first, [*_SHOWN, *options.query.measures])
        terminal.say("", f"The first {first.num_rows} rule(s):", *table)
