import gzip
import json
import os
import random
import re
import signal
import subprocess
import sys
import threading
import time
import zipfile

import oracle
import pytest
import support
from support import FIVE_ROWS, refusal, run, stats_of


def test_the_main_job():
    out = run("--strategy", "count", ranks=32).stdout
    assert "demo" in out.splitlines()[0]
    assert "count on 32 rank(s)" in out
    assert out.partition("The best 20")[2] == run().stdout.partition("The best 20")[2] != ""


def test_everything_that_apriori_t_reports():
    out = run(
        f"-F{FIVE_ROWS}",
        "-S40",
        "-C80",
        "--textbook",
        "--show",
        "data,size,tree,itemsets,rules",
        "--verbose",
        ranks=2,
    ).stdout
    for text in (
        "1 2 3 4 5 7\n",
        "21 elements, density 60.00%",
        "29 frequent",
        "38 nodes, 76 updates, 484 bytes",
        "\n      1 (2)\n",
        "1 3 6 (2)\n",
        "Rules:      41",
        "bytes sent",
    ):
        assert text in out
    confidences = [
        float(line[:-1].rpartition(" ")[2])
        for line in run(FIVE_ROWS, "-C50", "--show", "rules").stdout.splitlines()
        if "->" in line
    ]
    assert confidences == sorted(confidences, reverse=True)
    assert set(confidences) >= {1, 0.666667, 0.5}


@pytest.mark.parametrize(("seed", "ranks"), [(1, 1), (5, 2), (9, 3)])
def test_the_shown_tree_stands_for_every_itemset_once(seed, ranks, tmp_path):
    rng = random.Random(seed)
    baskets = [["always", *rng.sample("abcdefghi", rng.randint(1, 6))] for _ in range(30)]
    path = support.write_baskets(tmp_path / "baskets.dat", baskets)
    out = run(path, "--min-count", 2, "--no-rules", "--show", "tree", ranks=ranks).stdout
    nodes, found = [], []
    for line in out.partition("T-tree:\n")[2].splitlines():
        node, *extensions = line.split(" + ")
        item, count = node.split()
        nodes[line.index(item) // 2 :] = [(item, extensions)]
        items = frozenset(item for item, _ in nodes[1:])
        optional = oracle.subsets([item for _, more in nodes for item in more], least=0)
        found += [(items | more, int(count.strip("()"))) for more in optional if items | more]
    assert dict(found) == oracle.frequent_sets(baskets, 2)
    assert len(dict(found)) == len(found)


def test_the_stats_file(tmp_path):
    stats = stats_of(tmp_path, FIVE_ROWS, ranks=2)
    assert [
        stats[key] for key in ("version", "transactions", "min_count", "itemsets", "rules", "ranks")
    ] == [2, 5, 1, 75, 268, 2]
    assert [step["frequent"] for step in stats["passes"]] == [7, 19, 25, 17, 6, 1]
    assert len(stats["peak_rss_bytes"]) == 2
    assert stats["strategy"] in ("count", "candidate") and stats["reason"]
    assert {"compute_seconds", "wait_seconds", "bytes_sent"} <= stats["passes"][0]["per_rank"][
        1
    ].keys()


def test_an_empty_result_says_what_would_give_one(tmp_path):
    data = support.write_baskets(tmp_path / "in.dat", ["abc", "ab", "ac", "bc"])
    assert "--min-count 3" in run(data, "--support", "90%").stdout
    assert "--min-count 2" in run(data, "--support", "75%").stdout
    assert (
        "--confidence 66.6%"
        in run(data, "--support", "25%", "--rules", tmp_path / "rules.txt").stdout
    )
    assert (tmp_path / "rules.txt").read_bytes() == b""


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("--support 5", "--min-count 5"),
        ("--support 0", "above 0"),
        ("--support lots", "takes a number"),
        ("--support 1% --min-count 3", "not both"),
        ("--confidence 80", "write 80%"),
        ("--min-count 2.5", "whole number"),
        ("--suport 1%", "Did you mean '--support'"),
        ("--sort-by lifft", "Did you mean 'lift'"),
        ("--consequent 77", "Did you mean '7'"),
        ("--strategy count --group-size 2", "belongs to --strategy hybrid"),
        ("--min-length 3 --max-length 2", "is above"),
        ("--memory lots", "with its unit"),
        ("--rules /no/such/folder/rules.csv", "cannot write"),
        ("--rules /tmp", "cannot write"),
        (f"--rules {FIVE_ROWS}", "also an input"),
        ("--itemsets /tmp/twice --rules /tmp/twice", "Give each its own"),
    ],
)
def test_bad_usage(arguments, message):
    assert message in refusal(FIVE_ROWS, *arguments.split())


