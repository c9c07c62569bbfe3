"""A kernel with a known answer. The compiler leans on numba's private parts, which may change."""

import ctypes
from typing import NamedTuple

import numpy as np

from parallel_arm.runtime.kernels.calling import I32, I64, Callback, bind, kernel, listening
from parallel_arm.runtime.kernels.machine import call, load, ones, pulse, total


class _Arguments(NamedTuple):
    words: I64
    scale: float
    flag: bool
    out: I32


def works(library: ctypes.CDLL) -> bool:
    """Say whether the code takes each kind of argument, pulses, and stops if a callback fails."""
    probe = bind(library, vars(_probe)["__wrapped__"])
    arguments = _Arguments(np.arange(-1, 8), 2.5, True, np.zeros(3, np.int32))

    def run(callback: Callback) -> tuple[int | None, list[int]]:
        arguments.out[:] = 0
        try:
            answer = probe((1, arguments, callback))
        except ZeroDivisionError:
            answer = None
        return answer, arguments.out.tolist()

    heard: list[int] = []
    with listening(lambda: heard.append(0)):
        answers = run(heard.append), run(lambda value: value / 0), heard
    return answers == ((-9, [12, 0, 30]), (None, [12, 0, 0]), [4, 0])


@kernel
def _probe(start: int, arguments: _Arguments, callback: Callback) -> int:
    words, scale, flag, out = arguments
    out[0] = total(ones(load(words, start)))
    call(callback, out.size + flag)
    out[2] = int(out[0] * scale)
    pulse(1 << 40)
    return words[0] * words.size
