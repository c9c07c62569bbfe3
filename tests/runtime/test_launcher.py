"""However processes are started, they make one job or are refused. None mines alone by mistake."""

import ctypes.util
import json
import os
import re
import shutil
import sys

import pytest
import support
from support import FIVE_ROWS

from parallel_arm.runtime import launcher

MINE = sys.executable, "-m", "parallel_arm", str(FIVE_ROWS)
ALONE_UNDER_PMI = {"PMI_SIZE": "1", "PMI_RANK": "0"}


def ranks_of_one_job(folder, words, env=None):
    done = support.execute([*words, *MINE, "--stats", folder / "stats.json"], env, timeout=60)
    assert done.returncode == 0, done.stderr
    assert done.stdout.count("75 frequent") == 1, done.stdout
    return json.loads((folder / "stats.json").read_text())["ranks"]


def assert_refused(words, env):
    done = support.execute([*words, *MINE], env, timeout=60)
    assert (done.returncode, done.stdout) == (2, ""), done.stderr
    assert "do not match" in done.stderr
    return done.stderr


@pytest.fixture
def hydra():
    path = shutil.which("mpiexec.hydra", path=os.path.dirname(sys.executable))
    return path or pytest.skip("there is no Hydra; install the extra 'mpich'")


@pytest.fixture
def open_mpi():
    """Return the words that start two ranks, their settings, and the choice of library."""
    mpiexec, library = shutil.which("mpiexec.openmpi"), ctypes.util.find_library("mpi")
    if not (mpiexec and library):
        pytest.skip("Open MPI is not installed as Debian's openmpi-bin")
    local = {"OMPI_MCA_btl": "self,vader", "OMPI_MCA_oob_tcp_if_include": "lo"}
    words = [mpiexec, "--allow-run-as-root", "--oversubscribe", "-n", "2"]
    return words, local, {"MPI4PY_LIBMPI": library}


@pytest.mark.parametrize("ranks", [1, 2])
def test_hydra_with_a_port(tmp_path, hydra, ranks):
    assert ranks_of_one_job(tmp_path, [hydra, "-pmi-port", "-n", str(ranks)]) == ranks


def test_hydra_with_a_port_and_another_library(hydra, open_mpi):
    _, local, library = open_mpi
    assert_refused([hydra, "-pmi-port", "-n", "2"], local | library)


def test_open_mpi_with_an_inherited_size(tmp_path, open_mpi):
    words, local, library = open_mpi
    assert ranks_of_one_job(tmp_path, words, ALONE_UNDER_PMI | local | library) == 2


def test_open_mpi_with_an_inherited_size_and_another_library(hydra, open_mpi):
    words, local, _ = open_mpi
    assert_refused(words, ALONE_UNDER_PMI | local)


@pytest.mark.parametrize(
    "told",
    [
        {"PALS_RANKID": "1"},
        {"PALS_RANKID": "1", "PMI_SIZE": "1"},
        {"PALS_RANKID": "0"},
        {"ALPS_APP_PE": "1", "SLURM_STEP_NUM_TASKS": "1"},
        {"PMI_RANK": "1", "PMI_SIZE": "1"},
        {"PMI_RANK": "0", "PMI_SIZE": "2", "PMI_FD": "99"},
        {"SLURM_PROCID": "0", "SLURM_STEP_NUM_TASKS": "2", **ALONE_UNDER_PMI},
    ],
    ids=str,
)
def test_a_launcher_that_mpi_does_not_hear_is_refused_with_a_way_out(tmp_path, hydra, told):
    (advice,) = re.findall("`(env .*)`", assert_refused([], told))
    assert ranks_of_one_job(tmp_path, advice.split(), told) == 1


@pytest.mark.parametrize(
    "told",
    [
        {},
        {"SLURM_PROCID": "0", "SLURM_NTASKS": "8"},
        {"SLURM_PROCID": "0", "SLURM_STEP_NUM_TASKS": "1", "PMIX_RANK": "0"},
        {"OMPI_COMM_WORLD_RANK": "0", "OMPI_COMM_WORLD_SIZE": "1", "PMIX_RANK": "0"},
        ALONE_UNDER_PMI,
        {"PALS_RANKID": "0", "SLURM_PROCID": "0", "SLURM_STEP_NUM_TASKS": "1", **ALONE_UNDER_PMI},
        {"ALPS_APP_PE": "0", "SLURM_PROCID": "0", "SLURM_STEP_NUM_TASKS": "1"},
    ],
    ids=str,
)
def test_a_lone_process_starts_no_mpi(told):
    program = (
        "import sys, parallel_arm.runtime.comm as c; print(c.world().size, 'mpi4py' in sys.modules)"
    )
    assert support.execute([sys.executable, "-c", program], told).stdout == "1 False\n"


def test_an_inherited_rank_does_not_make_every_process_speak(monkeypatch):
    told = {"OMPI_COMM_WORLD_RANK": "1", "OMPI_COMM_WORLD_SIZE": "2", **ALONE_UNDER_PMI}
    monkeypatch.setattr(os, "environ", told)
    assert (launcher.launched_rank(), launcher.launched_ranks()) == (1, 2)


def test_local_ranks_keep_the_allocations_memory_but_not_its_nodes(hydra, monkeypatch):
    memory = {"SLURM_MEM_PER_NODE": "900", "SLURM_MEM_PER_CPU": "90", "SLURM_CPUS_ON_NODE": "4"}
    nodes = {"SLURM_NODELIST": "n[1-2]", "PBS_NODEFILE": "nodes", "HYDRA_BOOTSTRAP": "slurm"}
    monkeypatch.setattr(os, "environ", memory | nodes)
    _, environment = launcher.local_command(2, "parallel_arm", [])
    assert memory.items() <= environment.items()
    assert not nodes.keys() & environment.keys()
