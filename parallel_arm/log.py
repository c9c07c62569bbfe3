"""Remarks on a run. They go to the logger `parallel_arm`, unless a command shows them itself."""

import functools
from collections.abc import Callable
from typing import Any

show: Callable[[str], None] | None = None


def info(text: str) -> None:
    (show or _logger().info)(text)


def warning(text: str) -> None:
    (show or _logger().warning)(text)


@functools.cache
def _logger() -> Any:
    """It is silent until a program gives it a handler."""
    import logging

    logger = logging.getLogger("parallel_arm")
    logger.addHandler(logging.NullHandler())
    return logger
