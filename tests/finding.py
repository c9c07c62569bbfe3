"""Random cases for the best rules, scoring and recommending, held against the oracle."""

import random

import oracle
import pytest
from support import rules_of

import parallel_arm


def shrink_units(monkeypatch):
    """Make tiny inputs take several trials, runs, rounds, parts and tiles."""
    for name, value in {
        "pipeline.best_rules._FIRST_SETS": 2,
        "pipeline.best_rules._MOST_GROWTH": 4,
        "pipeline.search._FEW_ITEMS": 2,
        "shuffle.buckets._BUCKET_BYTES": 2000,
        "shuffle.sample_sort._LEAST_BUCKET": 1,
        "pipeline.output.rules._SMALL_JOB": 1,
        "model.transactions.BLOCK_ITEMS": 20,
        "apply.recommending.TILE_BYTES": 1000,
        "apply.scoring._BATCH": 50,
    }.items():
        monkeypatch.setattr(f"parallel_arm.{name}", value)


def share_of(rows, rng, comm):
    rank, ranks = (comm.rank, comm.size) if comm else (0, 1)
    cuts = [0, *sorted(rng.randint(0, len(rows)) for _ in range(ranks - 1)), len(rows)]
    return rows[cuts[rank] : cuts[rank + 1]]


def ranked(rules, transactions, measure):
    """Ties stay in the order of the unsorted rules."""
    return sorted(rules, key=lambda r: oracle.merits(rules[r], transactions, measure), reverse=True)


def few_items(rng):
    baskets = [[item for item in basket if item < "i7"] for basket in oracle.random_baskets(rng)]
    return [basket for basket in baskets if basket]


def check_best_rules(seed, comm=None):
    rng = random.Random(seed)
    baskets = few_items(rng)
    for_sets, for_rules = oracle.random_query(rng, baskets)
    del for_sets["min_count"]
    for_sets["target"] = for_sets["target"].replace("maximal", "all")
    everything = rules_of(parallel_arm.mine(baskets, min_count=1, **for_sets, **for_rules).rules)
    assert everything == oracle.rules(baskets, oracle.itemsets(baskets, **for_sets), **for_rules)

    size, measure = rng.choice([1, 2, 5, 40]), rng.choice(["support", "leverage"])
    thinning = {"per_antecedent": rng.choice([None, 1, 2]), "diverse": rng.random() < 0.4}
    options = {**for_sets, **for_rules, **thinning, "no_itemsets": rng.random() < 0.5}
    asked = for_sets.get("containing", []) + for_rules.get(
        "consequent", for_rules.get("antecedent", [])
    )
    share = share_of(baskets, rng, comm)
    best = parallel_arm.mine(share, comm=comm, top_rules=size, sort_by=measure, **options)
    ranking = ranked(everything, len(baskets), measure)
    assert (
        list(rules_of(best.rules)) == list(oracle.thinned(ranking, **thinning, asked=asked))[:size]
    ), seed
    count = best.stats["min_count"]
    told = parallel_arm.mine(baskets, min_count=count, top_rules=size, sort_by=measure, **options)
    assert told.rules.equals(best.rules) and told.itemsets.equals(best.itemsets), seed

    thinning["diverse"] |= not thinning["per_antecedent"]
    measure = rng.choice(["confidence", "lift"])
    thin = parallel_arm.mine(share, comm=comm, min_count=1, sort_by=measure, **options | thinning)
    expected = oracle.thinned(ranked(everything, len(baskets), measure), **thinning, asked=asked)
    assert list(rules_of(thin.rules)) == list(expected), seed
    if thinning["diverse"]:
        assert thin.rules["similar"].to_pylist() == list(expected.values()), seed


def old_and_new(rng):
    old = [*few_items(rng), ["i0", "i1"]]
    result = parallel_arm.mine(old, min_count=1, max_length=4, confidence=rng.choice([0, 0.5]))
    new = [*oracle.random_baskets(rng)[-90:], ["i0", "unseen"], ["i1"], ["unseen"]]
    rng.shuffle(new)
    return old, result, new


def check_score(seed, comm=None):
    rng = random.Random(seed)
    old, result, new = old_and_new(rng)
    scored = result.score(share_of(new, rng, comm), comm=comm).rules
    rules = rules_of(result.rules)
    assert list(rules_of(scored).items()) == [(r, oracle.counts_in(new, *r)) for r in rules], seed
    sample = list(zip(scored.to_pylist(), rules.values(), strict=True))[::7]
    for row, (old_both, old_a, old_c) in sample:
        both, a, c = row["count"], row["antecedent_count"], row["consequent_count"]
        expected = {
            "support": both / len(new),
            "confidence": both / a if a else None,
            "lift": both * len(new) / (a * c) if a * c else None,
            "old_count": old_both,
            "old_confidence": old_both / old_a,
            "old_lift": old_both * len(old) / (old_a * old_c),
            "change_p": float(oracle.change_p(both, a, old_both, old_a)) if a else None,
        }
        assert {name: row[name] for name in expected} == pytest.approx(expected), seed


def check_recommendations(seed, comm=None):
    rng = random.Random(seed)
    old, result, new = old_and_new(rng)
    top, measure = rng.choice([None, 1, 3]), rng.choice(["confidence", "lift", "leverage"])
    ranking = ranked(rules_of(result.rules), len(old), measure)
    best = [list(oracle.suggestions(ranking, basket).items())[:top] for basket in new]

    def expected(names):
        pairs = zip(names, best, strict=True)
        return [(n, rank, *pair) for n, own in pairs for rank, pair in enumerate(own, 1)]

    def found(data, **options):
        table = result.recommend_all(share_of(data, rng, comm), top, measure, comm=comm, **options)
        return [
            (r["basket"], r["rank"], r["item"], (set(r["antecedent"]), set(r["consequent"])))
            for r in table.to_pylist()
        ]

    assert found(new) == expected(range(1, len(new) + 1)), seed
    keys = [str(5 * n) if n < 30 else f"order {n:04}" for n in range(len(new))]
    lines = [(key, item) for key, basket in zip(keys, new, strict=True) for item in basket]
    rng.shuffle(lines)
    assert found(lines, basket_column=1, item_column=2, header=False) == expected(keys), seed
    assert result.recommend(new[0], top, measure)["item"].to_pylist() == [i for i, _ in best[0]]
