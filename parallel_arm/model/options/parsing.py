"""The kinds of value that an option may take. Each is checked here, or says what is wrong."""

import codecs
import os
import unicodedata
from collections.abc import Callable, Collection, Iterable
from fractions import Fraction
from functools import partial
from numbers import Integral, Real
from typing import Annotated, Any, NamedTuple

from parallel_arm.errors import InputError, suggest
from parallel_arm.model import thresholds
from parallel_arm.model.measures import MEASURES

_SPELLINGS = {other: name for name, measure in MEASURES.items() for other in measure.spellings}


class Kind(NamedTuple):
    placeholder: str
    """What stands for the value in the help. A switch has none."""
    parse: Callable[[Any, str], Any]
    """Takes what the user gave, and the option's name for its messages."""


def choice(choices: Collection[str], value: object, option: str) -> str:
    name = str(value).strip().lower().replace("-", "_")
    name = _SPELLINGS.get(name, name)
    if name not in choices:
        raise InputError(
            f"{option} has no choice {str(value)!r}.{suggest(name, choices)} "
            f"The choices are {', '.join(choices)}."
        )
    return name


def one_of(choices: Collection[str], placeholder: str = "") -> Kind:
    return Kind(placeholder or "|".join(choices), partial(choice, choices))


def any_of(choices: Collection[str]) -> Kind:
    def parse(value: object, option: str) -> tuple[str, ...]:
        names = [name for part in _several(value) for name in part.replace(",", " ").split()]
        chosen = tuple(choice((*choices, "all"), name, option) for name in names)
        return tuple(choices) if "all" in chosen else chosen

    return Kind("NAME", parse)


def _stripped(value: object, option: str = "") -> str:
    return str(value).strip()


def _several(
    value: object, option: str = "", each: Callable[[Any], str] = _stripped
) -> tuple[str, ...]:
    values = value if isinstance(value, Iterable) and not isinstance(value, str) else [value]
    return tuple(dict.fromkeys(map(each, values)))


def label_of(item: object) -> str:
    """Return an item's label as the readers give it, so that 7.0 is 7."""
    if isinstance(item, Real) and not isinstance(item, Integral) and float(item).is_integer():
        item = int(float(item))
    return unicodedata.normalize("NFC", str(item).strip())


def _switch(value: object, option: str) -> bool:
    if value not in (True, False):
        raise InputError(f"{option} is True or False, not {value!r}.")
    return bool(value)


def _path(value: object, option: str) -> str:
    if not isinstance(value, str | os.PathLike) or not os.fspath(value):
        raise InputError(f"{option} takes a path, not {value!r}.")
    return os.path.expanduser(value)


def _character(value: object, option: str, other: str) -> str:
    names = {"tab": "\t", "\\t": "\t", "space": " ", "blank": " ", "comma": ",", "semicolon": ";"}
    mark = names.get(str(value).lower(), str(value))
    if len(mark) != 1 or mark in '"\r\n\0' or not mark.isascii():
        raise InputError(
            f"{option} takes one ASCII character, 'tab', 'blank' or {other}, not {value!r}."
        )
    return mark


def _separator(value: object, option: str) -> str:
    import string

    if len(signs := str(value)) > 1 and set(signs) <= set(string.punctuation) - set('"\\'):
        return signs
    return _character(value, option, "several signs like '::'")


def _split(value: object, option: str) -> str:
    return "list" if str(value).lower() == "list" else _character(value, option, "'list'")


def _encoding(value: object, option: str) -> str:
    try:
        "".encode(str(value))
        return codecs.lookup(str(value)).name
    except LookupError:
        raise InputError(f"{option} {value} is unknown. Try cp1252, latin-1 or utf-16.") from None


COUNT, SWITCH = Kind("N", thresholds.parse_count), Kind("", _switch)
SUPPORT = Kind("SHARE", lambda value, _: thresholds.parse_support(value))
CONFIDENCE = Kind("SHARE", partial(thresholds.parse_share, example="0.8 or 80%"))

Switch = Annotated[bool, SWITCH]
Count = Annotated[int | None, COUNT]
TwoOrMore = Annotated[int | None, Kind("N", partial(thresholds.parse_count, least=2))]
Bins = Annotated[int | None, Kind("N", partial(thresholds.parse_count, least=2, most=10_000))]
Alpha = Annotated[Fraction | None, Kind("ALPHA", partial(thresholds.parse_share, example="0.05"))]
Margin = Annotated[Fraction | None, Kind("X", partial(thresholds.parse_share, example="0.05"))]
Ratio = Annotated[Fraction | None, Kind("X", partial(thresholds.parse_number, example="1.5"))]
Bytes = Annotated[int | None, Kind("SIZE", lambda value, _: thresholds.parse_bytes(value))]
File = Annotated[str | None, Kind("FILE", _path)]
Folder = Annotated[str | None, Kind("DIR", _path)]
Name = Annotated[str | None, Kind("NAME", _stripped)]
ColumnName = Annotated[str | None, Kind("COLUMN", _stripped)]
Format = Annotated[str | None, Kind("FORMAT", _stripped)]
Separator = Annotated[str | None, Kind("CHAR", _separator)]
Split = Annotated[str | None, Kind("CHAR", _split)]
Encoding = Annotated[str | None, Kind("NAME", _encoding)]
ItemNames = Annotated[tuple[str, ...], Kind("ITEM", partial(_several, each=label_of))]
ColumnNames = Annotated[tuple[str, ...], Kind("COLUMN", _several)]
Conditions = Annotated[tuple[str, ...], Kind("CONDITION", _several)]
