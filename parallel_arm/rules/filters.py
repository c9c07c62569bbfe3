"""Keep the strong rules that also pass the user's tests of quality."""

import math
from fractions import Fraction

import numpy as np

from parallel_arm.model.measures import MEASURES, Counts
from parallel_arm.model.options import Query
from parallel_arm.rules.batch import Rules
from parallel_arm.runtime.kernels import F64
from parallel_arm.ttree.storage.index import Index


def splits(length: int, max_consequent: int | None) -> int:
    """Count the rules that one itemset of some length can be split into."""
    if max_consequent is None or max_consequent >= length - 1:
        return max((1 << length) - 2, 0)
    return sum(math.comb(length, size) for size in range(1, max_consequent + 1))


class Significance:
    """Bonferroni's correction over every rule that could be formed from the items.

    That family is fixed before the data is seen, so the chance of any false rule stays below
    alpha however support and confidence select from it. Each length gets a share of alpha: an
    equal one up to `max_length`, and otherwise a half, a quarter, and so on.
    """

    def __init__(self, query: Query, items: int, longest: int) -> None:
        lengths = range(2, max(2, min(longest, items)) + 1)
        tests = [math.comb(items, size) * splits(size, query.max_consequent) for size in lengths]
        self.tests = sum(tests)
        """How many rules could be formed, up to the length of the longest itemset."""
        self._log_levels: F64 = np.zeros(lengths.stop)
        for size, count in zip(lengths, tests, strict=True):
            share = max(query.max_length - 1, 1) if query.max_length else 1 << size - 1
            self._log_levels[size] = math.log(query.significant or 1) - math.log(share * count or 1)

    def passes(self, rules: Rules, transactions: int) -> np.ndarray:
        lengths = np.diff(rules.antecedents.offsets) + np.diff(rules.consequents.offsets)
        return (
            -MEASURES["fisher_p"].merit(rules.counts_in(transactions)) <= self._log_levels[lengths]
        )


def reaches_lift(counts: Counts, least: Fraction) -> np.ndarray:
    """Compare in floating point, and settle the near ties in integers."""
    lift = MEASURES["lift"].formula(counts)
    passes = lift >= float(least)
    near = np.flatnonzero(np.abs(lift - float(least)) <= 1e-12 * lift)
    top = (counts.both[near] * counts.n).astype(object) * least.denominator
    passes[near] = top >= (counts.a[near] * counts.c[near]).astype(object) * least.numerator
    return passes


def keep_good(
    rules: Rules, query: Query, transactions: int, index: Index, significance: Significance | None
) -> Rules:
    """Apply the filters, the cheapest first."""

    def keep(passes: np.ndarray) -> Rules:
        return rules if passes.all() else rules.take(np.flatnonzero(passes))

    if query.min_lift is not None:
        rules = keep(reaches_lift(rules.counts_in(transactions), query.min_lift))
    if query.non_redundant:
        from parallel_arm.rules.redundancy import is_redundant

        rules = keep(~is_redundant(rules, index))
    if query.min_improvement:
        from parallel_arm.rules.redundancy import improves

        rules = keep(improves(rules, index, transactions, query.min_improvement))
    if significance:
        rules = keep(significance.passes(rules, transactions))
    return rules
