"""What a caller wants from a run besides its files, and what it gets."""

from collections.abc import Callable
from dataclasses import dataclass, field
from fractions import Fraction
from typing import Any, NamedTuple

from parallel_arm.model.items import Items
from parallel_arm.model.labels import Strings
from parallel_arm.model.options import Options
from parallel_arm.model.transactions import Transactions
from parallel_arm.rules.batch import Rules
from parallel_arm.runtime.context import RunContext
from parallel_arm.runtime.kernels import I64
from parallel_arm.runtime.whole_file import Stamp
from parallel_arm.ttree.listing.itemsets import Itemsets


class Keep(NamedTuple):
    """What the caller wants in memory afterwards, on rank 0 or `everywhere`."""

    itemsets: bool = False
    rules: bool = False
    tree: bool = False
    labels: bool = False
    best_rules: int | None = 0
    """How many rules to rank. None is all."""
    everywhere: bool = False
    first_itemsets: int = 0
    data: Callable[[RunContext, Transactions], None] | None = None
    """Sees the transactions as they were read, on every rank."""

    @classmethod
    def for_result(cls, options: Options, everywhere: bool) -> "Keep":
        """Keep whatever does not go to a file."""
        itemsets = not (options.outputs.itemsets or options.query.no_itemsets)
        return cls(itemsets, not options.outputs.rules, labels=True, everywhere=everywhere)


class RuleSummary(NamedTuple):
    total: int
    best: Rules
    """On rank 0."""
    strong: int
    """How many rules reached the confidence, before the other filters."""
    nearest_miss: Fraction
    tests: int | None


class Advice(NamedTuple):
    """A count at which a run would find something."""

    min_count: int
    rules: int
    """How many, or 0 if the count is only known to make some dozens of items frequent."""


@dataclass(eq=False, repr=False)
class Outcome:
    items: Items
    labels: Strings
    """Every item that occurs, if they were to be kept."""
    stats: dict[str, Any] = field(default_factory=dict)
    itemsets: list[Itemsets] = field(default_factory=list)
    first_itemsets: list[Itemsets] = field(default_factory=list)
    rules: list[Rules] = field(default_factory=list)
    tree: list[I64] = field(default_factory=list)
    rule_summary: RuleSummary | None = None
    stamps: dict[str, Stamp | None] = field(default_factory=dict)
    """The files that were written, by option. A pipe or a device has no stamp."""
    best_counts: tuple[int, int] = (0, 0)
    """The highest count of an item, and of a pair if it is known."""
    advise: Callable[[], Advice] | None = None
    """Searches again, and so is collective. It is for a run that has found nothing."""
