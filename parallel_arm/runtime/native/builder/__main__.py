"""Bring the checkout's libraries up to date: for this CPU or, with `--wheel FOLDER`, for all."""

import argparse
import os
import sys

from parallel_arm.errors import ArmError


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--wheel", metavar="FOLDER", help="where to copy every level's library")
    wheel = parser.parse_args().wheel
    # What a user has set for their own numba code must not shape ours.
    for name in [name for name in os.environ if name.startswith("NUMBA_")]:
        del os.environ[name]
    if wheel or os.environ.get("PARALLEL_ARM_KERNELS") == "python":
        os.environ["PARALLEL_ARM_KERNELS"] = ""
    os.environ["OPENBLAS_NUM_THREADS"] = "1"  # a process with threads cannot fork safely
    try:
        from parallel_arm.runtime.native.builder.build import build

        build(wheel)
    except ModuleNotFoundError as error:
        sys.exit(
            f"{error.name} is not installed. Run `pip install --editable .` in the checkout, or "
            "leave its folder to use a parallel-arm that is installed."
        )
    except (ArmError, OSError) as error:
        sys.exit(str(error))


main()
