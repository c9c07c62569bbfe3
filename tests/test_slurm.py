"""The shipped job scripts, on the private Slurm that `.ci/with-slurm` starts."""

import csv
import json
import os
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
