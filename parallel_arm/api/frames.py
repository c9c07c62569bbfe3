"""Results as pandas frames. pandas is not a dependency, so it is imported only on demand."""

from typing import Any

import numpy as np
import pyarrow as pa

from parallel_arm.errors import InputError
from parallel_arm.model.measures import MEASURES
from parallel_arm.model.options.parsing import choice
from parallel_arm.results.rule_tables import counts_of

_MLXTEND_MEASURES = (
    "support confidence lift representativity leverage conviction zhangs_metric jaccard certainty "
    "kulczynski"
)


def to_pandas(table: pa.Table) -> Any:
    """Lists become tuples, which can be merged and grouped on."""
    import pandas as pd

    return pd.DataFrame(
        {
            name: _series(column, tuple) if pa.types.is_list(column.type) else column.to_pandas()
            for name, column in zip(table.column_names, table.columns, strict=True)
        }
    )


def to_mlxtend(itemsets: pa.Table, rules: pa.Table, transactions: int | None) -> tuple[Any, Any]:
    import pandas as pd

    counts = counts_of(rules, transactions)
    if itemsets.num_rows and not transactions:
        raise InputError("text does not say how many transactions there were. Save as .parquet.")
    support = itemsets["count"].to_numpy() / counts.n

    def measure(name: str) -> Any:
        if name == "representativity":
            return np.ones(rules.num_rows)
        return MEASURES[choice(MEASURES, name, "measure")].or_nan(counts)

    columns = {
        "antecedents": _series(rules["antecedent"], frozenset),
        "consequents": _series(rules["consequent"], frozenset),
        "antecedent support": counts.a / counts.n,
        "consequent support": counts.c / counts.n,
        **{name: measure(name) for name in _MLXTEND_MEASURES.split()},
    }
    sets = {"support": support, "itemsets": _series(itemsets["items"], frozenset)}
    return pd.DataFrame(sets), pd.DataFrame(columns)


def _series(lists: pa.ChunkedArray, kind: type) -> Any:
    import pandas as pd

    return pd.Series(list(map(kind, lists.to_pylist())), dtype=object)
