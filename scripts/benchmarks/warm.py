"""Time a Python miner in a warm process of its own, from data in memory to results in memory."""

import csv
import json
import resource
import subprocess
import sys
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from statistics import median
from typing import Any, NamedTuple

TIMEOUT = 60
_MOST_MEMORY = 16 << 30


class Case(NamedTuple):
    path: str
    min_count: int
    target: str = "all"
    """Or closed, maximal or rules."""
    confidence: float = 0.8
    one_consequent: bool = True
    form: str = "lists"
    """Or frame, for a long one."""


def ours(data: Any, case: Case, total: int) -> int:
    import parallel_arm

    mine = partial(parallel_arm.mine, data, min_count=case.min_count)
    if case.target != "rules":
        return int(mine(target=case.target, no_rules=True).itemsets.num_rows)
    most = 1 if case.one_consequent else None
    result = mine(confidence=case.confidence, max_consequent=most, no_itemsets=True)
    return int(result.rules.num_rows)


def pyfim(algorithm: str, data: Any, case: Case, total: int) -> int:
    """Its rules always have one consequent."""
    import fim

    rules = {"conf": 100 * case.confidence, "mode": "o", "zmin": 2, "report": "aScl"}
    options = rules if case.target == "rules" else {}
    target = "s" if case.target == "all" else case.target[0]
    return len(getattr(fim, algorithm)(_as_lists(data), target, supp=-case.min_count, **options))


def rusket(data: Any, case: Case, total: int) -> int:
    import rusket

    sets = rusket.eclat(rusket.from_transactions(data), (case.min_count - 0.5) / total)
    return len(rusket.association_rules(sets, total, min_threshold=case.confidence))


def mlxtend(data: Any, case: Case, total: int) -> int:
    import pandas as pd
    from mlxtend.frequent_patterns import association_rules, fpgrowth
    from mlxtend.preprocessing import TransactionEncoder

    encoder = TransactionEncoder()
    frame = pd.DataFrame(encoder.fit_transform(_as_lists(data)), columns=encoder.columns_)
    sets = fpgrowth(frame, (case.min_count - 0.5) / total, use_colnames=True)
    return len(association_rules(sets, total, min_threshold=case.confidence))


MINERS: dict[str, Callable[[Any, Case, int], int]] = {
    "parallel_arm": ours,
    "fim.eclat": partial(pyfim, "eclat"),
    "fim.fpgrowth": partial(pyfim, "fpgrowth"),
    "rusket": rusket,
    "mlxtend": mlxtend,
}


def timed_warm(miner: str, case: Case) -> float | None:
    """Return a miner's seconds, or None if it fails or takes more than `TIMEOUT` in all."""
    command = [sys.executable, __file__, miner, json.dumps(case)]
    try:
        done = subprocess.run(command, capture_output=True, check=True, timeout=TIMEOUT)
    except subprocess.SubprocessError:
        return None
    return float(done.stdout.splitlines()[-1])


def timed_pyfim(case: Case) -> float | None:
    """Return the seconds of pyfim's faster algorithm."""
    times = (timed_warm(f"fim.{name}", case) for name in ("eclat", "fpgrowth"))
    return min(filter(None, times), default=None)


def _as_lists(data: Any) -> Any:
    return data if isinstance(data, list) else data.groupby("order")["item"].agg(list).tolist()


def _shaped(baskets: list[list[str]], form: str) -> Any:
    if form == "lists":
        return baskets
    import pandas as pd

    pairs = [(order, item) for order, basket in enumerate(baskets) for item in basket]
    return pd.DataFrame(pairs, columns=["order", "item"])


def _measure(miner: str, case: Case) -> float:
    """Return the median of up to nine runs, after one on a few baskets."""
    resource.setrlimit(resource.RLIMIT_DATA, (_MOST_MEMORY, _MOST_MEMORY))
    lines = Path(case.path).read_text().splitlines()
    cells = csv.reader(lines) if case.path.endswith(".csv") else map(str.split, lines)
    baskets = [[sys.intern(item.strip()) for item in basket] for basket in cells]
    few = [["a", "b"], ["a", "b", "c"]] * 9
    MINERS[miner](_shaped(few, case.form), case._replace(min_count=2), len(few))
    data, times = _shaped(baskets, case.form), list[float]()
    while len(times) < 9 and sum(times) < 3:
        began = time.perf_counter()
        MINERS[miner](data, case, len(baskets))
        times.append(time.perf_counter() - began)
    return median(times)


if __name__ == "__main__":
    print(_measure(sys.argv[1], Case(*json.loads(sys.argv[2]))))
