"""`mine()`: the whole miner as one call."""

import warnings
from collections.abc import Iterable
from typing import Any

from parallel_arm.api.calls import Names, Path, Proportion, agreed, input_of, joining
from parallel_arm.api.result import Result
from parallel_arm.errors import InputError
from parallel_arm.model.options import OPTIONS, Options
from parallel_arm.model.thresholds import parse_count
from parallel_arm.pipeline.mining import execute
from parallel_arm.pipeline.output.outcome import Keep


def mine(
    baskets: Any,
    *,
    support: Proportion | None = None,
    min_count: int | None = None,
    confidence: Proportion | None = None,
    target: str | None = None,
    min_length: int | None = None,
    max_length: int | None = None,
    top: int | None = None,
    containing: Names | None = None,
    exclude: Names | None = None,
    max_consequent: int | None = None,
    max_antecedent: int | None = None,
    antecedent: Names | None = None,
    consequent: Names | None = None,
    min_lift: Proportion | None = None,
    non_redundant: bool = False,
    min_improvement: Proportion | None = None,
    significant: Proportion | None = None,
    measures: Names | None = None,
    sort_by: str | None = None,
    per_antecedent: int | None = None,
    diverse: bool = False,
    top_rules: int | None = None,
    no_rules: bool = False,
    no_itemsets: bool = False,
    itemsets: Path | None = None,
    rules: Path | None = None,
    stats: Path | None = None,
    layout: str | None = None,
    basket_column: Names | None = None,
    item_column: Names | None = None,
    split: str | None = None,
    fill_down: Names | None = None,
    no_fill_down: Names | None = None,
    where: str | Iterable[str] | None = None,
    date_format: str | None = None,
    lookup: Path | None = None,
    lookup_key: str | int | None = None,
    lookup_label: str | int | None = None,
    drop_column: Names | None = None,
    bins: int | None = None,
    sep: str | None = None,
    encoding: str | None = None,
    header: bool | None = None,
    sheet: str | None = None,
    node_local: bool = False,
    keep_empty: bool = False,
    fold_case: bool = False,
    strategy: str | None = None,
    redistribute_at: int | None = None,
    group_size: int | None = None,
    balance: str | None = None,
    textbook: bool = False,
    form: str | None = None,
    rule_ranks: int | None = None,
    memory: str | int | None = None,
    scratch: Path | None = None,
    max_results: int | None = None,
    checkpoint: Path | None = None,
    ranks: int | None = None,
    comm: Any = None,
    progress: bool = False,
) -> Result:
    """Mine frequent itemsets and association rules, exactly.

        Each keyword is the command line's option of the same name (see `parallel-arm --help`). One
        that repeats there takes a list here, and None means the default.

        Args:
            baskets: A path, a glob or a list of paths; an iterable of iterables of items; a pandas,
                Polars or Arrow frame; or a one-hot NumPy or SciPy matrix.
    {options}
            ranks: Run on this many local MPI ranks.
            comm: An mpi4py communicator. The call is then collective, data in memory is this rank's
                own share, and every rank gets the whole result.
            progress: Show a bar on standard error, once the call has taken a second.

        Raises:
            InputError: The data or an option is wrong. This is a `ValueError`.
            LimitError: The job is past `memory` or `max_results`, or the disk is full.
    """
    given = {k: v for k, v in locals().items() if k in OPTIONS}
    given["no_rules"] = no_rules or (itemsets is not None and rules is None)
    if comm is None and ranks is not None and (count := parse_count(ranks, "ranks")) > 1:
        from parallel_arm.api.local_ranks import mine_on_local_ranks

        source, options = input_of(baskets), Options.of(**given)
        return _with_warnings(mine_on_local_ranks(source, options, count, progress))
    with joining(comm, progress) as (everyone, show):
        if comm is not None and ranks is not None:
            raise InputError("give ranks or comm, not both.")
        source, options = agreed(everyone, baskets, given, OPTIONS)
        keep = Keep.for_result(options, everywhere=True)
        outcome = execute(source, options, everyone, keep, show)
        is_root = everyone.is_root
    result = Result.of(outcome, options)
    return _with_warnings(result) if is_root else result


mine.__doc__ = (mine.__doc__ or "").format(
    options="\n".join(f"        {name}: {option.help}" for name, option in OPTIONS.items())
)


def _with_warnings(result: Result) -> Result:
    for note in result.stats["input"]["notes"]:
        warnings.warn(note, stacklevel=3)
    return result
