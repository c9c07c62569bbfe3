"""The job scripts and interactive use, on the private Slurm that `.ci/with-slurm` starts."""

import csv
import ctypes.util
import json
import os
import shlex
import shutil
import subprocess
import sys
import time

import pytest
import support

pytestmark = pytest.mark.skipif(
    "PARALLEL_ARM_TEST_SLURM" not in os.environ,
    reason="there is no test Slurm; as root, run .ci/with-slurm scripts/test",
)
SLURM = support.ROOT / "slurm"
SITE = {"PARALLEL_ARM_PYTHON": sys.executable, "PARALLEL_ARM_CHECKOUT": str(support.ROOT)}


def slurm(*words, folder=None, **environment):
    done = support.execute(list(map(str, words)), {**SITE, **environment}, cwd=folder)
    assert done.returncode == 0, done.stderr
    return done.stdout.strip()


def submit(folder, *words, **environment):
    return slurm(
        "sbatch", "--parsable", "--nodes=2", "--output=log", *words, folder=folder, **environment
    )


def field(job, name):
    return slurm("squeue", "--noheader", "--states=all", f"--jobs={job}", f"--Format={name}")


def finish(job, folder):
    support.wait_until(lambda: field(job, "State") in ("COMPLETED", "FAILED"), 120)
    assert field(job, "State") == "COMPLETED", (folder / "log").read_text()


def failure(job, folder):
    """Return the log of a job that must fail without being requeued."""
    support.wait_until(
        lambda: field(job, "State") in ("COMPLETED", "FAILED") or field(job, "RestartCnt") != "0"
    )
    assert (field(job, "State"), field(job, "RestartCnt")) == ("FAILED", "0")
    return (folder / "log").read_text()


def submit_stand_in(folder, body, *options, arguments=(), **environment):
    """Submit mine.sbatch with a shell script in the miner's place. `$saved` is its checkpoint."""
    script = folder / "stand-in"
    script.write_text(f'#!/bin/bash\nsaved=$4\nmkdir -p "$saved"\n{body}\n')
    script.chmod(0o755)
    words = "--nodes=1", *options, SLURM / "mine.sbatch", *arguments
    return submit(folder, *words, PARALLEL_ARM_PYTHON=str(script), **environment)


@pytest.fixture(scope="module", autouse=True)
def short_job(tmp_path_factory):
    """Start a job with the shortest limit that Slurm has. It waits while the other tests run."""
    folder = tmp_path_factory.mktemp("short")
    body = """
        trap 'echo $SECONDS >"$saved/unit-1-2-0-1-a.zip"; kill $!; exit 75' USR1
        sleep 100 & wait
        sleep 1  # the signal may reach `sleep` first
    """
    yield submit_stand_in(folder, body, "--time=1:00"), folder
    slurm("scancel", "--me")


def test_a_job_over_two_nodes(tmp_path, quest):
    (tmp_path / "setup.sh").write_text("echo modules loaded")
    arguments = quest, "--support", "0.6%", "--stats", "stats.json", "--rules"
    job = submit(
        tmp_path,
        "--ntasks=4",
        SLURM / "mine.sbatch",
        *arguments,
        "a b.csv",
        PARALLEL_ARM_SETUP="./setup.sh",
    )
    finish(job, tmp_path)
    assert field(job, "NodeList") == "n[1-2]"
    assert json.loads((tmp_path / "stats.json").read_text())["ranks"] == 4
    assert "modules loaded" in (tmp_path / "log").read_text()
    support.run(*arguments, "alone.csv", cwd=tmp_path)
    assert (tmp_path / "a b.csv").read_bytes() == (tmp_path / "alone.csv").read_bytes()
    assert not list(tmp_path.glob("checkpoint-*"))


