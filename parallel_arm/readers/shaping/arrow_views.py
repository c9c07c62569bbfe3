"""Pass arrays between NumPy and Arrow. Arrow's own ways import pandas, which is slow."""

from typing import Any

import numpy as np
import pyarrow as pa

from parallel_arm.model.labels import Strings


def as_arrow(labels: Strings) -> pa.Array:
    """View labels that follow one another in their text."""
    offsets = np.append(labels.starts, labels.ends[-1])
    return pa.StringArray.from_buffers(labels.starts.size, *map(pa.py_buffer, (offsets, labels[0])))


def as_numpy(array: pa.Array, dtype: Any) -> Any:
    return np.frombuffer(array.buffers()[1], dtype)[array.offset :][: len(array)]


def marks(array: pa.Array) -> Any:
    return as_numpy(array.cast(pa.uint8()), bool)
