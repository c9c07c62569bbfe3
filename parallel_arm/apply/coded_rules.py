"""A table of rules, with numbers in place of its labels."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from parallel_arm.errors import InputError
from parallel_arm.model.items import label_order
from parallel_arm.model.transactions import Rows
from parallel_arm.results.rule_tables import dictionary_of
from parallel_arm.runtime.arrays import offsets_of

_ITEM_MASK = (1 << 31) - 1


class CodedRules(NamedTuple):
    """Items are numbered in label order, and every row is ascending."""

    labels: list[str]
    values: pa.Array
    """The labels as the table has them, which may be as integers."""
    antecedents: Rows
    consequents: Rows
    itemsets: Rows
    """Both sides together."""

    @classmethod
    def of(cls, table: pa.Table) -> "CodedRules":
        sides = table["antecedent"], table["consequent"]
        sizes = [pc.list_value_length(side).to_numpy() for side in sides]
        chunks = [chunk for side in sides for chunk in pc.list_flatten(side).chunks]
        coded = dictionary_of(pa.chunked_array(chunks, sides[0].type.value_type))
        if coded.null_count or not all(size.all() for size in sizes):
            raise InputError("a rule has an empty side or a missing item.")
        order = label_order(coded.dictionary.cast(pa.string()).to_pylist())
        values = coded.dictionary.take(order)

        # A key holds the rule, the item and the side, so that one sort orders them all.
        starts = np.arange(table.num_rows) << 32
        keys = np.concatenate([np.repeat(starts | side, sizes[side]) for side in (0, 1)])
        keys |= np.argsort(order)[coded.indices.to_numpy()] << 1
        keys.sort()
        if (twice := np.flatnonzero(np.diff(keys >> 1) == 0)).size:
            raise InputError(f"a rule holds {values[keys[twice[0]] >> 1 & _ITEM_MASK]} twice.")
        numbers, is_right = (keys >> 1 & _ITEM_MASK).astype(np.int32), (keys & 1).astype(bool)
        return cls(
            values.cast(pa.string()).to_pylist(),
            values,
            Rows(offsets_of(sizes[0], np.int32), numbers[~is_right]),
            Rows(offsets_of(sizes[1], np.int32), numbers[is_right]),
            Rows(offsets_of(sizes[0] + sizes[1], np.int32), numbers),
        )
