"""The four groups of options: how to read, what to mine, how to run, and what to write.

Each field declares its option: the kind of value, the help and the default. The command line, the
checks and the documentation of `mine()` all come from that.
"""

from fractions import Fraction
from typing import Annotated, Any, NamedTuple

from parallel_arm.model import spelling, thresholds
from parallel_arm.model.measures import MEASURES, RANKINGS, STANDARD_MEASURES
from parallel_arm.model.options import parsing as p
from parallel_arm.model.parameters import FAST, TARGETS, TEXTBOOK, Method

LAYOUTS = ("baskets", "long", "onehot", "table")
STRATEGIES = ("auto", "count", "data", "candidate", "hybrid")
FORMS = ("given", "reordered", "pruned")
BALANCES = ("dynamic", "static")
ITEM_OPTIONS = ("containing", "exclude", "antecedent", "consequent")
OWN_TO_A_RANK = ("memory", "scratch")
"""The options on which the ranks of a job may differ."""
DEFAULT_SUPPORT = Fraction(1, 5)
_MORE = ", ".join(name for name in MEASURES if name not in STANDARD_MEASURES)
_RANKING = p.one_of(RANKINGS, "MEASURE")


class Reading(NamedTuple):
    """How to understand the input. None leaves the choice to the reader."""

    layout: Annotated[str | None, p.one_of(LAYOUTS), "default: recognised, if it is clear"] = None
    basket_column: Annotated[p.ColumnNames, "long form: what names a basket"] = ()
    item_column: Annotated[p.ColumnNames, "the column of items; several give column=value"] = ()
    split: Annotated[p.Split, "a cell holds several items: between this, or as a 'list'"] = None
    fill_down: Annotated[p.ColumnNames, "long form: an empty cell takes the value above it"] = ()
    no_fill_down: Annotated[p.ColumnNames, "long form: an empty cell is missing; do not ask"] = ()
    where: Annotated[p.Conditions, "keep only the rows that pass, as 'Quantity > 0'"] = ()
    date_format: Annotated[p.Format, "how --where reads other dates than ISO's, as %d/%m/%Y"] = None
    lookup: Annotated[p.File, "a table that gives each item its name or category"] = None
    lookup_key: Annotated[p.ColumnName, "the lookup's column of items"] = None
    lookup_label: Annotated[p.ColumnName, "the lookup's column of labels"] = None
    drop_column: Annotated[p.ColumnNames, "a column to leave out"] = ()
    bins: Annotated[p.Bins, "tables: cut numeric columns into N bins of equal counts"] = None
    sep: Annotated[p.Separator, "the separator: a character, tab or blank"] = None
    encoding: Annotated[p.Encoding, "the text's encoding (default utf-8)"] = None
    header: Annotated[bool | None, p.SWITCH, "whether the first row names the columns"] = None
    sheet: Annotated[p.Name, "the sheet of a workbook"] = None
    node_local: Annotated[p.Switch, "each node has its own files under these names"] = False
    keep_empty: Annotated[p.Switch, "count blank lines as empty transactions"] = False
    fold_case: Annotated[p.Switch, "merge labels that differ only in letter case"] = False


