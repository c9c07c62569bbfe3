"""Build the kernels when the package is built: all levels for a wheel, or else this CPU's."""

import os
import subprocess
import sys
import tempfile
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface

NATIVE = "parallel_arm/runtime/native"


class KernelsHook(BuildHookInterface):
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        self._scratch = tempfile.TemporaryDirectory()
        builder = [sys.executable, "-m", f"{NATIVE}/builder".replace("/", ".")]
        environment = dict(os.environ)
        if version == "editable":
            build_data["dependencies"] += self.metadata.build.requires  # to build after an edit
        else:
            os.mkdir(libraries := f"{self._scratch.name}/lib")
            builder += ["--wheel", libraries]
            build_data["force_include"][libraries] = f"{NATIVE}/lib"
            build_data |= {"pure_python": False, "infer_tag": True}
            if sys.platform == "linux":  # they need only Python's stable ABI, and `linking`'s glibc
                build_data["tag"] = f"py3-none-manylinux_2_17_{os.uname().machine}"
            if not os.access(self.root, os.W_OK):
                environment["PARALLEL_ARM_BUILD"] = self._scratch.name
        subprocess.run(builder, cwd=self.root, env=environment, check=True)

    def finalize(self, version: str, build_data: dict[str, Any], artifact_path: str) -> None:
        self._scratch.cleanup()
