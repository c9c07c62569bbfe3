"""The child process that compiles, as a run sees it."""

import contextlib
import os
import subprocess
import sys
import tempfile
from collections.abc import Callable
from multiprocessing.connection import Pipe

from parallel_arm.runtime.jit.fingerprint import ROOT, sources_hash

_POLL_SECONDS = 0.02


class Child:
    """Starts at its first module and stays for more: most take less than numba does to start."""

    def __init__(self) -> None:
        self._resources = contextlib.ExitStack()
        self._process: subprocess.Popen[bytes] | None = None

    def compile(self, module: str, poll: Callable[[], None]) -> bytes:
        """Return a module's object code."""
        process = self._process = self._process or self._start()
        with contextlib.suppress(ConnectionError):  # the answer shows that too, with the reason
            self._connection.send_bytes(f"{module} {sources_hash(module)}".encode())
        while not self._connection.poll(_POLL_SECONDS):
            poll()
        try:
            return self._connection.recv_bytes()
        except (EOFError, OSError):
            process.wait()
            self._messages.seek(0)
            said = self._messages.read().decode(errors="replace")
            raise RuntimeError(f"cannot compile {module}:\n{said}") from None

    def close(self) -> None:
        self._resources.close()

    def _start(self) -> "subprocess.Popen[bytes]":
        """Standard output would not do for the code, as any module may print there."""
        enter, search_path = self._resources.enter_context, [ROOT, *filter(None, sys.path)]
        settings = {"PYTHONPATH": os.pathsep.join(search_path), "NUMBA_DISABLE_JIT": "0"}
        own, other = Pipe()
        self._connection, self._messages = enter(own), enter(tempfile.TemporaryFile())  # noqa: SIM115
        # Detached, the compiler is spared the signals that are meant for the run.
        with other:
            process = enter(subprocess.Popen(
                [sys.executable, "-P", "-m", f"{__package__}.compiler", str(other.fileno())],
                env={**os.environ, **settings}, start_new_session=True, pass_fds=[other.fileno()],
                stdin=subprocess.DEVNULL, stdout=self._messages, stderr=self._messages,
            ))  # fmt: skip
        self._resources.callback(process.kill)
        return process