def test_bad_usage_is_reported_once_by_many_ranks():
    assert "ambiguous" in refusal(FIVE_ROWS, "--support", 5, ranks=3)
    assert run("--help", ranks=3).stdout.count("usage:") == 1


def test_an_output_needs_an_input(tmp_path):
    assert "no input" in refusal("--rules", tmp_path / "rules.csv")
    assert "empty" in refusal("", "--rules", tmp_path / "rules.csv")
    assert not os.listdir(tmp_path)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (None, "No such file"),
        (b"", "empty"),
        (b"\n \n", "empty"),
        (bytes(range(256)), "line 1: control byte"),
        (gzip.compress(b"1 2 3\n" * 9999)[:-20], "truncated"),
        (b"1 2\n" * 50_000 + b"1 \x00 2\n", "line 50001: control byte 0x00"),
        (b"a b\r\n" * 50_000 + b"caf\xe9\r\n", "line 50001: byte 0xe9 is not UTF-8"),
    ],
    ids=["missing", "empty", "blank", "binary", "truncated", "last share", "encoding"],
)
def test_bad_input_ends_all_ranks_and_leaves_nothing(tmp_path, content, message):
    if content is not None:
        (tmp_path / "in.dat").write_bytes(content)
    (tmp_path / "rules.csv").write_text("earlier")
    outputs = "--rules", tmp_path / "rules.csv", "--itemsets", tmp_path / "sets.txt"
    error = refusal(tmp_path / "in.dat", *outputs, ranks=3)
    assert message in error and "in.dat" in error
    assert set(os.listdir(tmp_path)) <= {"in.dat", "rules.csv"}
    assert (tmp_path / "rules.csv").read_text() == "earlier"


def test_a_mismatched_launcher_is_refused(tmp_path):
    assert "do not match" in refusal(
        FIVE_ROWS, "--rules", tmp_path / "r", env={"SLURM_STEP_NUM_TASKS": "2"}
    )
    assert "do not match" in refusal(FIVE_ROWS, "--rules", tmp_path / "r", env={"PMI_SIZE": "2"})
    assert "do not match" in refusal(FIVE_ROWS, env={"PMIX_RANK": "0", "OMPI_COMM_WORLD_SIZE": "2"})
    assert not os.listdir(tmp_path)
    assert "75 frequent" in run(FIVE_ROWS, env={"SLURM_NTASKS": "2"}).stdout


def test_a_bug_on_one_rank_ends_the_job():
    program = (
        "import os, parallel_arm.cli, parallel_arm.pipeline.setup as step\n"
        "if os.environ.get('PMI_RANK', os.environ.get('PMIX_RANK')) == '1': step.recode = None\n"
        "parallel_arm.cli.run()"
    )
    done = support.execute([*support.launcher(3), sys.executable, "-c", program, FIVE_ROWS])
    assert done.returncode == 1
    assert "internal error on rank 1" in done.stderr


@pytest.mark.parametrize(("limit", "message"), [(74, "75 frequent itemsets"), (267, "268 rules")])
def test_too_many_results(tmp_path, limit, message):
    outputs = "--itemsets", tmp_path / "a", "--rules", tmp_path / "b"
    assert message in refusal(FIVE_ROWS, "--max-results", limit, *outputs, code=3, ranks=2)
    assert not os.listdir(tmp_path)
    run(FIVE_ROWS, "--max-results", limit + 1, *outputs[: 2 if limit < 100 else 4])


@pytest.mark.parametrize("name", ["sets.txt", "sets.parquet"])
def test_a_full_disk(tmp_path, quest, name):
    limit_files = support.file_size_limit(10_000)
    arguments = quest, "--support", "0.6%", "--itemsets"
    assert "Free some space" in refusal(*arguments, tmp_path / name, code=3, preexec_fn=limit_files)
    assert not os.listdir(tmp_path)
    assert "No space left" in refusal(*arguments, "/dev/full", code=3, ranks=2)


def test_a_pipe_is_written_through(tmp_path, quest):
    os.mkfifo(tmp_path / "pipe")
    received = []
    reader = threading.Thread(
        target=lambda: received.append((tmp_path / "pipe").read_bytes()), daemon=True
    )
    reader.start()
    run(quest, "--support", "0.6%", "--rules", tmp_path / "pipe", ranks=3)
    reader.join(10)
    run(quest, "--support", "0.6%", "--rules", tmp_path / "file")
    assert received == [(tmp_path / "file").read_bytes()]
    assert (tmp_path / "pipe").is_fifo()


