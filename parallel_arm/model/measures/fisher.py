"""Fisher's exact test: do two sides meet more often than by chance? Has a confidence changed?"""

import functools
import math

import numpy as np

from parallel_arm.model.measures.elementary import exp, log
from parallel_arm.runtime.kernels import F64, I64, helper, inline, kernel

_EXACT, _TABULATED = 64, 1 << 16
"""Stirling's series begins at the first. Up to the second, a table spares its logarithm."""
_HALF_LOG_TAU = log(math.tau) / 2


def log_fisher_p(both: I64, a: I64, c: I64, n: int) -> F64:
    """Return the logarithm of each p-value, which stays finite where p underflows."""
    logs = np.empty(both.size)
    _log_p(_log_factorials(), both, a, c, n, logs)
    return logs


def fisher_p(both: I64, a: I64, c: I64, n: int) -> F64:
    _exponentiate(values := log_fisher_p(both, a, c, n))
    return values


def change_p(both: I64, a: I64, old_both: I64, old_a: I64) -> F64:
    """Test whether two samples have the same confidence. Each p-value is twice the smaller tail."""
    p_values = np.empty(both.size)
    _change_p(_log_factorials(), both, a, old_both, old_a, p_values)
    return p_values


@functools.cache
def _log_factorials() -> F64:
    known = np.empty(_TABULATED)
    known[:_EXACT] = [log(float(math.factorial(number))) for number in range(_EXACT)]
    _tabulate(known)
    return known


@kernel
def _tabulate(known: F64) -> None:
    for number in range(_EXACT, known.size):
        known[number] = _stirling(number)


@inline
def _log_factorial(known: F64, number: int) -> float:
    return known[number] if number < known.size else _stirling(number)


@helper
def _stirling(number: int) -> float:
    inverse = 1 / number
    series = (1 / 12 - (1 / 360 - inverse * inverse * (1 / 1260)) * inverse * inverse) * inverse
    return (number + 0.5) * log(float(number)) - number + _HALF_LOG_TAU + series


@helper
def _log_tail(known: F64, both: int, a: int, c: int, n: int) -> float:
    """Sum the hypergeometric terms from `both` up. They only fall, if it is above the mean."""
    only_a, only_c, neither = a - both, c - both, n - a - c + both
    first = 0.0
    for margin in (a, n - a, c, n - c):
        first += _log_factorial(known, margin)
    for cell in (n, both, neither, only_a, only_c):
        first -= _log_factorial(known, cell)
    term = total = 1.0
    for step in range(min(only_a, only_c)):
        term *= (only_a - step) * (only_c - step) / ((both + step + 1) * (neither + step + 1))
        total += term
        if term < total * 1e-16:
            break
    return first + log(total)


@kernel
def _log_p(known: F64, both: I64, a: I64, c: I64, n: int, logs: F64) -> None:
    for at in range(logs.size):
        if both[at] <= max(0, a[at] + c[at] - n):
            logs[at] = 0.0
        elif both[at] * n > a[at] * c[at]:
            logs[at] = min(_log_tail(known, both[at], a[at], c[at], n), 0.0)
        else:  # the other tail is the upper one of the antecedent against "not the consequent"
            fewer = exp(_log_tail(known, a[at] - both[at] + 1, a[at], n - c[at], n))
            logs[at] = log(1 - fewer)


@kernel
def _exponentiate(values: F64) -> None:
    for at in range(values.size):
        values[at] = exp(values[at])


@kernel
def _change_p(known: F64, both: I64, a: I64, old_both: I64, old_a: I64, p_values: F64) -> None:
    for at in range(p_values.size):
        rise, p_values[at] = both[at] * old_a[at] - old_both[at] * a[at], 1.0
        if rise:  # the smaller tail is the upper one of the more confident sample
            hits, size = (both[at], a[at]) if rise > 0 else (old_both[at], old_a[at])
            tail = _log_tail(known, hits, size, both[at] + old_both[at], a[at] + old_a[at])
            p_values[at] = min(2 * exp(tail), 1.0)
