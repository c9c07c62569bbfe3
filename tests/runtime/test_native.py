"""A checkout's builder and loader, on a copy of the runtime that has three small kernels."""

import os
import shutil
import subprocess
import sys
import time

import numpy as np
import pytest
import support

from parallel_arm.model.labels import Strings, hashes
from parallel_arm.runtime.native import levels
from parallel_arm.runtime.native.builder import checkout

SOURCES = {
    "parts.py": '''
from enum import IntEnum
from typing import NamedTuple
import numpy as np
from parallel_arm.runtime.kernels import helper, inline

STEP, SCALE, UNUSED = 3, 1, 7
TABLE = np.array([10, 20])

class Kind(IntEnum):
    LOW = 0

class Pair(NamedTuple):
    left: int
    right: int

@inline
def stepped(value, extra=0):
    """Add a step."""
    return value + STEP + extra  # a remark

@helper
def looked_up(value):
    return TABLE[value & 1] + stepped(value)

def plain():
    return "first"
''',
    "toys.py": """
import numpy as np
from parallel_arm import parts
from parallel_arm.parts import Pair, looked_up
from parallel_arm.runtime.kernels import I64, kernel

@kernel
def deep(value: int) -> int:
    return looked_up(value)

@kernel
def paired(pair: Pair) -> int:
    return pair.left * parts.SCALE - pair.right + parts.Kind.LOW.value

@kernel
def element(values: I64, at: int) -> int:
    return values[at]

def answers():
    return deep(1), paired(Pair(9, 4)), element(np.arange(5), 2)
""",
}
ANSWERS = "from parallel_arm.toys import *; print(answers())"
IN_BUILDER = "import os, sys, time\nif '-c' not in sys.argv:"
BUILDER = "parallel_arm.runtime.native.builder"


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    root = tmp_path_factory.mktemp("built")
    shutil.copytree(support.ROOT / "parallel_arm/runtime", root / "parallel_arm/runtime")
    for path in support.ROOT.glob("parallel_arm/*.py"):
        shutil.copy(path, root / "parallel_arm")
    for name, source in SOURCES.items():
        (root / "parallel_arm" / name).write_text(source)
    assert python(root, ANSWERS).stdout == "(24, 5, 2)\n"
    return root


@pytest.fixture
def root(built, tmp_path):
    return shutil.copytree(built, tmp_path / "checkout", symlinks=True)


def python(root, program, *launcher, **environment):
    return support.execute([*launcher, sys.executable, "-Bc", program], environment, cwd=root)


def edit(root, name, old, new):
    path = root / "parallel_arm" / name
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new))


def objects(root):
    return {(path, path.stat().st_mtime_ns) for path in root.glob("build/*/*/*/*.o")}


def kernels_of(found):
    return {path.name.split(".")[2] for path, _ in found}


@pytest.mark.parametrize(
    ("old", "new", "answers", "rebuilt"),
    [
        ("value + STEP", "value - STEP", (18, 5, 2), {"deep"}),
        ("= 3, 1, 7", "= 4, 1, 7", (25, 5, 2), {"deep"}),
        ("= 3, 1, 7", "= 3, 2, 7", (24, 14, 2), {"paired"}),
        ("[10, 20]", "[10, 30]", (34, 5, 2), {"deep"}),
        ("extra=0", "extra=5", (29, 5, 2), {"deep"}),
        ("left: int\n    right: int", "right: int\n    left: int", (24, -5, 2), {"paired"}),
        ("= 3, 1, 7", "= 3, 1, 8\n\n", (24, 5, 2), set()),
        ('step."""', 'stride."""\n    # another remark', (24, 5, 2), set()),
        ("LOW = 0", "LOW = 1", (24, 6, 2), {"paired"}),
        ('"first"', '"second"', (24, 5, 2), set()),
    ],
)
def test_an_edit_rebuilds_just_the_kernels_that_it_can_change(root, old, new, answers, rebuilt):
    before = objects(root)
    edit(root, "parts.py", old, new)
    assert python(root, ANSWERS).stdout == f"{answers}\n"
    assert kernels_of(objects(root) - before) == rebuilt
    assert len(objects(root)) == len(before) and len(list(root.glob("build/*/*/*/*.so"))) == 1


