"""Time mine() in a warm process, from lists or a data frame to rules, beside its Python peers.

Each miner runs in a process of its own, and parallel_arm on one rank. Peers that are not
installed, and public data that PARALLEL_ARM_DATA lacks, are skipped.
"""

import argparse
import csv
import importlib.util
import json
import os
import resource
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path
from statistics import median
from typing import Any, NamedTuple

from benchmarks.workloads import data_file


class Case(NamedTuple):
    data: str
    min_count: int
    confidence: float | None
    """None stops at the itemsets."""


CASES = [
    Case("groceries", 10, 0.5),
    Case("online-retail", 130, 0.8),
    Case("T10.I4.D1000K", 1000, 0.8),
    Case("retail", 88, None),
    Case("chess", 2237, None),
]
_TIMEOUT, _MOST_MEMORY = 40, 16 << 30


def ours(data: Any, case: Case, total: int) -> int:
    import parallel_arm

    rules = case.confidence is not None
    result = parallel_arm.mine(
        data, min_count=case.min_count, confidence=case.confidence, no_rules=not rules
    )
    return int((result.rules if rules else result.itemsets).num_rows)


def pyfim(data: Any, case: Case, total: int) -> int:
    """Its rules have one consequent, so it has less to do."""
    import fim

    if case.confidence is None:
        return len(fim.eclat(_as_lists(data), supp=-case.min_count))
    options = {"conf": 100 * case.confidence, "mode": "o", "zmin": 2, "report": "aScl"}
    return len(fim.fpgrowth(_as_lists(data), "r", supp=-case.min_count, **options))


def rusket(data: Any, case: Case, total: int) -> int:
    import rusket

    sets = rusket.eclat(rusket.from_transactions(data), (case.min_count - 0.5) / total)
    if case.confidence is None:
        return len(sets)
    return len(rusket.association_rules(sets, total, min_threshold=case.confidence))


def mlxtend(data: Any, case: Case, total: int) -> int:
    import pandas as pd
    from mlxtend.frequent_patterns import association_rules, fpgrowth
    from mlxtend.preprocessing import TransactionEncoder

    encoder = TransactionEncoder()
    frame = pd.DataFrame(encoder.fit_transform(_as_lists(data)), columns=encoder.columns_)
    sets = fpgrowth(frame, (case.min_count - 0.5) / total, use_colnames=True)
    if case.confidence is None:
        return len(sets)
    return len(association_rules(sets, total, min_threshold=case.confidence))


MINERS: dict[str, Callable[[Any, Case, int], int]] = {
    "parallel_arm": ours,
    "fim": pyfim,
    "rusket": rusket,
    "mlxtend": mlxtend,
}


def _as_lists(data: Any) -> Any:
    return data if isinstance(data, list) else data.groupby("order")["item"].agg(list).tolist()


def _source(name: str, folder: Path) -> Path | None:
    if name != "groceries":
        return data_file(name, 1, folder)
    path = Path(os.environ.get("PARALLEL_ARM_DATA", ""), "wild", "groceries.csv")
    return path if path.exists() else None


def measure(miner: str, case: Case, path: Path, form: str) -> None:
    """Print the median seconds of up to five runs, and the number of results."""
    import pandas as pd

    resource.setrlimit(resource.RLIMIT_DATA, (_MOST_MEMORY, _MOST_MEMORY))
    lines = path.read_text().splitlines()
    cells = csv.reader(lines) if path.suffix == ".csv" else map(str.split, lines)
    baskets = [[sys.intern(item.strip()) for item in basket] for basket in cells]

    def shaped(rows: list[list[str]]) -> Any:
        if form == "lists":
            return rows
        pairs = [(order, item) for order, basket in enumerate(rows) for item in basket]
        return pd.DataFrame(pairs, columns=["order", "item"])

    MINERS[miner](shaped([["a", "b"], ["a", "b", "c"]] * 9), case._replace(min_count=2), 18)
    data, times = shaped(baskets), list[float]()
    while len(times) < 5 and sum(times) < 4:
        began = time.perf_counter()
        results = MINERS[miner](data, case, len(baskets))
        times.append(time.perf_counter() - began)
    print(json.dumps([median(times), results]))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="where the data goes")
    parser.add_argument("--miners", nargs="+", choices=MINERS, default=list(MINERS))
    parser.add_argument("--child", nargs=4, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.child:
        miner, number, name, form = options.child
        return measure(miner, CASES[int(number)], Path(name), form)

    options.folder.mkdir(parents=True, exist_ok=True)
    miners = [name for name in options.miners if importlib.util.find_spec(name)]
    print(f"| Data | Count | From | To | {' | '.join(miners)} |\n|{'---|' * (4 + len(miners))}")
    for number, case in enumerate(CASES):
        path = _source(case.data, options.folder)
        for form in ("lists", "frame")[: 2 if case.confidence else 1] if path else ():
            cells, first = [], None
            for miner in miners:
                child = ["--child", miner, str(number), str(path), form]
                try:
                    done = subprocess.run(
                        [sys.executable, __file__, options.folder, *child],
                        capture_output=True, check=True, timeout=_TIMEOUT,
                    )  # fmt: skip
                except subprocess.SubprocessError as error:
                    late = isinstance(error, subprocess.TimeoutExpired)
                    cells.append(f"over {_TIMEOUT} s" if late else "failed")
                    continue
                seconds, results = json.loads(done.stdout.splitlines()[-1])
                ratio = f", **{seconds / first:.1f}x**" if first else ""
                cells.append(f"{seconds:.3f} s ({results:,}){ratio}")
                first = first or seconds
            goal = "rules" if case.confidence else "itemsets"
            print(
                f"| {case.data} | {case.min_count:,} | {form} | {goal} | {' | '.join(cells)} |",
                flush=True,
            )


if __name__ == "__main__":
    main()
