"""Jobs on three hosts that talk over TCP, and share only some of their folders."""

import json
import os
import signal
import subprocess

import namespaces
import pytest
import support

QUERY = "--support", "0.6%"
NAMES = {"--itemsets": "sets.txt", "--rules": "rules.csv"}

# Hosts that share a kernel cannot lose bytes as NFS clients do, so the ranks note how they write.
WATCH_WRITES = """
import errno, fcntl, os

held, lockf, pwrite = {}, fcntl.lockf, os.pwrite

def watched_lockf(file, command, length=0, start=0, whence=0):
    if os.uname().nodename in os.environ["HOSTS_WITHOUT_LOCKS"].split():
        raise OSError(errno.ENOLCK, os.strerror(errno.ENOLCK))
    lockf(file, command, length, start, whence)
    held[file] = range(start, start + (length or 1 << 62)) if command & fcntl.LOCK_EX else ()

def watched_pwrite(file, data, at):
    name, size = os.readlink(f"/proc/self/fd/{file}"), pwrite(file, data, at)
    if name.endswith(".draft"):
        locked = at in held.get(file, ()) and at + size - 1 in held[file]
        with open(os.environ["WRITES"], "a") as log:
            log.write(f"{os.uname().nodename} {'locked' if locked else 'unlocked'} {at} {size}\\n")
    return size

fcntl.lockf, os.pwrite = watched_lockf, watched_pwrite
"""
WATCH_READS = """
import fcntl, os
from parallel_arm.pipeline.output import bookmark

held, lockf, pread, bookmark._SECONDS_A_SAVE = {}, fcntl.lockf, os.pread, 0

def watched_lockf(file, command, *where):
    lockf(file, command, *where)
    held[file] = command != fcntl.LOCK_UN

def watched_pread(file, size, at):
    if size > 16 and os.readlink(f"/proc/self/fd/{file}").endswith((".draft", ".part")):
        with open(os.environ["READS"], "a") as log:
            log.write("locked " if held.get(file) else "unlocked ")
    return pread(file, size, at)

fcntl.lockf, os.pread = watched_lockf, watched_pread
"""
LOSE_WRITES = """
import os

if os.uname().nodename == "host1":
    os.pwrite = lambda file, data, at: len(data)
"""
SLOW_RANK = """
import time
from parallel_arm.readers import inputs
from parallel_arm.runtime.comm import silence

def find(self, comm, *others, find=inputs.Files.find):
    found = find(self, comm, *others)
    for _ in range(6000 * (comm.rank == 1)):
        time.sleep(0.001)
        comm.poll()
    return found

silence._LOOK_SECONDS, inputs.Files.find = 0.2, find
"""
PAUSE = """
import contextlib, itertools, os, time
from parallel_arm.runtime.comm import transport

with contextlib.suppress(ImportError):
    from parallel_arm.runtime.comm import silence
    silence._LOOK_SECONDS = 0.05

def paused(*arguments, step=transport.Transport.{step}, calls=itertools.count()):
    if next(calls) == 3 and os.uname().nodename == "host2":
        open("{note}", "w").close()
        while os.path.exists("{note}"):
            time.sleep(0.01)
    step(*arguments)

transport.Transport.{step} = paused
"""


@pytest.fixture
def hosts(tmp_path_factory):
    with namespaces.started(tmp_path_factory.mktemp("hosts")) as hosts:
        yield hosts


def outputs(folder):
    return [word for option, name in NAMES.items() for word in (option, folder / name)]


def results(folder):
    return [(folder / name).read_bytes() for name in NAMES.values()]


@pytest.fixture(scope="module")
def expected(tmp_path_factory, quest):
    folder = tmp_path_factory.mktemp("alone")
    support.run(quest, *QUERY, *outputs(folder))
    return results(folder)


@pytest.mark.parametrize("strategy", ["auto", "count", "data", "candidate", "hybrid"])
@pytest.mark.parametrize("shared", [True, False], ids=["shared", "on-first-host"])
def test_the_same_bytes_as_one_rank(tmp_path, hosts, quest, expected, strategy, shared):
    way = "--strategy", strategy, *["--group-size", 2] * (strategy == "hybrid")
    folder = tmp_path if shared else hosts.local
    hosts.run(quest, *QUERY, *way, *outputs(folder), ranks_each=1 + (strategy == "hybrid"))
    written = tmp_path if shared else hosts.disk(0)
    assert results(written) == expected
    assert sorted(os.listdir(written)) == sorted(NAMES.values())
    assert not os.listdir(hosts.disk(1)) and not os.listdir(hosts.disk(2))
    assert hosts.bytes_received(2) > 50_000, "the ranks did not use the network"