class Query(NamedTuple):
    """What to mine. With the data, this alone decides the result."""

    support: Annotated[Fraction | None, p.SUPPORT, "least share, as 0.01 or 1% (default 20%)"] = (
        None
    )
    min_count: Annotated[p.Count, "least support, as a number of transactions"] = None
    target: Annotated[str, p.one_of(TARGETS), "the kind of itemset (default all)"] = "all"
    min_length: Annotated[int, p.COUNT, "fewest items in a set"] = 1
    max_length: Annotated[p.Count, "most items in a set"] = None
    top: Annotated[p.Count, "only the N most frequent sets; needs no support"] = None
    containing: Annotated[p.ItemNames, "an item that every set must hold"] = ()
    exclude: Annotated[
        p.ItemNames, "an item to remove from the data, or a pattern with * or ?"
    ] = ()
    textbook: Annotated[p.Switch, "the full subset test, no shortcuts, Apriori-T's counters"] = (
        False
    )
    form: Annotated[str, p.one_of(FORMS), "--textbook: how Apriori-T prepares items"] = "pruned"
    no_rules: Annotated[p.Switch, "make no rules"] = False
    no_itemsets: Annotated[p.Switch, "keep only rules, so `consequent` may prune the search"] = (
        False
    )
    confidence: Annotated[Fraction, p.CONFIDENCE, "least confidence (default 80%)"] = Fraction(4, 5)
    max_consequent: Annotated[p.Count, "most items in a consequent (default: any number)"] = None
    max_antecedent: Annotated[p.Count, "most items in an antecedent (default: any number)"] = None
    antecedent: Annotated[p.ItemNames, "an item or pattern that antecedents may hold"] = ()
    consequent: Annotated[p.ItemNames, "an item or pattern that consequents may hold"] = ()
    min_lift: Annotated[p.Ratio, "least lift"] = None
    non_redundant: Annotated[p.Switch, "drop a rule if a more general one is as confident"] = False
    min_improvement: Annotated[p.Margin, "least gain in confidence over more general rules"] = None
    significant: Annotated[p.Alpha, "keep rules that pass Fisher's test, with a correction"] = None
    measures: Annotated[tuple[str, ...], p.any_of(MEASURES), f"add all, or any of {_MORE}"] = ()
    sort_by: Annotated[
        str | None, _RANKING, "rank the rules by this or by count, not confidence"
    ] = None
    per_antecedent: Annotated[p.Count, "keep the N best rules of each antecedent"] = None
    diverse: Annotated[p.Switch, "keep the best rule of each family of related rules"] = False
    top_rules: Annotated[p.Count, "keep the N best; by support or leverage, needs no support"] = (
        None
    )

    def least_count(self, transactions: int) -> int:
        """Return the support threshold as a count. The top sets and the best rules need none."""
        if self.min_count or (self.top and not self.support) or self.seeks_support:
            return self.min_count or 1
        return thresholds.min_count_of(self.support or DEFAULT_SUPPORT, transactions)

    def folded(self) -> "Query":
        """Return the query for data whose labels have lost their letter case."""
        names: dict[str, Any] = {
            option: tuple(dict.fromkeys(map(spelling.folded, getattr(self, option))))
            for option in ITEM_OPTIONS
        }
        return self._replace(**names)

    @property
    def seeks_support(self) -> bool:
        """Whether the support is whatever the best rules need. Maximal sets depend on theirs."""
        is_open = not (self.support or self.min_count or self.top or self.target == "maximal")
        has_bound = bool(self.top_rules and RANKINGS[self.ranking].least_count)
        return is_open and has_bound and not self.no_rules

    @property
    def longest_rule(self) -> int | None:
        if self.max_antecedent and self.max_consequent:
            return self.max_antecedent + self.max_consequent
        return None

    @property
    def ranking(self) -> str:
        """The measure that says which rules are the best."""
        return self.sort_by or "confidence"

    @property
    def is_thinned(self) -> bool:
        """Whether a rule can be dropped because of a better one."""
        return bool(self.diverse or self.per_antecedent)

    @property
    def asked_items(self) -> tuple[str, ...]:
        """Those that rules share because the user said so. Of two named sides, that is one."""
        return self.containing + (self.consequent or self.antecedent)

    @property
    def is_ranked(self) -> bool:
        """Whether the rules come out with the best first."""
        return bool(self.sort_by or self.top_rules or self.is_thinned)

    @property
    def method(self) -> Method:
        return TEXTBOOK if self.textbook else FAST

    @property
    def needs_subsets(self) -> bool:
        """Whether the tree must hold the count of every subset of a result."""
        return not self.no_rules or TARGETS[self.target].generators or self.method.subset_test

    @property
    def rule_measures(self) -> tuple[str, ...]:
        """The measures that each rule carries, in column order."""
        implied = [self.sort_by, self.significant and "fisher_p"]
        names = [*STANDARD_MEASURES, *self.measures, *(n for n in implied if n in MEASURES)]
        return tuple(dict.fromkeys(map(str, names)))


RULE_OPTIONS = Query._fields[Query._fields.index("confidence") :]


class Execution(NamedTuple):
    """How to run. None of this changes the result."""

    strategy: Annotated[str, p.one_of(STRATEGIES), "how ranks share the work"] = "auto"
    redistribute_at: Annotated[p.TwoOrMore, "candidate: the first pass that ranks take alone"] = (
        None
    )
    group_size: Annotated[p.Count, "hybrid: the ranks that share out the candidates"] = None
    balance: Annotated[str | None, p.one_of(BALANCES), "default: dynamic under auto alone"] = None
    checkpoint: Annotated[p.Folder, "save finished work there, and resume from it"] = None
    rule_ranks: Annotated[p.Count, "at most N ranks generate rules; 1 is rank 0 alone"] = None
    memory: Annotated[p.Bytes, "each rank's budget, as 2G (default: its share of the node)"] = None
    scratch: Annotated[p.Folder, "where to spill (default: TMPDIR, unless that is in RAM)"] = None
    max_results: Annotated[int, p.COUNT, "refuse more itemsets or rules (default 1e10)"] = 10**10

    @property
    def is_dynamic(self) -> bool:
        """Whether ranks claim work as they come free."""
        return self.balance == "dynamic" if self.balance else self.strategy == "auto"


class Outputs(NamedTuple):
    """The files to write."""

    itemsets: Annotated[p.File, "write the itemsets; without a file of rules, make none"] = None
    rules: Annotated[p.File, "write the rules"] = None
    stats: Annotated[p.File, "write the run's record, as JSON"] = None


def chosen(group: Reading | Query | Execution | Outputs) -> dict[str, Any]:
    """Return the options that are not at their defaults, as JSON that `Options.of` takes."""

    def plain(value: Any) -> Any:
        if isinstance(value, Fraction):
            return thresholds.format_share(value)
        return list(value) if isinstance(value, tuple) else value

    defaults = group._field_defaults
    return {
        name: plain(value) for name, value in group._asdict().items() if value != defaults[name]
    }


def flag(name: str) -> str:
    """Format an option as the command line does."""
    return "--" + name.replace("_", "-")
