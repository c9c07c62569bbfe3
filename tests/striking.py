"""Run the command line, and raise `MemoryError` on one rank at some line of the package.

`striking.py RANK FILE LINE NTH ARGUMENT...` strikes before that line runs for the NTH time.
With a folder in place of FILE, each rank lists there the lines that it ran, and how often.
"""

import inspect
import json
import os
import sys
from collections import Counter
from importlib import import_module

from parallel_arm import cli
from parallel_arm.cli import runner

PACKAGE = os.path.dirname(cli.__path__[0])
# Small inputs are to take several tasks, rounds and trials, with all ranks at work.
SMALL = {
    "model.tuning.LEAST_TASK": 1,
    "model.tuning.TASKS_A_RANK": 4,
    "pipeline.output.itemsets._SMALL_OUTPUT": 1,
    "pipeline.output.rules._SMALL_JOB": 1,
    "pipeline.output.bookmark._SECONDS_A_SAVE": 0,
    "pipeline.top.threshold._SMALL_TREE": 0,
    "runtime.comm.group._SURE_BYTES": 1000,
}

victim, file, line, nth = sys.argv[1:5]
del sys.argv[1:5]
rank, target, seen = os.environ.get("PMI_RANK", "0"), (file, int(line)), Counter()


def on_line(frame, event, argument):
    if event == "line":
        seen[place := (frame.f_code.co_filename, frame.f_lineno)] += 1
        if place == target and seen[place] == int(nth):
            print("struck", file=sys.stderr, flush=True)
            raise MemoryError
    return on_line


def on_call(frame, event, argument):
    code = frame.f_code
    is_watched = code.co_filename.startswith(PACKAGE if os.path.isdir(file) else file)
    return on_line if is_watched and code.co_flags & inspect.CO_OPTIMIZED else None


def traced(*arguments, main=runner.main):
    sys.settrace(on_call if rank == victim or os.path.isdir(file) else None)
    code = main(*arguments)
    sys.settrace(None)
    if os.path.isdir(file):
        with open(f"{file}/{rank}.json", "w") as lines:
            json.dump(sorted([*place, times] for place, times in seen.items()), lines)
    return code


for name, value in SMALL.items():
    home, _, constant = name.rpartition(".")
    module = import_module(f"parallel_arm.{home}")
    assert hasattr(module, constant), name
    setattr(module, constant, value)
runner.main = traced
cli.run()