def test_shards_on_local_disks(tmp_path, hosts, quest, expected):
    lines = quest.read_text().splitlines(keepends=True)
    for rank, part in enumerate([lines[:500], lines[500:12_000], lines[12_000:]]):
        (hosts.disk(rank) / f"part-{rank}.dat").write_text("".join(part))
    hosts.run(hosts.local / "part-{rank}.dat", *QUERY, *outputs(tmp_path))
    assert results(tmp_path) == expected


def test_copies_of_one_file_on_local_disks(tmp_path, hosts, quest, expected):
    for number in range(3):
        (hosts.disk(number) / "in.dat").write_bytes(quest.read_bytes())
    hosts.run(hosts.local / "in.dat", *QUERY, *outputs(tmp_path))
    assert results(tmp_path) == expected


def test_different_files_of_one_name_and_size_are_refused(tmp_path, hosts):
    for number in range(3):
        path = support.write_baskets(hosts.disk(number) / "in.dat", [[number, 8, 9]] * 3000)
        os.utime(path, (1e9, 1e9))
    assert "--node-local" in hosts.run(hosts.local / "in.dat", *outputs(tmp_path), code=2).stderr
    assert not os.listdir(tmp_path)


def test_a_checkpoint_on_local_disks_is_refused(hosts):
    done = hosts.run(support.FIVE_ROWS, "--checkpoint", hosts.local / "saved", code=2)
    assert "all ranks share" in done.stderr


@pytest.mark.parametrize("without_locks", ["", "host2", "host0 host1 host2"])
def test_hosts_write_to_one_file_only_under_locks(tmp_path, hosts, without_locks):
    data = support.write_baskets(tmp_path / "in.dat", [range(19)] * 3)
    watching = {
        **customized(tmp_path, WATCH_WRITES),
        "HOSTS_WITHOUT_LOCKS": without_locks,
        "WRITES": str(tmp_path / "writes"),
    }
    hosts.run(data, "--itemsets", tmp_path / "sets.txt", env=watching)
    support.run(data, "--itemsets", tmp_path / "alone.txt")
    assert (tmp_path / "sets.txt").read_bytes() == (tmp_path / "alone.txt").read_bytes()

    writes = [line.split() for line in (tmp_path / "writes").read_text().splitlines()]
    if writes[0] == ["host0", "unlocked", "0", "16"]:
        del writes[0]  # the token, which is there before any other host knows of the draft
    assert sum(int(size) for *_, size in writes) >= (tmp_path / "sets.txt").stat().st_size
    if without_locks:
        assert {host for host, *_ in writes} == {"host0"}
    else:
        assert {(host, how) for host, how, *_ in writes} == {
            (f"host{number}", "locked") for number in range(3)
        }


def test_a_job_that_loses_a_host_resumes_on_the_others(tmp_path, hosts):
    query = support.dense_file(tmp_path / "in.dat"), "--min-count", 300, "--min-length", 7
    (out := tmp_path / "out").mkdir()
    (neighbour := out / ".sets.txt.0123abcd.draft").write_text("another job is writing this")
    job = *query, "--itemsets", out / "sets.txt", "--checkpoint", tmp_path / "saved"
    with subprocess.Popen(
        hosts.command(*job, "--strategy", "count"),
        stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL,
    ) as first:  # fmt: skip
        support.wait_until(lambda: len(list(tmp_path.glob("saved/unit-*.zip"))) > 3)
        hosts.lose(0)
        assert first.wait(20) != 0
    assert [path.suffix for path in out.iterdir()] == [".draft", ".draft"]

    hosts.run(*job, "--stats", tmp_path / "stats.json")
    stats = json.loads((tmp_path / "stats.json").read_text())
    assert stats["ranks"] == 2 and 0 < stats["resumed_branches"] < 46
    support.run(*query, "--itemsets", tmp_path / "alone.txt")
    assert (out / "sets.txt").read_bytes() == (tmp_path / "alone.txt").read_bytes() != b""
    assert set(out.iterdir()) == {out / "sets.txt", neighbour}


