"""Group rules into families, for `--diverse`.

Going down the ranking, a rule is the *representative* of a new family if no better rule holds any
of its items. Otherwise it joins the family of that item of its own which came up first. So all that
counts is each item's best rule, and the rules need not be sorted. An item that the user asked for
counts for nothing.
"""

import numpy as np

from parallel_arm.model.transactions import Rows
from parallel_arm.rules.batch import Rules
from parallel_arm.rules.ordering import ascending
from parallel_arm.runtime.kernels import I64, U8, kernel

NO_RULE = (1 << 63) - 1
"""Every key of an item that is in no rule, or was asked for."""
_HAS_ITEM, _IS_BEST = 1, 2


def note_best(rules: Rules, keys: I64, is_asked: U8, best: I64) -> I64:
    """Lower each item's row of `best` to the least row of `keys` among the rules that hold it.

    Return the rules that were an item's best when they came, or have only items that were asked
    for. No other can represent a family.
    """
    marks = np.zeros(rules.size, np.uint8)
    for side in (rules.antecedents, rules.consequents):
        _note_best(side, keys.ravel(), keys.shape[1], is_asked, best.ravel(), marks)
    return np.flatnonzero(marks != _HAS_ITEM)


class Families:
    """A rule's *lead* is that item of its own which came up first."""

    def __init__(self, best: I64) -> None:
        """`best` has the keys of each item's best rule, the last of which is that rule's place."""
        self._items, self._places = ascending(best), best[:, -1]
        self._standing = np.argsort(self._items).astype(np.int32)
        self.led = np.zeros(len(best), np.int64)
        """How many rules each item leads."""
        self.parents = np.full(len(best), -1)
        """The lead of each item's best rule, once that has been seen."""

    def count(self, rules: Rules) -> None:
        np.add.at(self.led, self._leads(rules), 1)

    def representatives(self, rules: Rules, places: I64) -> np.ndarray:
        """Note the parents among some rules, and mark those that represent a family."""
        leads = self._leads(rules)
        for offsets, items in (rules.antecedents, rules.consequents):
            holders = np.repeat(np.arange(rules.size), np.diff(offsets))
            is_best = self._places[items] == places[holders]
            self.parents[items[is_best]] = leads[holders[is_best]]
        return (self._places[leads] == places) | (self._places[leads] == NO_RULE)

    def similar(self) -> I64:
        """Return the size of each item's family without its representative, after all rules."""
        roots = np.where(self.parents < 0, np.arange(self.parents.size), self.parents)
        while (roots != roots[roots]).any():
            roots = roots[roots]
        sizes = np.zeros_like(self.led)
        np.add.at(sizes, roots, self.led)
        return np.where(self._places == NO_RULE, 0, sizes[roots] - 1)

    def _leads(self, rules: Rules) -> I64:
        sides = rules.antecedents, rules.consequents
        firsts = (np.minimum.reduceat(self._standing[s.items], s.offsets[:-1]) for s in sides)
        return self._items[np.minimum(*firsts)]


@kernel
def _note_best(side: Rows, keys: I64, width: int, is_asked: U8, best: I64, marks: U8) -> None:
    for rule in range(side.offsets.size - 1):
        for at in range(side.offsets[rule], side.offsets[rule + 1]):
            if is_asked[side.items[at]]:
                continue
            marks[rule] |= _HAS_ITEM
            own, known, column = rule * width, side.items[at] * width, 0
            while column < width - 1 and keys[own + column] == best[known + column]:
                column += 1
            if keys[own + column] < best[known + column]:
                marks[rule] |= _IS_BEST
                for column in range(width):
                    best[known + column] = keys[own + column]
