import os
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

import pytest
import support


def pytest_sessionstart(session):
    """Rebuild a checkout's edited kernels now, and not within some test's time limit."""
    builder = "parallel_arm.runtime.native.builder"
    if find_spec(builder) and not session.config.getoption("only_mpi", False):
        subprocess.run([sys.executable, "-m", builder], check=True)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item, call):
    """A failure on one rank would leave the others waiting, so note it and end the job."""
    report = yield
    if report.failed and "PARALLEL_ARM_TEST_FAILURES" in os.environ:
        world = sys.modules["mpi4py.MPI"].COMM_WORLD
        folder = Path(os.environ["PARALLEL_ARM_TEST_FAILURES"])
        (folder / f"rank-{world.rank}.failure").write_text(report.longreprtext)
        world.Abort(1)
    return report


@pytest.fixture(scope="session")
def quest(tmp_path_factory):
    """Return a file of 20,000 synthetic baskets."""
    path = tmp_path_factory.mktemp("quest") / "quest.dat"
    support.run("generate", "T12.I5.D20K", path, "--items", 300, "--patterns", 200)
    return path


@pytest.fixture
def world():
    from mpi4py import MPI

    return MPI.COMM_WORLD


@pytest.fixture
def shared(world, tmp_path):
    """A folder that all ranks of an MPI test know."""
    return world.bcast(tmp_path)
