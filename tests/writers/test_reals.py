"""Reals in text are rounded as Python rounds them, and no measure depends on the CPU."""

import math
import sys
from decimal import Decimal

import numpy as np
import support

from parallel_arm.model.labels import Strings
from parallel_arm.model.transactions import Rows
from parallel_arm.runtime.native.levels import CPU_LEVELS
from parallel_arm.writers.lines import LineFormatter


def written(values, short=False):
    rows = Rows(np.arange(len(values) + 1, dtype=np.int32), np.zeros(len(values), np.int32))
    marks, text = ["", "", "\n", "", "inf"], bytearray()
    formatter = LineFormatter(Strings.of([" "]), marks, np.zeros(2, np.uint8), short)
    formatter.format([rows], np.empty(0, np.int32), np.array(values), text.extend)
    return text.decode().split()


def test_reals_have_the_15_digits_that_python_gives():
    rng = np.random.default_rng(0)
    edges = [float(f"{m}e{e}") for e in range(-323, 308) for m in ("1", "9.999999999999995")]
    edges += [2.0**exponent for exponent in range(-1074, 1024)]
    ties = [float(10 * whole + 5) for whole in rng.integers(10**14, 9 * 10**14, 500).tolist()]
    values = [
        *edges, *np.nextafter(edges, 0), *np.nextafter(edges, np.inf), *ties, sys.float_info.max,
        *rng.integers(1, 0x7FF << 52, 20_000).view(np.float64),
        *rng.integers(1, 1 << 52, 1000).view(np.float64),
        *rng.integers(-(10**6), 10**6, 20_000) / rng.integers(1, 10**6, 20_000),
        *rng.integers(1, 1 << 20, 5000) / 2.0 ** rng.integers(1, 40, 5000),
    ]  # fmt: skip
    pairs = zip(values, written(values), strict=True)
    assert not [(x, text) for x, text in pairs if Decimal(text) != Decimal(f"{x:.15g}")][:5]


def test_confidences_in_text_have_the_6_decimals_that_python_gives():
    shares = [count / total for total in (128, 640, 3200) for count in range(total + 1)]
    shares += [count / 2_000_000 for count in range(1000)]
    assert written(shares, short=True) == [f"{share:.6f}" for share in shares]


_MEASURING = """
import hashlib
import numpy as np
from parallel_arm.model.measures.fisher import change_p
from parallel_arm.model.measures import MEASURES, Counts

rng, n = np.random.default_rng(0), 5000
a, c = rng.integers(1, n // 2, (2, 200_000))
both = np.minimum(rng.hypergeometric(a, n - a, c) + rng.integers(0, 40, a.size), np.minimum(a, c))
values = {name: measure.formula(Counts(both, a, c, n)) for name, measure in MEASURES.items()}
for name, column in {**values, "change_p": change_p(both, a, both, c)}.items():
    print(name, hashlib.sha256(column).hexdigest())
"""


def test_no_measure_depends_on_the_cpu():
    """NumPy, the kernels and the C library are each told to take their plainest code."""
    plain = {
        "NPY_DISABLE_CPU_FEATURES": " ".join(np._core._multiarray_umath.__cpu_dispatch__),
        "PARALLEL_ARM_CPU": CPU_LEVELS[0].name,
        "GLIBC_TUNABLES": "glibc.cpu.hwcaps=-FMA,-FMA4,-AVX2,-AVX",
    }
    here, there = (support.execute([sys.executable, "-c", _MEASURING], env) for env in ({}, plain))
    assert "fisher_p" in here.stdout, here.stderr
    assert here.stdout.splitlines() == there.stdout.splitlines()


def test_log_and_exp_are_within_a_unit_of_the_last_place():
    from parallel_arm.model.measures.elementary import exp, log

    rng = np.random.default_rng(0)
    for x in [1.0, *np.exp(rng.uniform(-40, 200, 2000)), *rng.uniform(0.5, 2, 2000)]:
        assert abs(log(x) - float(Decimal(x).ln())) <= math.ulp(log(x))
    for x in [0.0, *rng.uniform(-750, 1, 2000), *rng.uniform(-1, 1, 2000)]:
        assert abs(exp(x) - float(Decimal(x).exp())) <= math.ulp(exp(x))