def test_each_node_unpacks_its_own_copy_of_a_staged_environment(tmp_path):
    (python := tmp_path / "env/bin/python").parent.mkdir(parents=True)
    notes = 'echo $SLURMD_NODENAME $(stat -c %a "${0%/env/*}") "$0" >>ran'
    python.write_text(f'#!/bin/sh\n{notes}\nexec {sys.executable} "$@"\n')
    python.chmod(0o755)
    local = os.environ["PARALLEL_ARM_TEST_LOCAL"]
    words = "--ntasks=4", "--ntasks-per-node=2", SLURM / "mine.sbatch", support.FIVE_ROWS
    settings = {"PARALLEL_ARM_STAGE": str(tmp_path / "env.tar"), "TMPDIR": local}
    assert "cannot unpack" in failure(submit(tmp_path, *words, **settings), tmp_path)
    shutil.make_archive(tmp_path / "env", "tar", tmp_path / "env")
    finish(submit(tmp_path, *words, **settings), tmp_path)
    assert "on 4 rank" in (tmp_path / "log").read_text()
    ran = sorted(line.split() for line in (tmp_path / "ran").read_text().splitlines())
    assert [node for node, *_ in ran] == ["n1", "n1", "n2", "n2"]
    assert all(mode == "700" and path.startswith(local) for _, mode, path in ran)
    assert os.listdir(f"{local}-n1") == os.listdir(f"{local}-n2") == []


def test_signal_requeue_resume(tmp_path):
    data = support.dense_file(tmp_path / "in.dat")
    arguments = data, "--min-count", 300, "--min-length", 7, "--stats", "stats.json", "--itemsets"
    job = submit(tmp_path, SLURM / "mine.sbatch", "--strategy", "count", *arguments, "sets.txt")
    support.wait_until(lambda: list(tmp_path.glob("checkpoint-*/unit-*.zip")))
    slurm("scancel", "--signal=USR1", job)
    support.wait_until(lambda: field(job, "State") == "PENDING")
    assert not (tmp_path / "sets.txt").exists()
    time.sleep(3)  # a node refuses the job in the second in which it was revoked
    slurm("scontrol", "update", f"JobId={job}", "StartTime=now")  # a requeued job is held a while
    finish(job, tmp_path)
    assert json.loads((tmp_path / "stats.json").read_text())["resumed_branches"] > 0
    support.run(*arguments, "alone.txt", cwd=tmp_path)
    assert (tmp_path / "sets.txt").read_bytes() == (tmp_path / "alone.txt").read_bytes() != b""


@pytest.mark.parametrize("named", ["", "saved"])
def test_only_the_stopped_task_of_an_array_is_requeued(tmp_path, named):
    body = """
        touch "$saved/unit-1-2-0-1-$SLURM_ARRAY_TASK_ID.zip"
        [ "$SLURM_ARRAY_TASK_ID" = 1 ] && exit
        until [ -e go ]; do sleep 0.1; done
        exit 75
    """
    array = submit_stand_in(tmp_path, body, "--array=1-2", PARALLEL_ARM_CHECKPOINT=named)
    finish(f"{array}_1", tmp_path)
    (tmp_path / "go").touch()
    support.wait_until(lambda: field(f"{array}_2", "RestartCnt") == "1")
    assert (field(f"{array}_1", "State"), field(f"{array}_1", "RestartCnt")) == ("COMPLETED", "0")
    kept = sorted(path.parent.name for path in tmp_path.glob("*/unit-*.zip"))
    assert kept == (["saved_1", "saved_2"] if named else [f"checkpoint-{array}_2"])


def test_a_job_that_a_task_of_an_array_submitted_requeues_itself(tmp_path):
    inherited = {"SLURM_ARRAY_JOB_ID": "9999", "SLURM_ARRAY_TASK_ID": "3"}
    job = submit_stand_in(tmp_path, 'touch "$saved/a.zip"; exit 75', **inherited)
    support.wait_until(lambda: field(job, "RestartCnt") == "1", 20)


