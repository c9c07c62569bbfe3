"""Exact, MPI-parallel association rule mining.

Importing the package does not start MPI. See `mine`.
"""

from parallel_arm.version import __version__

TYPE_CHECKING = False  # importing `typing` would slow `--help`
if TYPE_CHECKING:
    from parallel_arm.api.mining import mine
    from parallel_arm.api.previewing import preview
    from parallel_arm.api.result import Result
    from parallel_arm.errors import ArmError, InputError, LimitError
    from parallel_arm.results.saved import load

__all__ = [
    "ArmError",
    "InputError",
    "LimitError",
    "Result",
    "__version__",
    "load",
    "mine",
    "preview",
]

_HOMES = {
    "mine": "api.mining",
    "Result": "api.result",
    "load": "results.saved",
    "preview": "api.previewing",
}


def __getattr__(name: str) -> object:
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from importlib import import_module

    return getattr(import_module(f"{__name__}.{_HOMES.get(name, 'errors')}"), name)


def __dir__() -> list[str]:
    return __all__
