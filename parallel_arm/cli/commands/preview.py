"""`parallel-arm preview INPUT...`: see what falling supports would give, and cost."""

import argparse
from typing import TYPE_CHECKING

from parallel_arm.cli.arguments import (
    Parser,
    add_inputs,
    add_options,
    add_reading_and_running,
    names_of,
    options_of,
)
from parallel_arm.cli.runner import Action, imports_done
from parallel_arm.model.options import PREVIEW_OPTIONS, Options, Query
from parallel_arm.model.thresholds import PREVIEW_SECONDS, format_count, parse_seconds, percent

if TYPE_CHECKING:
    from parallel_arm.runtime.comm import Comm

_ROW = "{:>8}  {:>11}  {:>15}  {:>15}  {:>8}  {:>7}  {:>9}"


def parser() -> Parser:
    parser = Parser("preview", "Count the itemsets and rules at falling supports, with their cost.")
    add_inputs(parser)
    parser.add_argument(
        "--seconds", metavar="S", default=PREVIEW_SECONDS,
        help=f"how long to go on after the reading (default {PREVIEW_SECONDS})",
    )  # fmt: skip
    group = parser.add_argument_group("itemsets and rules")
    add_options(group, (name for name in names_of(Query) if name in PREVIEW_OPTIONS))
    add_reading_and_running(parser, PREVIEW_OPTIONS)
    return parser


def prepare(parsed: argparse.Namespace) -> Action:
    options, seconds = options_of(parsed), parse_seconds(parsed.seconds)
    return lambda comm: _preview(comm, parsed.inputs, options, seconds)


def _preview(comm: "Comm", inputs: list[str], options: Options, seconds: float) -> None:
    from parallel_arm import log
    from parallel_arm.cli.summary import labelled, size_line
    from parallel_arm.cli.terminal import Terminal
    from parallel_arm.pipeline.preview import Preview, Step
    from parallel_arm.pipeline.run import Run
    from parallel_arm.readers.inputs import Files
    from parallel_arm.runtime.memory import format_bytes
    from parallel_arm.writers.about import deciding, spelled

    def show(step: Step) -> None:
        size = step.file_bytes
        terminal.say(
            _ROW.format(
                percent(step.support), f"{step.min_count:,}", format_count(step.itemsets),
                "-" if step.rules is None else f"{step.rules:,}", f"{step.seconds:.2f} s",
                format_bytes(step.memory_bytes),
                format_bytes(size) if size >= 1 << 20 else f"{-(-size // 1024)}K",
            )
        )  # fmt: skip

    terminal, query = Terminal(comm), options.query
    imports_done()
    with terminal.progress, Run(comm, options, terminal.progress.update) as run:
        preview = Preview(run, Files(inputs))
        for note in preview.notes * comm.is_root:
            log.warning(note)
        rules = not query.no_rules and f"at confidence {percent(query.confidence)}"
        size = size_line(preview.size._asdict())
        lines = {"Input:": preview.description, "": size, "Options:": spelled(deciding(options))}
        terminal.say_all(labelled({**lines, "Rules:": rules}))
        file = "text file" if query.no_rules else "CSV file"
        terminal.say(
            "", _ROW.format("support", "count", "itemsets", "rules", "time", "memory", file)
        )
        if ending := preview.run(seconds, show):
            terminal.say("", ending)