def test_an_interrupt_leaves_nothing(tmp_path):
    data = support.write_baskets(tmp_path / "in.dat", [range(20), range(1, 21)])
    words = support.command(
        data, "--min-count", 1, "--rules", os.devnull, "--stats", tmp_path / "s"
    )
    with subprocess.Popen(words, stderr=subprocess.PIPE, text=True) as process:
        time.sleep(1)
        process.send_signal(signal.SIGINT)
        assert "stopped by SIGINT" in process.communicate(timeout=30)[1]
    assert process.returncode == 130
    assert os.listdir(tmp_path) == ["in.dat"]


def test_ranks_needs_no_mpiexec_typed(tmp_path):
    support.launcher(2)
    assert stats_of(tmp_path, FIVE_ROWS, "--ranks", 2)["ranks"] == 2
    assert "leave it out" in refusal(FIVE_ROWS, "--ranks", 2, ranks=2)


@pytest.mark.parametrize(
    ("argument", "unused"),
    [
        ("--help", "numpy mpi4py"),
        (str(FIVE_ROWS), "numba llvmlite mpi4py pyarrow json logging lzma pathlib random shutil"),
    ],
)
def test_a_run_imports_only_what_it_needs(argument, unused):
    done = support.execute([sys.executable, "-X", "importtime", "-m", "parallel_arm", argument])
    imported = re.findall(r"\| +(\S+)", done.stderr.partition("| parallel_arm\n")[2])
    assert done.returncode == 0 and "argparse" in imported
    assert not set(unused.split()) & set(imported)


def test_the_commands_importer_finds_what_python_s_does(tmp_path):
    names = "both.py both/__init__.py plain.py bare.py bare/x.py space/inner.py script"
    for name in names.split():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).touch()
    with zipfile.ZipFile(tmp_path / "first.zip", "w") as archive:
        archive.writestr("plain.py", "")
    program = """
import importlib.util, pkgutil, sys
sys.path[:0] = "first.zip", "absent"
for name in "both plain bare space.inner script nothing json.decoder numpy._core._simd".split():
    spec = importlib.util.find_spec(name)
    print(spec and (spec.origin, spec.cached, spec.submodule_search_locations))
print([module.name for module in pkgutil.iter_modules(['.'])])
"""
    ours = "from parallel_arm.cli import importing; importing.install()"
    found = [support.execute([sys.executable, "-c", p + program], cwd=tmp_path) for p in ("", ours)]
    assert found[0].stdout == found[1].stdout and found[0].stdout.count("\n") == 9


def test_generate(tmp_path):
    run("generate", "T10.I4.D30K", tmp_path / "one.dat", "--seed", 5)
    run("generate", "D30K.T10.I4", tmp_path / "three.dat", "--seed", 5, ranks=3)
    run("generate", "T10.I4.D30K", tmp_path / "part-{rank}.dat", "--seed", 5, ranks=2)
    run("generate", "T10.I4.D30K", tmp_path / "other.dat", "--seed", 6)
    text = (tmp_path / "one.dat").read_text()
    assert text == (tmp_path / "three.dat").read_text() != (tmp_path / "other.dat").read_text()
    rows = [list(map(int, line.split())) for line in text.splitlines()]
    assert len(rows) == 30_000 and all(
        row == sorted(set(row)) and 1 <= row[0] <= row[-1] <= 1000 for row in rows
    )
    assert sum(map(len, rows)) / len(rows) == pytest.approx(10, rel=0.05)
    whole = stats_of(tmp_path, tmp_path / "one.dat", "--support", "0.3%")
    parts = stats_of(tmp_path, tmp_path / "part-{rank}.dat", "--support", "0.3%", ranks=2)
    assert parts["by_length"] == whole["by_length"] and len(whole["by_length"]) > 3
    assert "not a data set's name" in refusal("generate", "T10.D5K", tmp_path / "bad.dat")


def test_recommend(tmp_path):
    for name in ("rules.parquet", "rules.txt"):
        run(
            support.ROOT / "datasets/baskets.csv",
            "--support",
            "5%",
            "--confidence",
            "60%",
            "--rules",
            tmp_path / name,
        )
        out = run("recommend", tmp_path / name, "pasta", "soap").stdout
        assert {line.split("  ")[0] for line in out.splitlines()[1:]} == {
            "parmesan",
            json.dumps("tomato sauce"),
        }
    assert "Did you mean 'pasta'" in refusal("recommend", tmp_path / name, "pasto", "bread")


