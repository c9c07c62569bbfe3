"""Write numbers and byte strings into a text buffer, from inside a kernel.

Each function returns the position after what it wrote, and may scribble on the 64 bytes beyond.
"""

import numpy as np

from parallel_arm.model.labels import Strings
from parallel_arm.runtime.kernels import U8, helper, inline
from parallel_arm.runtime.kernels.machine import copy_16, lowest_bit, shift_right, store_word

LONGEST_NUMBER = 24

_ZEROS = 0x3030303030303030
_POINT, _MINUS, _E = b".-e"
_POWERS = np.array([float(f"1e{power}") for power in range(-308, 309)])
_FIVES = 5 ** np.arange(23)
"""A double holds as many powers of ten exactly."""
_DIGITS = 15
_LEAST_SHIFT, _MOST_SHIFT, _WIDTH = _DIGITS - 1 - 308, _DIGITS - 1 + 324, 20
_LEAST_NORMAL = 2.0**-1022
_FOUR_DIGITS = np.indices((10,) * 4, np.uint8).reshape(4, -1).T.ravel().view("<i4")
"""For each number below 10,000, a digit in each byte."""


def _wide_powers() -> U8:
    """Return each power of ten's first `_WIDTH` bytes, rounded up, with the lowest byte first."""
    above, below, power = [], [], 1
    for _ in range(_MOST_SHIFT + 1):
        bits = power.bit_length()
        above.append(-(-power << 8 * _WIDTH >> bits))
        below.append(-((-1 << 8 * _WIDTH - 1 + bits) // power))
        power *= 10
    powers = below[-_LEAST_SHIFT:0:-1] + above
    return np.frombuffer(b"".join(power.to_bytes(_WIDTH, "little") for power in powers), np.uint8)


_WIDE_POWERS = _wide_powers().reshape(-1, _WIDTH)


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
    return put_bytes(out, to, strings.text, strings.starts[index], strings.ends[index])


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
def _binary(value: float) -> tuple[int, int]:
    """Return the 53 bits of a normal number, and the power of two that the first stands for."""
    bits = int(np.float64(value).view(np.int64))
    return bits & (1 << 52) - 1 | 1 << 52, (bits >> 52) - 1023


@inline
def _power_of(value: float) -> int:
    """Return the power of ten of a normal number's first digit."""
    power = _binary(value)[1] * 78913 >> 18  # 78913 / 2^18 is log10(2)
    return power + int(value >= _POWERS[309 + power])


@inline
def _shifted(value: float, places: int) -> int:
    """Return the whole number nearest to `value * 10^places`, and of two the even one.

    The power must be exact as a double. The product's own rounding can then mislead only by making
    a tie, and the exact product says on which side of that it lies.
    """
    product = value * _POWERS[308 + places]
    nearest = np.rint(product)
    if abs(product - nearest) != 0.5:
        return int(nearest)
    mantissa, exponent = _binary(value)
    whole, half = int(product), 51 - exponent - places
    # Both sides may overflow, but their difference is small.
    excess = mantissa * int(_FIVES[places]) - (2 * whole + 1 << half if half < 64 else 0)
    return whole + (excess + (whole & 1) - 1 & 1 << 62 == 0)


@helper
def _far_digits(value: float) -> tuple[int, int]:
    """Return the digits and the power of ten of any positive number, from whole numbers alone.

    It is multiplied by a wide power, a byte at a time. That power's rounding reaches only the
    product's lowest 7 bytes, and no double comes so close to a tie without being one.
    """
    is_tiny = value < _LEAST_NORMAL
    mantissa, exponent = _binary(value * 2.0**64 if is_tiny else value)
    exponent -= 64 * is_tiny
    power = exponent * 78913 >> 18 if is_tiny else _power_of(value)
    while True:
        places, product, rest = _DIGITS - 1 - power, 0, 0
        for at in range(_WIDTH):
            rest |= product & 0xFF if at > 7 else 0
            product = (product >> 8) + mantissa * int(_WIDE_POWERS[places - _LEAST_SHIFT, at])
        point = 59 - exponent - (places * 217706 >> 16)  # 217706 / 2^16 is log2(10)
        digits = product + (1 << point - 1) - 1 + ((rest != 0) | product >> point & 1) >> point
        if digits < 10**_DIGITS:
            return digits, power
        power += 1


@inline
def put_share(out: U8, to: int, share: float) -> int:
    """Write a number from 0 to 1 with six decimals."""
    digits = _eight_digits(_shifted(share, 6)) | _ZEROS
    store_word(out, to, digits & -1 << 16 | _POINT << 8 | digits >> 8 & 0xFF)
    return to + 8


@inline
def put_real(out: U8, to: int, value: float) -> int:
    """Write a finite number with up to 15 significant digits, as both JSON and CSV take it."""
    if value < 0:
        out[to] = _MINUS
        to, value = to + 1, -value
    if value == 0:
        store_word(out, to, _ZEROS & ~0xFF00 | _POINT << 8)
        return to + 3
    if 1e-8 <= value < 1e14:
        if 1e-3 <= value < 10:
            power = -((value < 1) + (value < 0.1) + (value < 0.01))
        else:
            power = _power_of(value)
        scaled = _shifted(value, _DIGITS - 1 - power)
        if scaled == 10**_DIGITS:
            scaled, power = 10 ** (_DIGITS - 1), power + 1
    else:
        scaled, power = _far_digits(value)
    plain = -5 < power < _DIGITS - 1
    whole = power + 1 if plain else 1

    # The digits go one place too far right, and the whole part then moves back over the gap.
    store_word(out, to, _ZEROS)
    first = to + 1 + max(0, 1 - whole)
    head = shift_right(scaled, 8) // (10**8 >> 8)  # which has no sign to look after
    high, low = _eight_digits(head), _eight_digits(scaled - head * 10**8)
    store_word(out, first, shift_right(high | _ZEROS, 8))
    store_word(out, first + 7, low | _ZEROS)
    for at in range(to, to + whole):
        out[at] = out[at + 1]
    point = to + max(whole, 1)
    out[point] = _POINT
    last_bit = _binary(float(low) * 2.0**64 + float(high))[1]  # of the last digit but zeros
    to = max(first + (last_bit >> 3), point + 2)
    if plain:
        return to
    out[to], out[to + 1] = _E, _MINUS
    return put_count(out, to + 1 + (power < 0), abs(power))
