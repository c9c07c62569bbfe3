"""Turn what a user gave for each option into its value, or say what is wrong with it."""

import codecs
import os
from collections.abc import Callable, Iterable
from functools import partial
from typing import Any

from parallel_arm import thresholds
from parallel_arm.errors import InputError, suggest
from parallel_arm.options.groups import (
    LAYOUTS,
    MEASURES,
    STRATEGIES,
    TARGETS,
)

_MEASURE_SPELLINGS = {
    "zhangs_metric": "zhang",
    "imbalance_ratio": "imbalance",
    "chi2": "chi_squared",
    "fisher": "fisher_p",
}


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
    values = value if isinstance(value, Iterable) and not isinstance(value, str) else [value]
    return tuple(dict.fromkeys(str(one).strip() for one in values))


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


PARSERS: dict[str, Callable[[Any, str], Any]] = {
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
