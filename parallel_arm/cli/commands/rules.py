"""`parallel-arm rules ITEMSETS`: make new rules from saved itemsets."""

import argparse
from typing import TYPE_CHECKING

from parallel_arm.cli.arguments import Parser, add_options, add_ranks, names_of, options_of
from parallel_arm.cli.runner import Action, imports_done
from parallel_arm.model.options import RULE_OPTIONS, Execution, Options
from parallel_arm.model.thresholds import parse_count

if TYPE_CHECKING:
    from parallel_arm.runtime.comm import Comm


def parser() -> Parser:
    parser = Parser("rules", "Make new rules from saved itemsets, without mining again.")
    parser.add_argument("file", metavar="ITEMSETS", help="a file that --itemsets wrote")
    parser.add_argument("--transactions", metavar="N", help="their number, which text does not say")
    add_options(parser, ["rules", "stats"])
    add_options(
        parser.add_argument_group("itemsets"),
        ["support", "min_count", "min_length", "max_length", "containing"],
        support="a higher least share than the file's, as 0.01 or 1%",
    )
    add_options(parser.add_argument_group("rules"), RULE_OPTIONS)
    add_options(group := parser.add_argument_group("running"), names_of(Execution, "rule_ranks"))
    add_ranks(group)
    return parser


def prepare(parsed: argparse.Namespace) -> Action:
    options = options_of(parsed)
    total = (
        None if parsed.transactions is None else parse_count(parsed.transactions, "--transactions")
    )
    return lambda comm: _rules(comm, parsed.file, total, options)


def _rules(comm: "Comm", path: str, transactions: int | None, options: Options) -> None:
    from parallel_arm.cli.terminal import Terminal
    from parallel_arm.pipeline.output.outcome import Keep
    from parallel_arm.pipeline.rules_again import rules_again

    terminal = Terminal(comm, options.outputs)
    imports_done()
    with terminal.progress:
        keep = Keep(best_rules=terminal.BEST_RULES)
        outcome = rules_again(path, transactions, options, comm, keep, terminal.progress.update)
    terminal.conclude(outcome, options.query, set(), verbose=False)
