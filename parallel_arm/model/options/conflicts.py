"""Refuse options that contradict each other."""

from parallel_arm.errors import InputError
from parallel_arm.model.options.file_names import RESULT_FORMATS, check_name, check_shared
from parallel_arm.model.options.groups import (
    RULE_OPTIONS,
    Execution,
    Outputs,
    Query,
    Reading,
    chosen,
    flag,
)


def check_conflicts(reading: Reading, query: Query, execution: Execution, outputs: Outputs) -> None:
    _check_reading(reading)
    _check_query(query, outputs)
    _check_execution(execution)
    _check_outputs(outputs)


def check_rules_wanted(query: Query, execution: Execution) -> None:
    """Refuse a new run that shapes rules and makes none. The record of an old one may say both."""
    given = {**chosen(query), **chosen(execution)}
    idle = [flag(name) for name in (*RULE_OPTIONS, "rule_ranks") if name in given]
    _refuse(
        query.no_rules and idle,
        f"{', '.join(idle)} would have no effect, as no rules are made with --no-rules, or with "
        "--itemsets alone. Add --rules FILE, or leave that out.",
    )


def _refuse(contradictory: object, message: str) -> None:
    if contradictory:
        raise InputError(message)


def _check_reading(reading: Reading) -> None:
    layout = reading.layout
    _refuse(
        (reading.basket_column and layout not in (None, "long"))
        or (reading.item_column and layout == "onehot"),
        f"--basket-column and --item-column do not describe the {layout} layout. "
        "To leave a column out, use --drop-column.",
    )
    _refuse(reading.split and layout == "onehot", "the cells of --layout onehot cannot be --split.")
    is_table = layout in (None, "table") and not reading.basket_column
    _refuse(reading.bins and not is_table, "--bins needs --layout table.")
    _refuse(
        reading.keep_empty and reading.where,
        "--keep-empty has no effect beside --where, which keeps no blank line. Leave one out.",
    )
    _refuse(reading.date_format and not reading.where, "--date-format belongs to --where.")
    _refuse(
        (reading.lookup_key or reading.lookup_label) and not reading.lookup,
        "--lookup-key and --lookup-label name columns of a table. Name that with --lookup.",
    )


def _check_query(query: Query, outputs: Outputs) -> None:
    _refuse(query.support and query.min_count, "give --support or --min-count, not both.")
    _refuse(
        query.min_length > (query.max_length or query.min_length),
        f"--min-length {query.min_length} is above --max-length {query.max_length}.",
    )
    _refuse(query.form != "pruned" and not query.textbook, "--form needs --textbook.")
    _refuse(query.significant == 0, "--significant takes a level above 0, such as 0.05.")
    _refuse(
        query.min_improvement == 0,
        "--min-improvement takes a gain above 0, such as 0.05. For any gain, use --non-redundant.",
    )
    _refuse(query.no_rules and outputs.rules, "--no-rules contradicts --rules.")
    _refuse(query.no_itemsets and outputs.itemsets, "no_itemsets contradicts --itemsets.")
    for item in query.exclude:
        _refuse(item in query.containing, f"{item!r} is in both --containing and --exclude.")


def _check_outputs(outputs: Outputs) -> None:
    for name, path in outputs._asdict().items():
        if path:
            check_shared(flag(name), path)
            check_name(flag(name), path, ("json",) if name == "stats" else (*RESULT_FORMATS, "txt"))


def _check_execution(execution: Execution) -> None:
    check_shared("--checkpoint", execution.checkpoint or "")
    for name, strategy in (("redistribute_at", "candidate"), ("group_size", "hybrid")):
        _refuse(
            getattr(execution, name) and execution.strategy not in ("auto", strategy),
            f"{flag(name)} belongs to --strategy {strategy}, not {execution.strategy}.",
        )
    _refuse(
        execution.balance == "dynamic" and execution.strategy not in ("auto", "count"),
        f"--balance dynamic belongs to --strategy auto or count, not {execution.strategy}.",
    )
    _refuse(
        execution.redistribute_at and execution.group_size,
        "--redistribute-at and --group-size belong to different strategies.",
    )
