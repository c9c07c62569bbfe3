"""The options of a run, checked and grouped.

The command line and `mine()` share these names, and `Options.of` checks both.
"""

from typing import Any, NamedTuple

from parallel_arm.errors import InputError, suggest
from parallel_arm.model.options.conflicts import check_conflicts
from parallel_arm.model.options.groups import (
    RULE_OPTIONS,
    Execution,
    Outputs,
    Query,
    Reading,
    chosen,
    flag,
)
from parallel_arm.model.options.parsing import Kind

__all__ = [
    "OPTIONS",
    "RULE_OPTIONS",
    "Execution",
    "Options",
    "Outputs",
    "Query",
    "Reading",
    "chosen",
    "flag",
]


class Option(NamedTuple):
    group: type
    default: Any
    kind: Kind
    help: str


OPTIONS = {
    name: Option(group, group._field_defaults[name], *declared.__metadata__)
    for group in (Query, Outputs, Reading, Execution)
    for name, declared in group.__annotations__.items()
}

_NOT_PREVIEWED = (
    "support", "min_count", "top", "top_rules", "textbook", "no_itemsets", "checkpoint",
    *Outputs._fields,
)  # fmt: skip
PREVIEW_OPTIONS = tuple(name for name in OPTIONS if name not in _NOT_PREVIEWED)
NEW_DATA_OPTIONS = (*Reading._fields, "memory", "scratch", "stats")
"""Those of applying saved rules to transactions."""
SCORE_OPTIONS = ("rules", "measures", *NEW_DATA_OPTIONS)
RECOMMEND_OPTIONS = ("top", "sort_by", *(n for n in NEW_DATA_OPTIONS if n != "keep_empty"))


class Options(NamedTuple):
    reading: Reading
    query: Query
    execution: Execution
    outputs: Outputs

    def keywords(self) -> dict[str, Any]:
        return {name: value for group in self for name, value in chosen(group).items()}

    @classmethod
    def of(cls, **given: Any) -> "Options":
        """Check options as a user gives them. None means the default."""
        values: dict[type, dict[str, Any]] = {group: {} for group in cls.__annotations__.values()}
        for name, value in given.items():
            if name not in OPTIONS:
                raise InputError(f"there is no option {name!r}.{suggest(name, OPTIONS)}")
            if value is not None:
                values[OPTIONS[name].group][name] = OPTIONS[name].kind.parse(value, flag(name))
        options = cls(*(group(**own) for group, own in values.items()))
        check_conflicts(*options)
        return options
