"""What the readers' tests share: seeing the baskets that were read, and answering a question."""

import shlex
from collections import Counter

import support

from parallel_arm import InputError, mine

EXPORTS = support.ROOT / "tests" / "fixtures" / "exports"


def counts(data, **options):
    """Return the number of transactions, and each item's count."""
    result = mine(data, min_count=1, max_length=1, no_rules=True, **options)
    found = {label: count for (label,), count in support.sets_of(result.itemsets).items()}
    return result.stats["transactions"], found


def tally(baskets):
    """Return what `counts` gives for some baskets."""
    return len(baskets), dict(Counter(item for basket in baskets for item in set(basket)))


def account(data, **options):
    """Return all that the summary says about the input."""
    return str(mine(data, max_length=1, **options).stats["input"])


def suggestions(message):
    """Return the options that a message suggests, as they would be pasted."""
    return [
        line.split("    ")[1] for line in str(message).splitlines() if line.startswith("    --")
    ]


def keywords(pasted):
    words, options = shlex.split(pasted), {}
    while words:
        name, _, value = words.pop(0).removeprefix("--").partition("=")
        name = name.replace("-", "_")
        if name.endswith("header"):
            options["header"] = name == "header"
        elif name.endswith(("column", "fill_down")):
            options.setdefault(name, []).append(value or words.pop(0))
        else:
            options[name] = value or words.pop(0)
    return options


def answers(data, **options):
    """Return the options of each answer to the question that the data must raise."""
    try:
        found = counts(data, **options)
    except InputError as question:
        return [options | keywords(pasted) for pasted in suggestions(question)]
    raise AssertionError(f"it was mined unasked: {found}")
