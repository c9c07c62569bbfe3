"""A user's text in two other spellings: without its letter case, and fit to be printed."""

import re
from unicodedata import normalize

_CONTROLS = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028\u2029]")


def folded(label: str) -> str:
    """Return a label as `--fold-case` has it. To fold it again changes nothing.

    Folding takes some letters apart, such as U+0390, so they are composed again.
    """
    return normalize("NFC", normalize("NFC", label).casefold())


def escaped(character: str) -> str:
    """Write a character as JSON would."""
    return f"\\u{ord(character):04x}"


def printable(text: str) -> str:
    """Escape what a terminal would obey and not show, but for tabs and the ends of lines."""
    return _CONTROLS.sub(lambda found: escaped(found[0]), text)


def one_line(text: str) -> str:
    """Do `printable`, and escape the ends of lines too."""
    return printable(text).replace("\n", "\\n")
