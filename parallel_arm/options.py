"""The options of a run, checked and grouped: how to read, what to mine, how to run, what to write.

The command line and `mine()` share these names, and `Options.of` checks both.
"""

import codecs
import os
from collections.abc import Callable, Iterable
from dataclasses import dataclass, fields, replace
from fractions import Fraction
from functools import partial
from typing import Any, NamedTuple

from parallel_arm import thresholds
from parallel_arm.errors import InputError, suggest

LAYOUTS = ("baskets", "long", "onehot", "table")
TARGETS = ("all", "closed", "maximal", "generators")
STRATEGIES = ("auto", "count", "data", "candidate", "hybrid")
STANDARD_MEASURES = ("support", "confidence", "lift")
MEASURES = (
    *STANDARD_MEASURES,
    "leverage",
    "conviction",
    "zhang",
    "jaccard",
    "cosine",
    "kulczynski",
    "certainty",
    "imbalance",
    "odds_ratio",
    "chi_squared",
    "fisher_p",
)
_MEASURE_SPELLINGS = {
    "zhangs_metric": "zhang",
    "imbalance_ratio": "imbalance",
    "chi2": "chi_squared",
    "fisher": "fisher_p",
}
ITEM_OPTIONS = ("containing", "exclude", "antecedent", "consequent")
DEFAULT_SUPPORT = Fraction(1, 5)


@dataclass(frozen=True)
class Reading:
    """How to understand the input. None leaves the choice to the reader."""

    layout: str | None = None
    basket_column: tuple[str, ...] = ()
    item_column: str | None = None
    drop_column: tuple[str, ...] = ()
    bins: int | None = None
    sep: str | None = None
    encoding: str | None = None
    header: bool | None = None
    sheet: str | None = None
    keep_empty: bool = False
    fold_case: bool = False


@dataclass(frozen=True)
class Query:
    """What to mine. With the data, this alone decides the result."""

    support: Fraction | None = None
    min_count: int | None = None
    target: str = "all"
    min_length: int = 1
    max_length: int | None = None
    top: int | None = None
    containing: tuple[str, ...] = ()
    exclude: tuple[str, ...] = ()
    textbook: bool = False
    no_rules: bool = False
    no_itemsets: bool = False
    """Only rules are wanted, so their constraints may prune the itemsets too."""
    confidence: Fraction = Fraction(4, 5)
    max_consequent: int | None = None
    antecedent: tuple[str, ...] = ()
    consequent: tuple[str, ...] = ()
    min_lift: Fraction | None = None
    non_redundant: bool = False
    significant: Fraction | None = None
    measures: tuple[str, ...] = ()
    sort_by: str | None = None
    top_rules: int | None = None

    def least_count(self, transactions: int) -> int:
        """Return the support threshold as a count. `top` needs none."""
        if self.min_count or (self.top and not self.support):
            return self.min_count or 1
        return thresholds.min_count_of(self.support or DEFAULT_SUPPORT, transactions)

    def folded(self) -> "Query":
        """Return the query for data whose labels have lost their letter case."""
        names = {name: _several(map(str.casefold, getattr(self, name))) for name in ITEM_OPTIONS}
        return replace(self, **names)  # type: ignore[arg-type]

    def record(self) -> dict[str, Any]:
        return _chosen(self)

    @property
    def rule_measures(self) -> tuple[str, ...]:
        """The measures that each rule carries, in column order."""
        implied = [self.sort_by, self.significant and "fisher_p"]
        names = [*STANDARD_MEASURES, *self.measures, *(n for n in implied if n in MEASURES)]
        return tuple(dict.fromkeys(map(str, names)))


@dataclass(frozen=True)
class Execution:
    """How to run. None of this changes the result."""

    strategy: str = "auto"
    redistribute_at: int | None = None
    group_size: int | None = None
    rule_ranks: int | None = None
    memory: int | None = None
    scratch: str | None = None
    max_results: int = 10**10
    checkpoint: str | None = None


@dataclass(frozen=True)
class Outputs:
    """The files to write."""

    itemsets: str | None = None
    rules: str | None = None
    stats: str | None = None


class Options(NamedTuple):
    reading: Reading
    query: Query
    execution: Execution
    outputs: Outputs

    def keywords(self) -> dict[str, Any]:
        return {name: value for group in self for name, value in _chosen(group).items()}

    @classmethod
    def of(cls, **given: Any) -> "Options":
        """Check options as a user gives them. None means the default."""
        groups = {
            field.name: kind for kind in cls.__annotations__.values() for field in fields(kind)
        }
        values: dict[Any, dict[str, Any]] = {kind: {} for kind in groups.values()}
        for name, value in given.items():
            if name not in groups:
                raise InputError(f"there is no option {name!r}.{suggest(name, groups)}")
            if value is not None:
                values[groups[name]][name] = _PARSERS[name](value, flag(name))
        options = cls(*(kind(**chosen) for kind, chosen in values.items()))
        _check_reading(options.reading)
        _check_query(options.query, options.outputs)
        _check_execution(options.execution)
        return options


def _chosen(group: Any) -> dict[str, Any]:
    """Return the options that are not at their defaults, as JSON that `Options.of` takes."""

    def plain(value: Any) -> Any:
        if isinstance(value, Fraction):
            return thresholds.spell(value)
        return list(value) if isinstance(value, tuple) else value

    defaults = vars(type(group)())
    return {name: plain(value) for name, value in vars(group).items() if value != defaults[name]}


