import os
import shutil
import sys

import numpy as np
import pytest
import support

from parallel_arm.labels import Spans, hashes

PROGRAM = "from parallel_arm.labels import *; print(hashes(Spans.of(['a']))[0])"


def hash_in_child(cache, *launcher, **options):
    done = support.execute(
        [*launcher, sys.executable, "-c", PROGRAM], {"PARALLEL_ARM_CACHE": str(cache)}, **options
    )
    assert done.returncode == 0, done.stderr
    return done.stdout


def test_ranks_may_start_together_on_a_cold_cache(tmp_path):
    expected = str(hashes(Spans.of(["a"]))[0])
    assert hash_in_child(tmp_path, *support.launcher(4)).count(expected) == 4
    (code,) = tmp_path.glob("*.o")
    code.write_bytes(code.read_bytes()[:-100])
    assert hash_in_child(tmp_path).strip() == expected
    assert hash_in_child("/proc/unwritable").strip() == expected


def test_a_change_in_an_imported_module_is_compiled_anew(tmp_path):
    shutil.copytree(support.ROOT / "parallel_arm", tmp_path / "parallel_arm")
    before = hash_in_child(tmp_path / "cache", cwd=tmp_path)
    lowering = tmp_path / "parallel_arm/jit/lowering.py"
    lowering.write_text(lowering.read_text().replace("builder.lshr", "builder.shl"))
    assert hash_in_child(tmp_path / "cache", cwd=tmp_path) != before
    assert len([name for name in os.listdir(tmp_path / "cache") if name.endswith(".o")]) == 2


def test_a_kernel_takes_only_its_own_types():
    with pytest.raises(TypeError, match="int32"):
        hashes(Spans.of(["a"])._replace(starts=np.zeros(1, np.int64)))
