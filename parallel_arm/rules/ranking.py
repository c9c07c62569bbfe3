"""Keep the best of a stream of rules, in bounded memory."""

from collections.abc import Callable

import numpy as np

from parallel_arm.model.measures import RANKINGS
from parallel_arm.rules.batch import Rules
from parallel_arm.rules.ordering import order_by, tie_breakers
from parallel_arm.runtime.arrays import joined
from parallel_arm.runtime.kernels import I64


class Ranking:
    """The best rules by a measure."""

    def __init__(
        self,
        measure: str,
        limit: int | None,
        transactions: int,
        check_size: Callable[[int], None] = lambda size: None,
    ) -> None:
        self._measure = measure
        self.limit, self._transactions, self._check_size = limit, transactions, check_size
        self._rules: list[Rules] = []
        self._places: list[I64] = []
        self._size = self._bytes = 0
        self._bar: list[float] = []
        """The merits of the last rule that is kept."""
        self._bar_place = 0

    @property
    def needed_bytes(self) -> int:
        """What it takes to put the rules that are held in order."""
        return 3 * self._bytes + 112 * self._size

    def add(self, rules: Rules, places: I64 | int) -> None:
        """Offer rules with their places, or with the first of consecutive places."""
        chosen, tied = self._above_bar(rules)
        if chosen.size or tied.size:
            places = np.arange(rules.size) + places if isinstance(places, int) else places
            chosen = np.append(chosen, tied[places[tied] < self._bar_place])
            self._rules.append(rules.take(chosen))
            self._places.append(places[chosen])
            self._size, self._bytes = self._size + chosen.size, self._bytes + self._rules[-1].nbytes
            self._check_size(self.needed_bytes)
            if self.limit and self._size >= 2 * self.limit:
                self.best()

    def best(self) -> tuple[Rules, I64]:
        """Return the best rules in order, with their places, and forget the others."""
        rules, places = Rules.join(self._rules), joined(self._places, np.int64)
        counts = rules.counts_in(self._transactions)
        order = order_by(self._measure, counts, places, self.limit)
        if order.size == self.limit:
            last = counts.take(order[-1:])
            self._bar = [RANKINGS[name].merit(last)[0] for name in tie_breakers(self._measure)]
            self._bar_place = places[order[-1]]
        self._rules, self._places = [rules.take(order)], [places[order]]
        self._size, self._bytes = order.size, self._rules[0].nbytes
        return self._rules[0], self._places[0]

    def hand_over(self) -> tuple[Rules, I64]:
        """Return the best rules for the caller to keep. Later rules must still beat the last."""
        best = self.best()
        self._rules, self._places, self._size, self._bytes = [], [], 0, 0
        return best

    def _above_bar(self, rules: Rules) -> tuple[I64, I64]:
        """Return the rules that beat the last one kept, and those that tie in every measure."""
        # Dense data has many certain rules, and among those the count decides.
        is_certain = self._measure == "confidence" and self._bar[:1] == [1]
        is_hopeless = is_certain and rules.counts.max(initial=0) < self._bar[1]
        tied, above = np.arange(0 if is_hopeless else rules.size), []
        if is_hopeless or not self._bar:
            return tied, tied[:0]
        counts = rules.counts_in(self._transactions)
        for name, bar in zip(tie_breakers(self._measure), self._bar, strict=True):
            values = RANKINGS[name].merit(counts)
            reaching = np.flatnonzero(values >= bar)
            beats = values[reaching] > bar
            above.append(tied[reaching[beats]])
            equal = reaching[~beats]
            tied, counts = tied[equal], counts.take(equal)
            if not tied.size:
                break
        return joined(above, np.int64), tied
