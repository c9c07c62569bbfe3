"""Regular expressions that are compiled at their first use. A run uses few of them."""

import re
from typing import Any, AnyStr, cast


class _Deferred:
    def __init__(self, pattern: Any, flags: int) -> None:
        self._arguments = pattern, flags

    def __getattr__(self, name: str) -> Any:
        value = vars(self)[name] = getattr(re.compile(*self._arguments), name)
        return value


def regex(pattern: AnyStr, flags: int = 0) -> re.Pattern[AnyStr]:
    """Return what has the methods of a compiled pattern. The functions of `re` do not take it."""
    return cast(re.Pattern[AnyStr], _Deferred(pattern, flags))
