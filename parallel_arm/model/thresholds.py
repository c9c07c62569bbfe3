"""Thresholds, kept as the exact decimals that the user wrote."""

import math
import numbers
import re
from fractions import Fraction

from parallel_arm.errors import InputError
from parallel_arm.model.regex import regex

Number = str | float | Fraction

MOST_TRANSACTIONS = (1 << 31) - 1
PREVIEW_SECONDS = 10

_DECIMAL = regex(r"\+?(\d{1,99}\.?\d{0,99}|\.\d{1,99})(e[-+]?\d{1,3})?", re.IGNORECASE)
_RATIO = regex(r"\d{1,999}/[1-9]\d{0,999}")


def parse_number(value: Number, option: str, example: str) -> Fraction:
    """Read a decimal, a ratio or a percentage that is not negative."""
    text = str(value).strip()
    digits = text.removesuffix("%").rstrip()
    if not (_DECIMAL.fullmatch(digits) or _RATIO.fullmatch(digits)):
        raise InputError(f"{option} takes a number such as {example}, not {text!r}.")
    if isinstance(value, float):
        return _of_float(value)
    return Fraction(digits) / (100 if text.endswith("%") else 1)


def _of_float(value: float) -> Fraction:
    """Return a threshold that every ratio of counts reaches if it does so as a float.

    That is the least number which rounds to the float. A simple fraction will do in its place,
    as no other ratio of counts lies so near to one.
    """
    for simple in (Fraction(f"{value:.6g}"), Fraction(value).limit_denominator(1 << 20)):
        if float(simple) == value:
            return simple
    return (Fraction(value) + Fraction(math.nextafter(value, 0))) / 2


def parse_support(value: Number) -> Fraction:
    support = parse_number(value, "--support", "0.01 or 1%")
    is_share = str(value).strip().endswith("%") or (isinstance(value, float) and value == 1)
    if support >= 1 and not is_share:
        raise InputError(
            f"--support {value} is ambiguous. Write --support {value}% for a percentage, or "
            f"--min-count {math.ceil(support)} for a number of transactions. All of them are 100%."
        )
    if not 0 < support <= 1:
        raise InputError(f"--support must be above 0 and at most 100%, not {value}.")
    return support


def parse_share(value: Number, option: str, example: str) -> Fraction:
    share = parse_number(value, option, example)
    if share > 1:
        hint = (
            f" For a percentage, write {value}%." if share <= 100 and "%" not in str(value) else ""
        )
        raise InputError(f"{option} must be between 0 and 1 (100%), not {value}.{hint}")
    return share


def parse_count(value: object, option: str, least: int = 1, most: int | None = None) -> int:
    """Read a whole number, which may be written like `1e9` or `1_000`."""
    if isinstance(value, numbers.Real | str) and not isinstance(value, bool):
        text = str(value).strip().replace("_", "")
        if _DECIMAL.fullmatch(text) and (count := Fraction(text)) >= least and count % 1 == 0:
            if most and count > most:
                raise InputError(f"{option} takes at most {most:,}, not {value!r}.")
            return int(count)
    raise InputError(f"{option} takes a whole number of at least {least}, not {value!r}.")


def parse_seconds(value: Number) -> float:
    if not (seconds := parse_number(value, "--seconds", "10")):
        raise InputError("--seconds must be above 0.")
    return float(min(seconds, Fraction(10**9)))


def parse_bytes(value: str | int) -> int:
    """Read a size such as `400M` or `1.5G`, in powers of 1024."""
    found = re.fullmatch(r"(\d+\.?\d*)\s*(?:([KMGT])I?)?B?", str(value).strip().upper())
    size = found and int(Fraction(found[1]) * 1024 ** " KMGT".index(found[2] or " "))
    if not size or (size < 1 << 20 and not (found and found[2])):
        raise InputError(f"--memory takes a size with its unit, such as 400M or 2G, not {value!r}.")
    return size


def min_count_of(support: Fraction, transactions: int) -> int:
    """Return the least count that reaches a support."""
    return max(1, math.ceil(support * transactions))


def word_sized(share: Fraction) -> Fraction:
    """Round a share up to a fraction whose terms are no larger than any count.

    No ratio of two counts lies between the two, so they accept the same rules. But with this
    one, both sides of the comparison fit 64 bits.
    """
    nearest = share.limit_denominator(MOST_TRANSACTIONS)
    if nearest >= share:
        return nearest
    # The next fraction p/q in the Farey sequence has p * d - n * q = 1, with the largest q.
    n, d = nearest.as_integer_ratio()
    q = -pow(n, -1, d) % d
    q += (MOST_TRANSACTIONS - q) // d * d
    return Fraction((1 + n * q) // d, q)


def format_share(share: Fraction) -> str:
    """Write a threshold so that it reads back exactly."""
    text = "100%" if share == 1 else repr(float(share)) if share < 10**9 else str(share)
    return text if parse_number(text, "", "") == share else str(share)


def format_count(count: int) -> str:
    return f"{count:,}" if count < 10**21 else f"10^{math.log10(count):.1f}"


def percent(share: Fraction | float) -> str:
    return f"{float(share) * 100:.6g}%"
