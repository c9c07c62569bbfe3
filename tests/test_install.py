"""The wheel and a git URL, installed as users do it: outside the checkout, and without numba."""

import json
import os
import re
import shutil
import sys
import zipfile
from pathlib import Path

import pytest
import support

from parallel_arm.runtime.native import levels
from parallel_arm.runtime.native.builder import checkout

pytestmark = pytest.mark.skipif(
    "PARALLEL_ARM_TEST_SLURM" in os.environ,
    reason="pip has no network beside the test Slurm, so .ci/run runs these apart",
)
NEWEST_PYTHON = os.environ.get("PARALLEL_ARM_TEST_PYTHON", sys.executable)
JOB = [support.ROOT / "datasets/baskets.csv", "--support", "1%", "--rules", "rules.txt"]
EMULATED = {"OPENBLAS_CORETYPE": ""}  # OpenBLAS is to go by the emulated CPU too


def succeed(*words, **options):
    done = support.execute(list(map(str, words)), timeout=900, **options)
    assert done.returncode == 0, done.stdout[-5000:] + done.stderr[-5000:]
    return done.stdout


def install(python, folder, *requirements, **options):
    succeed(python, "-m", "venv", folder)
    succeed(folder / "bin/python", "-m", "pip", "install", *requirements, **options)
    return folder / "bin/python"


def run_tests(python, folder, *files, **environment):
    paths = [support.ROOT / "tests" / name for name in files]
    words = python, "-m", "pytest", "-q", "-x", "-p", "no:cacheprovider", *paths
    assert " passed" in succeed(*words, env=environment, cwd=folder)


def tool(name):
    return shutil.which(name) or pytest.skip(f"{name} is not installed")


def emulator(cpu):
    if not levels.IS_X86:
        pytest.skip("other CPUs have one level")
    return tool("qemu-x86_64"), "-cpu", cpu


def runnable_levels():
    features = levels.features(checkout.cpu_library())
    return [level.name for level in levels.CPU_LEVELS if level.needs <= features]


def expected_rules():
    return support.run(*JOB[:-1], "/dev/stdout").stdout


def rules_from(folder, *words, **options):
    succeed(*words, *JOB, cwd=folder, **options)
    return (folder / "rules.txt").read_text()


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    folder = tmp_path_factory.mktemp("dist")
    options = "--no-deps", "--no-build-isolation", "--wheel-dir", folder
    succeed(sys.executable, "-m", "pip", "wheel", *options, support.ROOT)
    (path,) = folder.glob("*.whl")
    return path


@pytest.fixture(scope="module")
def python(wheel, tmp_path_factory):
    folder = tmp_path_factory.mktemp("venv")
    return install(sys.executable, folder, f"{wheel}[mpich]", "pytest", "pandas", "scipy")


def test_the_wheel_serves_every_python_and_an_old_glibc(wheel):
    assert wheel.name.endswith(f"-py3-none-manylinux_2_17_{os.uname().machine}.whl")
    report = " ".join(succeed(sys.executable, "-m", "auditwheel", "show", wheel).split())
    assert int(re.search(r'platform tag: "manylinux_2_(\d+)_', report)[1]) <= 17
    assert "requires no external shared libraries" in report
    with zipfile.ZipFile(wheel) as archive:
        assert not [name for name in archive.namelist() if "builder" in name]
        code = b"".join(archive.read(name) for name in archive.namelist() if name.endswith(".so"))
    stable = "Eval_RestoreThread Eval_SaveThread GILState_Ensure GILState_Release"
    stable += " Object_CallFunction _DecRef"
    assert set(re.findall(rb"(?<=\0)_?Py([A-Z_]\w{5,})\0", code)) == set(stable.encode().split())


def test_the_build_s_tools_are_not_installed(python):
    listed = json.loads(succeed(python, "-m", "pip", "list", "--format", "json"))
    names = {package["name"] for package in listed}
    assert "numpy" in names and not names & {"numba", "llvmlite", "ziglang"}


def test_the_manual_s_examples(python, tmp_path):
    run_tests(python, tmp_path, "test_docs.py")


@pytest.mark.parametrize("level", [level.name for level in levels.CPU_LEVELS])
def test_a_level_against_the_oracle(python, tmp_path, level):
    if level not in runnable_levels():
        pytest.skip("this CPU does not have the level")
    files = "strategies/test_against_oracle.py", "ttree", "readers/test_tokenizer.py"
    run_tests(python, tmp_path, *files, PARALLEL_ARM_CPU=level)


