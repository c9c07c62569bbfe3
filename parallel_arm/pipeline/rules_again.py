"""Make new rules from saved itemsets, without the transactions."""

from collections.abc import Iterator
from itertools import chain

import numpy as np

from parallel_arm.errors import InputError
from parallel_arm.global_tree.from_sets import first_gap, tree_of_sets
from parallel_arm.global_tree.merge import listed
from parallel_arm.global_tree.shared_index import build_shared_index, check_index
from parallel_arm.model.items import Items
from parallel_arm.model.labels import Strings, Vocabulary
from parallel_arm.model.options import Options, Query
from parallel_arm.model.thresholds import MOST_TRANSACTIONS
from parallel_arm.pipeline import item_patterns
from parallel_arm.pipeline.first_pass import Size, check_items
from parallel_arm.pipeline.output.delivery import Delivery
from parallel_arm.pipeline.output.outcome import Keep, Outcome
from parallel_arm.pipeline.run import Run
from parallel_arm.pipeline.search import Found
from parallel_arm.results import selection
from parallel_arm.results.saved_sets import SavedSets
from parallel_arm.runtime.arrays import offsets_of
from parallel_arm.runtime.comm import Comm
from parallel_arm.runtime.meter import Progress
from parallel_arm.ttree.listing.itemsets import Itemsets
from parallel_arm.ttree.storage.index import Index
from parallel_arm.writers.about import deciding, origin_of

_ADVICE = "Mine again without --target, --top, --containing and --min-length, or with --rules."


def rules_again(
    path: str,
    transactions: int | None,
    options: Options,
    comm: Comm,
    keep: Keep,
    progress: Progress,
) -> Outcome:
    """Write the rules of a file's itemsets. This is collective, and each rank reads a part."""
    with Run(comm, options, progress) as run:
        run.open(options.outputs._asdict(), saved=path)
        context = run.context
        context.meter.switch("read")
        sets = SavedSets(context, path)
        saved = sets.head
        total, least = _check(comm, path, sets, transactions, options)
        min_count = (saved.stats or {}).get("min_count", least)
        if (query := options.query).support or query.min_count:
            selection.check_count(path, query.least_count(total), saved.stats, least)
            min_count = query.least_count(total)
        if saved.stats and query.max_length:
            selection.check_bounds(path, query, ["max_length"], saved.stats)
        if is_folded := bool(saved.about["input"].get("fold_case")):
            query = query.folded()
        items = sets.number_items(total)
        vocabulary = Vocabulary()
        vocabulary.intern(Strings.of(items.labels))
        counts = np.append(0, items.counts)
        if item_patterns.has_patterns(query):
            query, _ = item_patterns.expand(Comm(), query, vocabulary.labels(), counts, 1)
        check_items(query, vocabulary, counts)

        check_index(context, 1 + comm.sum(sets.size), comm.node_ranks)  # before they are sorted
        index = build_shared_index(tree_of_sets(context, sets, total))
        own = _first_gap(sets, index)
        if names := next(filter(None, comm.allgather(sorted(items.labels[i] for i in own))), None):
            raise InputError(
                f"{path} lacks a subset of {names}, or has a wrong count for one. Rules need them "
                f"all. {_ADVICE}"
            )
        results = listed(context, _stretches(comm, sets, items, query, min_count))
        del sets  # to leave the rules their room
        old = saved.stats or {}
        found = Found(items, min_count, results, results, {"strategy": None}, known_index=index)
        known = old.get("input", {})
        size = Size(total, known.get("items", len(items.labels)), known.get("elements", 0), 0, 0)
        outcome = Outcome(items, vocabulary.labels())
        described = {
            "description": f"{path} (saved itemsets)",
            "notes": [],
            "fold_case": is_folded,
            "options": deciding(options),
            "origin": origin_of(saved.about, "itemsets", path),
        }
        Delivery(run, query, keep).deliver(found, size, described, outcome)
        return outcome


def _check(
    comm: Comm, path: str, sets: SavedSets, transactions: int | None, options: Options
) -> tuple[int, int]:
    """Refuse a file that is known to lack what rules need. This is collective.

    Return the number of transactions, and the least count.
    """
    saved = sets.head
    query = saved.about["query"]
    condensed = query.get("target") in ("closed", "maximal")
    if condensed or query.keys() & {"top", "containing", "min_length"}:
        raise InputError(
            f"{path} holds a selection of the itemsets, but rules need them all. {_ADVICE}"
        )
    if options.query.significant and not saved.stats:
        raise InputError(
            f"--significant needs the number of distinct items, which {path} lacks. Use Parquet."
        )
    parts = list(chain(*comm.allgather(sets.extremes)))
    _, most, implied = max(parts, key=lambda part: part[1], default=(0, 0, saved.transactions))
    total = implied or transactions or int(not parts)
    if not total:
        raise InputError(
            f"{path} does not say how many transactions there were. Add --transactions N, or save "
            "the itemsets as .parquet, .csv or .jsonl."
        )
    if transactions not in (None, total):
        raise InputError(f"{path} was mined from {total:,} transactions, not {transactions:,}.")
    least = min((part[0] for part in parts), default=total)
    if parts and not 1 <= least <= most <= total <= MOST_TRANSACTIONS:
        raise InputError(
            f"{path} has counts from {least:,} to {most:,}, of {total:,} transactions."
        )
    return total, least


def _first_gap(sets: SavedSets, index: Index) -> list[int]:
    """Return the items of a set that lacks a subset, if this rank has one."""
    for part in sets:
        if (row := first_gap(part, index)) >= 0:
            return list(part.rows.cut(row, row + 1).items.tolist())
    return []


def _stretches(
    comm: Comm, sets: SavedSets, items: Items, query: Query, min_count: int
) -> Iterator[tuple[int, Itemsets]]:
    """Yield the sets that the query asks for, a part at a time. This is collective."""
    is_wanted = items.marks(query.containing)
    for place, part in enumerate(sets, comm.exscan(len(sets.extremes))[0]):
        (offsets, held), counts = part
        lengths, wanted = np.diff(offsets), np.diff(offsets_of(is_wanted[held])[offsets])
        fits = (lengths >= query.min_length) & (lengths <= (query.max_length or np.inf))
        fits &= (counts >= min_count) & (wanted == len(query.containing))
        yield place, part.take(np.flatnonzero(fits))
