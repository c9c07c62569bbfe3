"""Sort the items into families, and lay each family out.

This is done once, so that an item keeps its family and its neighbours under every filter.
"""

from collections.abc import Iterator
from typing import NamedTuple

import networkx as nx
import numpy as np

from parallel_arm.runtime.kernels import F64, I64

_LINKS_PER_ITEM = 3
_LARGEST_FAMILY = 200  # a spring layout takes quadratic time, and needs SciPy from 500 nodes on


class Side(NamedTuple):
    """Row `r` holds `items[starts[r] : starts[r + 1]]`."""

    starts: I64
    items: I64


def place_items(size: int, left: Side, right: Side, closeness: F64) -> list[list[float]]:
    """Return each item's family, and its x and y there. A row links its left to its right."""
    graph = nx.Graph()
    graph.add_nodes_from(range(size))
    graph.add_weighted_edges_from(_closest_links(size, left, right, closeness))
    places: list[list[float]] = [[]] * size
    for number, family in enumerate(_families(graph)):
        layout = nx.spring_layout(graph.subgraph(family), weight=None, seed=0)
        for item, (x, y) in layout.items():
            places[item] = [number, round(float(x), 3), round(float(y), 3)]
    return places


def _families(graph: nx.Graph) -> Iterator[list[int]]:
    for community in nx.community.louvain_communities(graph, seed=0):
        items = sorted(community)
        for start in range(0, len(items), _LARGEST_FAMILY):
            yield items[start : start + _LARGEST_FAMILY]


def _closest_links(
    size: int, left: Side, right: Side, closeness: F64
) -> Iterator[tuple[int, int, float]]:
    """Keep each item's few closest links, since all of them together make one tangle."""
    lefts, rights = np.diff(left.starts), np.diff(right.starts)
    pairs = lefts * rights
    row = np.repeat(np.arange(pairs.size), pairs)
    at = np.arange(row.size) - (np.cumsum(pairs) - pairs)[row]
    one = left.items[left.starts[row] + at // rights[row]]
    other = right.items[right.starts[row] + at % rights[row]]

    every = np.minimum(one, other) * size + np.maximum(one, other)
    keys, which = np.unique(every, return_inverse=True)
    weights = np.zeros(keys.size)
    np.maximum.at(weights, which, (closeness / pairs)[row])
    order = np.argsort(-weights, kind="stable")
    links = [0] * size
    for key, weight in zip(keys[order].tolist(), weights[order].tolist(), strict=True):
        a, b = divmod(key, size)
        if a != b and weight > 0 and min(links[a], links[b]) < _LINKS_PER_ITEM:
            links[a] += 1
            links[b] += 1
            yield a, b, weight
