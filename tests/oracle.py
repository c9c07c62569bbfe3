"""A brute-force miner, written from the definitions. It imports nothing from the package."""

import math
import random
from collections import Counter
from fractions import Fraction
from itertools import combinations

SHAPES = {
    "sparse": (150, 6, 500, 1),
    "repeated": (150, 7, 120, 20),
    "dense": (16, 24, 50, 3),
    "tall": (30, 7, 2500, 2),
}
"""The most items, draws for a basket, distinct baskets, and copies of each."""


def subsets(items, least=1):
    items = sorted(items)
    for size in range(least, len(items) + 1):
        yield from map(frozenset, combinations(items, size))


def frequent_sets(baskets, min_count, exclude=()):
    counts = Counter()
    for basket, copies in Counter(map(frozenset, baskets)).items():
        counts.update(dict.fromkeys(subsets(basket - set(exclude)), copies))
    return {itemset: count for itemset, count in counts.items() if count >= min_count}


def itemsets(
    baskets, min_count=1, target="all", min_length=1, max_length=99, containing=(), exclude=()
):
    frequent = frequent_sets(baskets, min_count, exclude)
    items = {item for itemset in frequent for item in itemset}

    def is_target(itemset, count):
        above = [frequent.get(itemset | {item}) for item in items - itemset]
        below = [frequent.get(itemset - {item}, len(baskets)) for item in itemset]
        return {
            "all": True,
            "closed": count not in above,
            "maximal": not any(above),
            "generators": count not in below,
        }[target]

    return {
        itemset: count
        for itemset, count in frequent.items()
        if is_target(itemset, count)
        and min_length <= len(itemset) <= max_length
        and set(containing) <= itemset
    }


def rules(
    baskets, sets, confidence, max_consequent=99, antecedent=None, consequent=None, min_lift=0,
    non_redundant=False, max_antecedent=99, min_improvement=None,
):  # fmt: skip
    """Return (count, antecedent count, consequent count) by (antecedent, consequent)."""
    count = frequent_sets(baskets, min(sets.values(), default=1))

    def strength(left, right):
        return Fraction(count[left | right], count[left])

    def improvement(left, right):
        general = [strength(part, right) for part in subsets(left) if part != left]
        return strength(left, right) - max([Fraction(count[right], len(baskets)), *general])

    found = {}
    for itemset in sets:
        for right in subsets(itemset):
            left = itemset - right
            if (
                left
                and len(right) <= max_consequent
                and len(left) <= max_antecedent
                and (not min_improvement or improvement(left, right) >= Fraction(min_improvement))
                and left <= set(antecedent or left)
                and right <= set(consequent or right)
                and strength(left, right) >= Fraction(confidence)
                and strength(left, right) * len(baskets) >= Fraction(min_lift) * count[right]
                and not (
                    non_redundant
                    and any(
                        strength(part, right) >= strength(left, right)
                        for part in subsets(left)
                        if part != left
                    )
                )
            ):
                found[left, right] = (count[itemset], count[left], count[right])
    return found


def fisher_p(both, a, c, n):
    ways = sum(math.comb(a, k) * math.comb(n - a, c - k) for k in range(both, min(a, c) + 1))
    return Fraction(ways, math.comb(n, c))


def merits(counts, transactions, measure):
    """Return what ranks a rule. More is better."""
    both, a, c = counts
    values = {
        "support": both,
        "confidence": Fraction(both, a),
        "lift": Fraction(both * transactions, a * c),
        "leverage": both * transactions - a * c,
    }
    return [values[name] for name in (measure, "confidence", "support", "lift")]


def thinned(ranking, per_antecedent=None, diverse=False, asked=()):
    """Go down a ranking of (antecedent, consequent). Return what stays, each with its `similar`."""
    seen, kept, families = Counter(), {}, {}
    for left, right in ranking:
        seen[left] += 1
        if per_antecedent and seen[left] > per_antecedent:
            continue
        representative = next(
            (rule for item, rule in families.items() if item in left | right), None
        )
        if diverse and representative:
            kept[representative] += 1
        else:
            representative, kept[left, right] = (left, right), 0
        for item in (left | right) - set(asked):
            families.setdefault(item, representative)
    return kept


def counts_in(baskets, left, right):
    return tuple(sum(s <= set(basket) for basket in baskets) for s in (left | right, left, right))


def change_p(both, a, old_both, old_a):
    hits, n = both + old_both, a + old_a
    return min(1, 2 * fisher_p(both, a, hits, n), 2 * fisher_p(old_both, old_a, hits, n))


def suggestions(ranking, basket):
    """Return the best rule for each item that the basket lacks, the best first."""
    found = {}
    for left, right in ranking:
        for item in sorted(right - set(basket)) if left <= set(basket) else ():
            found.setdefault(item, (left, right))
    return found


def random_baskets(rng: random.Random):
    """Return baskets with the structure that trips miners: copies, implications, constants."""
    items = [f"i{number}" for number in range(rng.randint(1, 9))]
    shares = [rng.choice([0.15, 0.4, 0.6, 0.85, 1.0]) for _ in items]
    implies = {rng.choice(items): rng.choice(items) for _ in range(rng.randint(0, 3))}
    baskets = []
    for _ in range(rng.choice([1, 2, 3, 8, 20, 70])):
        basket = {item for item, share in zip(items, shares, strict=True) if rng.random() < share}
        basket |= {implies[item] for item in basket if item in implies}
        baskets += [rng.sample(sorted(basket), len(basket))] * rng.choice(
            [1, 1, 1, 2, 40 * (rng.random() < 0.2) + 1]
        )
    return [*baskets, items[:1]]


def wide_baskets(rng: random.Random, shape):
    """Return baskets of up to 150 items, in one of the `SHAPES`. Each suits another search."""
    items, length, kinds, copies = SHAPES[shape]
    names = [f"i{number}" for number in range(rng.randint(items * 2 // 3, items))]
    weights = [1 / (place + 3) for place in range(len(names))]
    baskets = [set(rng.choices(names, weights, k=rng.randint(2, length))) for _ in range(kinds)]
    baskets = [sorted(basket)[:10] for basket in baskets]  # each is listed with all its subsets
    return [basket for basket in baskets for _ in range(rng.randint(1, copies))]


def random_query(rng: random.Random, baskets):
    """Return the options for the itemsets, and those for the rules."""
    items = sorted({item for basket in baskets for item in basket})

    def some():
        return rng.sample(items, rng.randint(1, min(len(items), 2)))

    def maybe(**choices):
        return {name: value for name, value in choices.items() if rng.random() < 0.22}

    sets = maybe(
        min_length=rng.randint(1, 3),
        max_length=rng.randint(1, 5),
        containing=some(),
        exclude=some(),
    )
    sets["min_count"] = rng.randint(1, max(1, len(baskets) // rng.choice([1, 3, 10])))
    sets["target"] = rng.choice(["all", "all", "closed", "maximal", "generators"])
    if sets.get("min_length", 1) > sets.get("max_length", 99):
        del sets["min_length"]
    if set(sets.get("containing", ())) & set(sets.get("exclude", ())):
        del sets["exclude"]
    for_rules = maybe(
        max_consequent=rng.randint(1, 2), antecedent=items[::2] + some(), consequent=some(),
        min_lift=rng.choice(["1", "1.1"]), non_redundant=True, max_antecedent=rng.randint(1, 2),
        min_improvement=rng.choice(["1/1000", "0.125", "1/3"]),
    )  # fmt: skip
    return sets, {"confidence": rng.choice(["0", "0.5", "0.8", "1"]), **for_rules}
