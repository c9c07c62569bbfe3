"""The options that several commands share."""

import argparse
import os
from typing import Any, NoReturn

from parallel_arm.errors import InputError, suggest
from parallel_arm.launcher import launched_rank, local_command
from parallel_arm.options import MEASURES, Options, flag
from parallel_arm.thresholds import parse_count
from parallel_arm.version import __version__


class Parser(argparse.ArgumentParser):
    """Raises `InputError`, and prints from rank 0 only."""

    def __init__(self, command: str, description: str, **more: Any) -> None:
        super().__init__(
            f"parallel-arm {command}".strip(),
            description=description,
            allow_abbrev=False,
            formatter_class=argparse.RawDescriptionHelpFormatter,
            **more,
        )
        self.add_argument("--version", action="version", version=f"parallel-arm {__version__}")

    def parse(self, arguments: list[str]) -> argparse.Namespace:
        parsed, unknown = self.parse_known_intermixed_args(arguments)
        if unknown:
            name = unknown[0].partition("=")[0]
            self.error(f"unknown argument {name}.{suggest(name, self._option_string_actions)}")
        return parsed

    def error(self, message: str) -> NoReturn:
        stop = "" if message.endswith((".", "?")) else "."
        raise InputError(f"{message}{stop} See {self.prog} --help.")

    def _print_message(self, message: str, file: Any = None) -> None:
        if launched_rank() == 0:
            super()._print_message(message, file)


def add(group: Any, name: str, value: str, text: str, repeat: bool = False) -> None:
    """Add an option with the name that `Options` gives it. Without a `value` it is a switch."""
    if value:
        group.add_argument(
            flag(name), metavar=value, help=text, action="append" if repeat else None
        )
    else:
        group.add_argument(flag(name), help=text, action="store_const", const=True)


def add_rule_options(parser: Parser) -> None:
    group = parser.add_argument_group("rules")
    add(group, "confidence", "SHARE", "least confidence, as 0.8 or 80%% (default 80%%)")
    add(group, "max_consequent", "N", "most items in a consequent (default: any number)")
    add(group, "antecedent", "ITEM", "an item that antecedents may hold; repeat it", True)
    add(group, "consequent", "ITEM", "an item that consequents may hold; repeat it", True)
    add(group, "min_lift", "X", "least lift")
    add(group, "non_redundant", "", "drop a rule if a more general one is at least as confident")
    add(group, "significant", "ALPHA", "keep rules that pass Fisher's test, with a correction")
    group.add_argument(
        "--measures", nargs="+", action="extend", metavar="NAME",
        help=f"further measures: all, or any of {', '.join(MEASURES[3:])}",
    )  # fmt: skip
    add(group, "sort_by", "MEASURE", "order the rules by a measure, or by count, the best first")
    add(group, "top_rules", "K", "keep the K best rules (by confidence, or by --sort-by)")


def add_run_options(group: Any) -> None:
    add(group, "ranks", "N", "start N local ranks, without typing mpiexec")
    add(group, "rule_ranks", "N", "at most N ranks generate rules; 1 is rank 0 alone")
    add(group, "memory", "SIZE", "each rank's budget, as 2G (default: its share of the node)")
    add(group, "scratch", "DIR", "where to spill what does not fit (default: TMPDIR)")
    add(group, "max_results", "N", "refuse more itemsets, or more rules, than this (default 1e10)")


def options_of(parsed: argparse.Namespace, *others: str) -> Options:
    """Check every argument but the named ones as an option."""
    return Options.of(**{k: v for k, v in vars(parsed).items() if k not in (*others, "ranks")})


def relaunch(ranks: str | None, arguments: list[str]) -> None:
    """If `--ranks` asks for several, replace this process by an mpiexec that runs the rest."""
    if ranks is not None and (count := parse_count(ranks, "--ranks")) > 1:
        end = arguments.index("--") if "--" in arguments else len(arguments)
        command, environment = local_command(
            count, "parallel_arm", [*arguments[:end], "--ranks=1", *arguments[end:]]
        )
        os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
        os.execve(command[0], command, environment)