def test_an_edit_of_the_compiler_rebuilds_all_and_a_wrong_answer_is_not_kept(root):
    edit(root, "runtime/native/builder/compiler.py", "bitcast(next(words)", "sitofp(next(words)")
    for _ in range(2):
        assert "wrong answer" in python(root, ANSWERS).stderr
    assert [path.name for path in root.glob("build/*/*/*.so")] == ["cpu.so"]


def test_ranks_may_all_find_an_edit_at_once(root):
    alone = "os.mkdir('busy'), time.sleep(0.5), os.rmdir('busy')"
    edit(root, "parts.py", "def plain", f"{IN_BUILDER} {alone}\ndef plain")
    edit(root, "parts.py", "value + STEP", "value - STEP")
    program = ANSWERS.replace("print(answers())", "import os; os.write(1, b'%a' % [answers()])")
    assert python(root, program, *support.launcher(4)).stdout == "[(18, 5, 2)]" * 4


def test_a_disk_without_locks_will_do(root):
    edit(root, "parts.py", "value + STEP", "value - STEP")
    no_locks = "import fcntl, os, runpy; fcntl.lockf = lambda *given: os.close(-1)"
    assert python(root, f"{no_locks}; runpy.run_module('{BUILDER}')").returncode == 0
    assert python(root, ANSWERS).stdout == "(18, 5, 2)\n"


def test_a_process_never_runs_other_code_than_it_has_imported(root):
    program = f"""
import pathlib, subprocess, sys
from parallel_arm import toys
path = pathlib.Path("parallel_arm/parts.py")
path.write_text(path.read_text().replace("value + STEP", "value - STEP"))
subprocess.run([sys.executable, "-m", "{BUILDER}"], check=True)
print(toys.paired(toys.Pair(9, 4)))
print(toys.deep(1))
"""
    done = python(root, program)
    assert done.stdout == "5\n" and "restart Python" in done.stderr


def test_a_mistake_in_a_kernel_is_named(root):
    edit(root, "toys.py", "values[at]", "values[at] + 'text'")
    assert "toys.py" in python(root, ANSWERS).stderr.partition("cannot build")[2]


def test_without_the_tools_a_checkout_runs_until_it_is_edited(root):
    for name in ("numba", "llvmlite"):
        (root / f"{name}.py").write_text(f"raise ModuleNotFoundError(name={name!r})")
    assert python(root, ANSWERS).stdout == "(24, 5, 2)\n"
    edit(root, "parts.py", "value + STEP", "value - STEP")
    assert "pip install --editable ." in python(root, ANSWERS).stderr


def test_bounds_are_checked_on_request_and_numba_s_settings_do_nothing(root):
    program = "from parallel_arm.toys import *; print(element(np.arange(9)[:5], 7))"
    for mode in ("checked", "python"):
        assert "IndexError" in python(root, program, PARALLEL_ARM_KERNELS=mode).stderr
    edit(root, "toys.py", "values[at]", "values[at] + 1")
    assert python(root, program, NUMBA_DISABLE_JIT="1", NUMBA_BOUNDSCHECK="1").stdout == "8\n"


def test_a_build_ends_with_the_process_that_wanted_it(root):
    edit(root, "parts.py", "def plain", f"{IN_BUILDER} time.sleep(60)\ndef plain")

    def builders():
        found = subprocess.run(["pgrep", "-f", BUILDER], capture_output=True, text=True).stdout
        return [n for n in found.split() if os.path.realpath(f"/proc/{n}/cwd") == str(root)]

    edit(root, "parts.py", "value + STEP", "value - STEP")
    program = f"import signal; signal.signal(signal.SIGTERM, signal.default_int_handler); {ANSWERS}"
    with subprocess.Popen([sys.executable, "-c", program], cwd=root, stderr=subprocess.PIPE) as run:
        support.wait_until(builders)
        time.sleep(1)
        run.terminate()
        assert b"KeyboardInterrupt" in run.communicate(timeout=20)[1]
    support.wait_until(lambda: not builders(), 20)


def test_a_kernel_takes_only_its_own_types():
    with pytest.raises(TypeError, match="int32"):
        hashes(Strings.of(["a"])._replace(starts=np.zeros(1, np.int64)))


@pytest.mark.skipif(not levels.IS_X86, reason="other CPUs have one level")
def test_the_cpu_s_features_are_those_that_llvm_finds():
    import llvmlite.binding as llvm

    found, known = levels.features(checkout.cpu_library()), llvm.get_host_cpu_features()
    assert {name for name in levels.CPU_LEVELS[-1].needs if known.get(name)} == found & set(known)
