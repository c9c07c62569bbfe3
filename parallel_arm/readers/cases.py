"""Point out labels that differ only in letter case."""

import numpy as np

from parallel_arm.labels import Spans

_LABELS_COMPARED = 100_000


def case_note(labels: Spans) -> list[str]:
    """Return a note on the first few such labels, if the most frequent ones include any."""
    if not (labels.text >= ord("A")).any():
        return []
    names = labels.take(np.s_[:_LABELS_COMPARED]).strings()
    folded = list(map(str.casefold, names))
    first = dict(zip(reversed(folded), reversed(names), strict=True))
    if len(first) == len(names):
        return []
    pairs = [
        (first[key], name) for key, name in zip(folded, names, strict=True) if first[key] != name
    ]
    return [
        f"{len(pairs):,} label(s) differ from another only in case, such as {pairs[0][0]!r} and "
        f"{pairs[0][1]!r}. They are separate items; --fold-case merges them."
    ]
