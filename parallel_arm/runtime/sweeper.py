"""Remove what must have a name while it is in use, even if this process is killed outright."""

import contextlib
import os
from collections.abc import Iterator


@contextlib.contextmanager
def swept(path: str) -> Iterator[None]:
    """If the process dies inside the block, a shell that waits for that removes `path`."""
    import subprocess

    with contextlib.ExitStack() as stack:
        with contextlib.suppress(OSError):  # an image without a shell goes without
            sweeper = subprocess.Popen(
                ["/bin/sh", "-c", 'read _ || rm -rf -- "$0"', os.path.abspath(path)],
                stdin=subprocess.PIPE, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL,
                start_new_session=True,  # a launcher kills the whole process group
            )  # fmt: skip
            stack.callback(sweeper.communicate, b"\n")
        yield


@contextlib.contextmanager
def scratch_folder(parent: str | None) -> Iterator[str]:
    import tempfile

    with (
        contextlib.ExitStack() as sweeping,
        tempfile.TemporaryDirectory(prefix="parallel-arm-", dir=parent) as folder,
    ):
        sweeping.enter_context(swept(folder))
        yield folder
