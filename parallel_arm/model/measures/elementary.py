"""The logarithm and the exponential, with the same bits on every CPU.

Those of NumPy and of the C library choose their code by the CPU, and differ in the last place.
These use only the four operations, which IEEE 754 defines exactly.
"""

import math

import numpy as np

from parallel_arm.runtime.kernels import inline

_LN2_HIGH, _LN2_LOW = 0.6931471803691238, 1.9082149292705877e-10
"""The first has so few bits that its product with an exponent is exact."""
_BITS_OF_ROOT_HALF = 0x3FE6A09E667F3BCD
_LOG_SERIES = tuple(2 / odd for odd in range(21, 1, -2))
_EXP_SERIES = tuple(1 / math.factorial(number) for number in range(13, 1, -1))
_UNDERFLOW = -746.0


@inline
def _two_to(exponent: int) -> float:
    return float(np.int64(exponent + 1023 << 52).view(np.float64))


@inline
def _polynomial(coefficients: tuple[float, ...], x: float) -> float:
    """Take an even number of coefficients, the highest first. In pairs, their chain is shorter."""
    total = coefficients[0] * x + coefficients[1]
    for at in range(2, len(coefficients), 2):
        total = total * (x * x) + (coefficients[at] * x + coefficients[at + 1])
    return total


@inline
def log(x: float) -> float:
    """Take a positive, normal number. Near 1, log(1 + f) is 2 artanh(f / (2 + f))."""
    exponent = int(np.float64(x).view(np.int64)) - _BITS_OF_ROOT_HALF >> 52
    f = x * _two_to(-exponent) - 1
    s = f / (2 + f)
    series = _polynomial(_LOG_SERIES, s * s) * (s * s)
    return exponent * _LN2_HIGH + (f - (s * (f - series) - exponent * _LN2_LOW))


@inline
def exp(x: float) -> float:
    """Take a number below 709."""
    if x < _UNDERFLOW:
        return 0.0
    exponent = int(np.rint(x / _LN2_HIGH))
    rest = x - exponent * _LN2_HIGH - exponent * _LN2_LOW
    series = _polynomial(_EXP_SERIES, rest) * rest
    half = exponent >> 1  # the whole power may be too small for a normal number
    return (1 + (rest + rest * series)) * _two_to(half) * _two_to(exponent - half)
