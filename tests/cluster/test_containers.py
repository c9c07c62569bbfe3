"""Jobs as containers run them: a small /dev/shm, PID namespaces, and SIGKILL."""

import os
import signal
import subprocess
import sys

import pytest
import support

pytestmark = pytest.mark.skipif(os.geteuid() != 0, reason="only root can make namespaces")


def with_shm(size, words, then=":"):
    script = f'mount -t tmpfs -o size={size} none /dev/shm; "$@"; code=$?; {then}; exit $code'
    return ["unshare", "--mount", "sh", "-c", script, "sh", *map(str, words)]


def test_the_main_job_in_docker_s_64_mb(tmp_path):
    def rules(printed):
        return [line for line in printed.splitlines() if "->" in line or line.startswith("Rules:")]

    done = support.execute(with_shm("64m", [support.ROOT / "scripts/run"]), timeout=300)
    assert done.returncode == 0 and "MPI needs" not in done.stderr, done.stderr
    assert "count on 32 rank" in done.stdout
    assert rules(done.stdout) == rules(support.run().stdout) and len(rules(done.stdout)) > 20


def test_queues_shrink_to_fit_and_carry_the_same_bytes(tmp_path, quest):
    query = quest, "--support", "1%", "--strategy", "data", "--rules", "-"
    done = support.execute(with_shm("3m", support.command(*query, ranks=6)))
    assert done.returncode == 0 and done.stdout == support.run(*query).stdout != ""


def with_only_writable(folder, words):
    script = """
        for other in / /tmp /var/tmp; do mount --rbind $other $other; done; mount --bind "$0" "$0"
        for other in / /tmp /var/tmp; do mount -o remount,bind,ro $other; done
        cd /; unset TMPDIR; exec "$@"
    """
    return ["unshare", "--mount", "sh", "-ec", script, folder, *map(str, words)]


@pytest.mark.parametrize("ranks", [1, 2])
def test_a_job_needs_no_writable_folder_but_its_output_s(tmp_path, ranks):
    job = support.command(support.FIVE_ROWS, "--rules", tmp_path / "rules.txt", ranks=ranks)
    done = support.execute(with_only_writable(tmp_path, job))
    assert done.returncode == 0, done.stderr
    expected = support.run(support.FIVE_ROWS, "--rules", "-").stdout
    assert (tmp_path / "rules.txt").read_text() == expected


def test_one_that_must_spill_there_says_what_to_do(tmp_path):
    data = support.write_baskets(tmp_path / "in.dat", [range(14)])
    job = data, "--rules", tmp_path / "rules.txt", "--sort-by", "lift", "--memory", "130M"
    done = support.execute(with_only_writable(tmp_path, support.command(*job)))
    assert done.returncode == 3 and "with --scratch" in done.stderr, done.stderr


def test_a_full_dev_shm_is_named():
    done = support.execute(with_shm("64k", support.command(support.FIVE_ROWS, ranks=2)))
    assert "--shm-size" in done.stderr


def test_crowded_ranks_in_pid_namespaces_touch_no_other_file(tmp_path, quest):
    """Seen from another namespace, a rank's process id is that of some other process."""
    (precious := tmp_path / "precious").write_text(text := "not ours\n" * 1000)
    holding = (
        f"import sys; files = [open('{precious}', 'r+') for _ in range(200)]; print(); input()"
    )
    query = quest, "--support", "1%", "--rules"
    with subprocess.Popen(
        [sys.executable, "-uc", holding], stdin=subprocess.PIPE, stdout=subprocess.PIPE
    ) as other:
        other.stdout.readline()
        program = f"import os, parallel_arm.cli as cli; os.getpid = lambda: {other.pid}; cli.run()"
        crowded = "taskset", "-c", str(min(os.sched_getaffinity(0))), *support.launcher(3)
        done = support.execute([*crowded, sys.executable, "-c", program, *query, tmp_path / "out"])
        other.kill()
    assert precious.read_text() == text
    assert done.returncode == 0, done.stderr
    assert (tmp_path / "out").read_text() == support.run(*query, "-").stdout


def test_a_job_that_fails_as_it_starts_leaves_nothing():
    program = (
        "import os, parallel_arm.cli.runner as runner, parallel_arm.cli as cli\n"
        "if os.environ['PMI_RANK'] == '1': runner.relaunch = lambda *given: bytes(1 << 60)\n"
        "cli.run()"
    )
    words = [*support.launcher(2), sys.executable, "-c", program]
    done = support.execute(with_shm("1g", words, then="echo left: $(ls /dev/shm)"))
    assert done.returncode == 3 and done.stdout.endswith("left:\n")


def test_nor_does_a_process_that_mpi_takes_to_be_alone():
    words = with_shm("1g", support.command(), then="echo left: $(ls /dev/shm)")
    done = support.execute(words, {"PALS_RANKID": "1"})
    assert (done.returncode, done.stdout) == (2, "left:\n")


@pytest.mark.parametrize("drafts", ["nameless", "named"])
def test_a_killed_job_leaves_nothing(tmp_path, drafts):
    data = support.write_baskets(tmp_path / "in.dat", [range(19)])
    (scratch := tmp_path / "scratch").mkdir()
    program = "import os; os.O_TMPFILE = 0; " * (drafts == "named")
    program += "from parallel_arm.cli import run; run()"
    arguments = data, "--itemsets", tmp_path / "sets.xlsx", "--scratch", scratch
    words = [*support.launcher(2), sys.executable, "-c", program, *arguments]
    with subprocess.Popen(
        with_shm("1g", words, then="echo left: $(ls /dev/shm)"),
        stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, text=True,
    ) as job:  # fmt: skip
        support.wait_until(lambda: list(scratch.glob("*/*")))
        os.kill(support.ranks_of(data)[0], signal.SIGKILL)
        assert job.communicate(timeout=60)[0].endswith("left:\n")
    support.wait_until(lambda: set(tmp_path.rglob("*")) == {data, scratch}, 10)
