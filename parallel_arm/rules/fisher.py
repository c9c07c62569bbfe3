"""Fisher's exact test: do two sides meet more often than by chance? Has a confidence changed?"""

import math

import numpy as np

from parallel_arm.rules.elementary import exp, log
from parallel_arm.runtime.jit import F64, I64, helper, inline, kernel

_SMALL = np.array([log(float(math.factorial(number))) for number in range(64)])
_HALF_LOG_TAU = log(math.tau) / 2


def log_fisher_p(both: I64, a: I64, c: I64, n: int) -> F64:
    """Return the logarithm of each p-value, which stays finite where p underflows."""
    logs = np.empty(both.size)
    _log_p(both, a, c, n, logs)
    return logs


def fisher_p(both: I64, a: I64, c: I64, n: int) -> F64:
    _exponentiate(values := log_fisher_p(both, a, c, n))
    return values


def change_p(both: I64, a: I64, old_both: I64, old_a: I64) -> F64:
    """Test whether two samples have the same confidence. Each p-value is twice the smaller tail."""
    p_values = np.empty(both.size)
    _change_p(both, a, old_both, old_a, p_values)
    return p_values


@inline
def _log_factorial(number: int) -> float:
    if number < _SMALL.size:
        return _SMALL[number]
    inverse = 1 / number
    series = (1 / 12 - (1 / 360 - inverse * inverse * (1 / 1260)) * inverse * inverse) * inverse
    return (number + 0.5) * log(float(number)) - number + _HALF_LOG_TAU + series


@helper
def _log_tail(both: int, a: int, c: int, n: int) -> float:
    """Sum the hypergeometric terms from `both` up. They only fall, if it is above the mean."""
    only_a, only_c, neither = a - both, c - both, n - a - c + both
    first = _log_factorial(a) + _log_factorial(n - a) + _log_factorial(c) + _log_factorial(n - c)
    first -= _log_factorial(n) + _log_factorial(both) + _log_factorial(neither)
    first -= _log_factorial(only_a) + _log_factorial(only_c)
    term = total = 1.0
    for step in range(min(only_a, only_c)):
        term *= (only_a - step) * (only_c - step) / ((both + step + 1) * (neither + step + 1))
        total += term
        if term < total * 1e-16:
            break
    return first + log(total)


@kernel
def _log_p(both: I64, a: I64, c: I64, n: int, logs: F64) -> None:
    for at in range(logs.size):
        if both[at] <= max(0, a[at] + c[at] - n):
            logs[at] = 0.0
        elif both[at] * n > a[at] * c[at]:
            logs[at] = min(_log_tail(both[at], a[at], c[at], n), 0.0)
        else:  # the other tail is the upper one of the antecedent against "not the consequent"
            fewer = exp(_log_tail(a[at] - both[at] + 1, a[at], n - c[at], n))
            logs[at] = log(1 - fewer)


@kernel
def _exponentiate(values: F64) -> None:
    for at in range(values.size):
        values[at] = exp(values[at])


@kernel
def _change_p(both: I64, a: I64, old_both: I64, old_a: I64, p_values: F64) -> None:
    for at in range(p_values.size):
        rise, p_values[at] = both[at] * old_a[at] - old_both[at] * a[at], 1.0
        if rise:  # the smaller tail is the upper one of the more confident sample
            hits, size = (both[at], a[at]) if rise > 0 else (old_both[at], old_a[at])
            tail = _log_tail(hits, size, both[at] + old_both[at], a[at] + old_a[at])
            p_values[at] = min(2 * exp(tail), 1.0)
