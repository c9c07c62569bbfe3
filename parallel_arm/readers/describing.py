"""Say, for the summary, how the input was read and what of it was left out."""

from collections.abc import Iterable, Sequence

from parallel_arm.model.options import Reading
from parallel_arm.readers.input_file import Source
from parallel_arm.readers.records import Plan

LEFT_OUT = ("title row", "comment line", "repeated header", "hidden sheet")
"""What readers count as they pass it over, besides blank lines."""

_MOST_NAMED = 8
_LAYOUTS = {"baskets": "baskets", "onehot": "one-hot", "table": "a table of column=value"}


def layout(plan: Plan) -> str:
    keys, items = (_some(map(plan.name, columns)) for columns in (plan.keys, plan.columns))
    if plan.layout == "long":
        text = f"long form: baskets by {keys}, items from {items}"
    elif plan.layout == "lists":
        text = "baskets" + f" from column {items}" * (plan.width > 1)
    else:
        text = _LAYOUTS[plan.layout]
    if plan.split:
        text += ", written as lists" if plan.split == "list" else f", split at {plan.split!r}"
    if plan.filled:
        text += f", with {_some(map(plan.name, plan.filled))} filled down"
    unused = set(range(plan.width)) - plan._replace(tested=()).used
    unused |= set(plan.columns if plan.layout == "baskets" else ())
    comma = "," * (plan.layout == "long" or bool(plan.split))
    return text + f"{comma} without column {_some(map(plan.name, sorted(unused)))}" * bool(unused)


def files(sources: Sequence[Source]) -> list[str]:
    skipped = [name for source in sources for name in source.skipped]
    remarks = [f"{len(skipped):,} file(s) that are no data: {_some(skipped)}"] * bool(skipped)
    folders = (f for source in sources if source.kind != "parquet" for f in source.partition)
    if lost := sorted({folder.partition("=")[0] for folder in folders}):
        remarks.append(f"{_some(lost)} in the folders' names, which only Parquet takes as columns")
    return remarks


def rows(left_out: Sequence[int], rejected: int, reading: Reading) -> list[str]:
    counts = zip(left_out, LEFT_OUT, strict=True)
    remarks = [f"{count:,} {what}(s)" for count, what in counts if count]
    return remarks + [f"{rejected:,} row(s) that fail --where"] * bool(reading.where)


def labels(origin: str, unknown: int) -> str:
    return f"with {origin}" + f", but {unknown:,} item(s) have none and keep their own" * bool(
        unknown
    )


def nothing(origin: str, plan: Plan, reading: Reading, rejected: int) -> str:
    """Say why there are no transactions."""
    if rejected:
        conditions = " and ".join(map(repr, reading.where))
        return (
            f"{origin}: --where keeps none of the {rejected:,} row(s). None passes {conditions}. "
            "Text must match in spelling and letter case, and repeated conditions must all hold."
        )
    if plan.names and plan.layout != "long":
        return f"{origin}: the input has a header, and no transactions under it."
    return f"{origin}: the input holds no transactions."


def _some(names: Iterable[str]) -> str:
    every = list(names)
    more = len(every) - _MOST_NAMED
    return ", ".join(every[:_MOST_NAMED]) + f" and {more:,} more" * (more > 0)
