"""Kernels: written for numba, but run without it.

They are compiled when the package is built, and `native` loads that machine code. In return a
kernel keeps to four rules:

- its annotations are its one signature: `int`, `bool`, `float`, a flat array type from this
  module, a `Callback`, or a `NamedTuple` of these. It returns an `int` or nothing;
- it allocates nothing. The caller brings the buffers, and a `Callback` empties a full one;
- it uses no negative indices;
- a loop whose time can grow faster than its input calls `machine.pulse`.

All integers are 64-bit words that wrap round. An element is widened when it is read.

With `PARALLEL_ARM_KERNELS=python`, kernels run as plain Python.
"""

from parallel_arm.runtime.kernels.calling import F64, I32, I64, U8, Callback, helper, inline, kernel

__all__ = ["F64", "I32", "I64", "U8", "Callback", "helper", "inline", "kernel"]