@pytest.mark.parametrize("ranks_each", [1, 2])
def test_each_host_s_ranks_share_the_files_on_its_disk(tmp_path, hosts, ranks_each):
    """One name means files with other headers, and an order's rows lie on all three hosts."""
    rows = [f"{order},tea{order * step % 7}\n" for step in (1, 2, 3) for order in range(3000)]
    parts = {(0, "a"): rows[:10], (1, "a"): rows[10:5000], (2, "a"): rows[5000:8000]}
    for (host, name), lines in {**parts, (2, "b"): rows[8000:]}.items():
        header = ["order,item\n", '"order","item"\n', "order,item\r\n"][host]
        (hosts.disk(host) / f"{name}.csv").write_text(header + "".join(lines))
    (tmp_path / "all.csv").write_text("order,item\n" + "".join(rows))
    query = "--min-count", 1, "--itemsets", "-"
    done = hosts.run(hosts.local / "*.csv", "--node-local", *query, ranks_each=ranks_each)
    assert done.stdout == support.run(tmp_path / "all.csv", *query).stdout != ""
    assert "4 files" in done.stderr


def test_node_local_refuses_shared_files_and_a_host_without_any(hosts):
    assert "count twice" in hosts.run(support.FIVE_ROWS, "--node-local", code=2).stderr
    (hosts.disk(0) / "a.dat").write_text("a b\n")
    assert "on host1" in hosts.run(hosts.local / "*.dat", "--node-local", code=2).stderr


def customized(folder, program):
    (folder / "sitecustomize.py").write_text(program)
    return {"PYTHONPATH": os.pathsep.join([str(folder), os.environ.get("PYTHONPATH", "")])}


def test_a_bookmark_s_checksum_is_read_under_a_lock(tmp_path, hosts):
    data = support.write_baskets(tmp_path / "in.dat", [range(19)] * 3)
    watching = customized(tmp_path, WATCH_READS) | {"READS": str(tmp_path / "reads")}
    files = "--itemsets", tmp_path / "sets.txt", "--checkpoint", tmp_path / "saved"
    hosts.run(data, *files, env=watching)
    assert set((tmp_path / "reads").read_text().split()) == {"locked"}


def test_a_host_whose_writes_do_not_arrive_is_found_out(tmp_path, hosts):
    data = support.write_baskets(tmp_path / "in.dat", [range(19)] * 3)
    (out := tmp_path / "out").mkdir()
    losing = customized(tmp_path, LOSE_WRITES)
    done = hosts.run(data, "--itemsets", out / "sets.txt", env=losing, code=2)
    assert done.stderr.count("has lost data") == 1 and not os.listdir(out)


def test_hosts_that_each_upload_their_own_copy(tmp_path, hosts):
    data = support.write_baskets(tmp_path / "in.dat", [range(19)] * 3)
    with hosts.bucket(folder := tmp_path / "bucket") as download:
        hosts.run(data, "--itemsets", folder / "sets.txt")
        assert download("sets.txt") == support.run(data, "--itemsets", "-").stdout


@pytest.mark.parametrize(
    ("step", "said"),
    [("roll_call", "rank 2 on host2 has been silent"), ("allreduce", "has been in one Allreduce")],
)
def test_a_link_that_falls_silent_is_named(tmp_path, hosts, quest, step, said):
    pausing = customized(tmp_path, PAUSE.format(step=step, note=tmp_path / "paused"))
    with open(log := tmp_path / "log", "w") as errors, subprocess.Popen(
        hosts.command(quest, *QUERY), env=os.environ | pausing, start_new_session=True,
        stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL, stderr=errors,
    ) as job:  # fmt: skip
        try:
            support.wait_until((tmp_path / "paused").exists)
            hosts.cut(2)
            (tmp_path / "paused").unlink()
            support.wait_until(lambda: said in log.read_text(), 30)
        finally:
            os.killpg(job.pid, signal.SIGKILL)


def test_a_slow_rank_that_answers_is_not_called_silent(tmp_path, hosts):
    slow = customized(tmp_path, SLOW_RANK)
    done = hosts.run(support.FIVE_ROWS, env=slow)
    assert "75 frequent" in done.stdout and done.stderr == "" and "UCX" not in done.stdout
