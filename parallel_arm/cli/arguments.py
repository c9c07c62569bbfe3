"""Build the commands' parsers from the declared options."""

import argparse
import os
from collections.abc import Collection, Iterable
from functools import partial
from typing import Any, NoReturn

from parallel_arm.errors import InputError, suggest
from parallel_arm.model.options import OPTIONS, Execution, Options, Reading, flag
from parallel_arm.model.thresholds import parse_count
from parallel_arm.runtime.launcher import launched_rank, local_command
from parallel_arm.version import __version__


class Parser(argparse.ArgumentParser):
    """Raises `InputError`, and prints from rank 0 only."""

    def __init__(self, command: str, description: str, **more: Any) -> None:
        super().__init__(
            f"parallel-arm {command}".strip(),
            description=description,
            allow_abbrev=False,
            # Each new argument makes a formatter, and to ask for the terminal's width is slow.
            formatter_class=partial(argparse.RawDescriptionHelpFormatter, width=80),
            **more,
        )
        self.add_argument("--version", action="version", version=f"parallel-arm {__version__}")

    def parse(self, arguments: list[str]) -> argparse.Namespace:
        parsed, unknown = self.parse_known_intermixed_args(arguments)
        if unknown:
            name = unknown[0].partition("=")[0]
            self.error(f"unknown argument {name}.{suggest(name, self._option_string_actions)}")
        return parsed

    def format_help(self) -> str:
        self.formatter_class = argparse.RawDescriptionHelpFormatter
        return super().format_help()

    def error(self, message: str) -> NoReturn:
        stop = "" if message.endswith((".", "?")) else "."
        raise InputError(f"{message}{stop} See {self.prog} --help.")

    def _print_message(self, message: str, file: Any = None) -> None:
        if launched_rank() == 0:
            super()._print_message(message, file)


class _Once(argparse.Action):
    """Takes an option's one value, and refuses another."""

    def __call__(self, parser: Any, parsed: Any, value: Any, option: str | None = None) -> None:
        if (earlier := getattr(parsed, self.dest)) not in (None, value):
            parser.error(f"{option} is given twice, as {earlier!r} and {value!r}. Keep one")
        setattr(parsed, self.dest, value)


def names_of(group: type, first: str = "") -> tuple[str, ...]:
    """Return a group's options, from some one on."""
    names = tuple(name for name, option in OPTIONS.items() if option.group is group)
    return names[names.index(first) if first else 0 :]


def add_options(group: Any, names: Iterable[str], **texts: str) -> None:
    """Add declared options, with other help `texts` where a command gives one its own sense."""
    for name in names:
        _, default, kind, text = OPTIONS[name]
        how: dict[str, Any] = {"metavar": kind.placeholder, "action": _Once}
        if not kind.placeholder:
            either = {"action": argparse.BooleanOptionalAction}
            how = either if default is None else {"action": "store_const", "const": True}
        elif name == "measures":
            how |= {"action": "extend", "nargs": "+"}
        elif default == ():
            how["action"], text = "append", f"{text}; repeat it"
        group.add_argument(flag(name), help=texts.get(name, text).replace("%", "%%"), **how)


def add_inputs(parser: Any, name: str = "inputs", **how: Any) -> None:
    text = "files, folders or globs; part-{rank}.dat gives each rank its own"
    parser.add_argument(name, **{"nargs": "+", "metavar": "INPUT", "help": text, **how})


def add_reading_and_running(parser: Parser, names: Collection[str]) -> None:
    """Add the options of those two groups that a command takes."""
    group = parser.add_argument_group("input (a column is a name, or a number from 1)")
    add_options(group, (name for name in names_of(Reading) if name in names))
    group = parser.add_argument_group("running")
    add_options(group, (name for name in names_of(Execution) if name in names))
    add_ranks(group)


def add_ranks(group: Any) -> None:
    group.add_argument("--ranks", metavar="N", help="start N local ranks, without typing mpiexec")


def options_of(parsed: argparse.Namespace) -> Options:
    return Options.of(**{name: value for name, value in vars(parsed).items() if name in OPTIONS})


def relaunch(ranks: str | None, arguments: list[str]) -> None:
    """If `--ranks` asks for several, replace this process by an mpiexec that runs the rest."""
    if ranks is not None and (count := parse_count(ranks, "--ranks")) > 1:
        end = arguments.index("--") if "--" in arguments else len(arguments)
        command, environment = local_command(
            count, "parallel_arm", [*arguments[:end], "--ranks=1", *arguments[end:]]
        )
        os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
        os.execve(command[0], command, environment)
