"""Run the tests in `mpi/` under mpiexec, and the kernels' tests with bounds checks."""

import ctypes.util
import os
import shutil
import sys

import pytest
import support

from parallel_arm.runtime.native.levels import CPU_LEVELS


def run_on_ranks(launcher, tmp_path, **environment):
    # Each rank needs a folder of its own, which the shell names after its process.
    pytest_command = (
        f'exec "$0" -m pytest -q --only-mpi -p no:cacheprovider --basetemp {tmp_path}/$$ tests/mpi'
    )
    done = support.execute(
        [*launcher, "sh", "-c", pytest_command, sys.executable],
        env={"PARALLEL_ARM_TEST_FAILURES": str(tmp_path), **environment},
        cwd=support.ROOT,
        timeout=300,
    )
    failures = "\n".join(path.read_text() for path in tmp_path.glob("*.failure"))
    assert done.returncode == 0, failures or done.stdout + done.stderr
    assert " passed" in done.stdout


@pytest.mark.parametrize("ranks", [2, 3, 4])
def test_on_ranks(ranks, tmp_path):
    run_on_ranks(support.launcher(ranks), tmp_path)


def test_on_open_mpi(tmp_path):
    mpiexec, library = shutil.which("mpiexec.openmpi"), ctypes.util.find_library("mpi")
    if not (mpiexec and library):
        pytest.skip("Open MPI is not installed as Debian's openmpi-bin")
    root = ["--allow-run-as-root"] * (os.geteuid() == 0)
    local = ["--mca", "btl", "self,vader", "--mca", "oob_tcp_if_include", "lo"]
    launcher = [mpiexec, *root, *local, "--oversubscribe", "-n", "2"]
    run_on_ranks(launcher, tmp_path, MPI4PY_LIBMPI=library)


def test_kernels_as_plain_python():
    done = support.execute(
        [sys.executable, "-m", "pytest", "-q", "-x", "-p", "no:cacheprovider", "tests/ttree",
         "tests/api/test_cases.py::test_itemsets",
         "tests/api/test_cases.py::test_two_rows_of_two_labels",
         "-k", "not count_as_their_copies or scaled-closed"],  # the others are slow, and alike
        env={"PARALLEL_ARM_KERNELS": "python"},
        cwd=support.ROOT,
    )  # fmt: skip
    assert done.returncode == 0, done.stdout[-5000:]


def test_with_bounds_checks_on_the_baseline():
    files = [
        "tests/strategies/test_against_oracle.py",
        "tests/readers/test_tokenizer.py",
        "tests/writers",
    ]
    done = support.execute(
        [sys.executable, "-m", "pytest", "-q", "-x", "-p", "no:cacheprovider", *files],
        env={"PARALLEL_ARM_KERNELS": "checked", "PARALLEL_ARM_CPU": CPU_LEVELS[0].name},
        cwd=support.ROOT,
        timeout=600,
    )
    assert done.returncode == 0, done.stdout[-5000:]
