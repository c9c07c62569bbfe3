"""The errors that a user can act on, each with its exit code."""

import errno
from collections.abc import Iterable

FEWER_ITEMSETS = (
    "Raise the support, set --max-length or --top, or ask for fewer sets that say the same with "
    "--target closed --no-rules."
)
FEWER_RULES = (
    "Raise the support or the confidence, set --max-consequent 1 or --max-length, or leave the "
    "rules out with --no-rules."
)
"""What to do about too many results."""


class ArmError(Exception):
    """An expected failure, whose message says what is wrong, where, and what to do."""

    exit_code = 1


class InputError(ArmError, ValueError):
    """Bad input or usage."""

    exit_code = 2


class LimitError(ArmError):
    """The job does not fit a stated limit on memory, results or disk."""

    exit_code = 3


class TooManyResults(LimitError):
    """The job would give more itemsets or rules than `max_results` allows."""


class DiskFull(LimitError):
    """A result file does not fit its disk."""


class TimeUp(LimitError):
    """A side search has used up its time."""


class Stopped(ArmError):
    """A signal stopped the run. Its finished work is in the checkpoint."""

    exit_code = 75


class Interrupted(ArmError):
    """A signal ended a run that has no checkpoint, or the reader of its only output has left."""

    def __init__(self, message: str, exit_code: int = 1) -> None:
        super().__init__(message)
        self.exit_code = exit_code


class Restart(ArmError):
    """No failure: all ranks are to begin a step again. A real error on any rank comes first."""


def explained(error: BaseException) -> BaseException:
    """Return the expected failure that an error of the system stands for, or else the error."""
    # Arrow's MemoryError is also an ArrowException, which readers take for damaged input.
    cause = error.__context__ if isinstance(error, InputError) else error
    if isinstance(cause, MemoryError) or getattr(cause, "errno", None) == errno.ENOMEM:
        return LimitError(
            "the system refused more memory. Set --memory to what a rank may really use."
        )
    return error


def is_disk_full(error: OSError) -> bool:
    return error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)


def suggest(name: str, known: Iterable[str], cutoff: float = 0.5) -> str:
    """Return ` Did you mean ...?` for the known name nearest to `name`, or nothing."""
    import difflib

    by_folded = {candidate.casefold(): candidate for candidate in known}
    nearest = difflib.get_close_matches(name.casefold(), by_folded, n=1, cutoff=cutoff)
    return f" Did you mean {by_folded[nearest[0]]!r}?" if nearest else ""