def flag(name: str) -> str:
    """Spell an option as the command line does."""
    return "--" + name.replace("_", "-")


def _choice(choices: tuple[str, ...], value: object, option: str) -> str:
    name = str(value).strip().lower().replace("-", "_")
    name = _MEASURE_SPELLINGS.get(name, name)
    if name not in choices:
        raise InputError(
            f"{option} has no choice {str(value)!r}.{suggest(name, choices)} "
            f"The choices are {', '.join(choices)}."
        )
    return name


def _several(value: object, option: str = "") -> tuple[str, ...]:
    many = isinstance(value, Iterable) and not isinstance(value, str)
    return tuple(dict.fromkeys(str(one).strip() for one in (value if many else [value])))  # type: ignore[attr-defined]


def _measures(value: object, option: str) -> tuple[str, ...]:
    names = [name for part in _several(value) for name in part.replace(",", " ").split()]
    chosen = tuple(_choice((*MEASURES, "all"), name, option) for name in names)
    return MEASURES if "all" in chosen else chosen


def _switch(value: object, option: str) -> bool:
    if value not in (True, False):
        raise InputError(f"{option} is True or False, not {value!r}.")
    return bool(value)


def _path(value: object, option: str) -> str:
    if not isinstance(value, str | os.PathLike) or not os.fspath(value):
        raise InputError(f"{option} takes a path, not {value!r}.")
    return os.path.expanduser(value)


def _separator(value: object, option: str) -> str:
    names = {"tab": "\t", "\\t": "\t", "space": " ", "blank": " ", "comma": ",", "semicolon": ";"}
    separator = names.get(str(value).lower(), str(value))
    if len(separator) != 1 or separator in '"\r\n' or not separator.isascii():
        raise InputError(f"{option} takes one ASCII character, 'tab' or 'blank', not {value!r}.")
    return separator


def _encoding(value: object, option: str) -> str:
    try:
        "".encode(str(value))
        return codecs.lookup(str(value)).name
    except LookupError:
        raise InputError(f"{option} {value} is unknown. Try cp1252, latin-1 or utf-16.") from None


def _each(names: str, parser: Callable[[Any, str], Any]) -> dict[str, Callable[[Any, str], Any]]:
    return dict.fromkeys(names.split(), parser)


_PARSERS: dict[str, Callable[[Any, str], Any]] = {
    **_each("min_count min_length max_length top max_consequent", thresholds.parse_count),
    **_each("top_rules group_size rule_ranks max_results", thresholds.parse_count),
    **_each("bins redistribute_at", partial(thresholds.parse_count, least=2)),
    **_each("basket_column drop_column containing exclude antecedent consequent", _several),
    **_each("header keep_empty fold_case textbook no_rules no_itemsets non_redundant", _switch),
    **_each("itemsets rules stats scratch checkpoint", _path),
    **_each("item_column sheet", lambda value, _: str(value).strip()),
    "layout": partial(_choice, LAYOUTS),
    "target": partial(_choice, TARGETS),
    "strategy": partial(_choice, STRATEGIES),
    "sort_by": partial(_choice, (*MEASURES, "count")),
    "measures": _measures,
    "sep": _separator,
    "encoding": _encoding,
    "support": lambda value, _: thresholds.parse_support(value),
    "confidence": partial(thresholds.parse_share, example="0.8 or 80%"),
    "significant": partial(thresholds.parse_share, example="0.05"),
    "min_lift": partial(thresholds.parse_number, example="1.5"),
    "memory": lambda value, _: thresholds.parse_bytes(value),
}


def _refuse(contradictory: object, message: str) -> None:
    if contradictory:
        raise InputError(message)


def _check_reading(reading: Reading) -> None:
    _refuse(
        (reading.basket_column or reading.item_column) and reading.layout not in (None, "long"),
        f"--basket-column and --item-column describe the long layout, not {reading.layout}. "
        "To leave a column out, use --drop-column.",
    )
    _refuse(reading.bins and reading.layout not in (None, "table"), "--bins needs --layout table.")


def _check_query(query: Query, outputs: Outputs) -> None:
    _refuse(query.support and query.min_count, "give --support or --min-count, not both.")
    _refuse(
        query.min_length > (query.max_length or query.min_length),
        f"--min-length {query.min_length} is above --max-length {query.max_length}.",
    )
    _refuse(query.significant == 0, "--significant takes a level above 0, such as 0.05.")
    _refuse(query.no_rules and outputs.rules, "--no-rules contradicts --rules.")
    _refuse(query.no_itemsets and outputs.itemsets, "no_itemsets contradicts --itemsets.")
    for item in query.exclude:
        _refuse(item in query.containing, f"{item!r} is in both --containing and --exclude.")


def _check_execution(execution: Execution) -> None:
    for name, strategy in (("redistribute_at", "candidate"), ("group_size", "hybrid")):
        _refuse(
            getattr(execution, name) and execution.strategy not in ("auto", strategy),
            f"{flag(name)} belongs to --strategy {strategy}, not {execution.strategy}.",
        )
    _refuse(
        execution.redistribute_at and execution.group_size,
        "--redistribute-at and --group-size belong to different strategies.",
    )
