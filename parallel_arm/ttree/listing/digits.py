"""Write numbers and byte strings into a text buffer, from inside a kernel.

Each function returns the position after what it wrote, and may scribble on the 64 bytes beyond.
"""

import math

import numpy as np

from parallel_arm.model.labels import Strings
from parallel_arm.runtime.jit import U8, helper, inline
from parallel_arm.runtime.jit.machine import copy_16, lowest_bit, shift_right, store_word

LONGEST_NUMBER = 24

_ZEROS = 0x3030303030303030
_POINT, _MINUS, _E = b".-e"
_POWERS = np.array([float(f"1e{power}") for power in range(-308, 309)])
_DIGITS = 15
_FOUR_DIGITS = np.indices((10,) * 4, np.uint8).reshape(4, -1).T.ravel().view("<i4")
"""For each number below 10,000, a digit in each byte."""


@inline
def put_bytes(out: U8, to: int, text: U8, start: int, end: int) -> int:
    """Copy `text[start:end]`. Most are short, so even setting up a `range` would show."""
    copy_16(out, to, text, start)
    done = 16
    while done < end - start:
        copy_16(out, to + done, text, start + done)
        done += 16
    return to + end - start


@inline
def put_string(out: U8, to: int, strings: Strings, index: int) -> int:
    return put_bytes(out, to, strings.text, strings.starts[index] + 0, strings.ends[index] + 0)


@inline
def _eight_digits(number: int) -> int:
    """Return a number below 10^8 as a word with a digit in each byte, the first one lowest."""
    high = number * 109951163 >> 40
    return int(_FOUR_DIGITS[high]) | int(_FOUR_DIGITS[number - high * 10000]) << 32


@inline
def put_count(out: U8, to: int, count: int) -> int:
    """Write a whole number below 10^16."""
    head = count // 10**8 if count >= 10**8 else count
    digits = _eight_digits(head)
    blank = lowest_bit(digits | 1 << 56) >> 3
    store_word(out, to, shift_right(digits | _ZEROS, 8 * blank))
    to += 8 - blank
    if count >= 10**8:
        store_word(out, to, _eight_digits(count % 10**8) | _ZEROS)
        to += 8
    return to


@inline
def put_share(out: U8, to: int, share: float) -> int:
    """Write a number from 0 to 1 with six decimals."""
    digits = _eight_digits(int(np.rint(share * 1e6))) | _ZEROS
    store_word(out, to, digits & -1 << 16 | _POINT << 8 | digits >> 8 & 0xFF)
    return to + 8


@helper
def put_real(out: U8, to: int, value: float) -> int:
    """Write a finite number with up to 15 significant digits, as both JSON and CSV take it."""
    if value < 0:
        out[to] = _MINUS
        to, value = to + 1, -value
    if value < 1e-290:
        store_word(out, to, _ZEROS & ~0xFF00 | _POINT << 8)
        return to + 3
    power = 0
    if 1e-3 <= value < 10:
        power -= (value < 1) + (value < 0.1) + (value < 0.01)
    else:
        power = math.floor(math.log10(value))
    scaled = int(np.rint(value * _POWERS[308 + _DIGITS - 1 - power]))
    if scaled >= 10**_DIGITS:
        scaled, power = scaled // 10, power + 1
    plain = -5 < power < _DIGITS - 1
    whole = power + 1 if plain else 1

    # The digits go one place too far right, and the whole part then moves back over the gap.
    store_word(out, to, _ZEROS)
    first = to + 1 + max(0, 1 - whole)
    store_word(out, first, shift_right(_eight_digits(scaled // 10**8) | _ZEROS, 8))
    store_word(out, first + 7, _eight_digits(scaled % 10**8) | _ZEROS)
    for at in range(to, to + whole):
        out[at] = out[at + 1]
    point = to + max(whole, 1)
    out[point] = _POINT
    to = first + _DIGITS
    while to > point + 2 and out[to - 1] == _ZEROS & 0xFF:
        to -= 1
    if plain:
        return to
    out[to], out[to + 1] = _E, _MINUS
    return put_count(out, to + 1 + (power < 0), abs(power))