@pytest.mark.parametrize("strategy", ["count", "data", "candidate"])
def test_ranks_on_different_levels_give_the_same_bytes(python, tmp_path, quest, strategy):
    job = quest, "--support", "0.5%", "--strategy", strategy, "--measures", "all", "--rules", "-"
    words = []
    for level in runnable_levels() * 2:
        words += ":", "-n", 1, "env", f"PARALLEL_ARM_CPU={level}", python, "-m", "parallel_arm"
        words += job
    mixed = succeed(python.with_name("mpiexec"), *words[1:], cwd=tmp_path)
    assert mixed == support.run(*job).stdout and mixed.count("\n") > 1000


@pytest.mark.parametrize(
    ("cpu", "level"),
    [
        ("Nehalem", "x86-64-v2"),
        ("SandyBridge", "x86-64-v2"),
        ("Haswell,-xsave", "x86-64-v2"),  # it has AVX2, but the system would not save its state
        ("EPYC-Rome", "x86-64-v3-nopext"),
        ("EPYC-Milan", "x86-64-v3"),
        ("Haswell", "x86-64-v3"),
    ],
)
def test_a_cpu_takes_its_own_level(python, tmp_path, cpu, level):
    words = *emulator(cpu), python, "-m", "parallel_arm", "--stats", "stats.json"
    assert rules_from(tmp_path, *words, env=EMULATED) == expected_rules()
    assert f"({level})" in (tmp_path / "stats.json").read_text()


@pytest.mark.parametrize(("fit", "unfit"), [(0, 1), (0, 3), (2, 1)])
def test_a_cpu_below_the_baseline_gets_one_message(python, tmp_path, fit, unfit):
    job = [python, "-m", "parallel_arm", *JOB]
    words = [*emulator("core2duo"), *job]
    if fit + unfit > 1:
        others = ["-n", fit, *job, ":"] * bool(fit)
        words = [python.with_name("mpiexec"), *others, "-n", unfit, *words]
    done = support.execute(list(map(str, words)), cwd=tmp_path, timeout=60)
    assert done.returncode == 2 and done.stderr.count("parallel-arm:") == 1, done.stderr
    assert "is below x86-64-v2: it lacks popcnt" in done.stderr and not os.listdir(tmp_path)


@pytest.mark.parametrize("ranks", [1, 3])
@pytest.mark.parametrize("library", ["cpu", "level"])
def test_a_missing_library_gets_one_message(wheel, tmp_path, library, ranks):
    shutil.unpack_archive(wheel, tmp_path, "zip")
    name = "cpu" if library == "cpu" else runnable_levels()[-1]
    (tmp_path / f"parallel_arm/runtime/native/lib/{name}.so").unlink()
    message = support.refusal(*JOB, ranks=ranks, cwd=tmp_path)
    assert f"{name}.so" in message and "Install parallel-arm again" in message
    assert not (tmp_path / "rules.txt").exists()


def test_a_small_job_asks_little_of_the_file_system_and_writes_only_its_output(python, tmp_path):
    def calls(*arguments):
        words = tool("strace"), "-f", "-e", "trace=%file", "-o", tmp_path / "calls"
        succeed(*words, python, *arguments, cwd=tmp_path, env={"HOME": "/nowhere"})
        traced = (tmp_path / "calls").read_text()
        return re.findall(r'(?m)^\d+ +(\w+)\([^"\n]*"([^"]+)"(.*)', traced)

    job = calls("-m", "parallel_arm", support.FIVE_ROWS, "--rules", tmp_path / "rules.csv")
    assert len(job) < 1.4 * len(calls("-c", "import numpy"))
    written = {path for call, path, how in job if re.search("mkdir|O_WRONLY|O_RDWR", call + how)}
    assert {path for path in written if not Path(path).is_relative_to(tmp_path)} == {os.devnull}


def test_the_clone_that_the_wheel_came_from_runs_without_numba(python, tmp_path):
    """There, `python -m` imports the clone and not what was installed."""
    options = {"env": {"PYTHONPATH": str(support.ROOT)}}
    assert rules_from(tmp_path, python, "-m", "parallel_arm", **options) == expected_rules()


def test_the_wheel_on_the_newest_python(wheel, tmp_path):
    python = install(NEWEST_PYTHON, tmp_path / "venv", f"{wheel}[mpich]", "pytest", "pandas")
    run_tests(python, tmp_path, "test_docs.py", "strategies/test_against_oracle.py")


def test_a_git_url_on_the_newest_python_with_no_compiler(tmp_path):
    """This installs the last commit."""
    (tmp_path / "bin").mkdir()
    (tmp_path / "bin/git").symlink_to(tool("git"))
    requirement, env = f"git+file://{support.ROOT}", {"PATH": str(tmp_path / "bin")}
    python = install(NEWEST_PYTHON, tmp_path / "venv", "--no-cache-dir", requirement, env=env)
    assert rules_from(tmp_path, python.with_name("parallel-arm"), env=env) == expected_rules()
