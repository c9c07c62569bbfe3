"""Turn a doubt into a question, whose every answer is known to settle it."""

import shlex
from collections.abc import Callable, Iterator, Sequence
from itertools import islice
from typing import Any, NamedTuple, TypeVar

from parallel_arm.errors import InputError
from parallel_arm.model.options import Reading, flag
from parallel_arm.readers.recognition.sample import Sample
from parallel_arm.readers.records import LOOKUP

T = TypeVar("T")

_MOST_OFFERS = 6
_MOST_QUESTIONS = 4
_LOOKUP_HINT = "A lookup is a plain table. Name its columns with --lookup-key and --lookup-label."
_SEPARATORS = {" ": "blank", "\t": "tab"}
_ADDING = {"drop_column", "fill_down", "no_fill_down"}
"""The options that can be given once more without changing what they already say."""


class Offer(NamedTuple):
    options: dict[str, Any]
    """Fields of `Reading`."""
    when: str
    """What must be true of the data, after the word "if"."""


class Doubt(Exception):
    """The sample does not tell how the data is meant."""

    def __init__(
        self, sample: Sample, problem: str, offers: Sequence[Offer], hint: str = ""
    ) -> None:
        self.sample, self.problem, self.offers, self.hint = sample, problem, offers, hint


def settle(plan: Callable[[Reading], T], reading: Reading) -> T:
    """Return the plan, or refuse with the first rows and the options that lead to one."""
    try:
        return plan(reading)
    except Doubt as caught:
        doubt = caught
    offers = list(islice(_answers(plan, reading, doubt, _MOST_QUESTIONS), _MOST_OFFERS))
    if reading.layout == LOOKUP:  # to which no other option applies
        offers, doubt.hint = [], _LOOKUP_HINT
    raise InputError(question(doubt, offers))


def question(doubt: Doubt, offers: Sequence[Offer]) -> str:
    lines = [f"{doubt.sample.origin}: {doubt.problem}" + " It begins:" * bool(doubt.sample.rows)]
    lines += ["    " + repr(" | ".join(row)[:110])[1:-1] for row in doubt.sample.rows[:4]]
    lines += ["Add one of:"] * bool(offers)
    lines += [f"    {as_arguments(offer.options)}    if {offer.when}" for offer in offers]
    return "\n".join(filter(None, [*lines, doubt.hint]))


def as_arguments(options: dict[str, Any]) -> str:
    """Return options as they are typed into a shell."""
    words = []
    for name, value in options.items():
        if name == "header":
            words.append("--header" if value else "--no-header")
            continue
        for one in value if isinstance(value, tuple) else [_SEPARATORS.get(value, value)]:
            words.append(flag(name) + ("=" if one.startswith("-") else " ") + shlex.quote(one))
    return " ".join(words)


def _answers(
    plan: Callable[[Reading], object], given: Reading, doubt: Doubt, depth: int
) -> Iterator[Offer]:
    """Yield the offers that work. One that raises another doubt is joined to that one's."""
    for options, when in doubt.offers:
        added = {name: value for name, value in options.items() if value != getattr(given, name)}
        if not added or any(
            getattr(given, name) not in (None, ()) for name in added.keys() - _ADDING
        ):
            continue  # it would contradict what the user gave
        longer = {name: getattr(given, name) + added[name] for name in added.keys() & _ADDING}
        answered = given._replace(**added | longer)
        if given.drop_column and "item_column" in added and len(added) > 1:
            when += " (and leave --drop-column out)"
        try:
            plan(answered)
            yield Offer(added, when)
        except Doubt as further:
            more = _answers(plan, answered, further, depth - 1) if depth else []
            yield from (Offer(added | one.options, f"{when}, and {one.when}") for one in more)
        except InputError:
            pass
