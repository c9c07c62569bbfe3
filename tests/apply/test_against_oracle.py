"""The best rules, the filters, scoring and recommending, on one rank."""

import finding
import pytest


@pytest.fixture(params=["whole", "in small units"], autouse=True)
def seeds(request, monkeypatch):
    if request.param == "whole":
        return range(8)
    finding.shrink_units(monkeypatch)
    return range(15, 39)


def test_the_best_rules(seeds):
    for seed in seeds:
        finding.check_best_rules(seed)


def test_scoring(seeds):
    for seed in seeds[::3]:
        finding.check_score(seed)


def test_recommending(seeds):
    for seed in seeds[::2]:
        finding.check_recommendations(seed)
