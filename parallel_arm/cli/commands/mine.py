"""`parallel-arm [INPUT...]`: mine frequent itemsets and rules."""

import argparse
from typing import TYPE_CHECKING

from parallel_arm.cli import COMMANDS
from parallel_arm.cli.arguments import (
    Parser,
    add_options,
    add_reading_and_running,
    names_of,
    options_of,
)
from parallel_arm.cli.runner import Action, imports_done
from parallel_arm.errors import InputError, suggest
from parallel_arm.model.options import OPTIONS, RULE_OPTIONS, Options, Outputs, Query, Reading
from parallel_arm.model.options.file_names import RESULT_EXTENSIONS
from parallel_arm.model.thresholds import parse_support

if TYPE_CHECKING:
    from parallel_arm.runtime.comm import Comm

SHOWABLE = ("data", "size", "tree", "itemsets", "rules")

_EXAMPLES = """examples:
  mpiexec -n 32 python -m parallel_arm --strategy count
  parallel-arm sales.dat --support 0.1% --confidence 80% --rules rules.csv
  parallel-arm sales.csv --basket-column InvoiceNo --item-column Description --support 1%
  parallel-arm sales.dat --top-rules 10 --sort-by leverage --confidence 50% --diverse

other commands, each with its own --help:
"""


def parser() -> Parser:
    commands = "\n".join(f"  parallel-arm {name:<10} {text}" for name, text in COMMANDS.items())
    parser = Parser(
        "",
        "Mine frequent itemsets and association rules, exactly, on any number of MPI ranks.",
        usage="%(prog)s [INPUT ...] [options]",
        epilog=_EXAMPLES + commands,
    )
    parser.add_argument(
        "inputs", nargs="*", metavar="INPUT",
        help="files, folders or globs; part-{rank}.dat gives each rank its own (default: a demo)",
    )  # fmt: skip

    itemsets = [name for name in names_of(Query) if name not in (*RULE_OPTIONS, "no_itemsets")]
    add_options(parser.add_argument_group("itemsets"), itemsets)
    add_options(parser.add_argument_group("rules"), RULE_OPTIONS)
    group = parser.add_argument_group(f"output ({RESULT_EXTENSIONS}, or else text)")
    add_options(group, names_of(Outputs))
    shown = f"print in full any of {','.join(SHOWABLE)}"
    group.add_argument("--show", metavar="WHAT", action="append", help=shown)
    group.add_argument("--verbose", action="store_true", help="print each rank's work in each pass")
    add_reading_and_running(parser, OPTIONS)
    group = parser.add_argument_group("Apriori-T's spellings")
    group.add_argument("-F", metavar="FILE", action="append", default=[], help="an input")
    group.add_argument("-S", metavar="PERCENT", help="support")
    group.add_argument("-C", metavar="PERCENT", help="confidence")
    return parser


def prepare(parsed: argparse.Namespace) -> Action:
    for letter, name in (("S", "support"), ("C", "confidence")):
        if (value := getattr(parsed, letter)) is not None:
            if getattr(parsed, name) is not None:
                raise InputError(f"give -{letter} or --{name}, not both.")
            setattr(parsed, name, value.removesuffix("%") + "%")
    inputs = parsed.inputs + parsed.F
    show = {name.strip().lower() for part in parsed.show or [] for name in part.split(",")}
    for name in show - set(SHOWABLE):
        raise InputError(
            f"--show has no {name!r}.{suggest(name, SHOWABLE)} It takes {','.join(SHOWABLE)}."
        )
    if parsed.no_rules and "rules" in show:
        raise InputError("--no-rules contradicts --show rules.")
    if parsed.itemsets and not parsed.rules and "rules" not in show:
        parsed.no_rules = True
    parsed.no_itemsets = not (parsed.itemsets or parsed.no_rules)
    options = options_of(parsed)
    if not inputs and (options.outputs != Outputs() or options.reading != Reading()):
        raise InputError(
            "no input was given. The demo takes no options that name files or columns."
        )
    return lambda comm: _mine(comm, inputs, options, show, parsed.verbose)


def _mine(comm: "Comm", inputs: list[str], options: Options, show: set[str], verbose: bool) -> None:
    from parallel_arm.cli.terminal import Terminal
    from parallel_arm.pipeline.mining import execute
    from parallel_arm.pipeline.output.outcome import Keep
    from parallel_arm.readers.inputs import Files, Input

    terminal = Terminal(comm, options.outputs)
    source: Input = Files(inputs)
    if not inputs:
        from parallel_arm.readers.synthetic import demo

        source, query = demo.Demo(), options.query
        if not (query.support or query.min_count or query.top or query.seeks_support):
            options = options._replace(query=query._replace(support=parse_support(demo.SUPPORT)))
        terminal.say("No input was given, so this mines the built-in demo data.")
    imports_done()
    keep = Keep(
        itemsets="itemsets" in show,
        tree="tree" in show,
        best_rules=None if "rules" in show else terminal.BEST_RULES,
        first_itemsets=terminal.TOP_SETS if options.query.top and "itemsets" not in show else 0,
        data=terminal.show_data if "data" in show else None,
    )
    with terminal.progress:
        outcome = execute(source, options, comm, keep, terminal.progress.update)
    terminal.conclude(outcome, options.query, show, verbose)
