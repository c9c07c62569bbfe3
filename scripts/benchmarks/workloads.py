"""The benchmark's workloads, and their data."""

import gzip
import os
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

from benchmarks.synthetic import AWKWARD


class Workload(NamedTuple):
    group: str
    data: str
    min_count: int
    target: str = "all"
    """Or closed, maximal, or rules: those of 80% with one consequent."""
    to_file: bool = False
    """Otherwise every line is still formatted, and written to /dev/null."""
    seed: int = 1
    to_parquet: bool = False
    """Encode Parquet in place of text, also for /dev/null. The peers still format text."""


WORKLOADS = [
    Workload("paper", "T10.I2.D2016K", 2016, to_file=True),
    Workload("paper", "T15.I4.D1456K", 1456, to_file=True),
    Workload("paper", "T20.I6.D1140K", 1140, to_file=True),
    Workload("deep", "T20.I6.D1140K", 300),
    Workload("deep", "T40.I10.D100K", 200),
    Workload("dense", "chess", 639),
    Workload("dense", "connect", 27023),
    Workload("dense", "mushroom", 41),
    Workload("dense", "accidents-head", 500),
    Workload("long-tail", "retail", 3),
    Workload("long-tail", "BMS-WebView-2", 5),
    Workload("long-tail", "journey", 5),
    Workload("long-tail", "journey", 2, "closed"),
    Workload("tall", "census", 75000),
    Workload("tall", "census", 50000),
    Workload("tall", "census", 30000, "closed"),
    Workload("tall", "census", 12000, "closed"),
    Workload("tall", "census", 30000, "maximal"),
    Workload("tall", "census", 15000, "maximal"),
    Workload("awkward", "retail+10x2000", 10, "closed"),
    Workload("awkward", "zipf+2x4000", 2, "maximal"),
    Workload("awkward", "10x500-columns", 1, "closed"),
    Workload("small", "retail", 88),
    Workload("small", "chess", 2237),
    Workload("rules", "T20.I6.D1140K", 1140, "rules", to_file=True),
    Workload("rules", "chess", 1598, "rules", to_file=True),
    Workload("rules", "chess", 1400, "rules"),
    Workload("rules", "census", 110000, "rules"),
    Workload("parquet", "chess", 1400, "rules", to_parquet=True),
    Workload("parquet", "census", 110000, "rules", to_parquet=True),
    Workload("closed", "connect", 6756, "closed"),
    Workload("closed", "chess", 799, "closed", to_file=True),
    Workload("closed", "accidents-head", 500, "closed"),
    Workload("maximal", "connect", 6756, "maximal"),
    Workload("maximal", "chess", 799, "maximal"),
    Workload("maximal", "accidents-head", 500, "maximal"),
    # Other shapes, seeds and thresholds.
    Workload("other", "T10.I4.D500K", 2500, to_file=True, seed=7),
    Workload("other", "T10.I4.D500K", 250, to_file=True, seed=7),
    Workload("other", "T10.I4.D500K", 250, "rules", to_file=True, seed=7),
    Workload("other", "T10.I4.D500K", 20, to_file=True, seed=7),
    Workload("other", "T10.I4.D500K", 20, "rules", to_file=True, seed=7),
    Workload("other", "T10.I2.D2016K", 50, seed=11),
    Workload("other", "T15.I4.D1456K", 7280, to_file=True, seed=9),
    Workload("other", "T15.I4.D1456K", 150, seed=9),
    Workload("other", "T25.I10.D500K", 1250, to_file=True, seed=8),
    Workload("other", "T25.I10.D500K", 2500, "rules", to_file=True, seed=8),
    Workload("other", "accidents-head", 400),
    Workload("other", "connect", 60000),
    Workload("other", "online-retail", 45),
    Workload("other", "retail", 2, "closed"),
    Workload("other", "BMS-WebView-2", 2, "closed"),
    Workload("other", "connect", 3378, "closed"),
    Workload("other", "retail", 2, "maximal"),
    Workload("other", "chess", 900, "maximal"),
]


def data_file(name: str, seed: int, folder: Path) -> Path | None:
    """Generate or unpack a data set. Return None for a public one that is not at hand."""
    path = folder / f"{name}-{seed}.dat"
    packed = Path(os.environ.get("PARALLEL_ARM_DATA", ""), "fimi", f"{name}.dat.gz")
    if not path.exists():
        if ".D" in name:
            command = [sys.executable, "-m", "parallel_arm", "generate", name, str(path)]
            subprocess.run([*command, "--seed", str(seed)], check=True, capture_output=True)
        elif name in AWKWARD:
            base, lines = AWKWARD[name]
            if start := data_file(base, seed, folder) if base else Path(os.devnull):
                path.write_bytes(start.read_bytes() + lines(seed))
        elif packed.exists():
            # LCM 3 would drop a last line that has no newline.
            path.write_bytes(gzip.decompress(packed.read_bytes()).rstrip() + b"\n")
    return path if path.exists() else None
