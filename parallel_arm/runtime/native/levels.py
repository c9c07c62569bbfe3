"""The kinds of CPU that kernels are built for, and the best one that a CPU can run."""

import ctypes
import os
from collections.abc import Set
from typing import NamedTuple


class CpuLevel(NamedTuple):
    name: str
    needs: Set[str] = frozenset()
    """The features that a CPU must have."""
    model: str = ""
    """The CPU whose instructions LLVM may use, with those of the `extensions`."""
    tuning: str = ""
    """The CPU that LLVM's choices among them are to suit."""
    extensions: tuple[str, ...] = ()


IS_X86 = os.uname().machine == "x86_64"

_V2 = {"sse3", "ssse3", "sse4.1", "sse4.2", "popcnt", "cx16", "sahf"}
_V3 = _V2 | {"avx", "avx2", "fma", "f16c", "bmi", "bmi2", "lzcnt", "movbe", "ymm-saved"}
_V4 = _V3 | {"avx512f", "avx512dq", "avx512cd", "avx512bw", "avx512vl", "zmm-saved", "fast-pext"}
_ICE_LAKE = ("avx512vbmi", "avx512vbmi2", "avx512vpopcntdq")

CPU_LEVELS = [
    CpuLevel("x86-64-v2", _V2, "x86-64-v2", "x86-64-v2"),
    CpuLevel("x86-64-v3-nopext", _V3, "x86-64-v3", "znver2"),
    CpuLevel("x86-64-v3", _V3 | {"fast-pext"}, "x86-64-v3", "znver3"),
    CpuLevel("x86-64-v4", _V4, "x86-64-v4", "skylake-avx512"),
    CpuLevel("x86-64-v4-vpopcnt", _V4 | {*_ICE_LAKE}, "x86-64-v4", "znver4", _ICE_LAKE),
] if IS_X86 else [CpuLevel(os.uname().machine)]  # fmt: skip
"""From the baseline up. Each needs all that the one before it does."""

_EAX, _EBX, _ECX, _EDX = range(4)
_EXTENDED = 0x8000_0000
_FEATURE_BITS = {
    (1, _ECX): {
        "sse3": 0, "ssse3": 9, "fma": 12, "cx16": 13, "sse4.1": 19, "sse4.2": 20, "movbe": 22,
        "popcnt": 23, "osxsave": 27, "avx": 28, "f16c": 29,
    },
    (7, _EBX): {
        "bmi": 3, "avx2": 5, "bmi2": 8, "avx512f": 16, "avx512dq": 17, "avx512cd": 28,
        "avx512bw": 30, "avx512vl": 31,
    },
    (7, _ECX): {"avx512vbmi": 1, "avx512vbmi2": 6, "avx512vpopcntdq": 14},
    (_EXTENDED + 1, _ECX): {"sahf": 0, "lzcnt": 5},
}  # fmt: skip
"""Where `cpuid` tells each feature: its leaf and register, and the bit."""
_SAVED_STATE = {"ymm-saved": 0b110, "zmm-saved": 0b1110_0110}
"""The bits of XCR0 by which the system promises to save those registers."""
_ZEN_3 = 0x19


def features(cpu: ctypes.CDLL) -> set[str]:
    """Ask this CPU what it has, through the library `cpu.so`.

    `/proc/cpuinfo` would not do. It can interrupt every core of a node, and it describes the
    host of an emulator or of valgrind.
    """
    if not IS_X86:
        return set()

    def cpuid(leaf: int) -> list[int]:
        registers = (ctypes.c_uint32 * 4)()
        cpu.cpuid(ctypes.c_uint32(leaf), registers)
        return list(registers)

    found = set()
    for (leaf, register), bits in _FEATURE_BITS.items():
        if leaf <= cpuid(leaf & _EXTENDED)[_EAX]:
            word = cpuid(leaf)[register]
            found |= {name for name, bit in bits.items() if word >> bit & 1}
    saved = cpu.xcr0() if "osxsave" in found else 0
    found |= {name for name, mask in _SAVED_STATE.items() if saved & mask == mask}
    # Before Zen 3, AMD and Hygon run `pext` in slow microcode.
    signature, vendor = cpuid(1)[_EAX], cpuid(0)[_EBX].to_bytes(4, "little")
    family = (signature >> 8 & 0xF) + (signature >> 20 & 0xFF)
    if "bmi2" in found and not (vendor in (b"Auth", b"Hygo") and family < _ZEN_3):
        found.add("fast-pext")
    return found
