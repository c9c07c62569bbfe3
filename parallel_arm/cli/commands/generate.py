"""`parallel-arm generate NAME FILE`: write synthetic baskets."""

import argparse
from typing import TYPE_CHECKING

from parallel_arm.cli.arguments import Parser, add_ranks
from parallel_arm.cli.runner import Action
from parallel_arm.errors import InputError
from parallel_arm.model.options.file_names import check_name
from parallel_arm.model.thresholds import parse_count

if TYPE_CHECKING:
    from parallel_arm.runtime.comm import Comm

_BLOCKS_A_ROUND = 8


def parser() -> Parser:
    parser = Parser(
        "generate",
        "Write Agrawal and Srikant's synthetic baskets. The data depends on the name and the\n"
        "options, and not on the number of ranks that write it.",
    )
    parser.add_argument("name", help="such as T20.I6.D1140K: mean length, pattern length, rows")
    parser.add_argument("file", help="the output; part-{rank}.dat gives each rank its own share")
    parser.add_argument("--seed", metavar="N", help="the random seed (default 1)")
    parser.add_argument("--items", metavar="N", help="the number of items (default 1000)")
    parser.add_argument("--patterns", metavar="N", help="the number of patterns (default 2000)")
    add_ranks(parser)
    return parser


def prepare(parsed: argparse.Namespace) -> Action:
    numbers = {
        name: parse_count(value, f"--{name}", least=name != "seed")
        for name in ("seed", "items", "patterns")
        if (value := getattr(parsed, name)) is not None
    }
    if not parsed.file:
        raise InputError("the output's name is empty.")
    check_name("the baskets", parsed.file, ("dat", "txt"))
    return lambda comm: _generate(comm, parsed.name, numbers, parsed.file)


def _generate(comm: "Comm", name: str, numbers: dict[str, int], path: str) -> None:
    from parallel_arm.cli.terminal import Terminal
    from parallel_arm.pipeline.run import Run
    from parallel_arm.readers.synthetic.quest import Generator, Quest, as_text
    from parallel_arm.runtime.comm import Comm

    quest = Quest.named(name, **numbers)
    terminal = Terminal(comm, [path])
    with terminal.progress, Run(Comm() if "{rank}" in path else comm) as run:
        run.open({"file": path.replace("{rank}", str(comm.rank))})
        file, generator = run.files["file"], Generator(quest)
        size = min(_BLOCKS_A_ROUND, -(-quest.blocks // comm.size))
        for start in range(0, quest.blocks, size * comm.size):
            first = start + size * comm.rank
            for number in range(first, min(first + size, quest.blocks)):
                file.write(as_text(generator.block(number)))
            file.end_round()
            comm.poll()
            terminal.progress.update("generating", start / quest.blocks)
        comm.last_poll()  # which ranks with files of their own take together too
        run.commit()
    terminal.say(f"Wrote {quest.transactions:,} transactions to {path}.")
