import os
import shutil
import sys

import numpy as np
import pytest
import support

from parallel_arm.model.labels import Strings, hashes

PROGRAM = "from parallel_arm.model.labels import *; print(hashes(Strings.of(['a']))[0])"


def hash_in_child(cache, *launcher, **options):
    done = support.execute(
        [*launcher, sys.executable, "-c", PROGRAM], {"PARALLEL_ARM_CACHE": str(cache)}, **options
    )
    assert done.returncode == 0, done.stderr
    return done.stdout


def test_ranks_may_start_together_on_a_cold_cache(tmp_path):
    expected = str(hashes(Strings.of(["a"]))[0])
    assert hash_in_child(tmp_path, *support.launcher(4)).count(expected) == 4
    (code,) = tmp_path.glob("*labels*.o")
    code.write_bytes(code.read_bytes()[:-100])
    assert hash_in_child(tmp_path).strip() == expected
    assert hash_in_child("/proc/unwritable").strip() == expected


def test_a_change_in_an_imported_module_is_compiled_anew(tmp_path):
    shutil.copytree(support.ROOT / "parallel_arm", tmp_path / "parallel_arm")
    before = hash_in_child(tmp_path / "cache", cwd=tmp_path)
    lowering = tmp_path / "parallel_arm/runtime/jit/lowering.py"
    lowering.write_text(lowering.read_text().replace("builder.lshr", "builder.shl"))
    assert hash_in_child(tmp_path / "cache", cwd=tmp_path) != before
    assert len(list(tmp_path.glob("cache/*labels*.o"))) == 2


def test_a_kernel_takes_only_its_own_types():
    with pytest.raises(TypeError, match="int32"):
        hashes(Strings.of(["a"])._replace(starts=np.zeros(1, np.int64)))


def test_what_a_module_prints_does_not_reach_the_code(tmp_path):
    (tmp_path / "sitecustomize.py").write_text("print('Welcome to the cluster')")
    search_path = os.pathsep.join([str(tmp_path), os.environ.get("PYTHONPATH", "")])
    for _ in range(2):
        printed = hash_in_child(tmp_path / "cache", "env", f"PYTHONPATH={search_path}")
        assert printed.split()[-1] == str(hashes(Strings.of(["a"]))[0])


def test_nothing_is_stored_by_a_compiler_that_gives_wrong_answers(tmp_path):
    shutil.copytree(support.ROOT / "parallel_arm", tmp_path / "parallel_arm")
    compiler = tmp_path / "parallel_arm/runtime/jit/compiler.py"
    compiler.write_text(compiler.read_text().replace("bitcast(next(words)", "sitofp(next(words)"))
    with pytest.raises(AssertionError, match="wrong answer"):
        hash_in_child(tmp_path / "cache", cwd=tmp_path)
    assert not list(tmp_path.glob("cache/*.o"))


def test_the_key_holds_the_versions_of_numba_and_llvmlite(tmp_path):
    def key(change=""):
        program = f"{change}\nimport parallel_arm.runtime.kernels.fingerprint as f; print(f.fingerprint('a'))"
        return support.execute([sys.executable, "-c", program], cwd=tmp_path).stdout

    keys = [key(), key(), key("import llvmlite; llvmlite.__version__ += '1'")]
    (tmp_path / "numba").mkdir()
    for name in ("__init__.py", "_version.py"):
        (tmp_path / "numba" / name).write_text("version = '0.99'")
    assert keys[0] == keys[1] and len({*keys, key()} - {""}) == 3
