"""Refuse an option for reading that could have no effect on this input."""

from collections.abc import Collection
from typing import NoReturn

from parallel_arm.errors import InputError
from parallel_arm.model.options import Reading, flag
from parallel_arm.readers.records import Plan
from parallel_arm.readers.shaping.conditions import Condition

MEMORY = "memory"
_CONTAINERS = {
    "text": "text",
    "workbook": "a workbook",
    "jsonl": "JSON",
    "arff": "ARFF",
    "parquet": "Parquet",
    MEMORY: "data in memory",
}
_SERVES = {
    "sep": (["text"], "has no separator to choose. To split its cells, use --split"),
    "encoding": (["text", "jsonl", "arff"], "has no encoding to choose"),
    "header": (["text", "workbook", MEMORY], "names its columns itself"),
    "sheet": (["workbook"], "has no sheets"),
    "keep_empty": (["text", "workbook", "jsonl"], "has no blank lines that could be baskets"),
}
"""The containers that each option is for, and what the others are like."""


def refuse_idle(option: str, reason: str) -> NoReturn:
    raise InputError(f"{option} has no effect {reason}. Leave the option out.")


def header_flag(reading: Reading) -> str:
    return "--header" if reading.header else "--no-header"


def check_containers(reading: Reading, kinds: Collection[str], lookup: Collection[str]) -> None:
    """One file that an option serves is enough. The `lookup` shares the encoding."""
    for name, (served, why) in _SERVES.items():
        present = {*kinds, *(lookup if name == "encoding" else ())}
        if getattr(reading, name) != Reading._field_defaults[name] and present.isdisjoint(served):
            option = header_flag(reading) if name == "header" else flag(name)
            refuse_idle(option, f"on {_CONTAINERS.get(kind := min(kinds), kind)}, which {why}")


def check_plan(reading: Reading, plan: Plan, is_one_kind: bool) -> None:
    """Files in another container than the planned one may have their lists written out."""
    if reading.keep_empty and plan.layout == "long":
        refuse_idle("--keep-empty", "in long form, where a blank line names no basket")
    # In long form, a key that is not named is the one column that is left.
    has_key = reading.basket_column or plan.layout != "long"
    if reading.drop_column and reading.item_column and has_key:
        refuse_idle("--drop-column", "beside --item-column, as only the named columns are read")
    if reading.split and plan.layout == "onehot":
        refuse_idle("--split", "on a one-hot table")
    if reading.split and is_one_kind and set(plan.columns) <= set(plan.unsplit):
        refuse_idle("--split list", "here, as no column of items holds lists that are written out")
    tests = {Condition.parse(text, reading.date_format).kind for text in reading.where}
    if reading.date_format and "date" not in tests:
        raise InputError(
            "--date-format has no effect, as no --where has a date for its value. Write that like "
            f"{reading.date_format} or 2011-12-31, without quotes of its own."
        )
