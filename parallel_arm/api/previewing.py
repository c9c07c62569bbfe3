"""`preview()`: what `mine()` would give at falling supports."""

import warnings
from typing import Any

import pyarrow as pa

from parallel_arm.api.calls import agreed, joining
from parallel_arm.model.options import PREVIEW_OPTIONS
from parallel_arm.model.thresholds import PREVIEW_SECONDS, parse_seconds
from parallel_arm.pipeline.preview import Preview, Step
from parallel_arm.pipeline.run import Run

_REALS = ("support", "seconds")


def preview(
    baskets: Any, *, seconds: float = PREVIEW_SECONDS, comm: Any = None, progress: bool = False,
    **options: Any,
) -> pa.Table:  # fmt: skip
    """Return a row for each support that can be tried within some seconds after the reading.

    A row has the exact numbers of `itemsets` and `rules`, and their cost. The keywords are those
    of `mine()`, but for the supports, the rankings and the files.
    """
    steps: list[Step] = []
    with joining(comm, progress) as (everyone, show):
        limit = parse_seconds(seconds)
        source, checked = agreed(everyone, baskets, options, PREVIEW_OPTIONS, seconds=limit)
        with Run(everyone, checked, show) as run:
            trial = Preview(run, source)
            ending = trial.run(limit, steps.append)
        steps = everyone.bcast(steps)
    for note in [*trial.notes, *([ending] if ending and not steps else [])]:
        warnings.warn(note, stacklevel=2)
    schema = pa.schema((n, pa.float64() if n in _REALS else pa.int64()) for n in Step._fields)
    # On dense data, there can be more itemsets and bytes than 64 bits count.
    fitting = [step._asdict() for step in steps if max(step.itemsets, step.file_bytes) < 1 << 63]
    return pa.Table.from_pylist(fitting, schema).replace_schema_metadata({"ending": ending or ""})