def test_a_job_that_saves_nothing_new_stops_and_says_why(tmp_path):
    (tmp_path / "saved").mkdir()
    (tmp_path / "saved" / "unit-1-2-0-1-a.zip").touch()
    (tmp_path / "saved" / "unit-2-3-0-2-a.zip").touch()
    body = """
        cd saved
        mv unit-2-3-0-2-a.zip unit-2-3-0-2-b.zip  # the same half of a branch, mined again
        touch lock unit-2-3-1-2-b.zip.draft
        exit 75
    """
    job = submit_stand_in(tmp_path, body, arguments=["--checkpoint", "saved"])
    log = failure(job, tmp_path)
    assert "saved nothing new" in log and "longer --time" in log
    assert "PARALLEL_ARM_CHECKPOINT=saved" in log


def test_a_job_that_has_used_up_its_requeues_says_so(tmp_path):
    job = submit_stand_in(tmp_path, 'touch "$saved/a.zip"; exit 75', PARALLEL_ARM_RESTARTS="0")
    assert "PARALLEL_ARM_RESTARTS allows" in failure(job, tmp_path)


@pytest.mark.parametrize("named", ["", "saved"])
def test_a_checkpoint_of_another_job_with_the_same_id_is_kept(tmp_path, named):
    job = submit_stand_in(tmp_path, "", "--hold", PARALLEL_ARM_CHECKPOINT=named)
    (other := tmp_path / f"checkpoint-{job}").mkdir()
    (other / ".made-by-job").touch()
    slurm("scontrol", "release", job)
    finish(job, tmp_path)
    assert other.exists()


MINE = shlex.join([sys.executable, "-m", "parallel_arm", str(support.FIVE_ROWS), "--stats"])
CALL = shlex.join([
    sys.executable, "-c",
    "import sys, parallel_arm; parallel_arm.mine(sys.argv[1], ranks=2, stats=sys.argv[2])",
    str(support.FIVE_ROWS),
])  # fmt: skip


def ranks_used(folder):
    return {path.stem: json.loads(path.read_text())["ranks"] for path in folder.glob("*.json")}


def on_a_terminal(folder, command, *typed):
    """Run a command on a terminal, type some lines, and return its exit code and the screen."""
    words = "script", "--quiet", "--flush", "--return", "--command", command, "screen"
    with subprocess.Popen(
        words, cwd=folder, stdin=subprocess.PIPE, stdout=subprocess.DEVNULL, bufsize=0
    ) as process:
        try:
            process.stdin.write("".join(f"{line}\n" for line in typed).encode())
            process.wait(support.TIMEOUT)
        finally:
            process.kill()
    return process.returncode, (folder / "screen").read_text(errors="replace")


@pytest.mark.parametrize(
    "allocation",
    [
        "sbatch --nodes=2 --output=screen --wrap",
        "srun --ntasks=1 --cpus-per-task=4 sh -c",
        "srun --ntasks=1 --cpus-per-task=4 --mpi=pmi2 sh -c",
    ],
)
def test_ranks_are_local_inside_an_allocation(tmp_path, allocation):
    # Each rank notes how many ranks are on its node.
    (tmp_path / "sitecustomize.py").write_text(
        "import os\nif 'MPI_LOCALNRANKS' in os.environ:\n"
        "    open('local', 'a').write(os.environ['MPI_LOCALNRANKS'])"
    )
    script = (
        f"export PYTHONPATH={tmp_path}:$PYTHONPATH; "
        f"timeout 20 {MINE} a.json --ranks 2 && timeout 20 {CALL} b.json; touch ended"
    )
    slurm(*allocation.split(), script, folder=tmp_path)
    support.wait_until((tmp_path / "ended").exists)
    assert ranks_used(tmp_path) == {"a": 2, "b": 2}
    assert set((tmp_path / "local").read_text()) == {"2"}