def test_progress_is_a_bar_on_a_terminal_and_sparse_in_a_log(capsys, monkeypatch):
    from parallel_arm.runtime import progress

    for terminal, marker, least, most in ((False, "\n", 10, 25), (True, "\r", 3000, 3602)):
        clock = iter(range(4000))
        monkeypatch.setattr(progress.time, "monotonic", lambda clock=clock: next(clock))
        monkeypatch.setattr(sys.stderr, "isatty", lambda terminal=terminal: terminal)
        with progress.ProgressDisplay(shown=True) as display:
            for second in range(3600):
                display.update("mining", second / 3600)
        assert least <= capsys.readouterr().err.count(marker) <= most


def test_a_closed_pipe_loses_no_result_and_a_log_is_not_replaced(tmp_path, quest):
    (tmp_path / "log").write_text("earlier\n")
    words = support.command(
        quest, "--show", "data", "--itemsets", "sets.txt", "--stats", "/dev/stderr"
    )
    done = support.execute(["bash", "-c", '"$@" 2>>log | head -1', "-", *words], cwd=tmp_path)
    assert done.stdout == "Data:\n" and (tmp_path / "sets.txt").exists()
    assert (tmp_path / "log").read_text().startswith("earlier\n{")


@pytest.mark.parametrize(
    "other",
    [["--min-count", 3], ["--strategy", "data"], ["--keep-empty"], ["--show", "data"], [FIVE_ROWS]],
    ids=str,
)
def test_ranks_with_other_arguments_are_refused(tmp_path, other):
    common = support.command(support.ROOT / "datasets/three-rows.dat", "--rules", tmp_path / "r")
    first = [support.launcher(2)[0], "-n", "1", *common, ":", "-n", "1", *common]
    done = support.execute([*first, *map(str, other)], timeout=30)
    assert done.returncode == 2 and done.stderr.count("must be given the same options") == 1
    assert not os.listdir(tmp_path)


def test_ranks_may_have_their_own_scratch_and_memory(tmp_path):
    common = support.command(FIVE_ROWS)
    first = [support.launcher(2)[0], "-n", "1", *common, ":", "-n", "1", *common]
    assert (
        "75 frequent" in support.execute([*first, "--scratch", tmp_path, "--memory", "1G"]).stdout
    )


@pytest.mark.parametrize(
    "arguments",
    [
        *(f"--rules r.{name}" for name in ("xls", "csv.gz", "zst", "TSV", "json", "html")),
        "--itemsets out-{rank}.csv",
        "--stats s.csv",
        "--checkpoint saved-{rank}",
    ],
)
def test_a_name_that_promises_something_else_is_refused(tmp_path, arguments):
    assert "cannot" in refusal(FIVE_ROWS, *arguments.split(), cwd=tmp_path)
    assert not os.listdir(tmp_path)


def test_other_commands_keep_to_their_formats_too(tmp_path):
    run(FIVE_ROWS, "--rules", "a.csv", "--itemsets", "b.parquet", "--stats", "c", cwd=tmp_path)
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    for page in ("b.parquet", "c", "pic.png"):
        refusal("report", "a.csv", page, cwd=tmp_path)
    refusal("generate", "T5.I2.D100", "baskets.parquet", cwd=tmp_path)
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before
    for _ in range(2):
        run("report", "a.csv", "page", cwd=tmp_path)


@pytest.mark.parametrize("closing", [">&-", "2>&-", "<&- >&- 2>&-"])
def test_closed_streams(tmp_path, closing):
    words = support.command(FIVE_ROWS, "--itemsets", "sets.txt")
    done = support.execute(["bash", "-c", f'"$@" {closing}', "-", *words], cwd=tmp_path)
    assert (done.returncode, done.stderr) == (0, "")
    assert len((tmp_path / "sets.txt").read_text().splitlines()) == 75


def test_results_may_be_piped_to_head(tmp_path):
    def head(*arguments):
        line = '"$@" | head -1; exit ${PIPESTATUS[0]}'
        words = support.command(*arguments, "--itemsets", "-")
        return support.execute(["bash", "-c", line, "-", *words], cwd=tmp_path)

    data = support.write_baskets(tmp_path / "in.dat", [range(16)])
    alone = head(data)
    assert (alone.returncode, alone.stdout, alone.stderr) == (141, "0 (1)\n", "")
    assert head(data, "--rules", "rules.txt", "--max-length", 6).returncode == 0
    assert (tmp_path / "rules.txt").stat().st_size


def test_ranks_run_where_the_system_has_no_affinity():
    program = "import os, parallel_arm.cli; del os.sched_getaffinity; parallel_arm.cli.run()"
    done = support.execute([*support.launcher(2), sys.executable, "-c", program, FIVE_ROWS])
    assert done.returncode == 0 and "on 2 rank(s)" in done.stdout
