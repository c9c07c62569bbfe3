"""Measures of interest, each defined once, from integer counts.

`both`, `a` and `c` count the transactions that hold the rule, its antecedent and its consequent,
out of `n`. No measure is ever NaN.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from parallel_arm.rules.batch import Rules
from parallel_arm.rules.fisher import fisher_p, log_fisher_p
from parallel_arm.runtime.kernels import F64, I64


class Counts(NamedTuple):
    both: I64
    a: I64
    c: I64
    n: int

    @classmethod
    def of(cls, rules: Rules, transactions: int) -> "Counts":
        both, a, c = (counts.astype(np.int64) for counts in rules.count_columns)
        return cls(both, a, c, transactions)

    def take(self, which: np.ndarray) -> "Counts":
        return Counts(self.both[which], self.a[which], self.c[which], self.n)

    @property
    def excess(self) -> I64:
        """`n` times the amount by which `both` exceeds what independence would give."""
        return self.both * self.n - self.a * self.c


def _ratio(top: np.ndarray, bottom: np.ndarray, undefined: float | F64) -> F64:
    return np.divide(top, bottom, out=np.full(top.size, undefined), where=bottom != 0)


def _zhang(k: Counts) -> F64:
    return _ratio(k.excess, np.maximum(k.both * (k.n - k.a), k.a * (k.c - k.both)), 0.0)


def _odds_ratio(k: Counts) -> F64:
    agree, differ = k.both * (k.n - k.a - k.c + k.both), (k.a - k.both) * (k.c - k.both)
    return _ratio(agree, differ, np.where(agree, np.inf, 1.0))


def _chi_squared(k: Counts) -> F64:
    margins = (k.a * (k.n - k.a)).astype(float) * (k.c * (k.n - k.c))
    return _ratio(k.n * k.excess.astype(float) ** 2, margins, 0.0)


MEASURES: dict[str, Callable[[Counts], np.ndarray]] = {
    "count": lambda k: k.both,
    "support": lambda k: k.both / k.n,
    "confidence": lambda k: k.both / k.a,
    "lift": lambda k: k.both * k.n / (k.a * k.c),
    "leverage": lambda k: k.excess / k.n**2,
    "conviction": lambda k: _ratio(k.a * (k.n - k.c), k.n * (k.a - k.both), np.inf),
    "zhang": _zhang,
    "jaccard": lambda k: k.both / (k.a + k.c - k.both),
    "cosine": lambda k: k.both / np.sqrt(k.a * k.c),
    "kulczynski": lambda k: (k.both / k.a + k.both / k.c) / 2,
    "certainty": lambda k: _ratio(k.excess, k.a * (k.n - k.c), 0.0),
    "imbalance": lambda k: np.abs(k.a - k.c) / (k.a + k.c - k.both),
    "odds_ratio": _odds_ratio,
    "chi_squared": _chi_squared,
    "fisher_p": lambda k: fisher_p(*k),
}


def measure_or_nan(name: str, counts: Counts) -> F64:
    """Return a measure of rules whose sides may never occur. That leaves most of them undefined."""
    is_defined = np.ones(counts.a.size, bool) if name in ("support", "leverage") else counts.a > 0
    if name not in ("support", "leverage", "confidence"):
        is_defined &= counts.c > 0
    values = np.full(is_defined.size, np.nan)
    values[is_defined] = MEASURES[name](counts.take(is_defined))
    return values


def merit(name: str, counts: Counts) -> np.ndarray:
    """Return a measure in a form in which more is better. A small p-value is the better one."""
    return -log_fisher_p(*counts) if name == "fisher_p" else MEASURES[name](counts)