def test_open_mpis_ranks_are_local_inside_an_allocation(tmp_path):
    mpiexec, library = shutil.which("mpiexec.openmpi"), ctypes.util.find_library("mpi")
    if not (mpiexec and library):
        pytest.skip("Open MPI is not installed as Debian's openmpi-bin")
    (tmp_path / "mpiexec").write_text(
        f"#!/bin/sh\nexec {mpiexec} --allow-run-as-root --mca btl self,vader "
        '--mca oob_tcp_if_include lo --display-map "$@"'
    )
    (tmp_path / "mpiexec").chmod(0o755)
    context = {"MPI4PY_LIBMPI": library, "PATH": f"{tmp_path}:{os.environ['PATH']}"}
    finish(submit(tmp_path, "--wrap", f"timeout 20 {MINE} a.json --ranks 2", **context), tmp_path)
    assert ranks_used(tmp_path) == {"a": 2}
    assert (tmp_path / "log").read_text().count("Data for node") == 1


# salloc hands over the terminal after it has forked. A bash that is up by then stops for good.
IN_FOREGROUND = """sh -c 'until ps -o stat= -p $$ | grep -q +; do sleep 0.05; done; exec "$@"' sh"""


@pytest.mark.parametrize(
    "shell",
    [
        "srun -n4 --pty",
        "srun -n2 --mpi=pmi2 --pty",
        pytest.param(f"salloc --nodes=2 -n4 {IN_FOREGROUND}", id="salloc"),
    ],
)
def test_in_an_interactive_shell(tmp_path, shell):
    lines = [
        f"{MINE} alone.json",
        f"{MINE} local.json --ranks 2",
        f"{support.launcher(2)[0]} -launcher fork -rmk user -n 2 {MINE} mpiexec.json",
        f"srun --overlap -n2 --mpi=pmi2 {MINE} step.json",
        f"srun --overlap -n2 --mpi=none {MINE} mismatched.json",
    ]
    typed = "; ".join(f"timeout 25 {line} </dev/null" for line in lines)
    _, screen = on_a_terminal(tmp_path, f"{shell} bash --norc", f"{typed}; exit")
    assert ranks_used(tmp_path) == {"alone": 1, "local": 2, "mpiexec": 2, "step": 2}, screen
    assert "do not match" in screen


def test_a_batch_script_that_a_step_submitted_is_no_part_of_that_step(tmp_path):
    inherited = {"SLURM_STEP_NUM_TASKS": "4", "PMI_SIZE": "4", "PMI_RANK": "0", "PMI_FD": "11"}
    script = f"{MINE} alone.json && timeout 20 {MINE} local.json --ranks 2; exit"
    finish(submit(tmp_path, "--wrap", script, **inherited), tmp_path)
    assert ranks_used(tmp_path) == {"alone": 1, "local": 2}


@pytest.mark.parametrize("step", ["srun -n2", "srun -n2 --pty", "srun -n2 --pty timeout 30"])
def test_a_step_that_mpi_does_not_hear_is_refused(tmp_path, step):
    code, screen = on_a_terminal(tmp_path, f"{step} {MINE} a.json")
    assert code == 2 and screen.count("do not match") == 1, screen
    assert not ranks_used(tmp_path)


TRIAL = "--scale", 0.003, "--support", "1%", "--data", "T10.I2", "--repeats", 1


def ranks_in(folder):
    return [
        row["ranks"] for row in csv.DictReader((folder / "results.csv").read_text().splitlines())
    ]


def test_a_sweep_in_one_allocation(tmp_path):
    finish(submit(tmp_path, SLURM / "sweep.sbatch", "speedup", "out", *TRIAL), tmp_path)
    assert ranks_in(tmp_path / "out") == ["1", "2"]


def test_a_sweep_of_separate_jobs(tmp_path):
    script = support.ROOT / "scripts" / "experiment.py"
    slurm(sys.executable, script, "speedup", tmp_path, "--launcher", "sbatch", "--ranks", 2, *TRIAL)
    assert ranks_in(tmp_path) == ["2"]


def test_a_short_job_works_for_most_of_its_time(short_job):
    job, folder = short_job
    support.wait_until(lambda: field(job, "RestartCnt") != "0", 70)
    (unit,) = folder.glob("checkpoint-*/unit-*.zip")
    assert 35 < int(unit.read_text()) < 58
