"""Choose between rows, bit matrices and merged rows, by the CPU cycles that each would take."""

from typing import Any

import numpy as np

from parallel_arm.model import tuning
from parallel_arm.model.parameters import SearchParameters
from parallel_arm.model.transactions import Rows
from parallel_arm.runtime.arrays import offsets_of
from parallel_arm.runtime.kernels import I32, helper, inline


@inline
def _by_rows(items: Any, pairs: Any) -> Any:
    return tuning.ROW_ITEM * items + tuning.ROW_PAIR * pairs


@inline
def _by_bits(candidates: Any, columns: Any) -> Any:
    return candidates * (tuning.CANDIDATE + columns // tuning.COLUMNS_A_CYCLE)


@inline
def vector_cycles(candidates: int, words: int) -> int:
    """Return what a node costs that counts its candidates in a matrix of some width."""
    return tuning.NODE + (candidates + 1) * (tuning.CANDIDATE + words // tuning.WORDS_A_CYCLE)


@inline
def node_by_bits(members: int, params: SearchParameters) -> int:
    """Return what a typical node below a group would cost in a matrix. Most are barely frequent."""
    guards = (params.target.guards + params.target.maximal) * members // 4
    return vector_cycles(2 + guards, params.min_count // tuning.TYPICAL_COLUMNS_A_WORD)


@inline
def conversion_cycles(members: int, count: int, words: int) -> int:
    """Return what it costs to turn a group's matrix into merged rows."""
    return tuning.CONVERSION + (members + 63 >> 6) * (
        tuning.TRANSPOSED_WORD * words + tuning.MERGED_ROW * count
    )


@inline
def node_by_merging(rows: int) -> int:
    """A node selects, counts and merges its rows."""
    return 2 * tuning.MERGED_ROW * rows


@inline
def table_cycles(bits: int, planes: int, rows: int) -> int:
    return planes * ((1 << bits) + tuning.TABLE_ROW * rows)


@helper
def pays_to_squeeze(tail: int, stride: int, squeezed: int) -> bool:
    """Say whether a group should copy its rows, with only its own columns."""
    saved = (stride - squeezed) * (tail - tuning.SQUEEZE_DELAY)
    return tail >= tuning.SQUEEZED_MEMBERS and saved >= tuning.SQUEEZE_PASSES * stride


@inline
def group_suits_bits(
    members: int, tail: int, rows: Rows, columns: int, pairs: int, params: SearchParameters
) -> bool:
    """Judge a group by the rows that hold its members, their columns, and the pairs in them."""
    height, items = rows.offsets.size - 1, rows.items.size
    if params.target.guards:  # members meet all others, and not just earlier ones
        # Only a matrix sheds the items of a long basket, which would survive at every node.
        has_long_rows = params.prunes and tuning.LONG_ROWS * pairs > members * max(
            members, 8 * height
        )
        by_rows = _by_rows(items, 2 * pairs * tail // members)
        return has_long_rows or _by_bits(tail * members, columns) < by_rows
    return _by_bits(tail * tail // 2, columns) < _by_rows(items, pairs)


def tree_suits_rows(
    counts: I32, transactions: int, pairs_in_rows: int, params: SearchParameters
) -> bool:
    """Judge pass 3 of all branches from the items' counts, as if the items were independent."""
    shares = counts / transactions
    partners = np.searchsorted(-shares, -params.min_count / counts, "right")
    tail = np.minimum(partners, np.arange(counts.size))
    members, met = (partners, 1.0) if params.target.guards else (tail, 0.5)
    row_length = offsets_of(shares, float)
    items = counts * row_length[members]
    by_rows = (
        _by_rows(items, items * row_length[tail] * met).sum() + tuning.COPIED_PAIR * pairs_in_rows
    )
    by_bits = (_by_bits(tail * members * met, counts) + members * (counts / 8)).sum()
    return bool(by_rows < tuning.MATRIX_OVERHEAD * by_bits)
