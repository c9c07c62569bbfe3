"""Run a benchmark: benchmark.py NAME ARGUMENT..., where each name has its own --help."""

import sys
from importlib import import_module

NAMES = (
    "peers", "grid", "strategies", "api", "reading", "growth", "phases", "scaling", "finding",
    "plot", "report",
)  # fmt: skip

if __name__ == "__main__":
    if len(sys.argv) < 2 or sys.argv[1] not in NAMES:
        sys.exit(f"{__doc__}\nThe names are {', '.join(NAMES)}.")
    name = sys.argv.pop(1)
    sys.argv[0] += f" {name}"
    import_module(f"benchmarks.{name}").main()
